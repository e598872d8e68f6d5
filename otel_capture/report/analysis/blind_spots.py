"""What a run's spans do not show. A comparison must not take that for a saving, or for a cure."""

from collections import Counter
from dataclasses import dataclass

from ...history.cache import MISS
from ...history.lineage import AMBIGUOUS, UNKNOWN
from ...readers.cache_usage import OMITS_ZERO
from ..model.calls import ReportedCall
from ..model.selection import label_of
from ..model.values import label_text
from . import conditions
from .gaps import NO_PRICE
from .summary import MANY_UNLINKED, Report

_ABOUT_CONTENTS = (conditions.UNUSED_TOOLS, conditions.REPEATED_TEXT, conditions.LARGE_RESULT)


@dataclass(frozen=True, slots=True)
class BlindSpots:
    lacks_calls: bool
    """Spans are missing, or part of the input could not be read."""
    lacks_tokens: bool
    """That, or some call's usage is not whole."""
    no_cache_figure: int
    """The number of calls whose list price depends on a cache figure that they lack."""
    guessed_totals: Counter[str | None]
    """Those of them that did not state their cost, by the value of `--by`."""
    uncounted: int
    """The number of calls whose spans do not show what fills them."""
    hides_tools: bool
    lacks_links: bool
    """Too many calls have no digests, or no known parent, for us to see their misses."""
    has_loose_calls: bool
    """Some calls count as conversations only because their parent was not found."""

    def hides(self, kind: str, unlisted_tools: int) -> bool:
        """Whether a finding of this kind may be there, or be larger, without our seeing it."""
        if self.lacks_tokens or self.no_cache_figure:
            return True
        if kind == conditions.UNUSED_TOOLS and (self.hides_tools or unlisted_tools):
            return True
        if kind in _ABOUT_CONTENTS:
            return self.uncounted > 0
        # A miss is priced with the size of its opening.
        return self.lacks_links or (kind in (MISS, conditions.BELOW_FLOOR) and self.uncounted > 0)


def blind_spots_of(report: Report) -> BlindSpots:
    totals = report.totals
    calls = [call for call in report.evidence.calls if call.input_tokens]
    blind = list(filter(_lacks_a_cache_figure, calls))
    labels = [label_of(call, report.by) if report.by else None for call in blind if call.billed_usd is None]
    lacks_calls = report.bill.lacks_spans or report.problems.count > 0
    unlinked = [call for call in calls if call.lineage.status in (UNKNOWN, AMBIGUOUS) and not call.parent_id]
    guessed = Counter([None if label is None else label_text(label) for label in labels])
    if totals.assumed_zeros and not guessed:
        guessed[None] = totals.assumed_zeros
    lacks_usage = any(gap.reason != NO_PRICE for gap in totals.gaps) or any(
        call.input_tokens is None and not call.is_unanswered for call in report.evidence.calls
    )
    return BlindSpots(
        lacks_calls=lacks_calls,
        lacks_tokens=lacks_calls or lacks_usage,
        no_cache_figure=len(blind) or totals.assumed_zeros,
        guessed_totals=guessed,
        uncounted=sum([not (call.contents and call.contents.is_detailed) for call in calls]),
        hides_tools=any(call.contents and not call.contents.shows_tools for call in calls),
        lacks_links=len(unlinked) >= max(MANY_UNLINKED * len(calls), 1),
        has_loose_calls=any(call.conversation_id is None for call in unlinked),
    )


def _lacks_a_cache_figure(call: ReportedCall) -> bool:
    rules = call.rules
    use = call.cache
    if call.span_omits_reads:
        return True
    if call.rates and call.rates.read is None:  # no cache would have made it cheaper
        return False
    if rules.reports_reads and (call.input_tokens or 0) < rules.minimum_tokens:
        return False
    if not use.is_reported:
        return True
    if call.cached_tokens is None and use.missed_tokens and (use.reusable_tokens or 0) > use.missed_tokens:
        return True  # its process saw that it read something
    if rules.omits_zero or (call.origin.scope or "").startswith(OMITS_ZERO):
        return False
    return call.cached_tokens is None or (rules.on_request and call.written_tokens is None)
