"""Calls that fit a request equally well: twins, of which any will do, and rivals, which spoil the link."""

from collections.abc import Iterable, Iterator
from itertools import chain, filterfalse, islice

from ..digests.chain import Turn
from ..digests.item import forgiving_of, role_of
from ..digests.plain_tuples import Flat
from ..items import ASSISTANT, USER
from .alignment import common_length, unpacked
from .diagnosis import EXACT, echo
from .evidence import is_unique
from .query import AmbiguousError, Match, Query
from .record import ANSWERED, DIALOGUE, ORPHAN, UNSEEN, Record, key, reply_keys
from .scope import Scope, first_turn

MAX_READ = 256  # twins or rivals
_STOCK_RESULT = 12  # characters


def open_first(scope: Scope, keys: list[tuple[int, ...]]) -> Iterator[Record]:
    """The calls under any of these sets of keys. Each twin should get a child of its own."""
    keys = [each for each in keys if scope.index.count(each[-1])]
    if len(keys) == 1 and scope.index.count(keys[0][-1]) == 1:
        yield from scope.records(*reversed(keys[0]))
        return
    for select in (filter, filterfalse):
        for each in keys:
            yield from map(scope.index.record, select(scope.index.is_open, scope.find(*each)))


def choose(matches: Iterable[Match], is_near: bool) -> Match | None:
    """Samples of one prompt may read alike and still differ in their reasoning, so an exact echo goes first.

    Then any twin of the same conversation or trace will do. Elsewhere a twin may be a stranger's.
    """
    matches = iter(matches)
    first, second = next(matches, None), next(matches, None)
    if first is None or second is None:
        return first
    index, call = first.query.index, first.query.call
    ranked: list[tuple[tuple[bool, ...], Match]] = []
    exact = 0
    for match in islice(chain((first, second), matches), MAX_READ):
        parent, reply, returned = match.parent, match.reply, match.returned
        is_exact = not reply or not returned or echo(reply, returned, True) == EXACT
        exact += is_exact
        if exact > 1 and not is_near:
            raise AmbiguousError
        is_alike = index.render(parent) == match.query.render
        rank = is_exact, is_alike, parent.origin.end <= call.origin.start
        if is_near and all(rank):
            return match
        ranked.append((rank, match))
    if len(ranked) == MAX_READ or not (is_near or exact):
        raise AmbiguousError
    return max(ranked, key=lambda pair: pair[0])[1]


def has_namesake(query: Query, first: Record) -> bool:
    """Whether the task of this first call is seen to have gone to another agent too."""
    if first.shares_conversation(query.call):
        return False
    records = islice(query.near.records(key(DIALOGUE, first.dialogue)), MAX_READ)
    return (
        not query.index.is_open(first.serial)
        or any(other.identity != first.identity for other in records)
        or any(query.near.find(key(ORPHAN, first.opening)))
    )


def may_have_unseen_rival(query: Query, turn: Turn) -> bool:
    """Whether requests like this one come from calls that we do not see, and nothing marks this one out.

    Then our counts are of a sample, in which a stock result such as "ok" may look rare.
    """
    request, near = query.request, query.near
    if not any(near.find(key(UNSEEN, (request.opening, request.count)))) or is_unique(turn.item):
        return False
    history = query.dialogue[: turn.index - request.instructions.count]
    opening = first_turn(history) if turn.count > 1 else 1
    rare = unpacked(list(near.rare_items(history[opening:])))
    return sum([item.chars for item in rare if item.role != ASSISTANT]) < _STOCK_RESULT


def has_rival(query: Query, turn: Turn, identity: int, dialogue: int | None = None) -> bool:
    """Whether an open call could have led to the request by a cut, as well as the call that it extends.

    With a window and results that recur, a request can by chance equal or extend one that is not its own.
    ``identity`` and ``dialogue`` are those of that other call, whose twins are no rivals.
    """
    index, near, replies = query.index, query.near, reply_keys(turn.item)
    if sum(map(index.count, replies)) < 2 or is_unique(turn.item):
        return False
    last = query.request.items_from(max(turn.index - 1, 0))[0]
    if turn.count > 1 and near.is_rare(last):
        return False
    history = query.dialogue[: turn.index - query.request.instructions.count]
    if next(near.rare_items(history[first_turn(history) + 1 :]), None) is not None:
        return False
    ending = (key(ANSWERED, forgiving_of(last)),) if turn.count > 1 else ()
    has_task = bool(history) and role_of(history[0]) == USER
    others = (index.record(s) for reply in replies for s in near.find(reply, *ending) if index.is_open(s))
    rivals = (
        other
        for other in others
        if other.identity != identity
        and other.dialogue != dialogue
        and (turn.count > 1 or other.extent[0] == query.request.count)
        and (other.opening == query.request.opening or not has_task)
    )
    return any(
        number == MAX_READ or _could_be_cut_to(index.paths.items(rival.serial), history, near)
        for number, rival in enumerate(rivals)
    )


def _could_be_cut_to(old: list[Flat], new: list[Flat], scope: Scope) -> bool:
    """Whether ``new`` is a start and an end of ``old``, with placeholders, which no call was to answer."""
    ending = new[common_length(old, new) :]
    return len(new) <= len(old) and all(
        forgiving_of(before) == forgiving_of(after)
        or (role_of(after) != ASSISTANT and not scope.index.count(key(ANSWERED, forgiving_of(after))))
        for before, after in zip(reversed(old), reversed(ending), strict=False)
    )
