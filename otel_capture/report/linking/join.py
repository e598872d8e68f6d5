"""Find a call's parent by digests: a parent's `next_history` equals its child's `history`.

In this module a *reply* is a call seen as a possible parent, and *equal replies* are calls with the same
`next_history`.

A *candidate* passes `is_candidate`, and is *near* if it shares the conversation id or the trace. The
*recorded* parent is the one that the call's own process found. The first case that fits decides:

1. The recorded parent stays if it is a candidate, and it is near or none is. It also stays if token ids chose
   it, and no candidate is near.
2. Of the near candidates we take the latest that started no later than the call, or else the earliest.
3. Nothing changes if there is no candidate, or if the process saw calls that are not in the files.
4. A single candidate is the parent. Several make the call ambiguous.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import product
from operator import attrgetter

from ...history.lineage import AMBIGUOUS, REPEATED
from ...history.tokens import DIVERGES, EXTENDS
from ..model.calls import MICROSECONDS, Relation, ReportedCall
from .changes import compare

_CLOCK_SKEW = 60 * MICROSECONDS
# With more equal replies than this, indexing them is cheaper than looking at each for every child.
_FEW_REPLIES = 16
_ANY = object()


def join(calls: Sequence[ReportedCall]) -> None:
    """Link calls, which come in time order, wherever a history equals a `next_history`."""
    first_replies, equal_replies = index(calls, attrgetter("next_history"))
    contested: defaultdict[int, list[ReportedCall]] = defaultdict(list)
    for child in calls:
        if child.history is None:
            continue
        if child.history in equal_replies:
            contested[child.history].append(child)
        elif (reply := first_replies.get(child.history)) and reply is not child.parent:
            _choose(child, [reply])
    for history, children in contested.items():
        replies = equal_replies[history]
        indexed = _ReplyIndex(replies) if len(replies) > _FEW_REPLIES else None
        for child in children:
            _choose(child, indexed.closest(child) if indexed else replies)


def index(
    calls: Iterable[ReportedCall], digest_of: Callable[[ReportedCall], int | None]
) -> tuple[dict[int, ReportedCall], dict[int, list[ReportedCall]]]:
    """Return two dicts by digest: the first call with each, and all the calls with each that is shared.

    Most digests occur once, so this saves a list for each of them.
    """
    first: dict[int, ReportedCall] = {}
    several: dict[int, list[ReportedCall]] = {}
    for call in calls:
        digest = digest_of(call)
        if digest is not None and first.setdefault(digest, call) is not call:
            several.setdefault(digest, [first[digest]]).append(call)
    return first, several


def is_candidate(parent: ReportedCall, child: ReportedCall) -> bool:
    return (
        parent is not child
        and child.history is not None
        and parent.next_history == child.history
        and parent.next_assistant in (None, child.assistant)
        and parent.setup.scheme == child.setup.scheme
        and may_share_a_tree(parent.conversation_id, child.conversation_id)
        and parent.start <= child.start + _CLOCK_SKEW
    )


def may_share_a_tree(one_id: str | None, other_id: str | None) -> bool:
    """Whether calls with these conversation ids may be linked: the ids are equal, or one is absent."""
    return one_id == other_id or one_id is None or other_id is None


def _is_near(parent: ReportedCall, child: ReportedCall) -> bool:
    """Whether two calls share a conversation id or a trace."""
    if child.conversation_id is not None and parent.conversation_id == child.conversation_id:
        return True
    return parent.trace_id == child.trace_id


def _choose(child: ReportedCall, replies: Iterable[ReportedCall]) -> None:
    """Choose the child's parent by the four cases above. `replies` must be in time order."""
    candidates = [reply for reply in replies if is_candidate(reply, child)]
    near = [candidate for candidate in candidates if _is_near(candidate, child)]
    recorded = child.parent
    if recorded and is_candidate(recorded, child) and (not near or _is_near(recorded, child)):
        return
    if recorded and child.tokens.status in (EXTENDS, DIVERGES) and not near:
        return  # the token ids know every choice of a reply, and `next_history` only the first
    # The child's process found several possible parents, or one that is not in the files. A single candidate
    # here may then belong to another conversation with the same messages.
    saw_more = child.lineage.status == AMBIGUOUS or (child.parent_id is not None and recorded is None)
    if near:
        earlier = [candidate for candidate in near if candidate.start <= child.start]
        parent = earlier[-1] if earlier else near[0]
    elif not candidates or saw_more:
        return
    elif len(candidates) == 1:
        parent = candidates[0]
    else:
        child.link(None, Relation(REPEATED if child.lineage.status == REPEATED else AMBIGUOUS))
        return
    child.link(parent, compare(parent, child))


class _ReplyIndex:
    """Many equal replies, as from a load test, grouped by conversation and trace for a quick search."""

    def __init__(self, replies: Iterable[ReportedCall]) -> None:
        self._groups: defaultdict[tuple[object, ...], list[ReportedCall]] = defaultdict(list)
        for reply in replies:
            for place in product((reply.conversation_id, _ANY), (reply.trace_id, _ANY)):
                self._groups[(reply.setup.scheme, reply.next_assistant, *place)].append(reply)

    def closest(self, child: ReportedCall) -> list[ReportedCall]:
        """Return the few replies that `_choose` could pick: in each group, those around the child's start."""
        conversations = (_ANY,) if child.conversation_id is None else (child.conversation_id, None)
        found: set[ReportedCall] = set()
        for key in product(
            (child.setup.scheme,), {child.assistant, None}, conversations, (child.trace_id, _ANY)
        ):
            if group := self._groups.get(key):
                middle = bisect_right(group, child.start, key=attrgetter("start"))
                found.update(group[max(0, middle - 3) : middle + 2])
        return sorted(found, key=attrgetter("start", "id"))
