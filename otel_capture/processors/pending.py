"""Logfire exports a pending copy of each span as it starts, before any processor of ours has seen it."""

import sys
from typing import Any

from opentelemetry.sdk.trace import ReadableSpan, SpanProcessor

from .. import sdk
from .counts import CountsOnlyProcessor


class _WithoutText(SpanProcessor):
    """Stands between Logfire's maker of pending spans and its exporters."""

    def __init__(self, counts: CountsOnlyProcessor, exporting: SpanProcessor) -> None:
        self._counts, self._exporting = counts, exporting

    def on_end(self, span: ReadableSpan) -> None:
        self._counts._filter_copy(span)
        self._exporting.on_end(span)


def guard_pending_spans(provider: Any, counts: CountsOnlyProcessor) -> None:
    if not type(provider).__module__.startswith("logfire."):
        return
    maker = getattr(sys.modules.get("logfire._internal.tracer"), "PendingSpanProcessor", None)
    if maker is None:
        raise RuntimeError("otel-capture cannot remove text from the pending spans of this Logfire")
    for processor in sdk.nested_span_processors(provider):
        if isinstance(processor, maker) and not isinstance(processor.processor, _WithoutText):
            processor.processor = _WithoutText(counts, processor.processor)
