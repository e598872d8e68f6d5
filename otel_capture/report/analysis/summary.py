"""Build the report: rank the calls that `reading.py` gives, and add up the totals."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ...calls.prices import OwnPrices
from ...history import cache
from ...history.lineage import AMBIGUOUS, UNKNOWN
from ...readers.cache_usage import GEMINI, MAKES_UP_ZERO
from ..linking.cache_verdicts import judge_after_join
from ..model.calls import STATUSES, ReportedCall
from ..model.errors import Problems
from ..pricing import miss_cost, rounded, unused_rows
from ..reading import Reading, read_calls
from .bill import Bill, Split, bill_of, split_bill
from .call_counts import CallCounts
from .context import ContextRow, context_rows, price_context
from .conversations import Conversation, cost_of_misses, gather, total
from .cures import Evidence, find_cures
from .findings import Estimate, Finding, findings_of, rank_findings, saving_of_all
from .gaps import Gap, list_gaps
from .openings import Openings
from .prompt_sizes import Sizer
from .rankings import Cause, Miss, Trouble, rank_causes, rank_misses, rank_troubles
from .replay import Replay
from .rollouts import Rollout, rollouts_of
from .tool_sets import tool_sets

if TYPE_CHECKING:
    from .baseline import RunComparison
    from .what_if import Forecast

MANY_UNLINKED = 0.1
# The providers' own servers always send a cache figure.
_PROVIDERS_OWN = ("api.openai.com", "api.anthropic.com", ".azure.com", ".amazonaws.com", ".googleapis.com")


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
    total_cost_usd: float | None
    output_cost_usd: float | None
    reasoning_tokens: int | None
    reasoning_cost_usd: float | None
    unknown_totals: int
    """The number of calls whose whole cost is not known, so that `total_cost_usd` is too low."""
    unpriced_models: list[str]
    """The models of those calls that lack a price, as opposed to a count of tokens."""
    assumed_prices: list[str]
    """The servers whose prices are not in the list, and were assumed to be those of the models' makers."""
    unlisted_tools: int
    """The number of calls that have tools, but of which we do not know which were used."""
    key_ids: list[str | None]
    """The ids of the keys that the digests were made with. `None` stands for digests without a key."""
    unused_prices: list[str]
    """The models in the user's price file whose row priced no call."""
    complete: bool
    """Whether the bill is whole: no call is missing, and each one's cost is known."""
    gaps: list[Gap]
    gateway_calls: int
    """The number of spans that were left out, because the other side of a gateway recorded the same call."""

    @property
    def unlinked(self) -> int:
        return self.statuses[UNKNOWN] + self.statuses[AMBIGUOUS]


@dataclass(frozen=True, slots=True)
class Summary:
    """The part of a report that `--baseline` keeps of an earlier run."""

    files: list[str]
    problems: Problems
    totals: Totals
    bill: Bill
    context: list[ContextRow]
    findings: list[Finding]


@dataclass(frozen=True, slots=True)
class Report(Summary):
    misses: list[Miss]
    causes: list[Cause]
    troubles: list[Trouble]
    conversations: list[Conversation]
    all_cured: Estimate | None
    """What it saves to cure all the findings at once."""
    evidence: Evidence
    by: str | None
    """What `splits` splits the bill by."""
    splits: list[Split]
    notes: list[str]
    """Sentences about the sources, with which the report ends."""
    reading: Reading
    baseline: Summary | None = None
    comparison: "RunComparison | None" = None
    forecast: "Forecast | None" = None
    per: str | None = None
    """What `--per` asked for."""

    def summary(self) -> Summary:
        findings = [finding.without_calls() for finding in self.findings]
        return Summary(self.files, self.problems, self.totals, self.bill, self.context, findings)

    def causes_beyond_misses(self) -> list[Cause]:
        """The kinds of rewrite, except those whose calls are all counted in a row of `misses`."""
        missed = {miss.change: miss.calls for miss in self.misses}
        return [cause for cause in self.causes if cause.rewrites != missed.get(cause.change)]

    def calls(self) -> Iterator[ReportedCall]:
        for conversation in self.conversations:
            yield from conversation.calls

    def rollouts(self) -> list[Rollout]:
        return rollouts_of(self.conversations, self.reading.cut_off)


def report_on(files: Sequence[str], prices: OwnPrices = ()) -> Report:
    """Build the report on these files and folders. This prints nothing, and works without the extra."""
    return summarize(read_calls(files, prices), prices)


