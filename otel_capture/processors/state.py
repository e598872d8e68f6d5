"""What the processors share about one span, so that it is read once, whichever of them comes first."""

import threading
import weakref
from dataclasses import dataclass, field
from typing import Any

from ..calls.call import Call
from ..history.ring.diff import Rewrite
from ..privacy.recognition import has_genai_keys, is_genai_span
from ..readers.view import Event
from .sdk import spans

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
    parent: "weakref.ref[Any] | None" = None
    holds_a_call: bool = False  # a child of its own library was one
    unrecorded: dict[str, Any] = field(default_factory=dict)  # text, and only until the span ends
    # The HTTP call that was sent inside this span. It is told when the span ends, and may then set `call`.
    exchange: Any = None
    yields_to_wire: bool = False  # an HTTP call inside this span has its row on another span
    is_read: bool = False
    conversation: str = ""
    conversation_id: str = ""
    rewrite: list[Rewrite] = field(default_factory=list)


ORDINARY = SpanState()  # of every span that is not GenAI


def state_of(span: Any) -> SpanState:
    """The state of a span that is known to be GenAI."""
    state: SpanState = getattr(span, STATE, None) or vars(span).setdefault(STATE, SpanState())
    return state


def is_genai(span: Any) -> bool:
    """Whether a GenAI library made or wrote on this span. If we cannot tell, we assume so."""
    try:
        scope, attributes, has_events = spans.outline(span)
        if is_genai_span(scope, span.name, attributes):
            return True
        return has_events and any(
            has_genai_keys([event.name, *spans.fields_of(event.attributes)])
            for event in spans.events_of(span)
        )
    except Exception:
        return True
