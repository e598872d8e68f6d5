"""Read a span that is ending, once, and leave its call for the processors."""

from typing import Any

from .. import attributes
from ..call import NO_CONTENT, end_call
from ..readers import facts, read_call, reader_for
from ..readers.view import SpanView
from ..sdk import spans
from ..settings import warn_once
from .duplicates import is_duplicate
from .state import SpanState
from .surroundings import view_of

_NO_MESSAGES = (
    "A model call arrived without its messages, so it has no fingerprints. With the official GenAI "
    "instrumentations, set OTEL_INSTRUMENTATION_GENAI_COMPLETION_HOOK=otel_capture. With any other, "
    "switch its content capture on: otel-capture removes the text before export."
)


def read_span(span: Any, state: SpanState) -> None:
    state.is_read = True
    view, call = view_of(span), state.call
    state.logs, state.call = [], None
    if call is None:
        reader = reader_for(view)
        if reader is None:
            spans.add_attributes(span, facts.renamed(view))
            return
        if reader.only_opens(view):
            is_duplicate(span, state, read_call(view, reader))  # so that a span inside it yields to it
            return
        call = read_call(view, reader)
        _add_missing(span, view, reader.facts(view))
    end_call(call, view.failed)
    call.response_id = call.response_id or facts.text(view.attributes, facts.RESPONSE_ID)
    if call.input_tokens is None:
        call.input_tokens = facts.usage(view.scope, view.attributes).input_tokens
    if is_duplicate(span, state, call):
        return
    call.model = call.model or facts.text(view.attributes, facts.MODEL)
    state.call = call
    state.conversation = facts.text(view.attributes, facts.CONVERSATION)
    state.conversation_id = str(view.attributes.get(facts.CONVERSATION_ID) or "")
    spans.add_attributes(span, {attributes.STATUS: call.status})
    if call.status == NO_CONTENT and not view.failed:
        warn_once(_NO_MESSAGES)


def _add_missing(span: Any, view: SpanView, fields: dict[str, Any]) -> None:
    if missing := {key: value for key, value in fields.items() if key not in view.attributes}:
        spans.add_attributes(span, missing)
        view.attributes = spans.attributes_of(span)
