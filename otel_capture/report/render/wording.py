"""Figures and sentences that the terminal and the page have in common."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from decimal import ROUND_HALF_UP, Decimal, localcontext
from importlib.util import find_spec

from ... import settings
from ...calls.call import OK, USAGE_ONLY
from ...history.cache import MISS, UNREPORTED
from ...history.lineage import REWRITTEN, UNKNOWN
from ..analysis import gaps
from ..analysis.baseline import CALL, CONVERSATION, TOKENS, TOTAL, Amount, Change, RunComparison, Side
from ..analysis.bill import Bill
from ..analysis.conditions import BELOW_FLOOR, UNUSED_TOOLS
from ..analysis.cures import below_floor
from ..analysis.findings import Estimate, Finding, qualifier_of
from ..analysis.rankings import Cause, Miss
from ..analysis.summary import MANY_UNLINKED, Report, Totals
from ..analysis.what_if import Forecast
from ..pricing import rounded

FINDINGS_TITLE = "What to fix first"
CONTEXT_TITLE = "What fills the context"
BASELINE_HEADERS = ("Before", "After", "Change")
FORECAST_HEADERS = ("Recorded", "What if", "Change")
SAME_BEHAVIOUR = "This assumes that the agent would have acted the same."
UNKNOWN_CONTEXT = (
    "The unknown tokens are those that the spans do not explain, such as what a server's own web search "
    "added, or tools that were not recorded."
)
_LEAST_SHOWN = 0.0001
_NAMES_SHOWN = 5
_PART_LABELS = {
    "input": "uncached input",
    "cache_read": "cache reads",
    "cache_write": "cache writes",
    "fees": "fees",
    "other": "beyond list prices",
    "tools": "tool definitions",
    "user": "user messages",
    "model": "model replies",
    "tool_results": "tool results",
}


def figure(number: int | None) -> str:
    return "unknown" if number is None else f"{number:,}"


def dollars(amount: float | None) -> str:
    """Format a sum. One run of an agent costs cents, so a sum under a dollar gets four decimals.

    A half is rounded up, as a browser does it: 0.00775 gives $0.0078.
    """
    if amount is None:
        return "unknown"
    if 0 < abs(amount) < _LEAST_SHOWN:
        return f"under ${_LEAST_SHOWN}"
    with localcontext() as context:
        context.rounding = ROUND_HALF_UP
        exact = Decimal(repr(abs(rounded(amount) or 0)))
        return f"{'-' * (amount < 0)}${exact:,.{4 if 0 < exact < 1 else 2}f}"


def percent(part: float | None, whole: float | None) -> str:
    """Format a share, or return `""` if it is not known."""
    if part is None or not whole:
        return ""
    return "<1%" if 0 < part / whole < 0.005 else f"{round(100 * part / whole)}%"


def sentence(phrase: str) -> str:
    return f"{phrase[0].upper()}{phrase[1:]}."


def listed(names: Sequence[str]) -> str:
    more = len(names) - _NAMES_SHOWN
    return ", ".join(names[:_NAMES_SHOWN]) + (f" and {more:,} more" if more > 0 else "")


def counted(number: int, noun: str) -> str:
    plural = "es" if noun.endswith("s") else "s"
    return f"{number:,} {noun}{'' if number == 1 else plural}"


def part_label(part: str) -> str:
    """Name a part of the bill or of the context."""
    return _PART_LABELS.get(part, part)


def bill_amount(bill: Bill) -> str:
    if bill.is_complete:
        return dollars(bill.total_cost_usd)
    return f"at least {dollars(bill.known_cost_usd)}" if bill.known_cost_usd else dollars(None)


def bill_headline(report: Report) -> str:
    """Return the report's first sentence and, if there is a baseline, how the two bills compare."""
    comparison = report.comparison
    if comparison is None:
        if all(call.is_refused for call in report.calls()) and not report.bill.known_cost_usd:
            return f"There is no bill, because every call was refused ({report.totals.calls:,} in all)."
        return f"The bill is {bill_amount(report.bill)} for {counted(report.totals.calls, 'call')}."
    per = comparison.lead
    whole = comparison.whole(TOTAL)
    before, after = (
        f"{cost(bill)} for {counted(side.summary.totals.calls if per == TOTAL else side.size(CALL), 'call')}"
        + (f" in {counted(side.size(CONVERSATION), 'conversation')}" if per == CONVERSATION else "")
        for bill, side in zip(whole.sides, (comparison.before, comparison.after), strict=True)
    )
    if per == TOTAL:
        return f"The bill is {after}. It was {before}{_trend(whole)}."
    mean = comparison.whole(per)
    old, new = map(amount, mean.sides)
    return f"A {per} costs {new}. It cost {old}{_trend(mean)}. The bill is {after}, and was {before}."


