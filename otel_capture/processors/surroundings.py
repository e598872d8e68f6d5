"""What lies around a GenAI span, and the span as a reader gets to see it."""

import weakref
from contextvars import ContextVar
from typing import Any

from opentelemetry.context import Context
from opentelemetry.trace import StatusCode, get_current_span

from ..readers.view import Event, SpanView
from ..sdk import langfuse, spans
from .state import STATE, state_of

_latest: ContextVar["weakref.ref[Any] | None"] = ContextVar("otel_capture_latest_span", default=None)


def note_start(span: Any, parent_context: Context | None) -> None:
    """Two instrumentations of one call start their spans one after the other, not always nested."""
    state, latest = state_of(span), _latest.get()
    while latest is not None and (earlier := latest()) is not None and earlier.end_time is not None:
        latest = state_of(earlier).around
    # A framework may call the client from another task, to which it hands only the parent span.
    parent = spans.unwrap_span(get_current_span(parent_context))
    if parent is not None and hasattr(parent, STATE) and parent.end_time is None:
        earlier = latest() if latest else None
        if earlier is None or earlier.start_time < parent.start_time:
            latest = weakref.ref(parent)
    if (around := latest() if latest else None) is not None:
        state.around, state.around_id = latest, around.context.span_id
    _latest.set(weakref.ref(span))


def view_of(span: Any) -> SpanView:
    scope, attributes, has_events = spans.outline(span)
    dropped, value_limit = spans.span_limits(span)
    events = state_of(span).logs
    dropped_events = 0
    if has_events:
        recorded = spans.events_of(span)
        dropped_events = span.dropped_events
        events = [
            *(
                Event(e.name, spans.fields_of(e.attributes), None, *spans.limits_of(e.attributes))
                for e in recorded
            ),
            *events,
        ]
    failed = span.status.status_code is StatusCode.ERROR or "error.type" in attributes
    masked = langfuse.may_be_masked(attributes)
    return SpanView(
        scope, span.name, attributes, events, dropped, dropped_events, value_limit, failed, masked
    )
