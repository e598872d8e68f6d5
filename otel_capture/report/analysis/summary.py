"""Build the report: read, price and link the calls, then rank them and add up the totals."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from ... import cache
from ..input.loader import ShowProgress, load
from ..input.sections import Extractor, Tally
from ..input.spans import read_call, set_call_origins
from ..linking.cache_verdicts import judge_after_join
from ..linking.links import link
from ..model.calls import STATUSES, ReportedCall
from ..model.errors import Problems
from ..pricing.costs import miss_cost, rounded
from ..pricing.prices import OwnPrices, with_prices
from .assumed_zeros import assumed_zeros
from .conversations import Conversation, cost_of_misses, gather, total
from .rankings import Cause, Miss, Trouble, rank_causes, rank_misses, rank_troubles
from .savings import trim_savings

_MOST_VALUES_SHARED = 1 << 18


@dataclass(frozen=True, slots=True)
class Totals:
    spans: int
    duplicates: int
    calls: int
    conversations: int
    joined: int
    statuses: dict[str, int]
    capture: dict[str, int]
    input_tokens: int | None
    output_tokens: int | None
    cached_tokens: int | None
    lost_tokens: int | None
    unmeasured: int
    cache: dict[str | None, int]
    cached_share: float | None
    """The share of input tokens read from the cache, among the calls for which that is known."""
    missed_tokens: int | None
    harmless: int
    input_cost_usd: float | None
    miss_cost_usd: float | None
    saved_tokens: int
    saved_usd: float | None
    unpriced: int
    """The number of calls whose input tokens are known, but whose cost is not."""
    assumed_zeros: int
    """The number of calls that count as having read nothing, although their server may report no reads."""


@dataclass(frozen=True, slots=True)
class Report:
    files: list[str]
    problems: Problems
    totals: Totals
    misses: list[Miss]
    causes: list[Cause]
    troubles: list[Trouble]
    conversations: list[Conversation]

    def calls(self) -> Iterator[ReportedCall]:
        for conversation in self.conversations:
            yield from conversation.calls


def report_on(
    files: Sequence[str], prices: OwnPrices = (), show: ShowProgress = lambda step, size: None
) -> Report:
    """Build the report on these files and folders. This prints nothing, and works without the extra."""
    tally = Tally()
    loaded = load(files, Extractor(read_call, None, set_call_origins), tally, show)
    calls_by_id, duplicates = _deduplicate(with_prices(loaded, prices))
    show(f"Linking {len(calls_by_id):,} calls", 0)
    calls = link(calls_by_id)
    conversations = gather(calls)
    judge_after_join(calls)
    # The sort is stable, so conversations that are equally bad stay in time order.
    conversations.sort(key=_badness, reverse=True)

    savings = trim_savings(conversations)
    misses, causes = rank_misses(conversations, calls, savings), rank_causes(conversations, savings)
    reported = [call for call in calls if call.cache.is_reported and not call.span_omits_reads]
    reported_input = total([call.input_tokens for call in reported])
    costs = [call.cost_usd for call in calls if call.input_tokens is not None]
    totals = Totals(
        spans=tally.spans,
        duplicates=duplicates,
        calls=len(calls),
        conversations=len(conversations),
        joined=sum([call.lineage.joined for call in calls]),
        statuses=dict.fromkeys(STATUSES, 0) | Counter([call.lineage.status for call in calls]),
        capture=dict(Counter([call.outcome.capture for call in calls]).most_common()),
        input_tokens=total([call.input_tokens for call in calls]),
        output_tokens=total([call.output_tokens for call in calls]),
        cached_tokens=total([call.cached_tokens for call in calls]),
        lost_tokens=total(cause.lost_tokens for cause in causes) if causes else 0,
        unmeasured=sum(cause.unmeasured for cause in causes),
        cache=dict.fromkeys(cache.STATUSES, 0) | Counter([call.cache.status for call in calls]),
        cached_share=(total([call.cached_tokens for call in reported]) or 0) / reported_input
        if reported_input
        else None,
        missed_tokens=sum(miss.missed_tokens for miss in misses) if misses or reported else None,
        harmless=sum(cause.harmless for cause in causes),
        input_cost_usd=rounded(total(costs)),
        miss_cost_usd=rounded(
            total(miss.cost_usd for miss in misses) if misses else cost_of_misses((), calls)
        ),
        saved_tokens=sum(saving.tokens for saving in savings.values()),
        saved_usd=rounded(total(saving.usd for saving in savings.values())),
        unpriced=costs.count(None),
        assumed_zeros=assumed_zeros(calls),
    )
    return Report(
        tally.files, tally.problems, totals, misses, causes, rank_troubles(conversations), conversations
    )


def _deduplicate(calls: Iterable[ReportedCall]) -> tuple[dict[bytes, ReportedCall], int]:
    """Return the calls by id, and the number of duplicates that were dropped.

    A call whose recorded parent has already been read is linked to it at once, which saves memory.
    """
    by_id: dict[bytes, ReportedCall] = {}
    seen: dict[object, object] = {}
    duplicates = 0
    for call in calls:
        if len(seen) > _MOST_VALUES_SHARED:
            seen.clear()
        if by_id.setdefault(call.id, call) is call:
            call.share_values(seen)
            if call.parent_id and (parent := by_id.get(call.parent_id)):
                call.follow(parent)
        else:
            duplicates += 1
    return by_id, duplicates


def _badness(conversation: Conversation) -> tuple[float, ...]:
    misses, rewrites = conversation.misses, conversation.rewrites
    return (
        sum(miss_cost(call) or 0 for call in misses),
        sum(call.cache.missed_tokens or 0 for call in misses),
        sum(call.lineage.lost_tokens or 0 for call in rewrites),
        len(rewrites),
    )
