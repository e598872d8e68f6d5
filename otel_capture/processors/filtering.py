"""Which spans lose their text, and what becomes of the others.

A spared span is still filtered if it is a model call, has content under a GenAI key, or comes from a GenAI
library's own scope. We filter after the ending hooks of other processors have run, and also a span that we
cannot read.
"""

from collections.abc import Callable

from .. import attributes, settings
from ..calls.call import ERROR
from ..privacy import quotes
from ..privacy.allowlist import OPERATION_KEYS
from ..privacy.names import is_name
from ..privacy.recognition import has_genai_content, has_genai_keys, is_genai_scope, is_genai_span, is_prose
from ..privacy.scrub import Scrubber, matcher
from ..readers import reader_for
from ..settings import EVERY_SPAN, SPARE, Globs, warn_once
from . import reading
from .sdk import removal, spans
from .sdk.ending import LastWord, OrdinaryShapes
from .sdk.spans import SdkSpan
from .span_state import ORDINARY, STATE, SpanState, is_genai, state_of, view_of

_MAX_WARNINGS = 256  # flattened lists have no end of keys
_ALSO_ASK_A_MODEL = ("embeddings", "embedding", "rerank", "reranker")


class SpanFilter:
    """A GenAI span gets the allow-list, and with ``every_span`` so does any other that is not spared.

    Every span also loses the values that quote a model call.
    """

    def __init__(self) -> None:
        self._scrubber = Scrubber([])
        self._every_span = False
        self._spares: Callable[[str], object] | None = None
        self._warned: set[tuple[str, str]] = set()
        self._last_word = LastWord(self.apply_afresh)
        self._ordinary = OrdinaryShapes(self._last_word)

    def configure(self, keep: Globs, every_span: bool | None, spare: Globs) -> None:
        """An argument that is ``None`` changes nothing."""
        if keep is not None:
            self._scrubber = Scrubber(settings.keep(keep))
        if spare is not None:
            self._spares = matcher(settings.spare(spare))
        if every_span is not None:
            self._every_span = every_span
        self._ordinary.seen.clear()

    def apply(self, span: SdkSpan, state: SpanState, is_last: bool = False) -> bool:
        """Remove the span's text. If that fails, empty the span and return ``False``."""
        try:
            if not is_last:
                self._last_word.claim(span)
            is_spared = self._is_spared(span)
            is_model_text = state is not ORDINARY and (not is_spared or state.call or _cannot_be_spared(span))
            if is_model_text:
                remember_errors(span)
            if is_model_text or (self._every_span and not is_spared):
                removal.remove_text(span, self._scrubber)
                self._remove_quotes(span, may_be_spared=False)  # a short text can pass for a name
                return True
            self._remove_quotes(span)
            if not is_spared:
                self._warn_of_prose(span)
            if state is ORDINARY:
                self._ordinary.add(span)
        except Exception as error:
            state.call = None
            _empty(span, error)
            return False
        return True

    def apply_if_known(self, span: SdkSpan) -> bool:
        """Filter the span if it has the shape of an earlier, ordinary one. Then it can lose only quotes."""
        if self._ordinary.shape_of(span) not in self._ordinary.seen:
            return False
        try:
            self._remove_quotes(span)
        except Exception as error:
            _empty(span, error)
        return True

    def apply_afresh(self, span: SdkSpan) -> None:
        """Filter a span again after another processor wrote on it, or filter the copy of an open span."""
        was_genai = getattr(span, STATE, ORDINARY) is not ORDINARY
        self.apply(span, SpanState() if was_genai or is_genai(span) else ORDINARY, is_last=True)

    def _is_spared(self, span: SdkSpan) -> bool:
        return self._spares is not None and bool(self._spares(spans.scope_name(span)))

    def _remove_quotes(self, span: SdkSpan, may_be_spared: bool = True) -> None:
        trace_id = span.context.trace_id
        quotable = quotes.quotable_in(trace_id, span.start_time, spans.may_hold_error(span))
        if quotable is not None:
            is_spared = may_be_spared and self._is_spared(span)
            removal.QuoteFilter(quotable, self._scrubber.keeps, is_spared).filter_span(span)
            if span.end_time is not None and (span.parent is None or span.parent.is_remote):
                quotes.end_trace(trace_id)

    def _warn_of_prose(self, span: SdkSpan) -> None:
        holders = [spans.attributes_of(span), *(spans.fields_of(e.attributes) for e in spans.events_of(span))]
        keys = [key for fields in holders for key, value in fields.items() if is_prose(key, value)]
        for found in keys:
            scope, key = (text if is_name(text) else "..." for text in (spans.scope_name(span), found))
            if len(self._warned) < _MAX_WARNINGS:
                self._warned.add((scope, key))
                warn_once(
                    f"The attribute {key!r} of the scope {scope!r} holds prose, and is exported as it is. "
                    f"To remove it, set every_span ({EVERY_SPAN}=true). "
                    f"If it is meant to stay, name the scope in spare ({SPARE})."
                )


def remember_errors(span: SdkSpan) -> None:
    """Let no other span quote the provider's error that a GenAI span has. Call this while it has its text."""
    messages = reading.errors_of(span)
    if messages and _calls_a_model(span):
        reach = reading.reach_of(span)
        for message in dict.fromkeys(messages):
            reach.see_error(message)


def _calls_a_model(span: SdkSpan) -> bool:
    """The error of a tool or an agent is the application's own. A library's span may not say what it is."""
    view = view_of(span)
    if state_of(span).call is not None or reader_for(view) is not None:
        return True
    operations = [str(view.attributes[key]).lower() for key in OPERATION_KEYS if key in view.attributes]
    return operations[0] in _ALSO_ASK_A_MODEL if operations else is_genai_scope(view.scope)


def _empty(span: SdkSpan, error: Exception) -> None:
    warn_once(f"A span could not be filtered ({type(error).__name__}); it was emptied")
    removal.empty(span)
    spans.add_attributes(span, {attributes.STATUS: ERROR})


def _cannot_be_spared(span: SdkSpan) -> bool:
    view = view_of(span)
    return (
        is_genai_span(view.scope, view.name, {})
        or attributes.COUNT_REMOVED_FIELDS in view.attributes  # the signs are gone, but it had them
        or has_genai_content(view.attributes)
        or any(has_genai_keys([event.name]) or has_genai_content(event.attributes) for event in view.events)
        or reader_for(view) is not None
    )
