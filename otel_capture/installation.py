"""``install``: all the processors, on the provider that is there or on a new one."""

import os
import threading
from collections.abc import Callable, Iterable
from typing import Any

from opentelemetry import trace
from opentelemetry.sdk.trace import SpanProcessor, TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, ConsoleSpanExporter, SpanExporter

from . import settings
from .processors.counts import CountsOnlyProcessor
from .processors.fingerprint import FingerprintProcessor
from .processors.lineage import LineageProcessor
from .processors.logs import CountsOnlyLogProcessor
from .processors.replay import ReplaySummaryProcessor
from .processors.ring import ExchangeRingProcessor
from .sdk import logs, providers
from .sdk.logfire import guard_logfire
from .settings import Key

_lock = threading.RLock()


def install(
    provider: Any = None,
    *,
    key: Key = None,
    keep: str | Iterable[str] | None = None,
    every_span: bool | None = None,
    lineage_max_bytes: int | None = None,
    logger_provider: Any = None,
) -> Any:
    """Add the five span processors to ``provider`` (default: the global one), and return it.

    Where no SDK provider is set, this creates one that exports over OTLP by the ``OTEL_*`` variables. It
    also guards ``logger_provider`` (default: the global one, even if that is set later). A second call
    adds nothing. Raises ``RuntimeError`` on an SDK from whose spans it could not remove the text.
    """
    keep = settings.keep(keep)
    counts = CountsOnlyProcessor(keep=keep, every_span=every_span)
    processors: list[SpanProcessor] = [
        counts,  # any order works; first, it has the fewest attributes to go through
        FingerprintProcessor(key=key),
        ReplaySummaryProcessor(key=key),
        LineageProcessor(max_bytes=lineage_max_bytes),
        ExchangeRingProcessor(),
    ]
    with _lock:
        provider = _usable(provider)
        present = providers.span_processors(provider)
        for processor in processors:
            if not any(isinstance(other, type(processor)) for other in present):
                provider.add_span_processor(processor)
        guard_logfire(provider, processors, counts._filter_copy)
    guard_logs = _log_guard(logger_provider, CountsOnlyLogProcessor(keep=keep))
    guard_logs()
    counts._on_genai_start = guard_logs  # a call's log records come after its span has started
    return provider


def _usable(provider: Any) -> Any:
    if provider is None or isinstance(provider, trace.ProxyTracerProvider):
        provider = trace.get_tracer_provider()
        if isinstance(provider, trace.ProxyTracerProvider):
            trace.set_tracer_provider(_new_provider())
            provider = trace.get_tracer_provider()
    if not hasattr(provider, "add_span_processor"):
        raise TypeError(
            f"install needs an SDK TracerProvider, and {type(provider).__name__} takes no processors"
        )
    return provider


def _new_provider() -> TracerProvider:
    provider = TracerProvider()
    names = {name.strip().lower() for name in (os.environ.get("OTEL_TRACES_EXPORTER") or "otlp").split(",")}
    if "otlp" in names:
        provider.add_span_processor(BatchSpanProcessor(_otlp_exporter()))
    if "console" in names:
        provider.add_span_processor(BatchSpanProcessor(ConsoleSpanExporter()))
    if names - {"otlp", "console", "none"}:
        settings.warn_once(
            "install makes only the otlp and console exporters; for others, pass it a provider"
        )
    return provider


def _otlp_exporter() -> SpanExporter:
    protocol = os.environ.get("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL") or os.environ.get(
        "OTEL_EXPORTER_OTLP_PROTOCOL"
    )
    # Imported only when needed: gRPC is slow to load.
    if (protocol or "").strip() == "grpc":
        from opentelemetry.exporter.otlp.proto.grpc import trace_exporter as grpc

        return grpc.OTLPSpanExporter()
    from opentelemetry.exporter.otlp.proto.http import trace_exporter as http

    return http.OTLPSpanExporter()


def _log_guard(given: Any, processor: CountsOnlyLogProcessor) -> Callable[[], None]:
    guarded: list[Any] = [None]

    def guard() -> None:
        provider = providers.innermost(given or logs.get_logger_provider())
        if provider is not guarded[0]:
            present = logs.log_processors(provider)
            if present is not None and not any(isinstance(p, CountsOnlyLogProcessor) for p in present):
                logs.prepend_log_processor(provider, processor)
            guarded[0] = provider

    return guard
