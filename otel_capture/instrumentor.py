"""The entry points for ``opentelemetry-instrument``."""

import os
from collections.abc import Collection
from typing import Any

from opentelemetry import trace
from opentelemetry.instrumentation.environment_variables import OTEL_PYTHON_DISABLED_INSTRUMENTATIONS
from opentelemetry.instrumentation.instrumentor import BaseInstrumentor

from .installation import install
from .processors.sdk import logs
from .settings import logger


def pre_instrument() -> None:
    """Install before any instrumentor runs.

    If an instrumentor raises, the loader skips those after it and starts the application. Ours must not be
    among the skipped.
    """
    disabled = os.environ.get(OTEL_PYTHON_DISABLED_INSTRUMENTATIONS, "").split(",")
    if {"otel_capture", "*"}.isdisjoint(map(str.strip, disabled)):
        _install_or_shut_down()


class OtelCaptureInstrumentor(BaseInstrumentor):
    def instrumentation_dependencies(self) -> Collection[str]:
        return ()

    def _instrument(self, **kwargs: Any) -> None:
        _install_or_shut_down(
            kwargs.get("tracer_provider"), kwargs.get("logger_provider"), kwargs.get("meter_provider")
        )

    def _uninstrument(self, **kwargs: Any) -> None:
        """The SDK cannot take a processor off, and text must not start to flow by accident."""


def _install_or_shut_down(
    provider: Any = None, logger_provider: Any = None, meter_provider: Any = None
) -> None:
    try:
        install(provider, logger_provider=logger_provider, meter_provider=meter_provider)
    except Exception:
        # The loader logs an error and lets the application run on, which would export its text.
        logger.error(
            "otel-capture cannot remove text from spans and log records, so it has stopped their export"
        )
        for exporting in (
            provider or trace.get_tracer_provider(),
            logger_provider or logs.get_logger_provider(),
        ):
            getattr(exporting, "shutdown", lambda: None)()
        raise
