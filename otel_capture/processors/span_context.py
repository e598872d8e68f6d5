"""Track which GenAI spans enclose a span, and build the view of it that a reader gets."""

import weakref
from collections.abc import Iterator
from contextvars import ContextVar
from functools import partial
from typing import Any

from opentelemetry.context import Context
from opentelemetry.trace import StatusCode, get_current_span

from ..privacy.quotes import NO_TRACE, CallReach
from ..readers.view import Event, SpanView
from .sdk import langfuse, spans, unrecorded
from .state import STATE, state_of

_latest: ContextVar["weakref.ref[Any] | None"] = ContextVar("otel_capture_latest_span", default=None)


def note_start(span: Any, parent_context: Context | None) -> None:
    """Record a starting span's parent, and the GenAI span that is open around it.

    The two can differ. When two instrumentations trace one call, the first may not make its span the current
    one, so the second span is not its child.
    """
    state, parent = state_of(span), spans.unwrap_span(get_current_span(parent_context))
    state.parent = parent and weakref.ref(parent)
    if (around := next(open_spans(parent), None)) is not None:
        state.around, state.around_id = weakref.ref(around), around.context.span_id
    _latest.set(weakref.ref(span))
    state.unrecorded = unrecorded.at_start(spans.scope_name(span))


def open_spans(current: Any) -> Iterator[Any]:
    """The GenAI spans that are open in this context, innermost first. ``current`` is the current span."""
    latest = _first_open(_latest.get())
    # A framework may call the client from another task, to which it hands only the parent span.
    is_open = hasattr(current, STATE) and current.end_time is None
    span = current if is_open and (latest is None or latest.start_time < current.start_time) else latest
    while span is not None:
        yield span
        span = _first_open(state_of(span).around)


def _first_open(reference: "weakref.ref[Any] | None") -> Any:
    """The span behind the reference if it is still open, and else the nearest open span around it."""
    while reference is not None and (span := reference()) is not None:
        if span.end_time is None:
            return span
        reference = state_of(span).around
    return None


def note_end(span: Any) -> None:
    state = state_of(span)
    state.unrecorded |= unrecorded.at_end(spans.scope_name(span))
    # The start of a span is not noted if we do not know its scope.
    if state.parent is None and span.parent is not None:
        current = spans.unwrap_span(get_current_span())
        if current is not None and current.context.span_id == span.parent.span_id:
            state.parent = weakref.ref(current)


def reach_of(span: Any) -> CallReach:
    """Where the text of this span's model call may not be quoted."""
    context = span.context
    return CallReach(NO_TRACE if span.parent is None else context.trace_id, context.trace_flags.sampled)


def view_of(span: Any) -> SpanView:
    scope, attributes, has_events = spans.outline(span)
    dropped, value_limit = spans.span_limits(span)
    state = state_of(span)
    events = state.logs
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
    view = SpanView(
        scope, span.name, attributes, events, dropped, dropped_events, value_limit, failed, masked
    )
    view.ended, view.unrecorded = span.end_time is not None, state.unrecorded
    view.parent = partial(_view_of_parent, span)
    return view


def parent_of(span: Any) -> Any:
    """The parent span, if it still exists. A strong reference would keep the parent's text in memory."""
    reference = getattr(getattr(span, STATE, None), "parent", None)
    return reference and reference()


def _view_of_parent(span: Any) -> SpanView | None:
    parent = parent_of(span)
    if parent is None:
        return None
    attributes, (dropped, limit) = spans.attributes_of(parent), spans.span_limits(parent)
    view = SpanView(spans.scope_name(parent), parent.name, attributes, dropped=dropped, value_limit=limit)
    view.parent = partial(_view_of_parent, parent)
    return view
