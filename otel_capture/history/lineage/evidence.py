"""Decide whether a candidate is the parent, when the request has its reply but a different history.

Many calls can get the same reply, such as "Done.", so the reply alone may point to another agent or
another step. We look for something rare at the place where the candidate's request ended.

In this module ``old`` is the candidate's dialogue, ``new`` is the request's dialogue before the
candidate's reply, and ``turn`` is that reply as it appears in the request.
"""

from itertools import islice

from ...calls.digests.item import CALL, CALL_ID, TEXT, ItemDigest, forgiving_of, role_of
from ...calls.digests.plain_tuples import Flat
from ...calls.items import ASSISTANT, TOOL, USER
from .alignment import unpacked
from .index import ANSWERED, ORPHAN, REPLY, key
from .query import LAST_ITEMS, Match, Scope, first_turn, is_same_turn, tail

# In characters: text too long for two calls to produce by chance, and text longer than a stock phrase.
_UNIQUE_PROSE, _DISTINCTIVE_TEXT = 200, 24
_STOCK_WORD = 8  # a reply shorter than this is a stock word, such as `ls`, `pytest` or "Done."
_MAX_COMPARED = 8  # `_is_stock` looks at no more than this many calls with the same reply


def is_unique(turn: ItemDigest) -> bool:
    """Whether the turn has a random id or long text, so that even an unseen call is unlikely to have it."""
    return turn.has_random_id or turn.text_chars >= _UNIQUE_PROSE


def is_distinctive_in_conversation(match: Match, reply: ItemDigest) -> bool:
    """Whether the reply alone is enough to identify the candidate.

    It is if both calls have the same conversation id, the reply is not a stock one, and no call with this
    opening has lacked a parent (which would mean that we miss some calls). The reply needs some text, unless
    it is a first call's tool call: no earlier step of the conversation can have had that one's id.
    """
    query = match.query
    is_first_tool_call = match.parent.depth == 0 and CALL_ID in reply.kinds
    return (
        match.parent.shares_conversation(query.call)
        and (reply.text_chars >= _STOCK_WORD or is_first_tool_call)
        and not _is_stock(match, reply)
        and not any(query.near.find(key(ORPHAN, match.parent.opening)))
    )


def _is_stock(match: Match, reply: ItemDigest) -> bool:
    """Whether the reply is very short, or calls of any conversation got it at different or unknown depths."""
    index = match.query.index
    serials = islice(index.find((key(REPLY, reply.forgiving),)), _MAX_COMPARED)
    depths = [index.record(serial).depth for serial in serials]
    return reply.chars < _STOCK_WORD or any(depth is None or depth != depths[0] for depth in depths[1:])


def looks_like_a_window(first: Match) -> bool:
    """Whether the request has extra items between a first call's dialogue and the first turn.

    A window does that when it keeps the task and cuts between a turn and its result: ``[task, turn 1,
    result 1, turn 2]`` becomes ``[task, result 1, turn 2]``. Turn 2 then only seems to be the reply to
    ``[task]``.
    """
    old, new, common = first.sides()
    return common == len(old) < len(new)


def is_likely_parent(match: Match, turn: ItemDigest, scope: Scope, is_sole: bool) -> bool:
    """Whether something rare ties the request to the candidate.

    ``is_sole`` says that only the candidate and its twins got ``turn`` as their reply.
    """
    old, new, _ = match.sides()
    in_place = set(map(forgiving_of, tail(new)))
    kept = [item for item in tail(old) if forgiving_of(item) in in_place]
    if is_sole and is_unique(turn) and (kept or _count_turns(new) <= _count_turns(old)):
        return True
    is_rare = is_sole and turn.forgiving not in map(forgiving_of, new[-LAST_ITEMS:])
    if is_rare and _is_reordered(old, new, scope):
        return True
    if not kept:
        return is_rare and _is_cut(match, turn, scope)
    if not is_rare and _has_another_calls_tail(old, new, scope):
        return False
    # Every request of a run has the opening, so a rare item there does not identify a later call.
    if _count_turns(old):
        ending = _common_ending(old[first_turn(old) :], new)
        rare = scope.rare_items(max(ending, kept, key=len))
    elif _count_turns(new) or looks_like_a_window(match):
        return False
    else:
        rare = scope.rare_items(_common_ending(old, new))
    if not _has_other_turn(match) and not _has_other_task(match):
        return is_rare or any(rare)
    return (
        sum([item.text_chars for item in unpacked(list(rare))], is_rare * turn.text_chars)
        >= _DISTINCTIVE_TEXT
    )


def _is_reordered(old: list[Flat], new: list[Flat], scope: Scope) -> bool:
    """Whether ``new`` has just the items of ``old``, and one that is not in the opening is rare."""
    is_same = len(old) == len(new) and sorted(map(forgiving_of, old)) == sorted(map(forgiving_of, new))
    return is_same and any(scope.rare_items(old[first_turn(old) :]))


def _count_turns(items: list[Flat]) -> int:
    return list(map(role_of, items)).count(ASSISTANT)


def _has_another_calls_tail(old: list[Flat], new: list[Flat], scope: Scope) -> bool:
    """Whether ``new`` ends with an item that ``old`` lacks and that another call had in its tail."""
    marks = set(map(forgiving_of, tail(new)[-LAST_ITEMS:])).difference(map(forgiving_of, old))
    return any(any(scope.find(key(ANSWERED, mark))) for mark in marks)


