"""Recognise a span that looks like an ordinary one that the filter has seen before. Most spans do."""

from typing import Any

from ...privacy.prose import MAX_CHARS
from .ending import LastWord

_MAX_SHAPES = 4096
_NUMBERS = frozenset({int, float, bool})


class OrdinaryShapes:
    """The shapes of the spans that the filter found ordinary. A shape is a hash of scope, name and keys."""

    def __init__(self, last_word: LastWord) -> None:
        self._last_word = last_word
        self.seen: set[int] = set()

    def add(self, span: Any) -> None:
        if len(self.seen) >= _MAX_SHAPES:
            self.seen.clear()
        if (shape := self.shape_of(span)) is not None:
            self.seen.add(shape)

    def shape_of(self, span: Any) -> int | None:
        """The span's shape, or ``None`` if the filter must see its values, as with a long string."""
        try:
            if span._events._dq or span._span_processor._span_processors is not self._last_word.harmless:
                return None
            fields = span._attributes._dict
            for value in fields.values():
                if len(value) > MAX_CHARS if type(value) is str else type(value) not in _NUMBERS:
                    return None
            return hash((span._instrumentation_scope._name, span._name, *fields))
        except Exception:
            return None