def _trend(change: Change) -> str:
    more = change.more_usd
    if more is None:
        return ", so the change in cost is unknown"
    share = percent(abs(more), change.sides[0].cost_usd)
    if not more:
        return ": no change"
    return f": {'up' if more > 0 else 'down'} {share or dollars(abs(more))}"


def per_note(comparison: RunComparison) -> str:
    """Say what the tables of a comparison measure, unless that goes without saying."""
    if comparison.per in (CONVERSATION, CALL):
        return f"Before and after are the means for a {comparison.per}."
    if comparison.lead == CONVERSATION:
        return "The runs differ in size, and the tables show totals. --per conversation divides them."
    return ""


def forecast_title(forecast: Forecast) -> str:
    return f"What if {' and '.join(forecast.changes)}"


def forecast_sentences(report: Report, forecast: Forecast) -> list[str]:
    """Say what the bill would have been, and what that rests on."""
    opening = f"The bill would be {bill_amount(forecast.bill)}"
    if forecast.saving.cost_usd is None:
        opening += ", and the change in cost is unknown."
    else:
        opening += f": {_less(forecast.saving, report.bill)}."
    doubts = [doubt.sentence for doubt in forecast.saving.doubts]
    return list(filter(None, [opening, SAME_BEHAVIOUR, *doubts, *forecast.notes]))


def _less(saving: Estimate, bill: Bill) -> str:
    """Say how much a saving lowers the bill. A bound on a saving is the opposite bound on a rise."""
    usd = saving.cost_usd or 0
    if not usd:
        return "no change that we can see" if saving.doubts else "no change"
    size = _bounded(
        abs(usd), saving.qualifier if usd > 0 else qualifier_of(saving.may_be_higher, saving.may_be_lower)
    )
    share = percent(abs(usd), bill.total_cost_usd)
    said = f"{size} less, down {share}" if usd > 0 else f"{size} more, up {share}"
    return said if bill.is_complete else f"{said}, on the calls whose cost is known"


def all_cured_usd(report: Report) -> float | None:
    """Return the bill with all findings cured, if it is known."""
    saving = report.all_cured.cost_usd if report.all_cured else None
    if saving is None or report.bill.total_cost_usd is None or not report.bill.is_complete:
        return None
    return rounded(report.bill.total_cost_usd - saving)


def all_cured(report: Report) -> str:
    saving = report.all_cured
    if saving is None or saving.cost_usd is None:
        return ""
    opening = "With it cured" if len(report.findings) == 1 else "With all of them cured"
    usd = all_cured_usd(report)
    if usd is None:
        return f"{opening}, the bill would be {_less(saving, report.bill)}."
    return f"{opening}, the bill would be {dollars(usd)}: {_less(saving, report.bill)}."


def gap_phrase(gap: gaps.Gap, totals: Totals) -> str:
    """Return a phrase that says what the bill leaves out."""
    calls = counted(gap.calls, "call")
    if gap.reason != gaps.MISSING_SPANS:
        models = f" for {listed(totals.unpriced_models)}" if totals.unpriced_models else ""
        meaning = gaps.GAPS[gap.reason].meaning
        cause = meaning[0].lower() + meaning[1:] + (models if gap.reason == gaps.NO_PRICE else "")
        return f"the cost of {calls} is not known: {cause}"
    if not gap.calls:
        return "the traces are sampled, so calls may be missing"
    missing = f"{calls} {'is' if gap.calls == 1 else 'are'} missing from the spans"
    if gap.estimated_total_usd is None:
        return missing
    return f"{missing}; at the same rate the bill would be {dollars(gap.estimated_total_usd)}"


