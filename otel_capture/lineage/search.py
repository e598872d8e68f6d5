"""The search for a call's parent, strongest evidence first. A wrong link is worse than none."""

from collections.abc import Iterator
from dataclasses import dataclass

from ..digests.chain import Turn
from ..digests.item import ItemDigest
from ..items import ASSISTANT
from .alignment import is_same_turn
from .diagnosis import EXACT, echo
from .evidence import weigh
from .index import Index, Node, Record

_MAX_WEIGHED = 8  # of the near calls with the same reply, and as many of the others


@dataclass(slots=True)
class Match:
    parent: Record
    history: Node | None  # what the parent's request has become; None if the server holds it
    reply: ItemDigest | None = None  # the parent's, and how it came back
    returned: ItemDigest | None = None
    is_direct: bool = True  # no other model turn lies between the two


class AmbiguousError(Exception):
    """Several calls fit, and nothing tells them apart."""


def find_repeated(index: Index, call: Record) -> Record | None:
    earlier = [
        record
        for record in index.find(call.request.dialogue, call)[0]
        if record.request is call.request
        and record.is_near(call)
        and record.render == call.render
        and record.prefilled == call.prefilled
        and record.previous_response_id == call.previous_response_id
    ]
    return earlier[-1] if earlier else None


def by_response_id(index: Index, call: Record) -> Match | None:
    records, whole = index.find(("response", call.previous_response_id), call)
    return _choose([Match(record, None) for record in records], whole, call)


def by_content(index: Index, call: Record, turn: Turn) -> Match | None:
    return _by_join(index, call, turn) or _by_likeness(index, call, turn)


def _by_join(index: Index, call: Record, turn: Turn) -> Match | None:
    records, whole = index.find(turn.history, call)
    matches = [
        _match(record, choice.first, call.request.ancestor(turn.index - choice.length + 2))
        for record in records
        for choice in record.choices
        if choice.history == turn.history and choice.assistant in (None, turn.assistant)
    ]
    return _choose(matches, whole, call)


def _match(parent: Record, reply: ItemDigest | None, returned: Node, is_direct: bool = True) -> Match:
    return Match(parent, returned.before, reply, returned.item, is_direct)


@dataclass(slots=True)
class _Likeness:
    match: Match
    rank: tuple[bool, int]  # whether it is near, and how many items are in common
    differing: int
    is_enough: bool


def _by_likeness(index: Index, call: Record, turn: Turn) -> Match | None:
    """The same last model turn with other evidence, or else an earlier request that is a prefix of this."""
    at_turn = call.request.ancestor(turn.index + 1)
    alike = list(_likenesses(index, call, at_turn))
    # If the call that fits best lacks evidence, one that fits worse is no likelier to be the parent.
    rank = max((likeness.rank for likeness in alike), default=None)
    best = [likeness for likeness in alike if likeness.rank == rank]
    if any(likeness.is_enough for likeness in best):
        match = _choose([likeness.match for likeness in best], True, call)
        chosen = next(likeness for likeness in best if likeness.match is match)
        # A small edit of one call, or a large cut of a later one: either may have happened.
        if not chosen.is_enough or any(other.differing < chosen.differing for other in best):
            raise AmbiguousError
        return match
    ancestor = _by_prefix(index, call, at_turn)
    if ancestor and not ancestor.is_direct:
        others = [likeness.match.parent for likeness in alike if likeness.match.parent is not ancestor.parent]
        if any(other.family == ancestor.parent.family for other in others):
            return None
    return ancestor


def _likenesses(index: Index, call: Record, at_turn: Node) -> Iterator[_Likeness]:
    for record in _with_the_same_turn(index, call, at_turn):
        choice = next(choice for choice in record.choices if is_same_turn(choice.last, at_turn.item))
        match = _match(record, choice.first, at_turn.ancestor(max(at_turn.count - choice.length + 1, 1)))
        evidence = weigh(record.request, match.history or index.root, at_turn.item)
        if not _has_other_past(index, call, record, at_turn, evidence.shared):
            is_near = record.is_near(call)
            is_enough = evidence.is_enough_alone or record.shares_conversation(call)
            is_enough |= is_near and evidence.is_enough_in_a_trace
            yield _Likeness(match, (is_near, evidence.common), evidence.differing, is_enough)


def _with_the_same_turn(index: Index, call: Record, at_turn: Node) -> list[Record]:
    def with_turn(key: object) -> list[Record]:
        records = index.find(key, call)[0]
        return [r for r in records if any(is_same_turn(choice.last, at_turn.item) for choice in r.choices)]

    records = with_turn(at_turn.item.anonymous)
    near = [record for record in records if record.is_near(call)]
    far = [record for record in records if not record.is_near(call)]
    # However common the turn, a call with the very same dialogue is worth weighing.
    twins = with_turn((at_turn.before or at_turn).dialogue)
    return list(dict.fromkeys(near[-_MAX_WEIGHED:] + far[-_MAX_WEIGHED:] + twins[-_MAX_WEIGHED:]))


def _has_other_past(index: Index, call: Record, candidate: Record, at_turn: Node, shared: int) -> bool:
    """Whether what the request does not share with the candidate was sent before, and so is no rewrite."""
    node = at_turn.before
    while node is not None and node.count - node.instructions > shared:
        for record in index.find(node.dialogue, call)[0]:
            if (record.is_near(call) or not candidate.is_near(call)) and (
                record.family != candidate.family or record.origin.end > candidate.origin.end
            ):
                return True
        node = node.before
    return False


def _by_prefix(index: Index, call: Record, at_turn: Node) -> Match | None:
    near = [record for scope in call.scopes() for record in index.latest(scope)]
    if not near:
        return None
    returned, turns = at_turn, 1
    node = at_turn.before
    while node is not None and node.count > node.instructions:
        matches = []
        for record in index.find(node.dialogue, call)[0]:
            if record.is_near(call) and not record.previous_response_id:
                replies = [choice.first for choice in record.choices]
                reply = next((first for first in replies if is_same_turn(first, returned.item)), None)
                # Another agent may be given the same task: other instructions need the reply as proof.
                if reply or _instructions(record.request) is _instructions(node):
                    match = _match(record, reply or next(iter(replies), None), returned, turns == 1)
                    matches.append(((reply is None, not replies), match))
        if matches:
            best = min(rank for rank, _ in matches)
            found = _choose([match for rank, match in matches if rank == best], True, call)
            # An unreadable call since then may be the real parent.
            if found and any(r.render is None and r.origin.end > found.parent.origin.end for r in near):
                return None
            return found
        if node.item.role == ASSISTANT:
            returned, turns = node, turns + 1
        node = node.before
    return None


def _instructions(node: Node) -> Node:
    return node.ancestor(node.instructions)


def _choose(matches: list[Match], whole: bool, call: Record) -> Match | None:
    """Among equal candidates, the latest of the same conversation or trace."""
    if not matches or (len(matches) == 1 and whole):
        return matches[0] if matches else None
    near = [match for match in matches if match.parent.is_near(call)]
    # Samples of one prompt may read alike and still differ in their reasoning.
    exact = [m for m in near or matches if m.reply and m.returned and echo(m.reply, m.returned) == EXACT]
    matches = exact or near or matches
    if near:
        return max(matches, key=lambda m: (m.parent.origin.end <= call.origin.start, m.parent.origin.end))
    if whole and all(match.parent is matches[0].parent for match in matches):
        return matches[0]
    raise AmbiguousError
