"""The last step of the search: find the call with the longest dialogue that this request starts with.

We get here when no known call is tied to the request's last turn. Either the harness wrote or changed that
turn, or another process served the parent. In the last case the result is an earlier ancestor.
"""

from itertools import islice

from ...calls.digests.chain import Turn, dialogue_marks
from ...calls.digests.item import CALL, CALL_ID, ItemDigest, flatten_item, role_of
from ...calls.items import ASSISTANT
from .alignment import unpacked
from .evidence import is_distinctive_in_conversation, is_unique, looks_like_a_window
from .index import DIALOGUE, ORPHAN, UNREADABLE, Record, key
from .query import LAST_ITEMS, AmbiguousError, Match, Query, first_turn, is_same_turn
from .tie_breaking import MAX_READ, choose, is_task_shared

_DISTINCTIVE_PROSE = 40  # characters: a shorter reply may be in the request by chance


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
        if match and _is_first_call(match) and _may_be_another_calls_reply(match):
            return None
        # If a call that we could not read ended after the match, that call may be the real parent.
        unreadable = next(near.records(key(UNREADABLE)), None)
        return None if match and unreadable and unreadable.origin.end > match.parent.origin.end else match
    return None


def by_whole_request(query: Query, turn: Turn) -> Match | None:
    """Find, in another trace, the one open call that sent exactly the items before the turn.

    Its reply was cut off and not recorded, or the harness kept only a part of it. The history must have a
    unique turn, so that no other conversation can have it.
    """
    history = query.dialogue[: turn.index - query.request.instructions.count]
    if not any(item.role == ASSISTANT and is_unique(item) for item in unpacked(history[-LAST_ITEMS:])):
        return None
    found = list(islice(query.far.records(key(DIALOGUE, turn.dialogue)), MAX_READ))
    senders = [record for record in found if record.dialogue == turn.dialogue]
    if len(senders) != 1 or any(query.near.find(key(DIALOGUE, turn.dialogue))):
        return None
    match = _match(query, senders[0], turn.index, turn.item, is_direct=True)
    fits = match.reply is None or (
        _has_common_part(match.reply, turn.item) and not _has_other_ids(match.reply, turn.item)
    )
    return match if fits and query.index.is_open(match.parent.serial) else None


def _match(query: Query, record: Record, place: int, returned: ItemDigest, is_direct: bool) -> Match:
    replies = [ItemDigest(*first) for first, _, _ in record.choices]
    reply = next(
        (reply for reply in replies if is_same_turn(reply, returned)), replies[0] if replies else None
    )
    return Match(query, record, place, reply, returned, is_direct)


def _with_its_reply(matches: list[Match]) -> Match | None:
    """Choose a candidate whose reply follows its dialogue in the request.

    That alone is not proof: a window can put a later, identical turn right after the opening. So we also
    ask for something distinctive, such as a tool call id that no other turn has, or a rare item.
    """
    matches = [m for m in matches if m.reply and m.returned and is_same_turn(m.reply, m.returned)]
    if len({match.parent.identity for match in matches}) != 1:
        return None
    match = matches[0]
    query, reply, turn = match.query, match.reply, match.query.request.turn
    assert reply is not None and turn is not None
    turns = unpacked([item for item in query.dialogue if role_of(item) == ASSISTANT])
    ids = reply.marks_of(CALL_ID)[:1]
    has_own_id = bool(ids) and sum([ids[0] in other.marks for other in turns]) == 1
    if _is_first_call(match):
        # Rewrites keep the opening, so after two unseen calls a matching opening does not rule out a rewrite.
        is_stale = turn.count > 2 or (
            not is_unique(reply) and any(query.near.find(key(ORPHAN, match.parent.opening)))
        )
        is_distinctive = reply.text_chars >= _DISTINCTIVE_PROSE or is_distinctive_in_conversation(
            match, reply
        )
        if is_stale or not (has_own_id or (is_distinctive and query.near.is_rare(flatten_item(reply)))):
            return None
    elif not (has_own_id or is_unique(reply) or _has_rare_item(match)):
        return None
    # Skip a candidate that has a child: had the request descended from it, the child would have matched.
    return choose((match for match in matches if query.index.is_open(match.parent.serial)), True)


def _is_first_call(match: Match) -> bool:
    """Whether the candidate began its conversation, so that its request has no turn."""
    old = match.sides()[0]
    return first_turn(old) == len(old)


def _has_rare_item(match: Match) -> bool:
    old = match.sides()[0]
    return any(match.query.near.rare_items(old[first_turn(old) + 1 :]))


def _without_its_reply(matches: list[Match]) -> Match | None:
    """Choose a candidate whose reply is not in the request, because it was changed or not recorded.

    The risk is another agent that had the same task and got a different reply. So we ask for the same
    conversation id, a rare item, or a turn that could have been made from the reply.
    """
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
        matches = [match for match in matches if _could_come_from_reply(match)]
        return matches[0] if len(matches) == 1 else None
    return match if has_rare_item or _could_come_from_reply(match) else None


def _may_be_another_calls_reply(first: Match) -> bool:
    """Whether the request's turn may come from another call than ``first``, which began a conversation.

    It could be a later call whose history a window cut, or a call of another agent with the same task.
    """
    reply, returned, query = first.reply, first.returned, first.query
    if reply and returned:
        if is_unique(reply) and is_same_turn(reply, returned):
            return False
        if _has_other_ids(reply, returned):
            return True
    has_other_instructions = first.parent.instructions != query.call.instructions
    return looks_like_a_window(first) or (has_other_instructions and is_task_shared(query, first.parent))


def _has_other_ids(reply: ItemDigest, returned: ItemDigest) -> bool:
    """Whether the tool call ids differ but have the same style, which suggests two separate replies.

    If only one side's ids are random, the harness probably replaced the provider's ids with its own.
    """
    ids, others = set(reply.marks_of(CALL_ID)), returned.marks_of(CALL_ID)
    return bool(ids and others) and ids.isdisjoint(others) and reply.has_random_id == returned.has_random_id


def _could_come_from_reply(match: Match) -> bool:
    """Whether the harness could have made the request's turn from the candidate's reply.

    It could if the two share a part, or if only one has tool calls (say, a call was rewritten as text).
    """
    reply, returned = match.reply, match.returned
    if reply is None or returned is None:
        return True
    return _has_common_part(reply, returned) or (CALL in reply.kinds) != (CALL in returned.kinds)


def _has_common_part(reply: ItemDigest, returned: ItemDigest) -> bool:
    # With other ids, an equal tool call proves nothing: another agent may have made the same one.
    ignored = CALL if _has_other_ids(reply, returned) else CALL_ID
    return not set(reply.parts_without(ignored)).isdisjoint(returned.parts_without(ignored))
