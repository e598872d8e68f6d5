"""Group calls by what went wrong in them, and rank the groups: cache misses, rewrites, other troubles."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from ...history.cache.causes import EXPIRED
from ...history.lineage import REWRITTEN, UNKNOWN
from ..linking.changes import Explanation
from ..model.calls import ReportedCall, hex_ids
from ..pricing import miss_cost, rounded
from .conditions import explain, troubles_of
from .conversations import Conversation, total
from .trims import TrimSaving

_Key = TypeVar("_Key")
_NOTHING_SAVED = TrimSaving()


@dataclass(frozen=True, slots=True)
class Miss:
    """All the cache misses with one cause. Those caused by rewrites are also split by their first change."""

    cause: str
    change: str | None
    calls: int
    conversations: int
    missed_tokens: int
    cost_usd: float | None
    unpriced: int
    """The number of these calls whose miss has no known cost."""
    saved_tokens: int
    saved_usd: float | None
    net_usd: float | None
    """If the change shortened the history: the cost of the misses and `summaries_usd`, less what it saved."""
    long_lifetime_saved_usd: float | None
    summaries_usd: float | None
    """For `compacted`: what the calls cost that wrote the summaries, and how many of them we did not find."""
    summaries_unseen: int

    @property
    def name(self) -> str:
        return self.change or self.cause

    @property
    def description(self) -> Explanation:
        return explain(self.name)


@dataclass(frozen=True, slots=True)
class Cause:
    """All the rewrites with the same first change.

    A cached prefix is lost from the first change on, so all the lost tokens are counted against that change.
    """

    change: str
    rewrites: int
    conversations: int
    lost_tokens: int | None
    unmeasured: int
    """The number of these rewrites whose lost tokens are not known."""
    harmless: int
    saved_tokens: int
    saved_usd: float | None
    summaries_usd: float | None
    summaries_unseen: int

    @property
    def description(self) -> Explanation:
        if self.change == UNKNOWN:
            return Explanation("The change was not recorded", "")
        return explain(self.change)


@dataclass(frozen=True, slots=True)
class Trouble:
    """All the calls with one of the problems that `troubles_of` names, such as a loop."""

    name: str
    calls: int
    conversations: int
    example: str
    """The span id of one of them."""

    @property
    def description(self) -> Explanation:
        return explain(self.name)


@dataclass(slots=True)
class _Group:
    calls: list[ReportedCall] = field(default_factory=list)
    conversations: set[Conversation] = field(default_factory=set)


def rank_misses(
    conversations: Sequence[Conversation], savings: Mapping[str, TrimSaving], longer_usd: float | None
) -> list[Miss]:
    """`longer_usd` is what the longer lifetime would have saved."""
    groups = _grouped((cause_and_change(call), each, call) for each in conversations for call in each.misses)
    misses = []
    for (cause, change), group in groups.items():
        costs = list(map(miss_cost, group.calls))
        saving = savings.get(change or "", _NOTHING_SAVED)
        longer = longer_usd if cause == EXPIRED else None
        miss = Miss(
            cause=cause,
            change=change,
            calls=len(group.calls),
            conversations=len(group.conversations),
            missed_tokens=sum(call.cache.missed_tokens or 0 for call in group.calls),
            cost_usd=rounded(total(costs)),
            unpriced=costs.count(None),
            saved_tokens=saving.tokens,
            saved_usd=rounded(saving.usd),
            net_usd=rounded(saving.net_of(total(costs))),
            long_lifetime_saved_usd=rounded(longer),
            summaries_usd=rounded(saving.summaries_usd),
            summaries_unseen=saving.summaries_unseen,
        )
        misses.append(miss)
    return sorted(misses, key=lambda each: (-(each.cost_usd or 0), -each.missed_tokens, each.name))


def cause_and_change(call: ReportedCall) -> tuple[str, str | None]:
    """Return the cause of a call's miss and, if that is a rewrite, its first change."""
    cause = call.cache.cause or UNKNOWN
    return cause, call.lineage.changes[0] if cause == REWRITTEN and call.lineage.changes else None


def rank_causes(conversations: Sequence[Conversation], savings: Mapping[str, TrimSaving]) -> list[Cause]:
    rewrites = ((call.lineage.first_change, each, call) for each in conversations for call in each.rewrites)
    causes = []
    for change, group in _grouped(rewrites).items():
        lost = [call.lineage.lost_tokens for call in group.calls]
        saving = savings.get(change, _NOTHING_SAVED)
        cause = Cause(
            change=change,
            rewrites=len(lost),
            conversations=len(group.conversations),
            lost_tokens=total(lost),
            unmeasured=lost.count(None),
            harmless=sum(call.is_harmless for call in group.calls),
            saved_tokens=saving.tokens,
            saved_usd=rounded(saving.usd),
            summaries_usd=rounded(saving.summaries_usd),
            summaries_unseen=saving.summaries_unseen,
        )
        causes.append(cause)
    return sorted(causes, key=lambda each: (-(each.lost_tokens or 0), -each.rewrites, each.change))


def rank_troubles(conversations: Sequence[Conversation]) -> list[Trouble]:
    found = (
        (name, each, call) for each in conversations for call in each.calls for name in troubles_of(call)
    )
    troubles = [
        Trouble(name, len(group.calls), len(group.conversations), hex_ids(group.calls[0].id)[1])
        for name, group in _grouped(found).items()
    ]
    return sorted(troubles, key=lambda each: (-each.calls, each.name))


def _grouped(calls: Iterable[tuple[_Key, Conversation, ReportedCall]]) -> dict[_Key, _Group]:
    groups: defaultdict[_Key, _Group] = defaultdict(_Group)
    for key, conversation, call in calls:
        groups[key].calls.append(call)
        groups[key].conversations.add(conversation)
    return groups
