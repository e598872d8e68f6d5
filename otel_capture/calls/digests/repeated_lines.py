"""Find *repeated text*: a run of whole lines, 500 characters or more in all, that stands earlier too.

Each line becomes a mark. Short lines such as ``}`` repeat all the time, so we look up only the *anchors*: the
lines that are the longest in some run of 500 characters. Two copies of a run have the same longest line, so
they share an anchor. From there we compare the marks on both sides, to see how far the copy reaches.
"""

from array import array
from collections.abc import Iterable
from itertools import accumulate

RUN_CHARS = 500
_MAX_LINES = 10_000  # the rest of a text counts as one line
# A mark has the line's length, with its line break, above the bits of its hash. So longer is greater.
_HASH_BITS = 35
_HASH, _ABOVE_ALL = 2**_HASH_BITS - 1, 2**64
_ANCHOR_BYTES = 150  # an upper bound on the memory that one takes in `SeenLines`


def mark_lines(text: str) -> tuple[bytes, tuple[int, ...]]:
    """Return the marks of the lines, packed, and the line numbers of the anchors."""
    lines = text.split("\n", _MAX_LINES)
    marks = [len(line) + 1 << _HASH_BITS | hash(line) & _HASH for line in lines]
    offsets = [0, *accumulate(map(len, lines))]  # without the line breaks
    anchors, waiting = [], [-1]
    # A line waits until a greater one comes. It is then the greatest of the run between that one and the
    # line that waits before it. The extra mark at the end releases all, and serves as `marks[-1]` too.
    marks.append(_ABOVE_ALL)
    for end, mark in enumerate(marks):
        while marks[waiting[-1]] < mark:
            line = waiting.pop()
            start = waiting[-1] + 1
            if offsets[end] - offsets[start] + end - start > RUN_CHARS:
                anchors.append(line)
        waiting.append(end)
    return array("Q", marks[:-1]).tobytes(), tuple(sorted(anchors))


class SeenLines:
    """The lines of a request's long items so far, as marks."""

    __slots__ = ("_anchors", "_marks", "repeated_chars")

    def __init__(self) -> None:
        self.repeated_chars = 0
        self._marks = array("Q")
        self._anchors: dict[int, int] = {}  # an anchor's mark -> a place in `_marks` where it stands

    @property
    def size(self) -> int:
        return 9 * len(self._marks) + _ANCHOR_BYTES * len(self._anchors)

    def repeated_with(self, items: list[tuple[bytes, tuple[int, ...]]]) -> int:
        """Return what ``repeated_chars`` would be after adding ``items``, but leave them out.

        The trial borrows our marks and gets only the anchors that it will look up, so no history is copied.
        """
        trial = SeenLines()
        trial._marks = self._marks
        for lines, anchors in items:
            marks = array("Q", lines)
            for number in anchors:
                if marks[number] in self._anchors:
                    trial._anchors[marks[number]] = self._anchors[marks[number]]
        count = len(self._marks)
        trial.add(items)
        del self._marks[count:]
        return self.repeated_chars + trial.repeated_chars

    def add(self, items: Iterable[tuple[bytes, tuple[int, ...]]]) -> None:
        """Add what ``mark_lines`` gave for each item, and count the characters that are repeated."""
        marks, seen = self._marks, self._anchors
        for lines, anchors in items:
            if not lines:
                continue
            first = uncounted = len(marks)
            marks.frombytes(lines)
            for number in anchors:
                place = first + number
                earlier = seen.setdefault(marks[place], place)
                if earlier != place and place >= uncounted:
                    end, chars = self._copy_around(place, place - earlier, uncounted)
                    if chars > RUN_CHARS:
                        uncounted = end
                        self.repeated_chars += chars
                    elif earlier < first:  # only this line is the same; the next copy may be more like ours
                        seen[marks[place]] = place

    def _copy_around(self, place: int, distance: int, lowest: int) -> tuple[int, int]:
        """Return the end and the characters of the run around ``place`` that stands ``distance`` lines back.

        The run starts no earlier than ``lowest``, and does not overlap its earlier copy.
        """
        marks, start, end = self._marks, place, place + 1
        lowest = max(lowest, distance, end - distance)
        while start > lowest and marks[start - 1] == marks[start - 1 - distance]:
            start -= 1
        highest = min(len(marks), start + distance)
        while end < highest and marks[end] == marks[end - distance]:
            end += 1
        return end, sum([mark >> _HASH_BITS for mark in marks[start:end]])
