"""Apply the guards to a report, and say in a sentence why one fails or cannot judge."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

from ..analysis.baseline import CONVERSATION, TOTAL, Side, size_of
from ..analysis.blind_spots import blind_spots_of
from ..analysis.conditions import KINDS, ROLLOUTS, UNREAD_WRITES, UNUSED_TOOLS, blind_spot, names_of
from ..analysis.findings import Finding
from ..analysis.rollouts import BROKEN, BROKEN_ROLLOUT, UNVERIFIED, UNVERIFIED_ROLLOUT, Rollout
from ..analysis.summary import MANY_UNLINKED, Report, Summary
from ..linking.changes import ITEM_CHANGES, ITEMS_CHANGED
from .wording import counted, dollars, finding_label, finding_saving, gap_phrase

_LOOSE_CALLS = "some calls have no known parent and no conversation id, so we cannot count conversations"
_ROLLOUT_NAMES = {BROKEN: BROKEN_ROLLOUT, UNVERIFIED: UNVERIFIED_ROLLOUT}


class Objection(NamedTuple):
    """Why a guard does not pass."""

    message: str
    is_certain: bool = True
    """False if the guard cannot judge."""


class CostLimit(NamedTuple):
    amount: float
    is_percentage: bool
    """Of the baseline's bill. Otherwise `amount` is in dollars."""


def _cannot_judge(option: str, reason: str) -> Objection:
    return Objection(f"{option} cannot judge: {reason}", is_certain=False)


def forbidden_findings(report: Report, names: Collection[str]) -> list[Finding]:
    """Return the findings of these kinds. Misses are judged call by call, however little they cost."""
    return [finding for finding in report.findings if finding.kind in KINDS and finding.kind in names]


def forbidden_rollouts(report: Report, names: Collection[str]) -> dict[str, list[Rollout]]:
    """Return the rollouts that match each of these names, for the names that any matches."""
    found: dict[str, list[Rollout]] = {}
    if not ROLLOUTS.keys().isdisjoint(names):
        for rollout in report.rollouts():
            name = _ROLLOUT_NAMES.get(rollout.verdict, "")
            if name in names:
                found.setdefault(name, []).append(rollout)
    return found


def _rollouts_gap(report: Report) -> str | None:
    """An unverified rollout may be broken, so it does not let a guard on rollouts pass."""
    rollouts = report.rollouts()
    if not rollouts:
        return "no call was answered, so there is no rollout"
    doubts = [min(rollout.doubts) for rollout in rollouts if rollout.verdict == UNVERIFIED]
    if not doubts:
        return None
    return f"{counted(len(doubts), 'rollout')} could not be verified. {doubts[0].meaning}. {doubts[0].advice}"


def missing_data(report: Report, names: Collection[str]) -> str | None:
    """Say what the spans lack for a guard on these names, if anything."""
    gap = None if ROLLOUTS.keys().isdisjoint(names) else _rollouts_gap(report)
    if gap:
        return gap
    if UNUSED_TOOLS in names and report.totals.unlisted_tools:
        return f"no span lists the tools of {counted(report.totals.unlisted_tools, 'call')}, or their replies"
    if UNREAD_WRITES in names and report.bill.lacks_spans:
        return "spans are missing, and one of those calls may have read what the others wrote"
    is_unclear = (ITEMS_CHANGED in call.lineage.changes for call in report.calls())
    if ITEM_CHANGES.intersection(names) and any(is_unclear):
        return f"a call changed an earlier message, and the spans do not show how ({ITEMS_CHANGED})"
    return blind_spot(report.conversations, names)


def fail_on(report: Report, names: Sequence[str]) -> Objection | None:
    seen = Counter(name for call in report.calls() for name in names_of(call))
    matches = [f"{name} in {counted(seen[name], 'call')}" for name in dict.fromkeys(names) if seen[name]]
    matches += [
        f"{finding_label(finding.kind, finding.name)} in {counted(finding.calls, 'call')} "
        f"({finding_saving(finding)})"
        for finding in forbidden_findings(report, names)
    ]
    for name, rollouts in forbidden_rollouts(report, names).items():
        matches.append(f"{name} in {counted(len(rollouts), 'rollout')}")
    if matches:
        return Objection(f"--fail-on: {', '.join(matches)}")
    reason = missing_data(report, names)
    return _cannot_judge("--fail-on", reason) if reason else None


