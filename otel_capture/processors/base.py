"""What all the processors do: tell a GenAI span from others, read it once, and never raise."""

from collections.abc import Callable
from typing import Any

from opentelemetry.context import Context

from .. import attributes
from ..call import ERROR, Call
from ..redaction.recognition import is_genai_scope
from ..sdk import spans
from ..sdk.ending import EndingProcessor
from ..settings import warn_once
from .reading import read_span
from .state import ORDINARY, STATE, SpanState, classify, state_of
from .surroundings import note_start


class CaptureProcessor(EndingProcessor):
    # Runs on every span, once it has been read or that failed. It must not raise.
    _filter: Callable[[Any, SpanState], None] | None = None

    def _configure(self) -> None:
        """Takes the constructor's arguments from a later ``install``, and applies those that it gave."""

    def _annotate(self, span: Any, state: SpanState, call: Call) -> None:
        """Add this processor's attributes to a model call."""

    def on_start(self, span: Any, parent_context: Context | None = None) -> None:
        if is_genai_scope(spans.scope_name(span)) and not hasattr(span, STATE):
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
            if self._filter:
                self._filter(span, state)
            return
        with state.lock:
            if not state.is_read:
                try:
                    read_span(span, state)
                except Exception as error:
                    self._fail(span, error)
            if self._filter:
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
