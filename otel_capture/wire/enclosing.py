"""Find the span that is already tracing an HTTP call, so that the call is counted once.

That span is the call's *host*. It belongs to an instrumentation or to ``model_call``. It holds the exchange
until it ends, because only then do we know that it encloses one call and not several.
"""

from typing import Any

from opentelemetry import trace

from ..calls.call import DIRECT
from ..processors.base import CaptureProcessor
from ..processors.sdk import spans
from ..processors.span_context import open_spans, view_of
from ..processors.state import STATE, is_genai, state_of
from ..readers import reader_for, semconv

# Anthropic's client makes a span of its own inside an instrumentation's. Users look at the outer one.
_INNER_SCOPE = "com.anthropic.sdk.python"


class EnclosingSpans:
    """The GenAI spans that are open as a request is sent."""

    def __init__(self, current_span: trace.Span) -> None:
        self._current = current_span
        current = spans.unwrap_span(self._current)
        self._spans = list(open_spans(current))
        if current is not None and _is_call_of_unknown_library(current):
            self._spans.insert(0, current)
        self._calls = [span for span in self._spans if _may_be_call(span)]

    def offer(self, exchange: Any) -> bool:
        """Give the exchange to its host, and say whether there is one. The other spans yield the call."""
        still_open = [span for span in self._calls if span.end_time is None]
        host = min(still_open, key=_rank, default=None)
        for span in self._spans:
            if span is not host and not _is_direct(span):
                state_of(span).yields_to_wire = True
        if host is None:
            return False
        state = state_of(host)
        earlier, state.exchange = state.exchange, None
        if earlier is not None and earlier.is_replaceable:
            earlier.discard()  # this is a retry, and the last attempt counts
        elif earlier is not None:
            state.yields_to_wire = True  # the host encloses several calls, so it is none of them
            earlier.release()
        if not state.yields_to_wire:
            state.exchange = exchange
        return not state.yields_to_wire

    def only_trace_the_request(self) -> bool:
        """Whether the application has no span around the call, as all are model-call or HTTP client spans."""
        current = spans.unwrap_span(self._current)
        if current is None and self._current.get_span_context().is_valid:
            return False
        own = [*self._calls, *([current] if current and current.kind is trace.SpanKind.CLIENT else [])]
        ids = {span.context.span_id for span in own}
        is_closed = all(span.parent is None or span.parent.span_id in ids for span in own)
        return is_closed and (current is None or current.context.span_id in ids)


def _may_be_call(span: Any) -> bool:
    """Some libraries start a client span with no attributes, and say only at its end what it was."""
    view = view_of(span)
    is_untold = span.kind is trace.SpanKind.CLIENT and semconv.OPERATION not in view.attributes
    return is_untold or reader_for(view) is not None


def _is_call_of_unknown_library(span: Any) -> bool:
    """We do not see such a span start, as its scope is in none of our tables."""
    if hasattr(span, STATE) or span.end_time is not None or not is_genai(span):
        return False
    is_ours = any(isinstance(processor, CaptureProcessor) for processor in spans.processors_of(span))
    return is_ours and reader_for(view_of(span)) is not None


def _is_direct(span: Any) -> bool:
    call = state_of(span).call
    return call is not None and call.source == DIRECT


def _rank(span: Any) -> tuple[bool, bool]:
    """The lowest is the host. Of equal ones it is the innermost."""
    return not _is_direct(span), spans.scope_name(span) == _INNER_SCOPE