def gap_lines(report: Report) -> list[str]:
    """Return a line for each gap, with its cure, and one for each of the baseline's."""
    totals = report.totals
    lines = [f"{sentence(gap_phrase(gap, totals))} Fix ({gap.reason}): {gap.cure}" for gap in totals.gaps]
    if report.comparison:
        before = report.comparison.before
        lines += [
            f"In the baseline, {gap_phrase(gap, before.summary.totals)}."
            for gap in before.summary.totals.gaps
        ]
        for run, side in (("the baseline", before), ("this run", report.comparison.after)):
            lines += [f"In {run}, {phrase}." for phrase in blind_phrases(side)]
    return lines


def blind_phrases(side: Side) -> Iterator[str]:
    """Yield what else keeps some of a run's figures out of a comparison."""
    if side.summary.problems.count:
        yield f"{counted(side.summary.problems.count, 'part')} of the input could not be read"
    if side.blind.no_cache_figure:
        yield f"there is no cache figure on {counted(side.blind.no_cache_figure, 'call')}"
    if side.blind.uncounted:
        yield f"the spans do not show what fills {counted(side.blind.uncounted, 'call')}"
    if side.blind.lacks_links or side.blind.has_loose_calls:
        yield f"{counted(side.summary.totals.unlinked, 'call')} could not be linked to an earlier one"


def no_findings(report: Report) -> str:
    if report.totals.input_tokens is None:
        return "No call has a count of its input tokens, so no waste can be measured."
    if not report.totals.complete:
        return "The bill is not whole, so there may be waste that we cannot see."
    if report.totals.unlinked >= max(MANY_UNLINKED * report.totals.calls, 1):
        return "Many calls could not be linked to an earlier one, so there may be waste that we cannot see."
    return "Nothing was found whose fix would save 1% of the bill or more."


def finding_label(kind: str, name: str | None) -> str:
    return f"{kind} ({name})" if name else kind


def change_label(change: Change) -> str:
    """Name a finding in a comparison, where each change that causes misses has a row."""
    return finding_label(change.label, change.name) + (f", {change.change}" if change.change else "")


def _bounded(usd: float, qualifier: str) -> str:
    return f"{qualifier} {dollars(usd)}".lstrip()


def finding_saving(finding: Finding) -> str:
    """Say how much lower the bill would have been without the finding."""
    saving = finding.saving
    unpriced = f"{counted(saving.unpriced_tokens or saving.tokens, 'token')}, price unknown"
    if saving.cost_usd is None:
        return unpriced
    priced = _bounded(saving.cost_usd, saving.qualifier)
    return f"{unpriced}, and {dollars(saving.cost_usd)} on other calls" if saving.unpriced_tokens else priced


def finding_share(finding: Finding, bill: Bill) -> str:
    """Return the finding's share of the bill, or `""` if part of its price is not known."""
    return "" if finding.saving.unpriced_tokens else percent(finding.cost_usd, bill.total_cost_usd)


def finding_note(finding: Finding) -> str:
    """Return the sentences that follow a finding's meaning: over how many calls, and what its cost counts."""
    calls = counted(finding.calls, "call")
    sentences = [f"Seen in {calls}{f': {finding.change}' if finding.change else ''}."]
    if finding.kind == UNUSED_TOOLS:
        never = [tool for tool in finding.tools if tool not in finding.used_elsewhere]
        groups = {"Never used": never, "Used only by calls with another set of tools": finding.used_elsewhere}
        sentences = [f"Seen over {calls}."]
        sentences += [f"{what}: {listed(names)}." for what, names in groups.items() if names]
    miss = finding.miss
    if miss and miss.saved_tokens:
        sentences.append(remark(miss))
    elif miss and miss.cost_usd and finding.cost_usd is not None and finding.cost_usd < 0.9 * miss.cost_usd:
        sentences.append(
            f"The misses cost {dollars(miss.cost_usd)}, but the fix saves less: {_why_less(miss)}."
        )
    if finding.along_with:
        sentences.append(f"It pays only if you also cure {listed(finding.along_with)}, which we assume.")
    sentences += [doubt.sentence for doubt in finding.saving.doubts]
    return " ".join(filter(None, sentences))