def _common_ending(old: list[Flat], new: list[Flat]) -> list[Flat]:
    length, most = 0, min(len(old), len(new), LAST_ITEMS)
    while length < most and forgiving_of(old[~length]) == forgiving_of(new[~length]):
        length += 1
    return old[len(old) - length :]


def _has_other_turn(match: Match) -> bool:
    """Whether ``new`` has a turn that ``old`` lacks, ignoring tool call ids."""
    for stretch in match.stretches():
        if not stretch.matches and ASSISTANT in map(role_of, stretch.new):
            known = {item.anonymous for item in unpacked(stretch.old)}
            if any(item.role == ASSISTANT and item.anonymous not in known for item in unpacked(stretch.new)):
                return True
    return False


def _has_other_task(match: Match) -> bool:
    """Whether the dialogues start with different user messages, and share no conversation id."""
    first = match.stretches()[0]
    is_reworded = not first.matches and USER in map(role_of, first.old) and USER in map(role_of, first.new)
    return is_reworded and not match.parent.shares_conversation(match.query.call)


def _is_one_turn(old: ItemDigest, new: ItemDigest) -> bool:
    return is_same_turn(old, new) or (old.has_random_id and old.marks_of(CALL_ID) == new.marks_of(CALL_ID))


def _is_summary(old: list[Flat], new: list[Flat]) -> bool:
    """Whether ``new`` looks like a summary: it has no turns or tool results, and some item is new."""
    return (
        not _count_turns(new)
        and any(item not in old for item in new[-LAST_ITEMS:])
        and TOOL not in map(role_of, new)
    )


def _is_cut(match: Match, turn: ItemDigest, scope: Scope) -> bool:
    """Whether the candidate is the parent even though its tail was edited or dropped.

    The caller has checked that the reply is rare. The examples show ``old -> new``, where A1 and A2 are
    the model's turns, r1 and r2 are their results, and B1 is a turn that ``old`` does not have.
    """
    old, new, _ = match.sides()
    # [task, A1, r1] -> [task, summary], in one conversation: yes, unless the reply is a stock one.
    if _is_summary(old, new) and match.parent.shares_conversation(match.query.call):
        return not _is_stock(match, turn)
    # [task, A1, r1] -> [task, A1, "[elided]"], in one conversation, with a distinctive reply: yes. But
    # [task, A1, r1] -> [task, A1, r2], where another call had to answer r2: no.
    if is_distinctive_in_conversation(match, turn) and not _has_other_turn(match):
        return not _has_another_calls_tail(old, new, scope)
    before, after = unpacked(tail(old)), unpacked(tail(new))
    old_turn = unpacked(old[: len(old) - len(before)][-1:])
    earlier = new[: len(new) - len(after)]
    # [task, A1, r1] -> [task, B1, r2]: no, the turn before the tail is a different one.
    if len(old_turn) != len(earlier[-1:]) or not all(map(_is_one_turn, old_turn, unpacked(earlier[-1:]))):
        return False
    # ["Fix a.py", "ls", r1] -> ["Fix b.py", "ls", r2]: no, two agents merely took the same step.
    if old_turn and _has_other_task(match) and not is_unique(old_turn[0]):
        return False
    # Many agents make the same tool call. A text answer to a tool's result, or to the task, seldom recurs.
    is_answer = CALL not in turn.kinds and all(CALL in item.kinds for item in old_turn)
    # [task, get_order(7), r1] -> [task, get_order(7), "..."], with the reply "Order 7 was shipped on
    # Friday.": yes. A reply with that much text also counts if the turn before it is unique.
    if turn.text_chars >= _DISTINCTIVE_TEXT and old_turn and (is_answer or is_unique(old_turn[0])):
        return True
    # [task, A1, r1, A2, r2] -> [task, B1, r1, A2, "..."]: no, an earlier turn differs.
    if _has_other_turn(match):
        return False
    # [task, A1, r1, A2, r2] -> [task, A1, r1, A2, "..."], in one conversation: yes, if r1 is rare.
    if match.parent.shares_conversation(match.query.call) and _count_turns(old) == _count_turns(new) > 1:
        ending = _common_ending(old[first_turn(old) : len(old) - len(before)], earlier)
        if any(role_of(item) != ASSISTANT for item in scope.rare_items(ending)):
            return True
    # [task, A1, "[elided]", A2, r2] -> [task, A1, "[elided]", A2, "[elided]"], and the reply has a tool call
    # id: yes, the tail became the placeholder that the harness used before.
    placeholders = [item.marks_of(TEXT) for item in unpacked(earlier[-LAST_ITEMS:]) if CALL not in item.kinds]
    if after and CALL_ID in turn.kinds and all(item.marks_of(TEXT) in placeholders for item in after):
        return True
    # [task, A1, 4,000 characters] -> [task, A1, the first 500]: yes, if the tail shrank by half or more, and
    # the reply and the rare turns have 100 characters of text between them (24 if the reply is an answer).
    is_halved = 2 * sum([item.chars for item in after]) <= sum([item.chars for item in before])
    prose = [item.text_chars for item in unpacked(list(scope.rare_items(earlier))) if item.role == ASSISTANT]
    return is_halved and sum(prose, turn.text_chars) >= (
        _DISTINCTIVE_TEXT if is_answer else _UNIQUE_PROSE // 2
    )
