"""Search for a call's parent, trying the strongest evidence first. A wrong link is worse than none.

Start at ``by_content``. It looks calls up under the keys that ``content_keys`` gave them.
"""

from collections.abc import Iterable, Iterator
from itertools import chain, islice

from ...calls.call import Call
from ...calls.digests.chain import Turn
from ...calls.digests.item import ItemDigest, forgiving_of
from .alignment import is_same_turn
from .cross_trace import is_safe_across_traces
from .diagnosis import render_changes
from .evidence import is_unique
from .partial_replies import by_part, part_keys
from .prefix_search import by_prefix, by_whole_request
from .query import LAST_ITEMS, AmbiguousError, Match, Query, Scope, first_turn
from .record import ANSWERED, DIALOGUE, HISTORY, RAREST, REPLY, RESPONSE, Record, key, reply_keys
from .tie_breaking import (
    MAX_READ,
    are_twins,
    choose,
    choose_by_evidence,
    has_rival,
    is_task_shared,
    open_first,
)

_MAX_ANSWERED = 8  # a call is indexed under at most this many items of its tail
_MAX_WEIGHED = 8  # with more candidates than this for one rare item, the search is ambiguous


def content_keys(query: Query, call: Call) -> list[int]:
    """Return the keys under which later requests can find this call by its dialogue and replies."""
    request, replies = query.request, call.replies
    keys = [key(DIALOGUE, request.dialogue), *part_keys(call)]
    for reply in replies:
        assert reply.turn is not None
        item = reply.turn.item
        keys += key(HISTORY, reply.turn.history), key(DIALOGUE, reply.turn.dialogue)
        keys.append(key(REPLY, item.anonymous if item.lacks_call_ids else item.forgiving))
    if replies:
        start = request.turn.index + 1 if request.turn else request.instructions.count
        last = request.items_from(max(start, request.count - _MAX_ANSWERED))
        answered = [key(ANSWERED, forgiving_of(item)) for item in last]
        keys += answered
        if request.turn and all(map(query.index.count, answered)):
            last = request.items_from(max(request.instructions.count, request.count - LAST_ITEMS))
            if rarest := next(query.near.rare_items(last[: len(last) - len(answered)]), None):
                keys.append(key(RAREST, forgiving_of(rarest)))
    return keys


def find_repeated(query: Query, request_key: int) -> Record | None:
    """Return a near call that sent the same items with the same model, tools and options."""
    for record in islice(query.near.records(request_key), MAX_READ):
        if not render_changes(query.index.render(record), query.render):
            return record
    return None


def by_response_id(query: Query, response_id: str) -> Match | None:
    keys: list[tuple[int, ...]] = [(key(RESPONSE, response_id),)]
    return choose((Match(query, r, None) for r in open_first(query.near, keys)), True) or choose(
        (Match(query, record, None) for record in query.far.records(*keys[0])), False
    )


def by_content(query: Query, turn: Turn) -> Match | None:
    """Find the call that produced ``turn``, the request's last turn.

    Try in order: the same history and reply; the same but for the instructions; the same reply and a rare
    item; a part of the reply; and the longest dialogue that the request starts with.
    """
    replies = reply_keys(turn.item)
    joins: list[tuple[int, ...]] = [(key(HISTORY, turn.history), reply) for reply in replies]
    if match := _by_twins(query, turn, query.near, joins) or _by_twins(query, turn, query.far, joins):
        return match
    is_near = any(next(query.near.find(reply), 0) for reply in replies)
    scope = query.near if is_near else query.far
    return (
        _by_dialogue(query, turn, scope)
        or _by_rare_item(query, turn, scope)
        or by_part(query, turn)
        or by_prefix(query, turn)
        or by_whole_request(query, turn)
    )


