"""``install``: all the processors, on the provider that is there or on a new one."""

import os
import threading
from collections.abc import Sequence
from functools import partial
from typing import Any

from opentelemetry import trace
from opentelemetry.metrics import MeterProvider
from opentelemetry.sdk.trace import SpanProcessor

from . import settings
from .processors.logs import CountsOnlyLogProcessor, log_processor_of
from .processors.pricing import is_left_to_the_report
from .processors.public import (
    CacheProcessor,
    CaptureProcessor,
    CountsOnlyProcessor,
    ExchangeRingProcessor,
    FingerprintProcessor,
    LineageProcessor,
    MetricsProcessor,
    ProcessorGroup,
    ReplaySummaryProcessor,
)
from .processors.sdk import logs, meters, providers
from .processors.sdk.libraries import watch_langfuse, watch_litellm, watch_mlflow
from .processors.sdk.logfire import guard_logfire, watch_logfire
from .processors.span_file import SpanFileProcessor
from .processors.wire_call import abandon_all_at_exit
from .settings import FilePath, Globs, SpanKey
from .wire import switch

_lock = threading.RLock()
_for_later_logs: CountsOnlyLogProcessor | None = None  # waits for a global logger provider to be set


def install(
    provider: Any = None,
    *,
    key: SpanKey = None,
    keep: Globs = None,
    every_span: bool | None = None,
    spare: Globs = None,
    lineage_max_bytes: int | None = None,
    logger_provider: Any = None,
    wire: bool | None = None,
    dimensions: Globs = None,
    prices: FilePath | None = None,
    meter_provider: MeterProvider | None = None,
) -> Any:
    """Add the span processors to ``provider`` (default: the global one), and return it.

    Where no SDK provider is set, the SDK makes one by the ``OTEL_*`` variables. This also guards
    ``logger_provider``, and the global one, even if that is set later. A later call adds nothing, and
    applies the arguments that it is given. Raises ``RuntimeError`` on an SDK on which text would stay.

    Model calls are read from the HTTP requests of this process, so they need no instrumentation.
    ``wire=False`` (``OTEL_CAPTURE_WIRE``) switches that off for the whole process. The digests are keyed by
    ``key`` (``OTEL_CAPTURE_KEY``), else by a random key in the user's state folder. ``key=False``
    (``OTEL_CAPTURE_UNKEYED``) leaves them unkeyed.

    Each call gets its cost, by the file ``prices`` (``OTEL_CAPTURE_PRICES``) or else the list prices. It also
    gets the attributes named in ``dimensions`` (``OTEL_CAPTURE_DIMENSIONS``), from the spans around it or
    from baggage. Metrics go to ``meter_provider`` or the global one, which is made only if
    ``OTEL_METRICS_EXPORTER`` asks for it.
    """
    reads_wire = switch.is_wanted(wire)
    keep = None if keep is None else settings.keep(keep)  # an iterator can be read only once
    spare = None if spare is None else settings.spare(spare)
    dimensions = None if dimensions is None else settings.dimensions(dimensions)
    wanted: dict[type[CaptureProcessor], dict[str, Any]] = {
        CountsOnlyProcessor: {
            "keep": keep,
            "every_span": every_span,
            "spare": spare,
            "dimensions": dimensions,
        },
        FingerprintProcessor: {"key": key},
        ReplaySummaryProcessor: {"key": key},
        LineageProcessor: {"max_bytes": lineage_max_bytes},
        CacheProcessor: {"max_bytes": lineage_max_bytes, "prices": prices},
        ExchangeRingProcessor: {},
        MetricsProcessor: {"meter_provider": meter_provider},
    }
    # Made before anything changes, so that a bad argument changes nothing.
    keyed = {"key": _key_in_use(provider) if key is None else key}
    for_new = wanted | {FingerprintProcessor: keyed, ReplaySummaryProcessor: keyed}
    processors: list[Any] = [kind(**arguments) for kind, arguments in for_new.items()]
    if path := settings.file():
        processors.append(SpanFileProcessor(path))
    with _lock:
        _guard_logs(logger_provider, keep=keep, spare=spare, dimensions=dimensions)
        provider = _usable(provider)
        if meter_provider is None:
            _set_up_metrics()
        processors = _add_missing(provider, processors)
        for processor, arguments in zip(processors, wanted.values(), strict=False):
            processor._configure(**arguments)
        add_ours = partial(_add_missing, processors=processors)  # to a provider that a library makes later
        remove_text = processors[0]._filter.apply_afresh
        guard_logfire(provider, add_ours, remove_text)
        if provider is trace.get_tracer_provider():
            watch_logfire(add_ours, remove_text)
        watch_mlflow(add_ours)
        watch_langfuse()
        watch_litellm()
        if wire is not None:
            switch.choose(provider if wire else None)
        elif reads_wire:
            switch.offer(provider)
        abandon_all_at_exit()
    return provider


def install_for_a_report(provider: Any, **arguments: Any) -> Any:
    """Like ``install``, in a program that has not asked for us. It loads no prices and exports no metrics."""
    token = is_left_to_the_report.set(True)
    try:
        return install(provider, **arguments)
    finally:
        is_left_to_the_report.reset(token)


def _set_up_metrics() -> None:
    is_asked_for = os.environ.get("OTEL_METRICS_EXPORTER") and not os.environ.get("OTEL_CONFIG_FILE")
    if is_asked_for and not meters.has_global_provider() and not is_left_to_the_report.get():
        from .processors.sdk.configuration import set_configured_meter_provider

        set_configured_meter_provider()


def _key_in_use(provider: Any) -> SpanKey:
    """What the provider's fingerprints are keyed by, if it has any. A span names one key for all digests."""
    if provider is None or isinstance(provider, trace.ProxyTracerProvider):
        provider = trace.get_tracer_provider()
    for processor in providers.span_processors(provider):
        if isinstance(processor, FingerprintProcessor):
            return processor._key.secret or False
    return None


def _usable(provider: Any) -> Any:
    if provider is None or isinstance(provider, trace.ProxyTracerProvider):
        if isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider):
            from .processors.sdk.configuration import set_configured_provider

            set_configured_provider()
        provider = trace.get_tracer_provider()
    if not hasattr(provider, "add_span_processor"):
        raise TypeError(
            f"install needs an SDK TracerProvider, and {type(provider).__name__} takes no processors"
        )
    return provider


def _add_missing(provider: Any, processors: Sequence[SpanProcessor]) -> list[Any]:
    """Add each processor unless the provider has one of its class. Return the ones that are now in use."""
    present = providers.span_processors(provider)
    in_use = [next((old for old in present if isinstance(old, type(new))), new) for new in processors]
    missing = [processor for processor in in_use if processor not in present]
    if members := [processor for processor in missing if isinstance(processor, CaptureProcessor)]:
        provider.add_span_processor(ProcessorGroup(members))
    for exporting in missing[len(members) :]:
        provider.add_span_processor(exporting)
    return in_use


def _guard_logs(given: Any, **arguments: Globs) -> None:
    global _for_later_logs
    new = CountsOnlyLogProcessor()
    new._configure(**arguments)
    if _for_later_logs is None:
        _for_later_logs = CountsOnlyLogProcessor()
        logs.watch_global_provider(_for_later_logs._guard)
    _for_later_logs._guard(logs.get_logger_provider())
    new._guard(given)
    for processor in (_for_later_logs, *map(log_processor_of, (given, logs.get_logger_provider()))):
        if processor is not None:
            processor._configure(**arguments)
