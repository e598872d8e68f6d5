"""Whether text can be removed on this SDK. We rely on private names, which any release may change."""

from functools import cache
from importlib import import_module
from io import StringIO
from typing import Any

from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import Span, SpanLimits, SpanProcessor, TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.sdk.trace.sampling import ALWAYS_ON
from opentelemetry.trace import Status, StatusCode

from ...privacy.scrub import Scrubber
from . import logs, removal
from .ending import EndingProcessor, LastWord, has_ending_hook
from .spans import SdkSpan

_MARKER = "probe text"


def refusal(what: str) -> RuntimeError:
    return RuntimeError(
        f"otel-capture cannot remove text from the {what} of this opentelemetry-sdk. "
        "It needs release 1.40 or later; if yours is newer than that, upgrade otel-capture."
    )


class _SpanProbe(EndingProcessor):
    def _ending(self, span: SdkSpan) -> None:
        removal.remove_text(span, Scrubber([]))
        LastWord(lambda span: removal.remove_text(span, Scrubber([]))).claim(span)


class _LateWriter(SpanProcessor):
    def _on_ending(self, span: Span) -> None:
        if span.is_recording():
            span.set_attribute("late", _MARKER)


@cache
def can_remove_text() -> bool:
    """Try it on a span of our own."""
    if not has_ending_hook():
        return False
    exporter = InMemorySpanExporter()
    provider = TracerProvider(ALWAYS_ON, Resource.get_empty(), False, span_limits=SpanLimits(*[128] * 8))
    for processor in (SimpleSpanProcessor(exporter), _SpanProbe(), _LateWriter()):
        provider.add_span_processor(processor)
    try:
        span = provider.get_tracer("probe").start_span(f"{_MARKER}\n", attributes={"text": _MARKER})
        span.add_event("event", {"text": _MARKER})
        span.add_link(span.get_span_context(), {"text": _MARKER})
        span.set_status(Status(StatusCode.ERROR, _MARKER))
        span.end()
        return not any(_MARKER in exported.to_json() for exported in exporter.get_finished_spans())
    except Exception:
        return False


class _RecordProbe:
    def on_emit(self, log_record: Any) -> None:
        removal.remove_record_text(log_record.log_record, Scrubber([]))

    def enabled(self, **_: Any) -> bool:
        return False


@cache
def can_remove_record_text() -> bool:
    """Try it on a log record of our own, with the exporter added first."""
    try:
        sdk = logs.logs_module("opentelemetry.sdk")
        export = import_module(f"{sdk.__name__}.export")
        printed = StringIO()
        provider = sdk.LoggerProvider(Resource.get_empty(), shutdown_on_exit=False)
        provider.add_log_record_processor(
            export.SimpleLogRecordProcessor(export.ConsoleLogRecordExporter(out=printed))
        )
        if logs.log_processors(provider) is None or not logs.can_watch_global_provider():
            return False
        logs.put_first(provider, _RecordProbe())
        provider.get_logger("probe").emit(body=_MARKER, attributes={"text": _MARKER}, event_name=_MARKER)
        return _MARKER not in printed.getvalue()
    except Exception:
        return False
