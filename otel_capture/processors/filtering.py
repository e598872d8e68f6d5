"""Which spans lose their text, and what becomes of the others."""

from collections.abc import Callable
from typing import Any

from .. import attributes
from ..calls.call import ERROR
from ..privacy import quotes
from ..privacy.names import is_name
from ..privacy.prose import is_prose
from ..privacy.recognition import has_genai_content, has_genai_keys, is_genai_span
from ..privacy.scrub import Scrubber
from ..readers import reader_for
from ..settings import EVERY_SPAN, SPARE, warn_once
from . import call_errors
from .sdk import removal, spans
from .sdk.ending import LastWord
from .sdk.quote_removal import QuoteFilter, may_hold_error
from .sdk.span_shapes import OrdinaryShapes
from .span_context import view_of
from .state import ORDINARY, STATE, SpanState, is_genai

_MAX_WARNINGS = 256  # flattened lists have no end of keys


class SpanFilter:
    """A GenAI span gets the allow-list, and with ``every_span`` so does any other that is not spared.

    Every span also loses the values that quote a model call.
    """

    def __init__(self) -> None:
        self.scrubber = Scrubber([])
        self.every_span = False
        self.spares: Callable[[str], object] | None = None
        self._warned: set[tuple[str, str]] = set()
        self._last_word = LastWord(self.apply_afresh)
        self.ordinary = OrdinaryShapes(self._last_word)

    def apply(self, span: Any, state: SpanState, is_last: bool = False) -> None:
        """Remove the span's text. If that fails, empty the span rather than raise."""
        try:
            if not is_last:
                self._last_word.claim(span)
            is_spared = self._is_spared(span)
            if state is not ORDINARY and (not is_spared or state.call or _cannot_be_spared(span)):
                is_spared = False
                call_errors.remember_errors(span)
                removal.remove_text(span, self.scrubber)
            elif self.every_span and not is_spared:
                removal.remove_text(span, self.scrubber)
            else:
                self._remove_quotes(span, is_spared)
                if not is_spared:
                    self._warn_of_prose(span)
                if state is ORDINARY:
                    self.ordinary.add(span)
                return
            self._remove_quotes(span, is_spared)  # a short text can pass for a name
        except Exception as error:
            state.call = None
            _empty(span, error)

    def apply_to_known_shape(self, span: Any) -> None:
        """Filter a span that has the shape of an earlier, ordinary one. It can lose only quotes."""
        try:
            self._remove_quotes(span, self._is_spared(span))
        except Exception as error:
            _empty(span, error)

    def _is_spared(self, span: Any) -> bool:
        return self.spares is not None and bool(self.spares(spans.scope_name(span)))

    def _remove_quotes(self, span: Any, is_spared: bool) -> None:
        trace_id = span.context.trace_id
        quotable = quotes.quotable_in(trace_id, span.start_time, may_hold_error(span))
        if quotable is not None:
            QuoteFilter(quotable, self.scrubber.keeps, is_spared).filter_span(span)
            if span.end_time is not None and (span.parent is None or span.parent.is_remote):
                quotes.end_trace(trace_id)

    def apply_afresh(self, span: Any) -> None:
        """Filter a span again after another processor wrote on it, or filter the copy of an open span."""
        was_genai = getattr(span, STATE, ORDINARY) is not ORDINARY
        self.apply(span, SpanState() if was_genai or is_genai(span) else ORDINARY, is_last=True)

    def _warn_of_prose(self, span: Any) -> None:
        holders = spans.attributes_of(span), *(spans.fields_of(e.attributes) for e in spans.events_of(span))
        for key in (key for fields in holders for key, value in fields.items() if is_prose(key, value)):
            scope, key = (text if is_name(text) else "..." for text in (spans.scope_name(span), key))
            if len(self._warned) < _MAX_WARNINGS:
                self._warned.add((scope, key))
                warn_once(
                    f"The attribute {key!r} of the scope {scope!r} holds prose, and is exported as it is. "
                    f"To remove it, set every_span ({EVERY_SPAN}=true). "
                    f"If it is meant to stay, name the scope in spare ({SPARE})."
                )


def _empty(span: Any, error: Exception) -> None:
    warn_once(f"A span could not be filtered ({type(error).__name__}); it was emptied")
    removal.empty(span)
    spans.add_attributes(span, {attributes.STATUS: ERROR})


def _cannot_be_spared(span: Any) -> bool:
    view = view_of(span)
    return (
        is_genai_span(view.scope, view.name, {})
        or attributes.COUNT_REMOVED_FIELDS in view.attributes  # the signs are gone, but it had them
        or has_genai_content(view.attributes)
        or any(has_genai_keys([event.name]) or has_genai_content(event.attributes) for event in view.events)
        or reader_for(view) is not None
    )
