"""Recognise a quote of a text without keeping the text.

A *quote* is 24 characters in a row. Of the text we keep *marks*, which are hashes of two kinds of piece:

- An *anchor* is 11 characters, taken at every 14th place. So each quote holds at least one anchor.
- A *window* is 24 characters, taken at every place.

To search a value, we hash each 11 characters of it. Most values meet no anchor, and that ends the search.
Near an anchor, a window must confirm the quote.

A window at every place of a long text would cost too much. There we take a shorter window at up to every
fifth place. Each quote still holds one, but 20 to 23 characters in a row may then count as a quote too.
"""

import re
import weakref
from array import array
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache

from .escapes import without_backslashes

QUOTE_CHARS = 24
SHORT_QUOTE_CHARS = 12  # a whole message may be a quote from this length on
MAX_TEXT_CHARS = 250_000  # of a longer text we take a sample of windows, so only a longer quote is found
MAX_MARKS = 300_000  # for one call, and for one trace or thread

_ANCHOR_CHARS = SHORT_QUOTE_CHARS - 1
_ANCHOR_STEP = QUOTE_CHARS - _ANCHOR_CHARS + 1
_MAX_STEP = 5
_CHARS_PER_STEP = 256  # the windows of a text are one place further apart for each so many characters
_WINDOW_LENGTHS = range(QUOTE_CHARS - _MAX_STEP + 1, QUOTE_CHARS + 1)
_SHORT_LENGTHS = range(SHORT_QUOTE_CHARS, QUOTE_CHARS)
_PIECES_AT_ONCE = 512
_MAX_UNPACKED = 400_000  # marks in sets, in the whole process; each takes about 65 bytes there

# Thai, Lao, Tibetan, Burmese, Khmer, Japanese and Chinese have no spaces, so each character is a word.
_UNSPACED = (
    "\u0e00-\u109f\u1780-\u17ff\u3005-\u30ff\u3400-\u9fff\uf900-\ufaff\uff66-\uff9f\U00020000-\U0003ffff"
)
_TWO_WORDS = re.compile(rf"\S\s+\S|[{_UNSPACED}]")
_ELLIPSIS = re.compile(r"\.{3,}|…")
_LETTER = re.compile(r"\w")


