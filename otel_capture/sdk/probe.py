"""Whether text can be removed on this SDK. We rely on private names, which any release may change."""

from functools import cache
from typing import Any

from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import SpanLimits, TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.sdk.trace.sampling import ALWAYS_ON
from opentelemetry.trace import Status, StatusCode

from ..redaction.scrub import Scrubber
from .ending import EndingProcessor, has_ending_hook
from .removal import remove_text


class _Probe(EndingProcessor):
    def _ending(self, span: Any) -> None:
        remove_text(span, Scrubber([]))


@cache
def can_remove_text() -> bool:
    """Try it on a span of our own."""
    if not has_ending_hook():
        return False
    marker, exporter = "probe text", InMemorySpanExporter()
    provider = TracerProvider(ALWAYS_ON, Resource.get_empty(), False, span_limits=SpanLimits(*[128] * 8))
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    provider.add_span_processor(_Probe())
    try:
        span = provider.get_tracer("probe").start_span("probe", attributes={"text": marker})
        span.add_event("event", {"text": marker})
        span.add_link(span.get_span_context(), {"text": marker})
        span.set_status(Status(StatusCode.ERROR, marker))
        span.end()
        return not any(marker in exported.to_json() for exported in exporter.get_finished_spans())
    except Exception:
        return False
