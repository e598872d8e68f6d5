"""The SDK's hook between a span's last change and its export."""

from collections.abc import Callable
from typing import Any

from opentelemetry.sdk.trace import ReadableSpan, Span, SpanProcessor
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SimpleSpanProcessor

from ...privacy.recognition import MAX_CHARS
from .spans import SdkSpan, as_sdk_span, scope_name


def has_ending_hook() -> bool:
    return hasattr(SpanProcessor, "_on_ending")


class EndingProcessor(SpanProcessor):
    """A processor that sees each span after its last change, and before any exporter does."""

    _is_hooked = False

    @property
    def counts_unsampled(self) -> bool:
        """Whether it has metrics, which must count the calls that the sampler drops too."""
        return False

    def _ending(self, span: SdkSpan) -> None:
        raise NotImplementedError

    def _on_ending(self, span: Span) -> None:
        self._is_hooked = True
        self._ending(as_sdk_span(span))

    def on_end(self, span: ReadableSpan) -> None:
        # Some wrappers do not pass the hook on. This still reaches the exporters that come after us.
        if not self._is_hooked:
            self._ending(as_sdk_span(span))

    def force_flush(self, timeout_millis: int = 30000) -> bool:
        """In SDK 1.40 the inherited method returns None, and the provider then skips later exporters."""
        return True


class LastWord:
    """Runs ``action`` on a span after every other processor's hook, as one of those may add text after ours
    ran.
    """

    def __init__(self, action: Callable[[SdkSpan], None]) -> None:
        self._action = action
        self.harmless: object = ()  # processors that were found to write nothing; the SDK's tuple

    def claim(self, span: SdkSpan) -> None:
        try:
            processors = span._span_processor._span_processors
        except AttributeError:
            processors = None
        if processors is self.harmless:
            return
        if processors is not None and all(map(_writes_nothing, processors)):
            self.harmless = processors
        elif (make_copy := getattr(span, "_readable_span", None)) is not None:  # else it is that copy

            def copy_for_export() -> ReadableSpan:
                vars(span).pop("_readable_span", None)
                self._action(span)
                copy: ReadableSpan = make_copy()
                return copy

            vars(span)["_readable_span"] = copy_for_export


def _writes_nothing(processor: Any) -> bool:
    hook = getattr(getattr(processor, "_on_ending", None), "__func__", None)
    known = SpanProcessor, SimpleSpanProcessor, BatchSpanProcessor, EndingProcessor
    return any(hook is owner._on_ending for owner in known)


_MAX_SHAPES = 4096
_NUMBERS = frozenset({int, float, bool})


class OrdinaryShapes:
    """The shapes of the spans that the filter found ordinary. A shape is a hash of scope, name and keys."""

    def __init__(self, last_word: LastWord) -> None:
        self._last_word = last_word
        self.seen: set[int] = set()

    def add(self, span: SdkSpan) -> None:
        if len(self.seen) >= _MAX_SHAPES:
            self.seen.clear()
        if (shape := self.shape_of(span)) is not None:
            self.seen.add(shape)

    def shape_of(self, span: SdkSpan) -> int | None:
        """The span's shape, or ``None`` if the filter must see its values, as with a long string."""
        try:
            if span._events._dq or span._span_processor._span_processors is not self._last_word.harmless:
                return None
            fields = span._attributes._dict
            for value in fields.values():
                if len(value) > MAX_CHARS if type(value) is str else type(value) not in _NUMBERS:
                    return None
            return hash((scope_name(span), span._name, *fields))
        except Exception:
            return None