def _matches(query: Query, turn: Turn, records: Iterable[Record]) -> Iterator[Match]:
    """Yield a match for each record whose reply is the request's last turn."""
    for record in records:
        for choice in record.replies():
            reply, returned = ItemDigest(*choice.last), turn.item
            if is_same_turn(reply, returned):
                place = max(turn.index - choice.length + 1, 0)
                if choice.length > 1:
                    reply, returned = (
                        ItemDigest(*choice.first),
                        ItemDigest(*query.request.items_from(place)[0]),
                    )
                yield Match(query, record, place, reply, returned)
                break


def _by_twins(query: Query, turn: Turn, scope: Scope, keys: list[tuple[int, ...]]) -> Match | None:
    """Choose among the calls under ``keys``, which all had the request's dialogue and reply."""
    count = query.index.count(keys[0][0])
    if not count:
        return None
    records = scope.records(keys[0][0]) if count == 1 else open_first(scope, keys)
    match = choose(_matches(query, turn, records), scope.is_near)
    if match and scope.is_near:
        parent = match.parent
        # A window can cut any history down to its opening, so doubt a first call only once it has a child.
        is_in_doubt = turn.count > 1 or not query.index.is_open(parent.serial)
        if is_in_doubt and has_rival(query, turn, parent.identity, parent.dialogue):
            raise AmbiguousError
    return match


def _by_dialogue(query: Query, turn: Turn, scope: Scope) -> Match | None:
    """Find a parent whose request differs only in its instructions."""
    dialogue = key(DIALOGUE, turn.dialogue)
    if turn.index == query.request.instructions.count:
        return None  # no dialogue comes before the turn, so there is nothing to match
    keys: list[tuple[int, ...]] = [(dialogue, reply) for reply in reply_keys(turn.item)]
    match = _by_twins(query, turn, scope, keys)
    if match is None or match.parent.shares_conversation(query.call):
        return match
    if not scope.is_near and not is_safe_across_traces(match, turn.item, scope):
        return None
    # Two agents with the same task may differ only in their instructions, which looks just like a rewrite.
    if scope.is_near and turn.count == 1 and not is_unique(turn.item) and is_task_shared(query, match.parent):
        raise AmbiguousError
    others = enumerate(open_first(scope, keys))
    if any(number == MAX_READ or other.identity != match.parent.identity for number, other in others):
        raise AmbiguousError
    return match


def _by_rare_item(query: Query, turn: Turn, scope: Scope) -> Match | None:
    """Find the parent of a rewritten history by a rare item that both have. That may be the reply itself."""
    replies = reply_keys(turn.item)
    records = chain.from_iterable(map(scope.records, replies))
    found = list(islice(_matches(query, turn, records), _MAX_WEIGHED + 1))
    if not found:
        return None
    if len(found) <= _MAX_WEIGHED and are_twins(found):
        found.sort(key=lambda match: not query.index.is_open(match.parent.serial))
        return choose_by_evidence(found, turn, scope, is_sole=True)
    history = query.dialogue[: turn.index - query.request.instructions.count]
    for mark in map(forgiving_of, scope.rare_items(history)):
        keys: list[tuple[int, ...]] = [
            (key(kind, mark), reply) for kind in (ANSWERED, RAREST) for reply in replies
        ]
        holders = list(islice(_matches(query, turn, open_first(scope, keys)), _MAX_WEIGHED + 1))
        if len(holders) > _MAX_WEIGHED:
            raise AmbiguousError
        if match := choose_by_evidence(holders, turn, scope, is_sole=False):
            return match
    # No rare item identifies a call. The result is ambiguous, not unknown, if a call with this reply ended
    # with the history's last item, or if the history is a summary, which leaves nothing to compare.
    if scope.is_near and history:
        last = key(ANSWERED, forgiving_of(history[-1]))
        is_summary = first_turn(history) == len(history) and found[0].parent.shares_conversation(query.call)
        if is_summary or any(next(scope.find(last, reply), 0) for reply in replies):
            raise AmbiguousError
    return None
