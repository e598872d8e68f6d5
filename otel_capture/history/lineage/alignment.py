"""Diff two lists of items in linear time.

Items match if their ``forgiving`` digests are equal, which ignores details such as reasoning.
"""

from collections import Counter
from collections.abc import Container, Iterator
from dataclasses import dataclass
from itertools import compress, count, groupby
from operator import ne

from ...calls.digests.item import (
    HINT,
    MEDIA,
    REASONING,
    SEALED,
    TEXT,
    ItemDigest,
    forgiving_of,
    identity_of,
    role_of,
)
from ...calls.digests.plain_tuples import Flat
from ...calls.items import ASSISTANT, TOOL


@dataclass(slots=True)
class Stretch:
    """One piece of a diff: a run of items that match one for one, or the gap between two such runs."""

    old: list[Flat]
    new: list[Flat]
    matches: bool

    @property
    def is_parallel(self) -> bool:
        """Whether both sides have the same roles in the same order."""
        return list(map(role_of, self.old)) == list(map(role_of, self.new))


def common_length(old: list[Flat] | tuple[Flat, ...], new: list[Flat] | tuple[Flat, ...]) -> int:
    """Return how many identical items both lists begin with."""
    differs = map(ne, map(identity_of, old), map(identity_of, new))
    return next(compress(count(), differs), min(len(old), len(new)))


def align(old: list[Flat], new: list[Flat]) -> list[Stretch]:
    """Diff the lists. Match their ends first, because a rewrite usually leaves the last items in place."""
    same = common_length(old[::-1], new[::-1])
    i, j = len(old) - same, len(new) - same
    gap, *in_step = _align_ends_by_position(old[:i], new[:j])
    ending = [Stretch(old[i:], new[j:], True)] if same else []
    return _align(gap.old, gap.new, rare_first=True) + in_step + ending


def _align(old: list[Flat], new: list[Flat], rare_first: bool) -> list[Stretch]:
    """Diff from the start. With ``rare_first``, first pair the items that occur once on each side.

    A repeated item, such as the result "ok", could otherwise be paired with the wrong occurrence.
    """
    if not old or not new:
        return [Stretch(old, new, False)] if old or new else []
    left, right = list(map(forgiving_of, old)), list(map(forgiving_of, new))
    anchors = _once(left) & _once(right) if rare_first else set(left).intersection(right)
    stretches: list[Stretch] = []
    i = j = 0
    while i < len(old) or j < len(new):
        length = 0
        while i + length < len(old) and j + length < len(new) and left[i + length] == right[j + length]:
            length += 1
        next_i, next_j = (i + length, j + length) if length else _next_match(left, right, i, j, anchors)
        stretch = Stretch(old[i:next_i], new[j:next_j], length > 0)
        if rare_first and not length and len(stretch.old) + len(stretch.new) > 2:
            stretches += _align(stretch.old, stretch.new, rare_first=False)
        else:
            stretches.append(stretch)
        i, j = next_i, next_j
    return stretches


def _once(marks: list[bytes]) -> set[bytes]:
    distinct = set(marks)
    if len(distinct) == len(marks):
        return distinct
    return {mark for mark, times in Counter(marks).items() if times == 1}


def _next_match(
    old: list[bytes], new: list[bytes], i: int, j: int, anchors: Container[bytes]
) -> tuple[int, int]:
    """The nearest pair of matching anchors from ``(i, j)`` on, or the ends of both lists."""
    seen_old: dict[bytes, int] = {}
    seen_new: dict[bytes, int] = {}
    for step in range(max(len(old) - i, len(new) - j)):
        if i + step < len(old) and (mark := old[i + step]) in anchors:
            if mark in seen_new:
                return i + step, seen_new[mark]
            seen_old.setdefault(mark, i + step)
        if j + step < len(new) and (mark := new[j + step]) in anchors:
            if mark in seen_old:
                return seen_old[mark], j + step
            seen_new.setdefault(mark, j + step)
    return len(old), len(new)


def _align_ends_by_position(old: list[Flat], new: list[Flat]) -> Iterator[Stretch]:
    """Pair items by position from the end, while their roles agree and the model's turns match.

    Yield the unpaired start as one gap, then the paired stretches in order. This lines up a history in
    which only tool results were edited.
    """
    matches: list[bool] = []
    for before, after in zip(reversed(old), reversed(new), strict=False):
        is_same = forgiving_of(before) == forgiving_of(after)
        if not is_same and (role_of(before) != role_of(after) or role_of(before) == ASSISTANT):
            break
        matches.append(is_same)
    while matches and not matches[-1]:
        matches.pop()
    i, j = len(old) - len(matches), len(new) - len(matches)
    yield Stretch(old[:i], new[:j], False)
    for is_same, run in groupby(reversed(matches)):
        length = len(list(run))
        yield Stretch(old[i : i + length], new[j : j + length], is_same)
        i, j = i + length, j + length


def unpacked(items: list[Flat]) -> list[ItemDigest]:
    return [ItemDigest(*item) for item in items]


def lost_only_media(old: ItemDigest, new: ItemDigest) -> bool:
    """Whether ``new`` is ``old`` with some media removed, or replaced by text such as "[image]"."""
    if old.role != new.role or new.kinds.count(MEDIA) >= old.kinds.count(MEDIA):
        return False
    # a hint is dropped with its media
    old_parts, new_parts = old.parts_without(HINT), new.parts_without(HINT)
    known = set(old_parts)
    markers = [kind for kind, mark in new_parts if (kind, mark) not in known]
    kept = [part for part in new_parts if part in known]
    return (
        set(markers) <= {TEXT}
        and len(markers) <= old.kinds.count(MEDIA) - new.kinds.count(MEDIA)
        and [part for part in kept if part[0] != MEDIA] == [part for part in old_parts if part[0] != MEDIA]
    )


def is_variant(old: ItemDigest, new: ItemDigest) -> bool:
    """Whether ``new`` is an edit of ``old``: a result of the same tool call, or ``old`` minus media."""
    return (old.role == new.role == TOOL and old.marks[0] == new.marks[0]) or lost_only_media(old, new)


def lost_reasoning(old: ItemDigest, new: ItemDigest) -> bool:
    before, after = old.marks_of(REASONING + SEALED), new.marks_of(REASONING + SEALED)
    return len(after) < len(before) and set(after) <= set(before)
