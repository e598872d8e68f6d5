"""What all the processors do: tell a GenAI span from others, read it once, and never raise."""

from typing import Any

from opentelemetry.context import Context

from .. import attributes
from ..calls.call import ERROR, Call
from ..privacy.recognition import is_genai_scope
from ..settings import warn_once
from .filtering import SpanFilter
from .reading import read_span
from .sdk import spans
from .sdk.ending import EndingProcessor
from .span_context import note_start
from .state import ORDINARY, STATE, SpanState, is_genai, state_of


class CaptureProcessor(EndingProcessor):
    _filter: SpanFilter | None = None  # of the one processor that removes text

    def _configure(self) -> None:
        """Apply the arguments of a later ``install``. An argument that is ``None`` changes nothing."""

    def _annotate(self, span: Any, state: SpanState, call: Call) -> None:
        """Add this processor's attributes to a model call."""

    def on_start(self, span: Any, parent_context: Context | None = None) -> None:
        if is_genai_scope(spans.scope_name(span)) and not hasattr(span, STATE):
            try:
                note_start(span, parent_context)
            except Exception as error:
                self._warn(error)

    def _ending(self, span: Any) -> None:
        state = getattr(span, STATE, None)
        if state is None:
            if self._filter and self._filter.ordinary.shape_of(span) in self._filter.ordinary.seen:
                return self._filter.apply_to_known_shape(span)
            # It has a state by now if another processor, running at once, has just removed what marked it.
            state = state_of(span) if is_genai(span) or hasattr(span, STATE) else ORDINARY
            setattr(span, STATE, state)
        if state is ORDINARY:
            if self._filter:
                self._filter.apply(span, state)
            return
        with state.lock:
            if not state.is_read:
                try:
                    read_span(span, state)
                except Exception as error:
                    self._fail(span, error)
            if self._filter:
                self._filter.apply(span, state)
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
