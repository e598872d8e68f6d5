"""What the processors share about one span, so that it is read once, whichever of them comes first."""

import threading
import weakref
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from opentelemetry.context import Context
from opentelemetry.trace import StatusCode, get_current_span

from ..call import Call
from ..readers.view import Event, SpanView
from ..redaction.recognition import has_genai_keys, is_genai_scope
from ..ring.diff import Rewrite
from ..sdk import langfuse, spans

# The attribute of a span that holds what our processors know of it.
STATE = "_otel_capture"


@dataclass(slots=True)
class SpanState:
    # The SDK's concurrent multi-processor runs all processors at once.
    lock: Any = field(default_factory=threading.Lock)
    call: Call | None = None  # set early where the content does not travel on the span
    logs: list[Event] = field(default_factory=list)  # text, and only until the span ends
    around: "weakref.ref[Any] | None" = None  # the GenAI span that was open here when this one started
    around_id: int = 0
    is_read: bool = False
    conversation: str = ""
    conversation_id: str = ""
    rewrite: list[Rewrite] = field(default_factory=list)
    removed_fields: int = 0


ORDINARY = SpanState()  # of every span that is not GenAI

_latest: ContextVar["weakref.ref[Any] | None"] = ContextVar("otel_capture_latest_span", default=None)


def state_of(span: Any) -> SpanState:
    """The state of a span that is known to be GenAI."""
    state: SpanState = getattr(span, STATE, None) or vars(span).setdefault(STATE, SpanState())
    return state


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


def classify(span: Any) -> SpanState:
    scope, attributes, has_events = spans.outline(span)
    if (
        is_genai_scope(scope)
        or has_genai_keys(attributes)
        or (
            has_events
            and any(has_genai_keys([e.name, *spans.fields_of(e.attributes)]) for e in spans.events_of(span))
        )
    ):
        return state_of(span)
    if hasattr(span, STATE):  # another processor, running at once, has just removed what marked it
        return state_of(span)
    setattr(span, STATE, ORDINARY)
    return ORDINARY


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
