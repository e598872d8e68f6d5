"""The search's last step: the longest earlier dialogue of the conversation or trace that is a prefix.

No call is known to have written the last model turn. Either the harness did, or changed it, or another
process served the parent.
"""

from itertools import islice

from ..digests.chain import Turn, dialogue_marks
from ..digests.item import CALL, CALL_ID, ItemDigest, flatten_item, role_of
from ..items import ASSISTANT
from .alignment import is_same_turn, unpacked
from .evidence import is_only_the_opening, is_own_in_a_conversation, is_unique
from .query import AmbiguousError, Match, Query
from .record import DIALOGUE, ORPHAN, UNREADABLE, Record, key
from .scope import first_turn
from .twins import MAX_READ, choose, has_namesake

_TELLING_PROSE = 40  # characters: a shorter reply may be in the request by chance


def by_prefix(query: Query, turn: Turn) -> Match | None:
    near, opening = query.near, query.request.instructions.count
    if not next(near.find(), 0):
        return None
    dialogue, last = query.dialogue, turn.index - opening
    starts = list(dialogue_marks(dialogue[:last]))
    place = last
    for length in range(last, 0, -1):
        if role_of(dialogue[length]) == ASSISTANT:
            place = length
        if not (records := list(islice(near.records(key(DIALOGUE, starts[length])), MAX_READ))):
            continue
        returned = ItemDigest(*dialogue[place])
        matches = [_match(query, record, opening + place, returned, place == last) for record in records]
        match = _with_its_reply(matches) or (_without_its_reply(matches) if place == last else None)
        if match and len(records) == MAX_READ:
            raise AmbiguousError
        if match and _is_first(match) and _may_be_anothers(match):
            return None
        # An unreadable call since then may be the real parent.
        unreadable = next(near.records(key(UNREADABLE)), None)
        return None if match and unreadable and unreadable.origin.end > match.parent.origin.end else match
    return None


def _match(query: Query, record: Record, place: int, returned: ItemDigest, is_direct: bool) -> Match:
    replies = [ItemDigest(*choice.first) for choice in record.replies()]
    reply = next(
        (reply for reply in replies if is_same_turn(reply, returned)), replies[0] if replies else None
    )
    return Match(query, record, place, reply, returned, is_direct)


def _with_its_reply(matches: list[Match]) -> Match | None:
    """A window leaves the opening, and after it may come a turn that only reads like the reply to it."""
    matches = [m for m in matches if m.reply and m.returned and is_same_turn(m.reply, m.returned)]
    if len({match.parent.identity for match in matches}) != 1:
        return None
    match = matches[0]
    query, reply, turn = match.query, match.reply, match.query.request.turn
    assert reply is not None and turn is not None
    turns = unpacked([item for item in query.dialogue if role_of(item) == ASSISTANT])
    ids = reply.marks_of(CALL_ID)[:1]
    has_own_id = bool(ids) and sum([ids[0] in other.marks for other in turns]) == 1
    if _is_first(match):
        # An opening outlasts any rewrite, so after two unseen calls it does not show that there was none.
        is_stale = turn.count > 2 or (
            not is_unique(reply) and any(query.near.find(key(ORPHAN, match.parent.opening)))
        )
        is_telling = reply.text_chars >= _TELLING_PROSE or is_own_in_a_conversation(match, reply)
        if is_stale or not (has_own_id or (is_telling and query.near.is_rare(flatten_item(reply)))):
            return None
    elif not (has_own_id or is_unique(reply) or _has_rare_item(match)):
        return None
    # One that was continued has a later call, whose request this one does not extend.
    return choose((match for match in matches if query.index.is_open(match.parent.serial)), True)


def _is_first(match: Match) -> bool:
    old = match.sides()[0]
    return first_turn(old) == len(old)


def _has_rare_item(match: Match) -> bool:
    old = match.sides()[0]
    return any(match.query.near.rare_items(old[first_turn(old) + 1 :]))


def _without_its_reply(matches: list[Match]) -> Match | None:
    """The reply was changed, or not recorded. Or else another agent, with the same task, got another."""
    query = matches[0].query
    own = query.call.instructions
    matches = [match for match in matches if match.parent.instructions == own] or matches
    matches = [match for match in matches if match.reply] or matches
    match = matches[0]
    has_rare_item = _has_rare_item(match)
    if not has_rare_item and not query.index.is_open(match.parent.serial):
        return None
    if match.parent.shares_conversation(query.call):
        return match
    if len(matches) > 1 and match.reply:
        matches = [match for match in matches if _is_recast(match)]
        return matches[0] if len(matches) == 1 else None
    return match if has_rare_item or _is_recast(match) else None


def _may_be_anothers(first: Match) -> bool:
    """Whether the turn may be a later call's, behind a window, or that of another agent with this task."""
    reply, returned, query = first.reply, first.returned, first.query
    if reply and returned:
        if is_unique(reply) and is_same_turn(reply, returned):
            return False
        if _has_other_ids(reply, returned):
            return True
    is_reinstructed = first.parent.instructions != query.call.instructions
    return is_only_the_opening(first) or (is_reinstructed and has_namesake(query, first.parent))


def _has_other_ids(reply: ItemDigest, returned: ItemDigest) -> bool:
    """Of the same kind, as the provider would give to another call. A harness's own would look different."""
    ids, others = set(reply.marks_of(CALL_ID)), returned.marks_of(CALL_ID)
    return bool(ids and others) and ids.isdisjoint(others) and reply.has_random_id == returned.has_random_id


def _is_recast(match: Match) -> bool:
    """Whether the turn could be made from the reply: it has a part of it, or its calls have become prose."""
    reply, returned = match.reply, match.returned
    if reply is None or returned is None:
        return True
    ignored = CALL if _has_other_ids(reply, returned) else CALL_ID  # a sibling may make the same call
    has_common_part = not set(reply.parts_without(ignored)).isdisjoint(returned.parts_without(ignored))
    return has_common_part or (CALL in reply.kinds) != (CALL in returned.kinds)
