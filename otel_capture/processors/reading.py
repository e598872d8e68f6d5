"""Read a span that is ending, once, and leave its call for the processors."""

from typing import Any

from .. import attributes
from ..calls import facts
from ..calls.call import DIRECT, INCOMPLETE, NO_CONTENT, SPAN, WIRE, end_call
from ..readers import read_call, reader_for, semconv
from ..readers.inherited import inherited, renamed
from ..readers.view import SpanView
from ..settings import warn_once
from . import process_trace, wire_duplicates
from .duplicates import is_duplicate, wraps_its_call
from .sdk import spans
from .span_context import note_end, reach_of, view_of
from .state import SpanState

_OUTCOMES = {
    NO_CONTENT: "arrived without its messages, so it has no fingerprints",
    INCOMPLETE: "was recorded only in part, because its library or a limit of the SDK left something out",
}
_CONTENT = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
_ANY_CURE = f"Switch its content capture on; for the official instrumentations, set {_CONTENT}=SPAN_ONLY."
_ITERATORS = (
    "Then pass messages and tools as lists: with that variable, the official OpenAI instrumentation uses up "
    "an iterator, and the request is sent without them."
)


def read_span(span: Any, state: SpanState) -> None:
    state.is_read = True
    note_end(span)
    if state.exchange is not None:
        _settle_exchange(span, state)
    view, call, cure = view_of(span), state.call, ""
    state.logs, state.call, state.unrecorded = [], None, {}
    if state.yields_to_wire and (call is not None or reader_for(view) or semconv.is_call(view)):
        return wire_duplicates.remove_usage(span)
    if call is None:
        reader = reader_for(view)
        if reader is None:
            spans.add_attributes(span, renamed(view))
            return
        if reader.only_opens(view):
            is_duplicate(span, state, read_call(view, reader, reach_of(span)))  # a span inside yields to it
            return
        if reader.nests and wraps_its_call(span, state):
            return
        call, cure = read_call(view, reader, reach_of(span)), reader.cure
        _amend(span, view, reader.facts(view))
    _amend(span, view, inherited(view))
    end_call(call, view.failed)
    call.response_id = call.response_id or facts.text(view.attributes, facts.RESPONSE_ID)
    if call.input_tokens is None:
        call.input_tokens = facts.input_tokens(view.scope, view.attributes)
    call.model = call.model or facts.text(view.attributes, facts.MODEL)
    call.server = facts.text(view.attributes, facts.SERVER_ADDRESS)
    if call.source == WIRE:
        wire_duplicates.remember(span, call)
    elif call.source == SPAN and wire_duplicates.was_on_the_wire(span, call):
        return wire_duplicates.remove_usage(span)
    elif is_duplicate(span, state, call):
        return
    call.is_in_process_trace |= span.parent is None and process_trace.is_on()
    state.call = call
    state.conversation = facts.text(view.attributes, facts.CONVERSATION)
    state.conversation_id = str(view.attributes.get(facts.CONVERSATION_ID) or "")
    spans.add_attributes(span, {attributes.STATUS: call.status, attributes.SOURCE: call.source})
    if not view.failed and (call.status == NO_CONTENT or (call.status == INCOMPLETE and cure)):
        _warn_of(call.status, cure or _ANY_CURE)


def _warn_of(status: str, cure: str) -> None:
    if _CONTENT in cure:
        cure = f"{cure} {_ITERATORS}"
    warn_once(
        f"A model call {_OUTCOMES[status]}. It was not read from HTTP. If you have switched the wire off, "
        f"switch it on. Otherwise have the library record more. {cure} "
        "otel-capture removes the text before export."
    )


def _settle_exchange(span: Any, state: SpanState) -> None:
    """An HTTP call was sent inside this span. It becomes the span's call, or gets a span of its own."""
    exchange, state.exchange = state.exchange, None
    view = view_of(span)
    if state.call is not None and state.call.source == DIRECT:
        exchange.discard()
        state.yields_to_wire = False
    elif reader := reader_for(view):
        _amend(span, view, reader.facts(view))
        state.call = exchange.move_to(span, view.failed)
        state.yields_to_wire = state.call is None
    else:
        exchange.release()


def _amend(span: Any, view: SpanView, fields: dict[str, Any]) -> None:
    """Add the fields that the span lacks, and take off those that are ``None``."""
    if fields:
        merged = {**fields, **view.attributes}
        withdrawn = {key for key, value in fields.items() if value is None}
        spans.replace_attributes(span, {key: value for key, value in merged.items() if key not in withdrawn})
        view.attributes = spans.attributes_of(span)