def _why_less(miss: Miss) -> str:
    if miss.long_lifetime_saved_usd is not None:
        return "the longer lifetime makes every write dearer"
    return "not all of those tokens would be read, or writes to the cache would cost extra"


def cost(side: Amount) -> str:
    return dollars(None) if side.cost_usd is None else _bounded(side.cost_usd, side.qualifier)


def amount(side: Amount) -> str:
    """Format one run's side of a comparison: its dollars, or its tokens if it has no price."""
    return counted(side.tokens, "token") if side.cost_usd is None and side.tokens else cost(side)


def difference(change: Change) -> str:
    """Say how a row has changed since the baseline."""
    more: float | None = change.more_usd
    size = dollars(abs(more or 0))
    if more is None and change.unit == TOKENS and change.more_tokens is not None:
        more = change.more_tokens
        size = counted(abs(change.more_tokens), "token")
    if more is None:
        return "unknown"
    return f"{size} {'more' if more > 0 else 'less'}" if more else "same"


def headline(report: Report) -> list[str]:
    """Return the opening sentences: on the cost of the input, the misses, the rewrites and other troubles."""
    totals = report.totals
    sentences = [
        _input(totals),
        _misses(report),
        _floors(report),
        _assumption(totals),
        _rewrites(report),
        _troubles(report),
    ]
    return [sentence for sentence in sentences if sentence]


def alerts(report: Report) -> list[str]:
    """What even the shortest report must say: other troubles, and why it may have missed some."""
    unexplained_floors = "" if any(each.kind == BELOW_FLOOR for each in report.findings) else _floors(report)
    sentences = [_troubles(report), unexplained_floors, _assumption(report.totals), *_doubts(report)]
    return [*filter(None, sentences), *report.notes]


def _troubles(report: Report) -> str:
    """Rewrites count here if no miss tells of them, as on a server that gives no cache figure."""
    missed = {miss.change: miss.calls for miss in report.misses}
    calls = {
        each.change: each.rewrites - each.harmless - missed.get(each.change, 0) for each in report.causes
    }
    calls |= {each.name: each.calls for each in report.troubles}
    troubles = ", ".join(
        f"{name} in {counted(number, 'call')}" for name, number in calls.items() if number > 0
    )
    return troubles and f"Also found: {troubles}."


def _input(totals: Totals) -> str:
    if totals.input_tokens is None:
        return "Input tokens: unknown."
    tokens = counted(totals.input_tokens, "token")
    cost = _at_least(
        dollars(totals.input_cost_usd),
        totals.unpriced > 0 or any(gap.reason == gaps.MISSING_SPANS for gap in totals.gaps),
    )
    opening = f"Input: {tokens}" if totals.input_cost_usd is None else f"Input cost {cost} for {tokens}"
    share = "" if totals.cached_share is None else f", {totals.cached_share:.0%} read from the cache"
    of_all = (totals.cached_tokens or 0) / max(totals.input_tokens, 1)
    if share and f"{of_all:.0%}" != f"{totals.cached_share:.0%}":
        known = f"{totals.cached_share:.0%} in the calls that have a cache figure"
        share = f", {of_all:.0%} read from the cache ({known})"
    return f"{opening}{share}."


def _misses(report: Report) -> str:
    totals = report.totals
    if totals.missed_tokens is None:
        return "No call says how much was read from the cache."
    if not totals.cache[MISS]:
        unlinked = counted(totals.unlinked, "call")
        but = f", but {unlinked} could not be compared with the call before" if totals.unlinked else ""
        return f"No cache miss was found{_among_those_seen(report)}{but}."
    misses, tokens = counted(totals.cache[MISS], "cache miss"), counted(totals.missed_tokens, "token")
    if totals.miss_cost_usd is None:
        return f"{misses} had {tokens} billed again."
    cost = _at_least(dollars(totals.miss_cost_usd), any(miss.unpriced for miss in report.misses))
    return f"{misses} cost {cost}, for {tokens} billed again."


