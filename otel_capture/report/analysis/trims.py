"""Plan to do without each kind of rewrite.

A *trim* is a rewrite that shortens the history, such as dropping old messages. It usually causes one cache
miss, but makes that call and every later one smaller. So its plan also puts the trimmed tokens back.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from operator import attrgetter

from ...history.lineage import REPEATED, REWRITTEN
from ...history.lineage.diagnosis import COMPACTED
from ..linking.changes import trim_of
from ..model.calls import ReportedCall
from ..model.values import memoized
from ..pricing import miss_cost
from . import edits
from .conversations import Conversation, total
from .edits import DROP, NO_EDIT, Edit, Plan
from .replay import Saving


@dataclass(frozen=True, slots=True)
class TrimSaving:
    """The tokens that one kind of trim spared its own calls and all later ones, and their price."""

    tokens: int = 0
    usd: float | None = None
    summaries_usd: float | None = None
    """What the calls cost that wrote the summaries for a compaction."""
    summaries_unseen: int = 0
    """The number of compactions for which we found no such call, or not its price."""

    def net_of(self, miss_cost: float | None) -> float | None:
        """Return by how much this trim raised the bill, if its misses cost `miss_cost`."""
        if miss_cost is None or self.usd is None:
            return None
        return miss_cost + (self.summaries_usd or 0) - self.usd


def without_rewrites(conversations: Iterable[Conversation], calls: Sequence[ReportedCall]) -> dict[str, Plan]:
    """Return a plan for each change that is some call's first, or its trim. `calls` are in time order."""
    plans: defaultdict[str, Plan] = defaultdict(Plan)
    compactions = []
    for conversation in conversations:
        trims = set()
        for call in conversation.rewrites:
            trim = trim_of(call)
            for change in {call.lineage.first_change, trim or call.lineage.first_change}:
                plans[change].edits[call] = _mending(call.lineage.changes, change, trim)
            if trim and _trimmed_tokens(call):
                trims.add(trim)
            if COMPACTED in call.lineage.changes:
                compactions.append(call)
        for trim in trims:
            _restore(conversation, trim, plans[trim])
    for writer in _summary_writers(compactions, calls):
        if writer is None or writer.total_cost_usd is None:
            plans[COMPACTED].doubts.add(edits.UNSEEN_SUMMARIES)
        else:
            plans[COMPACTED].edits[writer] = DROP
    return dict(plans)


@memoized
def _mending(changes: tuple[str, ...], change: str, trim: str | None) -> Edit:
    """Changes often come together, as a model and its options do. So only the trim gets a cure of its own."""
    split = changes.index(trim) if trim else len(changes)
    return Edit(cured=frozenset(changes[split:] if change == trim else changes[:split]))


def _restore(conversation: Conversation, trim: str, plan: Plan) -> None:
    """Give each call the tokens that this kind of trim took from it, or from a call before it."""
    carried: dict[ReportedCall | None, Edit] = {}
    for call in conversation.calls:
        edit = carried.get(call.parent, NO_EDIT)
        own = plan.edits.get(call)
        if own:
            edit = Edit(restored=edit.restored + _trimmed_tokens(call))
        if edit.restored:
            carried[call] = edit
            plan.edits[call] = Edit((), edit.restored, own.cured) if own else edit


def _trimmed_tokens(call: ReportedCall) -> int:
    before = call.parent and call.parent.input_tokens
    after = call.cache.reusable_tokens
    return max(before - after, 0) if before and after is not None else 0


def _summary_writers(
    compactions: Sequence[ReportedCall], calls: Sequence[ReportedCall]
) -> list[ReportedCall | None]:
    """For each compaction, return the call that wrote its summary, or `None` if we cannot tell.

    That is the last call of the same conversation or trace that ran between the compacting call and its
    parent, and that no call continued.
    """
    if not compactions:
        return []
    continued = {call.parent for call in calls}
    dead_ends: defaultdict[object, list[ReportedCall]] = defaultdict(list)
    for call in calls:
        if call not in continued and call.outcome.error is None and call.lineage.status != REPEATED:
            dead_ends[call.conversation_id].append(call)
            dead_ends[call.trace_id].append(call)
    writers = []
    for call in compactions:
        between = []
        for place in filter(None, (call.conversation_id, call.trace_id)):
            near = dead_ends.get(place, [])
            last = bisect_left(near, call.start, key=attrgetter("start"))
            if last:
                between.append(near[last - 1])
        since = call.parent.start if call.parent else call.start
        in_time = (each for each in between if each.start > since and each.end <= call.start)
        writers.append(next(in_time, None))
    return writers


def trim_saving(change: str, plan: Plan, saving: Saving) -> TrimSaving:
    """Work out what a trim saved, from the `saving` of doing without it: that is its net cost.

    For example, a trim that removes 1,000 tokens and is followed by four more calls saves 5,000 tokens.
    """
    tokens = sum([edit.restored for call, edit in plan.edits.items() if call.input_tokens is not None])
    writers = [call for call, edit in plan.edits.items() if edit.is_dropped]
    summaries = total([call.total_cost_usd for call in writers])
    mended = [call for call, edit in plan.edits.items() if change in edit.cured]
    unseen = max(len(mended) - len(writers), 1) if edits.UNSEEN_SUMMARIES in plan.doubts else 0
    if not tokens or saving.usd is None:
        return TrimSaving(tokens, None, summaries, unseen)
    missed = [
        call for call in mended if call.cache.cause == REWRITTEN and call.lineage.first_change == change
    ]
    usd = (total(map(miss_cost, missed)) or 0) + (summaries or 0) - saving.list_usd
    return TrimSaving(tokens, usd, summaries, unseen)
