"""Logger providers, and how to be the first to see their records."""

from collections.abc import Sequence
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import Any

from .providers import innermost


def get_logger_provider() -> Any:
    return _logs_api().get_logger_provider()


@cache
def _logs_api() -> ModuleType:
    """It was private until 1.46, where the old name began to warn."""
    return import_module("opentelemetry.logs" if find_spec("opentelemetry.logs") else "opentelemetry._logs")


def log_processors(provider: Any) -> Sequence[object] | None:
    """``None`` if this is no SDK logger provider."""
    multi = getattr(innermost(provider), "_multi_log_record_processor", None)
    return getattr(multi, "_log_record_processors", None)


def prepend_log_processor(provider: Any, processor: Any) -> None:
    """Logs have no hook before export, so ours must be the first to see each record."""
    inner = innermost(provider)
    multi = inner._multi_log_record_processor
    if hasattr(multi, "_executor"):  # it runs all at once, so none is first
        submit = multi.on_emit

        def on_emit(record: Any) -> None:
            processor.on_emit(record)
            submit(record)

        multi.on_emit = on_emit
    with multi._lock:
        multi._log_record_processors = (processor, *multi._log_record_processors)
