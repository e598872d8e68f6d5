"""Find the parent by one part of its reply, where the request's last turn is not that reply as a whole.

- The harness altered the reply, say by adding a default argument, but a tool call's random id came back.
- The request names the reply by the ids of its entries (``item_reference``), as the server stores them.
- The harness dropped a notice that it had put between two turns, so the reply is the end of a longer turn.
"""

from itertools import islice

from ...calls.call import OPAQUE, Call
from ...calls.digests.chain import Turn
from ...calls.digests.item import CALL_ID, HINT, REASONING, SEALED, ItemDigest, forgiving_of
from .query import AmbiguousError, Match, Query, tail
from .record import PART, Record, key
from .tie_breaking import MAX_READ, are_twins, choose, choose_by_evidence

_INCIDENTAL = CALL_ID + HINT + REASONING + SEALED
_MAX_IDS = 8  # we file a call under its reply's last ids, and look up a turn's last ids


def part_keys(call: Call) -> list[int]:
    """Return the keys under which ``by_part`` finds this call."""
    marks = [_last_mark(reply.turn.item) for reply in call.replies if reply.turn]
    marks += map(hash, call.reply_item_ids[-_MAX_IDS:])
    return [key(PART, mark) for mark in marks if mark]


def _last_mark(turn: ItemDigest) -> int:
    """Return the mark of the turn's last call id if it has a random one, or else of its last content."""
    index = turn.kinds.rfind(CALL_ID) if turn.has_random_id else len(turn.kinds.rstrip(_INCIDENTAL)) - 1
    return turn.marks[index] if index >= 0 else 0


def by_part(query: Query, turn: Turn) -> Match | None:
    item = turn.item
    ids = item.marks_of(CALL_ID)[: -_MAX_IDS - 1 : -1] if item.has_random_id else []
    for mark in filter(None, dict.fromkeys((item.refers_to, *ids, _last_mark(item)))):
        scope = query.near if any(query.near.find(key(PART, mark))) else query.far
        records = list(islice(scope.records(key(PART, mark)), MAX_READ))
        matches = [_match(query, turn, record, mark) for record in records if record.choices]
        is_id = mark == item.refers_to or mark in ids
        # A model can give one call id in several conversations, so the history must fit too.
        if fitting := [m for m in matches if _has_its_history(m, turn) and (is_id or m.is_merged)]:
            if not are_twins(fitting):
                raise AmbiguousError
            return choose(
                sorted(fitting, key=lambda m: not query.index.is_open(m.parent.serial)), scope.is_near
            )
        if is_id and len(matches) == 1:
            return matches[0] if mark == item.refers_to else choose_by_evidence(matches, turn, scope, True)
    return None


def _match(query: Query, turn: Turn, record: Record, mark: int) -> Match:
    choices = record.replies()
    choice = next((each for each in choices if mark in ItemDigest(*each.last).marks), choices[0])
    reply, returned = ItemDigest(*choice.last), turn.item
    match = Match(query, record, max(turn.index - choice.length + 1, 0), reply, returned)
    sent, parts = reply.parts_without(_INCIDENTAL), returned.parts_without(_INCIDENTAL)
    if returned.refers_to:
        # The server fills in the entries that are named. Any others must be the reply's own.
        if all(part in sent for part in parts if part[0] != OPAQUE):
            match.returned = reply
    elif len(sent) < len(parts) and parts[-len(sent) :] == sent:
        old = match.sides()[0]
        before = old[: len(old) - len(tail(old))][-1:]
        match.is_merged = any(ItemDigest(*item).parts_without(_INCIDENTAL) + sent == parts for item in before)
        if match.is_merged:
            match.returned = reply if returned.packed_marks.endswith(reply.packed_marks) else None
    return match


def _has_its_history(match: Match, turn: Turn) -> bool:
    """Whether the items before the turn are those that the candidate had sent before it."""
    if not match.is_merged:
        return match.parent.dialogue == turn.dialogue
    old, new, _ = match.sides()
    return list(map(forgiving_of, old[: -len(tail(old)) - 1])) == list(map(forgiving_of, new))
