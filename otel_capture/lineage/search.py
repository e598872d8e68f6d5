"""The search for a call's parent, strongest evidence first. A wrong link is worse than none."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice

from ..digests.chain import Turn
from ..digests.item import ItemDigest, forgiving_of
from .alignment import is_same_turn
from .ancestors import by_prefix
from .diagnosis import render_changes
from .evidence import is_tied, is_unique
from .query import AmbiguousError, Match, Query
from .record import ANSWERED, DIALOGUE, HISTORY, RAREST, RESPONSE, Record, key, reply_keys
from .scope import Scope, first_turn
from .strangers import is_no_stranger
from .twins import MAX_READ, choose, has_namesake, has_rival, open_first

_MAX_WEIGHED = 8  # calls under one rare item


def find_repeated(query: Query, request_key: int) -> Record | None:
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
    replies = reply_keys(turn.item)
    joins: list[tuple[int, ...]] = [(key(HISTORY, turn.history), reply) for reply in replies]
    if match := _by_twins(query, turn, query.near, joins) or _by_twins(query, turn, query.far, joins):
        return match
    is_near = any(next(query.near.find(reply), 0) for reply in replies)
    scope = query.near if is_near else query.far
    return _by_dialogue(query, turn, scope) or _by_rare_item(query, turn, scope) or by_prefix(query, turn)


def _matches(query: Query, turn: Turn, records: Iterable[Record]) -> Iterator[Match]:
    """For those of the calls whose reply is the request's last model turn."""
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
    """Among calls that all had the request's dialogue and reply."""
    count = query.index.count(keys[0][0])
    if not count:
        return None
    records = scope.records(keys[0][0]) if count == 1 else open_first(scope, keys)
    match = choose(_matches(query, turn, records), scope.is_near)
    if match and scope.is_near:
        parent = match.parent
        # Any call could be cut down to a bare opening, so a first call is doubted only once it has a child.
        is_in_doubt = turn.count > 1 or not query.index.is_open(parent.serial)
        if is_in_doubt and has_rival(query, turn, parent.identity, parent.dialogue):
            raise AmbiguousError
    return match


def _by_dialogue(query: Query, turn: Turn, scope: Scope) -> Match | None:
    """Only the instructions differ."""
    dialogue = key(DIALOGUE, turn.dialogue)
    if turn.index == query.request.instructions.count:
        return None  # there is none to share
    keys: list[tuple[int, ...]] = [(dialogue, reply) for reply in reply_keys(turn.item)]
    match = _by_twins(query, turn, scope, keys)
    if match is None or match.parent.shares_conversation(query.call):
        return match
    if not scope.is_near and not is_no_stranger(match, turn.item, scope):
        return None
    # Agents with one task may differ in their instructions alone.
    if scope.is_near and turn.count == 1 and not is_unique(turn.item) and has_namesake(query, match.parent):
        raise AmbiguousError
    others = enumerate(open_first(scope, keys))
    if any(number == MAX_READ or other.identity != match.parent.identity for number, other in others):
        raise AmbiguousError
    return match


def _by_rare_item(query: Query, turn: Turn, scope: Scope) -> Match | None:
    """The rare item may be the reply itself."""
    replies = reply_keys(turn.item)
    records = chain.from_iterable(map(scope.records, replies))
    found = list(islice(_matches(query, turn, records), _MAX_WEIGHED + 1))
    if not found:
        return None
    if len(found) <= _MAX_WEIGHED and _are_twins(found):
        found.sort(key=lambda match: not query.index.is_open(match.parent.serial))
        return _weigh(found, turn, scope, is_sole=True)
    history = query.dialogue[: turn.index - query.request.instructions.count]
    for mark in map(forgiving_of, scope.rare_items(history)):
        keys: list[tuple[int, ...]] = [
            (key(kind, mark), reply) for kind in (ANSWERED, RAREST) for reply in replies
        ]
        holders = list(islice(_matches(query, turn, open_first(scope, keys)), _MAX_WEIGHED + 1))
        if len(holders) > _MAX_WEIGHED:
            raise AmbiguousError
        if match := _weigh(holders, turn, scope, is_sole=False):
            return match
    # Nothing rare is left. Say so where some of these calls ended as the history does, or none could.
    if scope.is_near and history:
        last = key(ANSWERED, forgiving_of(history[-1]))
        is_summary = first_turn(history) == len(history) and found[0].parent.shares_conversation(query.call)
        if is_summary or any(next(scope.find(last, reply), 0) for reply in replies):
            raise AmbiguousError
    return None


def _weigh(matches: list[Match], turn: Turn, scope: Scope, is_sole: bool) -> Match | None:
    fitting = [
        match
        for match in matches
        if is_tied(match, turn.item, scope, is_sole)
        and (scope.is_near or is_no_stranger(match, turn.item, scope))
    ]
    if not _are_twins(fitting):
        raise AmbiguousError
    return choose(fitting, scope.is_near)


def _are_twins(matches: list[Match]) -> bool:
    return len({match.parent.identity for match in matches}) <= 1
