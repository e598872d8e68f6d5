"""Handle several calls that fit a request equally well.

*Twins* have the same request and reply, so any near one will do as the parent. A *rival* has a different
history that a window could have cut to the same request, so it makes the parent ambiguous.
"""

from collections.abc import Iterable, Iterator
from itertools import chain, filterfalse, islice

from ...calls.digests.chain import Turn
from ...calls.digests.item import forgiving_of, role_of
from ...calls.digests.plain_tuples import Flat
from ...calls.items import ASSISTANT, USER
from .alignment import common_length, unpacked
from .cross_trace import is_safe_across_traces
from .diagnosis import EXACT, echo
from .evidence import is_likely_parent, is_unique
from .index import ANSWERED, DIALOGUE, ORPHAN, UNSEEN, Record, key, reply_keys
from .query import AmbiguousError, Match, Query, Scope, first_turn

MAX_READ = 256  # the most twins or rivals that one search looks at
_STOCK_RESULT = 12  # rare results with fewer characters than this in all may be stock ones, such as "ok"


def open_first(scope: Scope, keys: list[tuple[int, ...]]) -> Iterator[Record]:
    """Yield the calls under any of the key sets, open calls first, so that each twin gets its own child."""
    keys = [each for each in keys if scope.index.count(each[-1])]
    if len(keys) == 1 and scope.index.count(keys[0][-1]) == 1:
        yield from scope.records(*reversed(keys[0]))
        return
    for select in (filter, filterfalse):
        for each in keys:
            yield from map(scope.index.record, select(scope.index.is_open, scope.find(*each)))


def choose(matches: Iterable[Match], is_near: bool) -> Match | None:
    """Pick the best of several matches, or raise ``AmbiguousError``.

    Prefer, in this order, a call whose reply came back exactly (samples of one prompt can differ only in
    their reasoning), one with the same render, and one that ended before this call began.

    Among near calls the first of the best wins. Other calls may belong to unrelated conversations, so
    exactly one of them must have a reply that came back exactly.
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


def choose_by_evidence(matches: list[Match], turn: Turn, scope: Scope, is_sole: bool) -> Match | None:
    """Choose among candidates whose history differs from the request's. See ``is_likely_parent``."""
    fitting = [
        match
        for match in matches
        if is_likely_parent(match, turn.item, scope, is_sole)
        and (scope.is_near or is_safe_across_traces(match, turn.item, scope))
    ]
    if not are_twins(fitting):
        raise AmbiguousError
    return choose(fitting, scope.is_near)


def are_twins(matches: list[Match]) -> bool:
    return len({match.parent.identity for match in matches}) <= 1


def is_task_shared(query: Query, first: Record) -> bool:
    """Whether another agent seems to have been given the same task as ``first``, a first call.

    The signs are that ``first`` already has a child, that another call sent its dialogue differently (say,
    with other instructions), or that a call with its opening has no known parent.
    """
    if first.shares_conversation(query.call):
        return False
    records = islice(query.near.records(key(DIALOGUE, first.dialogue)), MAX_READ)
    return (
        not query.index.is_open(first.serial)
        or any(other.identity != first.identity for other in records)
        or any(query.near.find(key(ORPHAN, first.opening)))
    )


def may_have_unseen_rival(query: Query, turn: Turn) -> bool:
    """Whether the real parent may be a call that we never saw, such as one that another process served.

    It may if an earlier request with this opening and length had an unknown parent. We then see only some
    of the calls, and a stock result such as "ok" can look rare. A unique turn, or rare results of some
    length, remove the doubt.
    """
    request = query.request
    near = query.near
    unseen = key(UNSEEN, (request.opening, request.count))
    if not query.index.count(unseen) or not any(near.find(unseen)) or is_unique(turn.item):
        return False
    history = query.dialogue[: turn.index - request.instructions.count]
    opening = first_turn(history) if turn.count > 1 else 1
    rare = unpacked(list(near.rare_items(history[opening:])))
    return sum([item.chars for item in rare if item.role != ASSISTANT]) < _STOCK_RESULT


def has_rival(query: Query, turn: Turn, identity: int, dialogue: int | None = None) -> bool:
    """Whether a window could have made this request from another open call than the matched one.

    For example, two agents with one task both end with ``["ls", "ok"]`` and get the same reply. A window
    on the longer history gives a request that seems to extend the shorter one.

    ``identity`` and ``dialogue`` are the hashes of the matched call. Its twins are not rivals.
    """
    index = query.index
    near = query.near
    replies = reply_keys(turn.item)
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
        number == MAX_READ or _could_be_cut_to(index.dialogues.items(rival.serial), history, near)
        for number, rival in enumerate(rivals)
    )


def _could_be_cut_to(old: list[Flat], new: list[Flat], scope: Scope) -> bool:
    """Whether ``new`` is ``old`` with its middle removed, and perhaps some items replaced by placeholders.

    A placeholder is an item that is not a turn, and that no call had in its tail.
    """
    ending = new[common_length(old, new) :]
    return len(new) <= len(old) and all(
        forgiving_of(before) == forgiving_of(after)
        or (role_of(after) != ASSISTANT and not scope.index.count(key(ANSWERED, forgiving_of(after))))
        for before, after in zip(reversed(old), reversed(ending), strict=False)
    )
