"""What we know of a GenAI span while it is open, and which GenAI spans are open around it."""

import threading
import weakref
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

from opentelemetry.context import Context
from opentelemetry.trace import StatusCode, get_current_span

from ..calls.call import Call
from ..calls.prices.costs import Cost
from ..history.lineage import Lineage, Verdict
from ..history.ring.diff import Rewrite
from ..privacy.recognition import has_genai_keys, is_genai_span
from ..readers.view import Event, SpanView
from .sdk import libraries, spans
from .sdk.spans import SdkSpan

if TYPE_CHECKING:
    from .wire_call import WireCall

STATE = "_otel_capture"  # the attribute of a span that holds its `SpanState`

# The references to other spans are weak, or they would keep those spans' text in memory.
SpanReference = weakref.ref[SdkSpan]


@dataclass(slots=True)
class SpanState:
    """The processors share this, so that a span is read once, whichever of them comes first."""

    lock: threading.Lock = field(default_factory=threading.Lock)  # the SDK may run all processors at once
    parent: SpanReference | None = None
    around: SpanReference | None = None  # the GenAI span that was open here when this one started
    around_id: int = 0
    logs: list[Event] = field(default_factory=list)  # text, and only until the span ends
    call: Call | None = None  # set early by the wire and by `model_call`
    is_read: bool = False
    # For `ownership.py`:
    sent_inside: "deque[WireCall] | None" = None  # the last few HTTP calls that began while it was open
    held: "WireCall | None" = None  # the one of them that may become its own call
    yields_to_wire: bool = False  # it tells of HTTP calls that have their rows on other spans
    is_off_the_wire: bool = False  # it tells of another call than those
    holds_a_call: bool = False  # a child of its own library was a row
    sent: Call | None = None  # the HTTP call that it has made its own
    # For the steps:
    baggage: Mapping[str, object] | None = None  # as it was at the start, if there are dimensions
    get_cost: Callable[[], Cost] | None = None
    conversation: str = ""
    conversation_id: str = ""
    placement: tuple[Lineage, Verdict] | None = None
    rewrite: list[Rewrite] = field(default_factory=list)


ORDINARY = SpanState()  # of every span that is not GenAI

_latest: ContextVar[SpanReference | None] = ContextVar("otel_capture_latest_span", default=None)


def state_of(span: SdkSpan) -> SpanState:
    """The state of a span that is known to be GenAI."""
    state: SpanState = getattr(span, STATE, None) or vars(span).setdefault(STATE, SpanState())
    return state


def is_genai(span: SdkSpan) -> bool:
    """Whether a GenAI library made or wrote on this span. If we cannot tell, we assume so."""
    try:
        if is_genai_span(spans.scope_name(span), span.name, spans.attributes_of(span)):
            return True
        events = spans.events_of(span)
        return any(has_genai_keys([event.name, *spans.fields_of(event.attributes)]) for event in events)
    except Exception:
        return True


def note_start(span: SdkSpan, parent_context: Context | None) -> None:
    """Record a starting span's parent, and the GenAI span that is open around it.

    The two can differ. When two instrumentations trace one call, the first may not make its span the current
    one, so the second span is not its child.
    """
    state = state_of(span)
    parent = spans.unwrap_span(get_current_span(parent_context))
    if parent is not None:
        state.parent = weakref.ref(parent)
    around = next(open_spans(parent), None)
    if around is not None:
        state.around = weakref.ref(around)
        state.around_id = around.context.span_id
    _latest.set(weakref.ref(span))


def note_parent(span: SdkSpan, state: SpanState) -> None:
    """Find the parent of a span that is ending. We did not see it start if we do not know its scope."""
    if state.parent is None and span.parent is not None:
        current = spans.unwrap_span(get_current_span())
        if current is not None and current.context.span_id == span.parent.span_id:
            state.parent = weakref.ref(current)


def parent_of(span: SdkSpan) -> SdkSpan | None:
    state: SpanState = getattr(span, STATE, ORDINARY)
    return state.parent() if state.parent else None


def open_spans(current: SdkSpan | None) -> Iterator[SdkSpan]:
    """The GenAI spans that are open in this context, innermost first. ``current`` is the current span."""
    span = _first_open(_latest.get())
    # A framework may call the client from another task, to which it hands only the parent span.
    is_open = hasattr(current, STATE) and current is not None and current.end_time is None
    if is_open and current is not None and (span is None or span.start_time < current.start_time):
        span = current
    while span is not None:
        yield span
        span = _first_open(state_of(span).around)


def _first_open(reference: SpanReference | None) -> SdkSpan | None:
    """The span behind the reference if it is still open, and else the nearest open span around it."""
    span = reference() if reference else None
    while span is not None and span.end_time is not None:
        around = state_of(span).around
        span = around() if around else None
    return span


def view_of(span: SdkSpan) -> SpanView:
    """The span as a reader sees it."""
    view = _view_without_events(span)
    view.events = state_of(span).logs
    recorded = spans.events_of(span)
    if recorded:
        own = [
            Event(e.name, spans.fields_of(e.attributes), None, *spans.limits_of(e.attributes))
            for e in recorded
        ]
        view.events = [*own, *view.events]
        view.dropped_events = span.dropped_events
    view.failed = span.status.status_code is StatusCode.ERROR or "error.type" in view.attributes
    view.masked = "langfuse.observation.type" in view.attributes and libraries.has_langfuse_mask()
    view.ended = span.end_time is not None
    return view


def _view_without_events(span: SdkSpan) -> SpanView:
    view = SpanView(spans.scope_name(span), span.name, spans.attributes_of(span))
    view.dropped, view.value_limit = spans.limits_of(span._attributes)
    if span.parent is not None:
        view.parent = partial(_view_of_parent, span)
    return view


def _view_of_parent(span: SdkSpan) -> SpanView | None:
    parent = parent_of(span)
    return None if parent is None else _view_without_events(parent)