@dataclass(slots=True)
class Marks:
    """The marks of some texts, at 8 bytes each."""

    anchors: "array[int]" = field(default_factory=lambda: array("q"))
    windows: "array[int]" = field(default_factory=lambda: array("q"))

    def __len__(self) -> int:
        return len(self.anchors) + len(self.windows)

    def add_text(self, text: str) -> None:
        """Make any 24 characters in a row of the text a quote."""
        if len(self) >= MAX_MARKS:
            return
        self._add_spelling(text)
        # The application may parse a text that is JSON, and quote one of its strings.
        if "\\" in text and len(text) <= MAX_TEXT_CHARS:
            self._add_spelling(without_backslashes(text))

    def add_message(self, text: str) -> None:
        """Make the whole text a quote even if it is short, provided that it has two words.

        Its start and its end also count beside an ellipsis. That is how an error shortens a long value.
        """
        text = text.strip()
        if len(text) < SHORT_QUOTE_CHARS or len(self) >= MAX_MARKS:
            return
        if len(text) < QUOTE_CHARS and _TWO_WORDS.search(text):
            self.add_piece(text)
        for end in (text[:SHORT_QUOTE_CHARS], text[-SHORT_QUOTE_CHARS:]):
            self.anchors.append(_mark_of_end(_folded(end)[:SHORT_QUOTE_CHARS]))

    def add_piece(self, piece: str) -> None:
        """Make exactly this a quote. It has 12 to 24 characters."""
        piece = _folded(piece)[:QUOTE_CHARS]
        self.anchors.append(hash(piece[:_ANCHOR_CHARS]))
        self.windows.append(hash(piece))

    def _add_spelling(self, text: str) -> None:
        if len(text) < QUOTE_CHARS:
            return
        text = _folded(text)
        step = min(len(text) // _CHARS_PER_STEP + 1, _MAX_STEP)
        length = QUOTE_CHARS - step + 1
        if len(text) > MAX_TEXT_CHARS:
            step = _MAX_STEP * len(text) // MAX_TEXT_CHARS
        self.anchors.fromlist(_hashes(text, _ANCHOR_CHARS, max(step, _ANCHOR_STEP)))
        self.windows.fromlist(_hashes(text, length, step))


class MarkIndex:
    """The marks of many texts, in a form that can be searched."""

    def __init__(self, marks: Iterable[Marks] = ()) -> None:
        self._anchors = _PackedSet()
        self._windows = _PackedSet()
        for each in marks:
            self.add(each)

    def add(self, marks: Marks) -> None:
        self._windows.arrays.append(marks.windows)  # first, as another thread may be searching
        self._anchors.arrays.append(marks.anchors)


def holds_quote(spellings: Iterable[str], indexes: list[MarkIndex]) -> bool:
    """Whether a value, in any of these spellings, quotes one of the marked texts."""
    for text in map(_folded, spellings):
        hashes = _hashes(text, _ANCHOR_CHARS, 1)
        has_ellipsis = "..." in text or "…" in text
        for index in indexes:
            anchors = index._anchors.unpacked()
            if not anchors.isdisjoint(hashes):
                places = [place for place, mark in enumerate(hashes) if mark in anchors]
                if _confirms(index._windows.unpacked(), _pieces_near(places, text)):
                    return True
            if has_ellipsis and not anchors.isdisjoint(map(_mark_of_end, _pieces_beside_ellipses(text))):
                return True
    return False


def _confirms(windows: set[int], pieces: Iterable[str]) -> bool:
    return any(hash(piece) in windows and not _is_a_ruler(piece) for piece in pieces)


def _pieces_near(anchor_places: list[int], text: str) -> Iterator[str]:
    """Yield each piece that could be the window or the short message that one of these anchors is from."""
    next_start = 0
    for place in anchor_places:
        yield from [text[place : place + length] for length in _SHORT_LENGTHS]
        starts = range(max(place - _ANCHOR_STEP + 1, next_start), place + _ANCHOR_STEP)
        yield from [text[start : start + length] for start in starts for length in _WINDOW_LENGTHS]
        next_start = starts.stop


def _pieces_beside_ellipses(text: str) -> Iterator[str]:
    for ellipsis in _ELLIPSIS.finditer(text):
        starts = range(max(ellipsis.start() - QUOTE_CHARS, 0), ellipsis.end() + SHORT_QUOTE_CHARS + 1)
        yield from (text[start : start + SHORT_QUOTE_CHARS] for start in starts)


def _is_a_ruler(piece: str) -> bool:
    """Whether this is only indentation, or a line such as ``-----``. Those stand in texts of every kind."""
    return len(set(piece)) <= 4 and not _LETTER.search(piece)


def _hashes(text: str, length: int, step: int) -> list[int]:
    """Hash the piece of this length that starts at every ``step``-th place."""
    slices = _slices(length, step)
    count = (len(text) - length) // step + 1
    if count <= _PIECES_AT_ONCE:
        return [hash(text[piece]) for piece in slices[: max(count, 0)]]
    hashes: list[int] = []
    for start in range(0, count * step, _PIECES_AT_ONCE * step):
        hashes += _hashes(text[start : start + slices[-1].stop], length, step)
    return hashes


@lru_cache(maxsize=16)
def _slices(length: int, step: int) -> list[slice]:
    """Making a slice costs as much as hashing its text, so we make each only once."""
    return [slice(start, start + length) for start in range(0, _PIECES_AT_ONCE * step, step)]


def _mark_of_end(piece: str) -> int:
    return ~hash(piece)  # unlike any anchor, so that it counts only beside an ellipsis


def _folded(text: str) -> str:
    """Ignore case, the kind of quotation mark that ``repr`` chose, and the ``+`` that is a space in a URL."""
    return text.casefold().replace("'", '"').replace("+", " ")


class _PackedSet:
    """Marks are kept in arrays. A set takes eight times the memory, so we make one only to search it."""

    def __init__(self) -> None:
        self.arrays: list[array[int]] = []

    def unpacked(self) -> set[int]:
        global _unpacked_marks
        marks, count = _sets.get(self) or (set(), 0)
        new = self.arrays[count:]
        if new:
            size = len(marks)
            marks.update(*new)
            _unpacked_marks += len(marks) - size
            if _unpacked_marks > _MAX_UNPACKED:
                _sets.clear()
                _unpacked_marks = len(marks)
            _sets[self] = marks, count + len(new)
        return marks


# Each set that was made lately, and the number of arrays that it holds.
_sets: "weakref.WeakKeyDictionary[_PackedSet, tuple[set[int], int]]" = weakref.WeakKeyDictionary()
_unpacked_marks = 0
