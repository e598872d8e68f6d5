"""What all five processors do: tell a GenAI span from others, read it once, and never raise."""

from typing import Any

from opentelemetry.context import Context

from .. import attributes
from ..call import ERROR, NO_CONTENT, Call, end_call
from ..readers import facts, read_call, reader_for
from ..redaction.recognition import is_genai_scope
from ..sdk import spans
from ..sdk.ending import EndingProcessor
from ..settings import warn_once
from .duplicates import is_duplicate
from .state import ORDINARY, STATE, SpanState, classify, note_start, state_of, view_of

_NO_MESSAGES = (
    "A model call arrived without its messages, so it has no fingerprints. With the official GenAI "
    "instrumentations, set OTEL_INSTRUMENTATION_GENAI_COMPLETION_HOOK=otel_capture. With any other, "
    "switch its content capture on: otel-capture removes the text before export."
)


class CaptureProcessor(EndingProcessor):
    _filters_every_span = False

    def _annotate(self, span: Any, state: SpanState, call: Call) -> None:
        """Add this processor's attributes to a model call."""

    def _filter(self, span: Any, state: SpanState) -> None:
        """Runs on every GenAI span once it has been read, even if that failed. It must not raise."""

    def on_start(self, span: Any, parent_context: Context | None = None) -> None:
        if is_genai_scope(spans.scope_name(span)):
            self._starting(span, parent_context)

    def _starting(self, span: Any, parent_context: Context | None) -> None:
        if not hasattr(span, STATE):
            try:
                note_start(span, parent_context)
            except Exception as error:
                self._warn(error)

    def _ending(self, span: Any) -> None:
        try:
            state = getattr(span, STATE, None) or classify(span)
        except Exception:
            state = state_of(span)  # in doubt, it may hold text
        if state is ORDINARY:
            if self._filters_every_span:
                self._filter(span, SpanState())
            return
        with state.lock:
            if not state.is_read:
                try:
                    _read(span, state)
                except Exception as error:
                    self._fail(span, error)
            self._filter(span, state)
            if state.call is not None:
                try:
                    self._annotate(span, state, state.call)
                except Exception as error:
                    self._fail(span, error)

    def _fail(self, span: Any, error: Exception) -> None:
        self._warn(error)
        spans.add_attributes(span, {attributes.STATUS: ERROR})

    def _warn(self, error: Exception) -> None:
        # Only the type: the message of an error that is not ours may quote the prompt.
        warn_once(f"{type(self).__name__} failed on a span ({type(error).__name__})")


def _read(span: Any, state: SpanState) -> None:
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
    end_call(call, view.failed)
    call.response_id = call.response_id or facts.text(view.attributes, facts.RESPONSE_ID)
    if call.input_tokens is None:
        call.input_tokens = facts.count(view.attributes, facts.INPUT_TOKENS)
    if is_duplicate(span, state, call):
        return
    call.model = call.model or facts.text(view.attributes, facts.MODEL)
    state.call = call
    state.conversation = facts.text(view.attributes, facts.CONVERSATION)
    state.conversation_id = str(view.attributes.get(facts.CONVERSATION_ID) or "")
    spans.add_attributes(span, {attributes.STATUS: call.status})
    if call.status == NO_CONTENT and not view.failed:
        warn_once(_NO_MESSAGES)