def _floors(report: Report) -> str:
    """Name the floor of each model that cached nothing because of it."""
    short = below_floor(report.evidence.calls, report.evidence.openings)
    calls = Counter((call.model or UNKNOWN, call.rules.minimum_tokens) for call in short)
    return " ".join(
        f"{counted(number, 'call')} cached nothing, because {model} caches no prefix under {floor:,} tokens."
        for (model, floor), number in calls.most_common(_NAMES_SHOWN)
    )


def _among_those_seen(report: Report) -> str:
    return " in the calls that have a span" if report.bill.lacks_spans else ""


def _assumption(totals: Totals) -> str:
    if not totals.assumed_zeros:
        return ""
    return (
        f"This assumes that {counted(totals.assumed_zeros, 'call')} with no cache figure read nothing: "
        "a gateway may simply not report reads. The wire sees the reply itself, so leave it on."
    )


def _rewrites(report: Report) -> str:
    totals = report.totals
    if not totals.statuses[REWRITTEN]:
        # Finding no rewrite means something only if some call had a parent to be compared with.
        linked = any(call.parent_id for call in report.calls())
        if any(miss.cause == REWRITTEN for miss in report.misses):
            return ""
        return (
            f"No rewrite was found{_among_those_seen(report)}."
            if linked
            else "No call was linked to an earlier one."
        )
    found = counted(totals.statuses[REWRITTEN], "rewrite")
    harmless = f", {totals.harmless:,} harmless" if totals.harmless else ""
    tokens = _at_least(figure(totals.lost_tokens), totals.lost_tokens is not None and totals.unmeasured > 0)
    lost = f" Tokens lost to rewrites: {tokens}." if totals.missed_tokens is None else ""
    saved = f" Trimming {_saved(totals.saved_tokens, totals.saved_usd)}." if totals.saved_tokens else ""
    return f"{found}{harmless}.{lost}{saved}"


def _at_least(amount: str, is_partial: bool) -> str:
    return f"at least {amount}" if is_partial else amount


def remark(miss: Miss) -> str:
    """Say what a longer cache lifetime would have done for these misses, or what their trim saved."""
    gain = miss.long_lifetime_saved_usd
    if gain is not None:
        verb = "saved" if gain > 0 else "cost"
        return f"The longer lifetime would have {verb} {dollars(abs(gain))} in all."
    if not miss.saved_tokens:
        return ""
    saved = f"The shorter history {_saved(miss.saved_tokens, miss.saved_usd)}"
    if miss.net_usd is None:
        return f"{saved}{_summaries(miss)}."
    net = f"a net {'cost' if miss.net_usd > 0 else 'saving'} of {dollars(abs(miss.net_usd))}"
    return f"{saved}: {net}{_summaries(miss)}."


def _summaries(trim: Miss | Cause) -> str:
    """Return a clause on the calls that wrote a compaction's summaries, or `""` for any other trim."""
    clauses = []
    if trim.summaries_usd is not None:
        word = "with" if isinstance(trim, Miss) and trim.net_usd is not None else "less"
        clauses.append(f"{word} {dollars(trim.summaries_usd)} for writing the summaries")
    if trim.summaries_unseen:
        clauses.append(f"not counting the calls that wrote {'other' if clauses else 'the'} summaries")
    return "".join(f", {clause}" for clause in clauses)


def rewrite_remark(cause: Cause) -> str:
    how_many = "Harmless" if cause.harmless == cause.rewrites else f"{cause.harmless:,} harmless"
    saved = _saved(cause.saved_tokens, cause.saved_usd)
    sentences = {
        f"{how_many}: the provider read from its cache anyway.": cause.harmless,
        f"The shorter history {saved}{_summaries(cause)}.": cause.saved_tokens,
    }
    return " ".join(sentence for sentence, applies in sentences.items() if applies)


