"""Put our processor first on a logger provider, so that it sees each record before the exporters do."""

from collections.abc import Callable, Sequence
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from inspect import unwrap
from types import ModuleType
from typing import Any

from .providers import innermost

_SETTER = "_set_logger_provider"


@cache
def logs_module(package: str) -> ModuleType:
    """The logs module of the API or the SDK: ``_logs`` before release 1.46, and ``logs`` since."""
    return import_module(f"{package}.logs" if find_spec(f"{package}.logs") else f"{package}._logs")


def get_logger_provider() -> Any:
    return logs_module("opentelemetry").get_logger_provider()


def log_processors(provider: Any) -> Sequence[object] | None:
    """``None`` if this is no SDK logger provider."""
    multi = getattr(innermost(provider), "_multi_log_record_processor", None)
    return getattr(multi, "_log_record_processors", None)


def put_first(provider: Any, processor: Any) -> None:
    """Logs have no hook before export, so ours must be the first to see each record."""
    multi = innermost(provider)._multi_log_record_processor
    if hasattr(multi, "_executor") and "on_emit" not in vars(multi):  # it runs all at once, so none is first
        submit = multi.on_emit

        def on_emit(record: Any) -> None:
            processor.on_emit(record)
            submit(record)

        multi.on_emit = on_emit
    with multi._lock:
        others = (other for other in multi._log_record_processors if other is not processor)
        multi._log_record_processors = (processor, *others)


def _api_names() -> dict[str, Any]:
    """The globals of the module that defines ``set_logger_provider``.

    Other modules have already imported that function by name, so we replace the private one that it calls.
    """
    names: dict[str, Any] = unwrap(logs_module("opentelemetry").set_logger_provider).__globals__
    return names


def can_watch_global_provider() -> bool:
    return _SETTER in _api_names()


def watch_global_provider(guard: Callable[[Any], None]) -> None:
    """Have ``guard`` see each provider before it becomes the global one. Call this once."""
    set_provider = _api_names()[_SETTER]

    def set_guarded_provider(logger_provider: Any, *arguments: Any, **options: Any) -> None:
        guard(logger_provider)
        set_provider(logger_provider, *arguments, **options)

    _api_names()[_SETTER] = set_guarded_provider
