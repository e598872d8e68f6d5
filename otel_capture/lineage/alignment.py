"""Two lists of items side by side, as the fingerprints see them, in time linear in their length."""

from dataclasses import dataclass

from ..digests.item import CALL_ID, HINT, MEDIA, REASONING, SEALED, TEXT, ItemDigest
from ..items import TOOL
from .index import Node


@dataclass(frozen=True, slots=True)
class Stretch:
    """Either one item on each side, and they match, or a gap between matches."""

    old: list[ItemDigest]
    new: list[ItemDigest]
    matches: bool

    @property
    def is_parallel(self) -> bool:
        return [item.role for item in self.old] == [item.role for item in self.new]


def align(old: list[ItemDigest], new: list[ItemDigest]) -> list[Stretch]:
    stretches = []
    i = j = 0
    while i < len(old) or j < len(new):
        next_i, next_j = _next_match(old, new, i, j)
        matches = (next_i, next_j) == (i, j)
        if matches:
            next_i, next_j = i + 1, j + 1
        stretches.append(Stretch(old[i:next_i], new[j:next_j], matches))
        i, j = next_i, next_j
    return stretches


def _next_match(old: list[ItemDigest], new: list[ItemDigest], i: int, j: int) -> tuple[int, int]:
    """The nearest pair of matching items from ``(i, j)`` on, or the ends of both lists."""
    seen_old: dict[bytes, int] = {}
    seen_new: dict[bytes, int] = {}
    for step in range(max(len(old) - i, len(new) - j)):
        left = old[i + step].forgiving if i + step < len(old) else None
        right = new[j + step].forgiving if j + step < len(new) else None
        if left == right:
            return i + step, j + step
        if left is not None:
            if left in seen_new:
                return i + step, seen_new[left]
            seen_old.setdefault(left, i + step)
        if right is not None:
            if right in seen_old:
                return seen_old[right], j + step
            seen_new.setdefault(right, j + step)
    return len(old), len(new)


def common_prefix(left: Node, right: Node) -> Node:
    """The items with which both begin, to the byte."""
    left, right = left.ancestor(right.count), right.ancestor(left.count)
    while left is not right and left.before is not None and right.before is not None:
        left, right = left.before, right.before
    return left


def common_dialogue(left: Node, right: Node) -> tuple[Node, Node]:
    """Where each stands after what both begin with, apart from instructions and what is forgiven."""
    length = min(left.count - left.instructions, right.count - right.instructions)
    left, right = left.ancestor(left.instructions + length), right.ancestor(right.instructions + length)
    while left.dialogue != right.dialogue and left.before is not None and right.before is not None:
        left, right = left.before, right.before
    return left, right


def lost_only_media(old: ItemDigest, new: ItemDigest) -> bool:
    """Whether ``new`` is ``old`` with some media gone, each perhaps leaving a text marker."""
    if old.role != new.role or new.kinds.count(MEDIA) >= old.kinds.count(MEDIA):
        return False
    old_parts, new_parts = old.parts_without(HINT), new.parts_without(HINT)  # a hint goes with its media
    known = set(old_parts)
    markers = [kind for kind, mark in new_parts if (kind, mark) not in known]
    kept = [part for part in new_parts if part in known]
    return (
        set(markers) <= {TEXT}
        and len(markers) <= old.kinds.count(MEDIA) - new.kinds.count(MEDIA)
        and [part for part in kept if part[0] != MEDIA] == [part for part in old_parts if part[0] != MEDIA]
    )


def is_variant(old: ItemDigest, new: ItemDigest) -> bool:
    """Whether ``new`` is recognisably ``old`` after an edit: it answers the same call, or lost media."""
    return (old.role == new.role == TOOL and old.marks[0] == new.marks[0]) or lost_only_media(old, new)


def is_same_turn(reply: ItemDigest, turn: ItemDigest) -> bool:
    """Whether ``turn`` is ``reply`` as the fingerprints see it, with any ids that the client supplied."""
    return reply.forgiving == turn.forgiving or (
        reply.anonymous == turn.anonymous
        and reply.lacks_call_ids
        and set(reply.marks_of(CALL_ID)) <= set(turn.marks_of(CALL_ID))
    )


def lost_reasoning(old: ItemDigest, new: ItemDigest) -> bool:
    before, after = old.marks_of(REASONING + SEALED), new.marks_of(REASONING + SEALED)
    return len(after) < len(before) and set(after) <= set(before)