def _saved(tokens: int, usd: float | None) -> str:
    spared = counted(tokens, "token")
    if usd is not None and usd < 0:  # a few tokens were billed again, too few for a miss
        return f"spared {spared} but cost {dollars(-usd)} more"
    return f"saved {spared}" if usd is None else f"saved {dollars(usd)} ({spared})"


def several_keys(totals: Totals) -> str:
    """Warn if the digests were made with more than one key, or return `""`."""
    if len(totals.key_ids) < 2:
        return ""
    ids = listed([key_id or "no key" for key_id in totals.key_ids])
    unkeyed = f" To go on without one, set {settings.UNKEYED}=true." if None in totals.key_ids else ""
    return (
        f"The spans have {len(totals.key_ids):,} different key ids ({ids}). Calls cannot be linked between "
        "them, so a rewrite or a miss there is not seen. To share a key, set "
        f"{settings.KEY} to the same secret in every process.{unkeyed}"
    )


def unused_prices(report: Report) -> str:
    """Warn of the rows of the price file that neither this run nor its baseline used, or return `""`."""
    unused = report.totals.unused_prices
    if report.baseline:
        unused = [glob for glob in unused if glob in report.baseline.totals.unused_prices]
    if not unused:
        return ""
    models = dict.fromkeys(call.model or UNKNOWN for call in report.calls())
    return (
        f"{counted(len(unused), 'row')} of the price file priced no call: {listed(unused)}. A call gets the "
        f"first row that matches its model's whole name. The models are: {listed(list(models))}."
    )


def caveats(report: Report) -> list[str]:
    """What a reader must know before trusting the totals."""
    totals = report.totals
    degraded = ", ".join(
        f"{calls:,} {status}" for status, calls in totals.capture.items() if status not in (OK, USAGE_ONLY)
    )
    unpriced = counted(totals.unpriced, "call")
    unpriced += f" ({listed(totals.unpriced_models)})" if totals.unpriced_models else ""
    sentences = {
        unused_prices(report): True,
        f"Calls not fully captured: {degraded}.": degraded,
        f"{counted(totals.gateway_calls, 'call')} had a span on each side of a gateway. Each counts "
        "once.": totals.gateway_calls,
        f"No price is known for {unpriced}; --prices sets one.": totals.unpriced
        and find_spec("genai_prices"),
        f"No span lists the tools of {counted(totals.unlisted_tools, 'call')}, or their replies, so an "
        "unused tool there is not seen.": totals.unlisted_tools,
        f"{counted(totals.joined, 'call')} joined by digests alone, as between two processes. That cannot "
        "show dropped reasoning or reserialized arguments.": totals.joined,
        f"The tokens lost in {counted(totals.unmeasured, 'rewrite')} are not known, so the totals "
        "leave them out.": totals.unmeasured,
    }
    return [*_doubts(report), *_that_apply(sentences), *report.notes]


def _doubts(report: Report) -> list[str]:
    """The caveats that can make the bill wrong, or hide a finding."""
    totals = report.totals
    unreported = totals.cache[UNREPORTED] and sum(
        call.cache.status == UNREPORTED and call.input_tokens is not None for call in report.calls()
    )
    unreadable = report.problems.count
    lacks_list = totals.unpriced and not find_spec("genai_prices")
    return _that_apply(
        {
            several_keys(totals): True,
            f"{counted(unreadable, 'part')} of the input could not be read.": unreadable,
            "No list of prices is installed; the `report` extra brings prices.": lacks_list,
            f"The price list does not know what {listed(totals.assumed_prices)} charges, so we assume the "
            "prices of the models' makers; --prices sets your own.": totals.assumed_prices,
            f"No cache figure on {counted(unreported, 'call')}: we cannot see a miss there, and we price the "
            "input as uncached.": unreported,
            f"{counted(totals.unlinked, 'call')} could not be linked to an earlier one, so we cannot see a "
            "rewrite there. Put a parent span around each task.": totals.unlinked,
        }
    )


def _that_apply(sentences: Mapping[str, object]) -> list[str]:
    return [sentence for sentence, applies in sentences.items() if sentence and applies]