def summarize(reading: Reading, prices: OwnPrices = (), by: str | None = None) -> Report:
    calls = reading.calls
    missing = reading.missing_calls
    gateway_calls = reading.gateway_calls
    conversations = gather(calls)
    judge_after_join(calls)
    # The sort is stable, so conversations that are equally bad stay in time order.
    conversations.sort(key=_badness, reverse=True)

    # An embedding or the like is in the bill, but has no history, no context and no use for a prompt cache.
    turns = [call for call in calls if not call.is_usage_only]
    bill = bill_of(calls, lacks_spans=missing is not None)
    tools = tool_sets(calls)
    sizer = Sizer(calls)
    context = price_context(conversations, sizer, tools)
    openings = Openings(turns, context.openings)
    replay = Replay(openings, prices)
    evidence = Evidence(
        conversations, turns, context, tools, sizer, openings, replay, bill.lacks_spans, bill.known_cost_usd
    )
    cures = find_cures(evidence)
    savings = {cure.change: cure.trim for cure in cures if cure.change}
    misses = rank_misses(conversations, savings, total(cure.longer_usd for cure in cures))
    causes = rank_causes(conversations, savings)
    counts = CallCounts()
    for call in calls:
        counts.add(call)
    misses_cost = total(miss.cost_usd for miss in misses) if misses else cost_of_misses((), calls)
    with_known_use = sum(use.calls for use in {each.use for each in tools.values()} if use.is_known)
    totals = Totals(
        spans=reading.spans,
        duplicates=reading.duplicates,
        calls=len(calls),
        conversations=sum(not each.is_usage_only for each in conversations),
        joined=sum([call.lineage.joined for call in calls]),
        statuses=dict.fromkeys(STATUSES, 0) | Counter([call.lineage.status for call in turns]),
        capture=dict(counts.capture.most_common()),
        input_tokens=counts.input_tokens,
        output_tokens=counts.output_tokens,
        cached_tokens=counts.cached_tokens,
        lost_tokens=total(cause.lost_tokens for cause in causes) if causes else 0,
        unmeasured=sum(cause.unmeasured for cause in causes),
        cache=dict.fromkeys(cache.STATUSES, 0) | Counter([call.cache.status for call in turns]),
        cached_share=counts.cached_share,
        missed_tokens=sum(miss.missed_tokens for miss in misses) if misses or counts.reported_calls else None,
        harmless=sum(cause.harmless for cause in causes),
        input_cost_usd=rounded(counts.input_usd),
        miss_cost_usd=rounded(misses_cost),
        saved_tokens=sum(saving.tokens for saving in savings.values()),
        saved_usd=rounded(total(saving.usd for saving in savings.values())),
        unpriced=counts.unpriced,
        assumed_zeros=_assumed_zeros(turns),
        total_cost_usd=bill.total_cost_usd,
        output_cost_usd=bill.output_cost_usd,
        reasoning_tokens=bill.reasoning_tokens,
        reasoning_cost_usd=bill.reasoning_cost_usd,
        unknown_totals=bill.unpriced,
        unpriced_models=[model for model, _ in counts.unpriced_models.most_common()],
        assumed_prices=sorted(counts.assumed_prices),
        unlisted_tools=sum(call.setup.tools is not None for call in calls) - with_known_use,
        key_ids=_key_ids(calls),
        unused_prices=unused_rows(calls, prices),
        complete=bill.is_complete,
        gaps=list_gaps(counts.gaps, missing, len(calls) + gateway_calls, bill.known_cost_usd),
        gateway_calls=gateway_calls,
    )
    findings = rank_findings(
        findings_of(cures, misses, evidence),
        totals.input_tokens or 0,
        counts.priced_tokens,
        bill.total_cost_usd or totals.input_cost_usd or 0,
    )
    return Report(
        files=reading.files,
        problems=reading.problems,
        totals=totals,
        bill=bill,
        context=context_rows(context.parts, counts.conversation_tokens, rounded(counts.conversation_usd)),
        findings=findings,
        misses=misses,
        causes=causes,
        troubles=rank_troubles(conversations),
        conversations=conversations,
        all_cured=saving_of_all(findings, cures, evidence),
        evidence=evidence,
        by=by,
        splits=split_bill(calls, by, bill.lacks_spans) if by else [],
        notes=reading.notes,
        reading=reading,
    )


def _key_ids(calls: Iterable[ReportedCall]) -> list[str | None]:
    schemes = dict.fromkeys([call.setup.scheme for call in calls if call.request is not None])
    return list(dict.fromkeys(key_id for _, key_id in schemes))


def _badness(conversation: Conversation) -> tuple[float, ...]:
    misses, rewrites = conversation.misses, conversation.rewrites
    return (
        sum(miss_cost(call) or 0 for call in misses),
        sum(call.cache.missed_tokens or 0 for call in misses),
        sum(call.lineage.lost_tokens or 0 for call in rewrites),
        len(rewrites),
    )


def _assumed_zeros(calls: Sequence[ReportedCall]) -> int:
    """Count the calls with no figure of their own, whose server never showed one for their model.

    Some libraries leave a zero out, and one makes it up. Behind a gateway that sends no cache figure at all,
    their spans look like those of a cache that never hits.
    """
    silent = (call for call in calls if not (call.cached_tokens or call.written_tokens))
    doubtful = list(filter(_is_assumed, silent))
    if not doubtful:
        return 0
    with_figure = (call for call in calls if call.cached_tokens or call.written_tokens)
    seen = {(call.endpoint.server, call.setup.model) for call in with_figure}
    return sum((call.endpoint.server, call.setup.model) not in seen for call in doubtful)


def _is_assumed(call: ReportedCall) -> bool:
    return (
        call.shows_reads
        and (call.cached_tokens is None or (call.origin.scope or "").startswith(MAKES_UP_ZERO))
        and (call.input_tokens or 0) >= call.rules.minimum_tokens
        and call.endpoint.provider not in GEMINI  # its own API leaves a zero out
        and not (call.endpoint.server or "").endswith(_PROVIDERS_OWN)
    )
