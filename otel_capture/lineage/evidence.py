"""Whether a call is the parent of a request that holds its reply, but another history.

Replies recur, so it could as well be a sibling, a stranger, or an earlier call of the same line. What ties
a request to one call is something rare, at the place where that call's request ended.
"""

from itertools import islice

from ..digests.item import CALL, CALL_ID, TEXT, ItemDigest, forgiving_of, role_of
from ..digests.plain_tuples import Flat
from ..items import ASSISTANT, TOOL, USER
from .alignment import is_same_turn, unpacked
from .query import Match
from .record import ANSWERED, ORPHAN, REPLY, key
from .scope import LAST_ITEMS, Scope, first_turn, tail

# In characters: prose that two calls do not hit upon by chance, and text that is more than a stock phrase.
_UNIQUE_PROSE, _TELLING_TEXT = 200, 24
_STOCK_WORD = 8  # such as `ls`, `pytest` or "Done."
_MAX_COMPARED = 8  # calls that got one reply


def is_unique(turn: ItemDigest) -> bool:
    """Whether it would be rare even among the calls that we have not seen."""
    return turn.has_random_id or turn.text_chars >= _UNIQUE_PROSE


def is_own_in_a_conversation(match: Match, reply: ItemDigest) -> bool:
    """In a conversation that has shown no gaps, a rare reply is evidence, unless it is a stock one."""
    query = match.query
    return (
        match.parent.shares_conversation(query.call)
        and reply.text_chars >= _STOCK_WORD
        and not _is_stock(match, reply)
        and not any(query.near.find(key(ORPHAN, match.parent.opening)))
    )


def _is_stock(match: Match, reply: ItemDigest) -> bool:
    """Whether it is a mere word, or has come at more than one step, in whatever conversation."""
    index = match.query.index
    serials = islice(index.find((key(REPLY, reply.forgiving),)), _MAX_COMPARED)
    depths = [index.record(serial).depth for serial in serials]
    return reply.chars < _STOCK_WORD or any(depth is None or depth != depths[0] for depth in depths[1:])


def is_only_the_opening(first: Match) -> bool:
    """Whether more stands between the request of a first call and the model's first turn.

    That is how a window looks that kept the opening, and cut between a turn and what came back for it.
    """
    old, new, common = first.sides()
    return common == len(old) < len(new)


def is_tied(match: Match, turn: ItemDigest, scope: Scope, is_sole: bool) -> bool:
    """``is_sole``: no call but this one, and its twins, got ``turn`` as its reply."""
    old, new, _ = match.sides()
    in_place = set(map(forgiving_of, tail(new)))
    kept = [item for item in tail(old) if forgiving_of(item) in in_place]
    if is_sole and is_unique(turn) and (kept or _turns(new) <= _turns(old)):
        return True
    is_rare = is_sole and turn.forgiving not in map(forgiving_of, new[-LAST_ITEMS:])
    if not kept:
        return is_rare and _is_cut(match, turn, scope)
    if not is_rare and _has_later_items(old, new, scope):
        return False
    # A harness keeps the opening whatever else it drops, so an item there marks no later place.
    if _turns(old):
        ending = _common_ending(old[first_turn(old) :], new)
        rare = scope.rare_items(max(ending, kept, key=len))
    elif _turns(new) or is_only_the_opening(match):
        return False
    else:
        rare = scope.rare_items(_common_ending(old, new))
    if not _has_other_turn(match) and not _has_other_task(match):
        return is_rare or any(rare)
    return sum([item.text_chars for item in unpacked(list(rare))], is_rare * turn.text_chars) >= _TELLING_TEXT


def _turns(items: list[Flat]) -> int:
    return list(map(role_of, items)).count(ASSISTANT)


def _has_later_items(old: list[Flat], new: list[Flat], scope: Scope) -> bool:
    """Whether another call was to answer one of the last items, as where the turn before it was dropped."""
    marks = set(map(forgiving_of, tail(new)[-LAST_ITEMS:])).difference(map(forgiving_of, old))
    return any(any(scope.find(key(ANSWERED, mark))) for mark in marks)


def _common_ending(old: list[Flat], new: list[Flat]) -> list[Flat]:
    length, most = 0, min(len(old), len(new), LAST_ITEMS)
    while length < most and forgiving_of(old[~length]) == forgiving_of(new[~length]):
        length += 1
    return old[len(old) - length :]


def _has_other_turn(match: Match) -> bool:
    """Whether the request has a model turn that the call's lacks, apart from its ids."""
    for stretch in match.stretches():
        if not stretch.matches and ASSISTANT in map(role_of, stretch.new):
            known = {item.anonymous for item in unpacked(stretch.old)}
            if any(item.role == ASSISTANT and item.anonymous not in known for item in unpacked(stretch.new)):
                return True
    return False


def _has_other_task(match: Match) -> bool:
    first = match.stretches()[0]
    is_reworded = not first.matches and USER in map(role_of, first.old) and USER in map(role_of, first.new)
    return is_reworded and not match.parent.shares_conversation(match.query.call)


def _is_one_turn(old: ItemDigest, new: ItemDigest) -> bool:
    return is_same_turn(old, new) or (old.has_random_id and old.marks_of(CALL_ID) == new.marks_of(CALL_ID))


def _is_summary(old: list[Flat], new: list[Flat]) -> bool:
    return (
        not _turns(new)
        and any(item not in old for item in new[-LAST_ITEMS:])
        and TOOL not in map(role_of, new)
    )


def _is_cut(match: Match, turn: ItemDigest, scope: Scope) -> bool:
    """Whether what the call was to answer has been edited or dropped, and is not another call's."""
    old, new, _ = match.sides()
    if _is_summary(old, new) and match.parent.shares_conversation(match.query.call):
        return not _is_stock(match, turn)  # it leaves no earlier turn to compare
    if is_own_in_a_conversation(match, turn) and not _has_other_turn(match):
        return not _has_later_items(old, new, scope)
    before, after = unpacked(tail(old)), unpacked(tail(new))
    old_turn = unpacked(old[: len(old) - len(before)][-1:])
    earlier = new[: len(new) - len(after)]
    if len(old_turn) != len(earlier[-1:]) or not all(map(_is_one_turn, old_turn, unpacked(earlier[-1:]))):
        return False
    if old_turn and _has_other_task(match) and not is_unique(old_turn[0]):
        return False
    # A step recurs from agent to agent. An answer to what the tools or the first message gave does not.
    is_answer = CALL not in turn.kinds and all(CALL in item.kinds for item in old_turn)
    if turn.text_chars >= _TELLING_TEXT and old_turn and (is_answer or is_unique(old_turn[0])):
        return True
    if _has_other_turn(match):
        return False
    if match.parent.shares_conversation(match.query.call) and _turns(old) == _turns(new) > 1:
        ending = _common_ending(old[first_turn(old) : len(old) - len(before)], earlier)
        if any(role_of(item) != ASSISTANT for item in scope.rare_items(ending)):
            return True
    placeholders = [item.marks_of(TEXT) for item in unpacked(earlier[-LAST_ITEMS:]) if CALL not in item.kinds]
    if after and CALL_ID in turn.kinds and all(item.marks_of(TEXT) in placeholders for item in after):
        return True
    is_halved = 2 * sum([item.chars for item in after]) <= sum([item.chars for item in before])
    prose = [item.text_chars for item in unpacked(list(scope.rare_items(earlier))) if item.role == ASSISTANT]
    return is_halved and sum(prose, turn.text_chars) >= (_TELLING_TEXT if is_answer else _UNIQUE_PROSE // 2)
