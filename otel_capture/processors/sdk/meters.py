"""The meter providers: when the global one is set, and what other libraries count on it."""

from collections.abc import Callable, Iterable
from functools import lru_cache
from types import SimpleNamespace
from typing import Any

from opentelemetry import metrics
from opentelemetry.metrics import MeterProvider, NoOpMeterProvider

from .providers import innermost

_SHARED_PACKAGE = "opentelemetry.instrumentation."


def has_global_provider() -> bool:
    return not hasattr(metrics.get_meter_provider(), "on_set_meter_provider")


def when_global_provider_is_set(action: Callable[[MeterProvider], None]) -> None:
    provider: Any = metrics.get_meter_provider()
    if has_global_provider():
        action(provider)
    else:  # the API's stand-in tells each of its meters
        provider._meters.append(SimpleNamespace(on_set_meter_provider=action))


def is_switched_off(provider: MeterProvider) -> bool:
    return isinstance(provider, NoOpMeterProvider) or getattr(innermost(provider), "_disabled", False)


def instruments_of(scopes: Iterable[str], provider: MeterProvider) -> set[str]:
    """The names of the instruments that these scopes' libraries have made, on this or the global provider."""
    libraries = set(map(_library, scopes))
    return {
        instrument_id.partition(",")[0]
        for each in (provider, metrics.get_meter_provider())
        for scope, meter in _meters_of(each)
        if _library(scope.name) in libraries
        for instrument_id in tuple(getattr(meter, "_instrument_ids", ()))
    }


def _meters_of(provider: MeterProvider) -> Iterable[tuple[Any, object]]:
    by_scope = getattr(innermost(provider), "_meters", None)
    return by_scope.copy().items() if isinstance(by_scope, dict) else ()


@lru_cache(maxsize=256)
def _library(scope: str) -> str:
    """A library may trace under one module's name and count under another's, as OpenLIT does."""
    parts = scope.split(".")
    if not scope.startswith(_SHARED_PACKAGE):
        return parts[0]
    return ".".join(parts[: 4 if parts[2] == "genai" else 3])