def max_cost(report: Report, limit: CostLimit) -> Objection | None:
    per = report.per or TOTAL
    objection = _over_the_limit(report, limit, per)
    if objection or report.per or not limit.is_percentage:
        return objection
    # A run with fewer conversations has a lower bill, even if each got dearer.
    dearer = _over_the_limit(report, limit, CONVERSATION)
    if dearer and dearer.is_certain:
        fact = dearer.message.removeprefix("--max-cost: ")
        return _cannot_judge("--max-cost", f"the total passes, but {fact}. Choose one with --per")
    return None


def _over_the_limit(report: Report, limit: CostLimit, per: str) -> Objection | None:
    if per == CONVERSATION and report.per and blind_spots_of(report).has_loose_calls:
        return _cannot_judge("--max-cost", _LOOSE_CALLS)
    most = limit.amount
    of_what = ""
    if limit.is_percentage:
        assert report.comparison
        baseline = report.comparison.before
        before = baseline.summary.bill.total_cost_usd
        if before is None or not baseline.is_priced:
            return _cannot_judge("--max-cost", f"in the baseline, {_gap(baseline.summary, baseline)}")
        if per == CONVERSATION and report.per and baseline.blind.has_loose_calls:
            return _cannot_judge("--max-cost", f"in the baseline, {_LOOSE_CALLS}")
        if report.comparison.after.blind.guessed_totals:
            return _cannot_judge("--max-cost", _gap(report, report.comparison.after))
        before /= baseline.size(per)
        most = before * limit.amount / 100
        of_what = f", {limit.amount:g}% of the baseline's {dollars(before)}"
    known = report.bill.known_cost_usd / size_of(report, per)
    if round(known - most, 9) > 0:
        subject = "the bill is" if per == TOTAL else f"a {per} costs"
        amount = dollars(known) if report.bill.is_complete else f"at least {dollars(known)}"
        return Objection(f"--max-cost: {subject} {amount}, over {dollars(most)}{of_what}")
    if report.bill.total_cost_usd is None or not report.bill.is_complete:
        return _cannot_judge("--max-cost", _gap(report))
    return None


def _gap(run: Summary, side: Side | None = None) -> str:
    if run.totals.gaps:
        return "; ".join(gap_phrase(gap, run.totals) for gap in run.totals.gaps)
    if run.problems.count:
        return "part of the input could not be read"
    if side and side.blind.guessed_totals:
        return f"there is no cache figure on {counted(side.blind.guessed_totals.total(), 'call')}"
    return "no call has its usage"


def min_cached(report: Report, percentage: float) -> Objection | None:
    """Calls with no cache figure may have read all or nothing. We judge only if both give the same answer."""
    calls = [call for call in report.calls() if not (call.is_unanswered or call.is_usage_only)]
    blind = [call for call in calls if not call.shows_reads]
    whole = sum([call.input_tokens or 0 for call in calls])
    read = sum([call.cached_tokens or 0 for call in calls])
    doubtful = sum([(call.input_tokens or 0) - (call.cached_tokens or 0) for call in blind])
    if whole and all(call.input_tokens is not None for call in blind):
        if 100 * read >= percentage * whole:
            return None
        if 100 * (read + doubtful) < percentage * whole:
            share = f"{'at most ' * bool(doubtful)}{1000 * (read + doubtful) // whole / 10:g}%"
            fact = f"{share} of the input was read from the cache"
            return Objection(f"--min-cached: {fact}, under {percentage:g}%")
    without = counted(len(blind) or report.totals.calls, "call")
    return _cannot_judge("--min-cached", f"no cache figure on {without}")


def min_calls(report: Report, least: int) -> Objection | None:
    """Calls that failed do not count, or a run that only met a rate limit would pass by its retries."""
    failed = sum(call.outcome.error is not None for call in report.calls())
    answered = report.totals.calls - failed
    if answered >= least:
        return None
    besides = f" ({failed:,} more failed)" if failed else ""
    return Objection(f"--min-calls: {counted(answered, 'call')}{besides}, fewer than {least:,}")


def unlinked_warning(report: Report) -> str | None:
    """Return what to say after the guards have passed, if they were blind to the history of many calls."""
    totals = report.totals
    if report.bill.lacks_spans:
        return "the guard passed, but spans are missing, and it judged only the calls that have one"
    if not totals.unlinked or totals.unlinked < MANY_UNLINKED * sum(totals.statuses.values()):
        return None
    return (
        f"the guard passed, but {totals.unlinked:,} of {counted(totals.calls, 'call')} could not be linked "
        "to an earlier one, so a rewrite or a miss there may not be seen. Put a parent span around each "
        "conversation, or give it a conversation id"
    )
