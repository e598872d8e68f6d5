"""The entry point for ``opentelemetry-instrument``. It needs the extra ``auto``."""

from collections.abc import Collection
from typing import Any

from opentelemetry import trace
from opentelemetry.instrumentation.instrumentor import BaseInstrumentor

from .installation import install
from .sdk import logs
from .settings import logger


class OtelCaptureInstrumentor(BaseInstrumentor):
    def instrumentation_dependencies(self) -> Collection[str]:
        return ()

    def _instrument(self, **kwargs: Any) -> None:
        provider = kwargs.get("tracer_provider")
        try:
            install(provider, logger_provider=kwargs.get("logger_provider"))
        except RuntimeError:
            # The loader logs an error and lets the application run on, which would export its text.
            logger.error("Text cannot be removed from spans, so their export is shut down")
            for exporting in (provider or trace.get_tracer_provider(), logs.get_logger_provider()):
                getattr(exporting, "shutdown", lambda: None)()
            raise

    def _uninstrument(self, **kwargs: Any) -> None:
        """The SDK cannot take a processor off, and text must not start to flow by accident."""
