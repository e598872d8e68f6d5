"""Set a report beside an earlier run, the *baseline*, or beside a forecast.

A figure that is not whole on either side has an unknown difference. Where neither side has its prices, we
compare tokens.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from ..model.contents import TOOLS, UNKNOWN
from ..pricing import rounded
from .bill import FEES, OUTPUT, Bill, Split
from .blind_spots import BlindSpots, blind_spots_of
from .conditions import LARGE_RESULT
from .context import ContextRow, by_part
from .conversations import Conversation, total
from .cures import RESULT_TOKENS, find_cures
from .findings import ABOUT, AT_LEAST, Finding, FindingKey, findings_of
from .summary import Report, Summary
from .what_if import Forecast

TOTAL = "total"
CONVERSATION = "conversation"
CALL = "call"
PER = (TOTAL, CONVERSATION, CALL)
USD = "usd"
TOKENS = "tokens"
NEW = "new"
GONE = "gone"
REMAINS = "remains"


@dataclass(frozen=True, slots=True)
class Amount:
    tokens: int | None
    cost_usd: float | None
    qualifier: str = ""
    """Such as `AT_LEAST`, if the cost is not exact."""

    def divided(self, by: int) -> "Amount":
        tokens = self.tokens and round(self.tokens / by)
        return Amount(tokens, self.cost_usd and rounded(self.cost_usd / by), self.qualifier)


NONE = Amount(0, 0)
NOT_KNOWN = Amount(None, None)


@dataclass(frozen=True, slots=True)
class Change:
    """One row of both runs. A side is `None` if that run is known to have no such row."""

    label: str
    """A part, a value of `--by`, or a finding's kind."""
    before: Amount | None
    after: Amount | None
    unit: str | None
    """What the two sides can be compared in: `USD`, `TOKENS`, or nothing."""
    name: str | None = None
    """A part's tool, or a finding's name."""
    change: str | None = None
    """For misses by rewrites: their first change."""

    @property
    def sides(self) -> tuple[Amount, Amount]:
        """Before and after, with 0 for a row that a run lacks."""
        return self.before or NONE, self.after or NONE

    @property
    def has_amount(self) -> bool:
        return any(side.tokens or side.cost_usd or side == NOT_KNOWN for side in self.sides)

    @property
    def more_usd(self) -> float | None:
        before, after = self.sides
        if self.unit != USD or before.cost_usd is None or after.cost_usd is None:
            return None
        return rounded(after.cost_usd - before.cost_usd)

    @property
    def more_tokens(self) -> int | None:
        before, after = self.sides
        if self.unit is None or before.tokens is None or after.tokens is None:
            return None
        return after.tokens - before.tokens if before.tokens or after.tokens else None  # fees have none

    @property
    def status(self) -> str:
        """For a finding: `new`, `gone` or `remains`, or `unknown` if a run may hide it."""
        if self.before is None or self.after is None:
            return NEW if self.after else GONE
        return UNKNOWN if NOT_KNOWN in self.sides else REMAINS

    def divided(self, before: int, after: int) -> "Change":
        old = self.before and self.before.divided(before)
        return replace(self, before=old, after=self.after and self.after.divided(after))


@dataclass(frozen=True, slots=True)
class Side:
    """All that a comparison needs of a run. It holds no call, so a baseline's can be freed."""

    summary: Summary
    splits: list[Split]
    blind: BlindSpots
    findings: dict[FindingKey, Finding]
    """Also those that are too small for the report."""
    sizes: dict[str, int]

    @property
    def is_priced(self) -> bool:
        """Whether its bill is whole and exact."""
        return self.summary.bill.is_complete and not (self.blind.lacks_calls or self.blind.guessed_totals)

    @property
    def has_every_price(self) -> bool:
        """Whether each call has its usage and a list price, even if its reply stated the cost."""
        return self.summary.bill.is_complete and not (self.blind.lacks_tokens or self.summary.totals.unpriced)

    @property
    def has_exact_parts(self) -> bool:
        return self.has_every_price and not self.blind.no_cache_figure

    def size(self, per: str) -> int:
        return self.sizes[per]


def size_of(report: Report, per: str) -> int:
    """Return the number by which `--per` divides. Refused attempts are free, and must not lower a mean."""
    if per == TOTAL:
        return 1
    if per == CALL:
        return sum(not call.is_refused for call in report.calls()) or 1
    return sum(map(_has_a_billed_turn, report.conversations)) or 1


def _has_a_billed_turn(conversation: Conversation) -> bool:
    return any(not (call.is_refused or call.is_usage_only) for call in conversation.calls)


@dataclass(frozen=True, slots=True)
class RunComparison:
    before: Side
    after: Side
    per: str | None
    """What `--per` asked for. The rows below are divided by it."""
    bill: list[Change]
    context: list[Change]
    """By part, with the tools added up."""
    tools: list[Change]
    splits: list[Change]
    findings: list[Change]

    def whole(self, per: str) -> Change:
        """Return the whole bill, or the mean for a conversation or a call."""
        sides = (self.before, self.after)
        amounts = [
            _whole(side.summary.bill, side.blind.lacks_calls, side.blind.guessed_totals.total())
            for side in sides
        ]
        unit = _unit(sides, [side.is_priced for side in sides])
        if per == CONVERSATION and any(side.blind.has_loose_calls for side in sides):
            unit = None
        return Change(TOTAL, amounts[0], amounts[1], unit).divided(
            self.before.size(per), self.after.size(per)
        )

    def tools_of(self, part: str) -> list[Change]:
        """Return the part's tools, those that changed most first, and then the dearest."""
        own = [change for change in self.tools if change.label == part]
        return sorted(own, key=lambda each: (-abs(each.more_usd or 0), -abs(each.more_tokens or 0)))

    @property
    def lead(self) -> str:
        """What to show first. A total says little where the runs have different numbers of conversations."""
        if self.per:
            return self.per
        differ = self.before.size(CONVERSATION) != self.after.size(CONVERSATION)
        are_counted = not (self.before.blind.has_loose_calls or self.after.blind.has_loose_calls)
        return CONVERSATION if differ and are_counted else TOTAL


def side_of(report: Report, baseline: Side | None = None) -> Side:
    """Measure a run. Given its `baseline`, price the cures that the baseline's findings named."""
    earlier = baseline.summary.findings if baseline else []
    limits = {each.name: each.limit or 0 for each in earlier if each.kind == LARGE_RESULT}
    findings = findings_of(find_cures(report.evidence, limits), report.misses, report.evidence)
    by_key = {finding.key: finding.without_calls() for finding in findings}
    sizes = {per: size_of(report, per) for per in PER}
    return Side(report.summary(), report.splits, blind_spots_of(report), by_key, sizes)


def with_baseline(report: Report, before: Side) -> Report:
    per = report.per
    after = side_of(report, before)
    sizes = before.size(per or TOTAL), after.size(per or TOTAL)
    is_countable = per != CONVERSATION or not (before.blind.has_loose_calls or after.blind.has_loose_calls)

    def divided(changes: Iterable[Change]) -> list[Change]:
        return [(each if is_countable else replace(each, unit=None)).divided(*sizes) for each in changes]

    sides = before, after
    comparison = RunComparison(
        before,
        after,
        per,
        divided(_bill_changes(sides)),
        divided(_context_changes(sides, [by_part(side.summary.context) for side in sides])),
        divided(
            _context_changes(sides, [[row for row in side.summary.context if row.tool] for side in sides])
        ),
        divided(_split_changes(sides)),
        divided(_finding_changes(before, after)),
    )
    return replace(report, baseline=before.summary, comparison=comparison)


def _unit(sides: Sequence[Side], are_priced: Sequence[bool]) -> str | None:
    if all(are_priced):
        return USD
    return None if any(are_priced) or any(side.blind.lacks_tokens for side in sides) else TOKENS


def _qualifier(bill: Bill, lacks_calls: bool = False, guesses: int = 0) -> str:
    """`guesses` is the number of calls that are priced as uncached, for want of a cache figure."""
    if guesses:
        return ABOUT
    return AT_LEAST if lacks_calls or not bill.is_complete else ""


def _whole(bill: Bill, lacks_calls: bool = False, guesses: int = 0) -> Amount:
    usd = bill.total_cost_usd if bill.is_complete else bill.known_cost_usd or None
    return Amount(total(row.tokens for row in bill.rows), usd, _qualifier(bill, lacks_calls, guesses))


def _rows(bill: Bill, qualifier: str) -> dict[str, Amount]:
    return {row.part: Amount(row.tokens, row.cost_usd, qualifier) for row in bill.rows}


def _pairs(old: Mapping[str, Amount], new: Mapping[str, Amount], unit: str | None) -> list[Change]:
    return [Change(label, old.get(label), new.get(label), unit) for label in {**old, **new}]


def _part_qualifier(side: Side) -> str:
    return _qualifier(side.summary.bill, side.blind.lacks_calls, side.blind.no_cache_figure)


def _bill_changes(sides: Sequence[Side]) -> Iterator[Change]:
    """Without cache figures the input cannot be split, but the output is still known."""
    unit = _unit(sides, [side.has_exact_parts for side in sides])
    old, new = (_rows(side.summary.bill, _part_qualifier(side)) for side in sides)
    has_exact_output = all(side.has_every_price for side in sides)
    is_blind = any(side.blind.no_cache_figure for side in sides)
    for change in _pairs(old, new, unit):
        if change.label in (OUTPUT, FEES) and has_exact_output:
            before, after = (replace(amount, qualifier="") for amount in change.sides)
            yield Change(change.label, before, after, USD)
        elif change.label in (OUTPUT, FEES) or not is_blind:
            yield change
        else:
            before, after = (
                NOT_KNOWN if side.blind.no_cache_figure else amount
                for side, amount in zip(sides, change.sides, strict=True)
            )
            yield Change(change.label, before, after, None)


def _context_changes(sides: Sequence[Side], rows: Sequence[Sequence[ContextRow]]) -> Iterator[Change]:
    unit = _unit(sides, [side.has_exact_parts for side in sides])
    if any(side.blind.uncounted for side in sides) or len({side.blind.hides_tools for side in sides}) > 1:
        unit = None
    amounts = [
        {(row.part, row.tool): Amount(row.tokens, row.cost_usd, _part_qualifier(side)) for row in own}
        for side, own in zip(sides, rows, strict=True)
    ]
    for part, tool in amounts[0] | amounts[1]:
        before, after = (
            own.get((part, tool)) or _absent(side, part, tool)
            for side, own in zip(sides, amounts, strict=True)
        )
        is_unnamed = tool is not None and len({_has_unnamed(side, part) for side in sides}) > 1
        yield Change(part, before, after, None if is_unnamed else unit, tool)


def _absent(side: Side, part: str, tool: str | None) -> Amount | None:
    """A part that a run lacks may lie in what its spans do not show, and a tool among those with no name."""
    blind = side.blind
    is_hidden = blind.lacks_tokens or blind.uncounted or (part == TOOLS and blind.hides_tools)
    return NOT_KNOWN if is_hidden or (tool and _has_unnamed(side, part)) else None


def _has_unnamed(side: Side, part: str) -> bool:
    """Whether over a tenth of the part is of no named tool. A little always is, such as a list's commas."""
    own = [row for row in side.summary.context if row.part == part]
    return 10 * sum(row.tokens for row in own if not row.tool) > sum(row.tokens for row in own)


def _split_changes(sides: Sequence[Side]) -> Iterator[Change]:
    bills = [{split.name: split.bill for split in side.splits} for side in sides]
    # Calls that lack the key on one side may be those that have it on the other.
    is_labelled_alike = len({None in own for own in bills}) == 1
    for name in bills[1] | bills[0]:
        amounts: list[Amount | None] = []
        are_priced = []
        for side, own in zip(sides, bills, strict=True):
            guesses = side.blind.guessed_totals[name] or side.summary.totals.assumed_zeros
            if name in own:
                amounts.append(_whole(own[name], side.blind.lacks_calls, guesses))
                are_priced.append(own[name].is_complete and not (guesses or side.blind.lacks_calls))
            else:
                amounts.append(NOT_KNOWN if side.blind.lacks_calls or not is_labelled_alike else None)
        unit = _unit(sides, are_priced) if is_labelled_alike else None
        yield Change(name or UNKNOWN, amounts[0], amounts[1], unit)


def _finding_changes(before: Side, after: Side) -> Iterator[Change]:
    sides = before, after
    listed = {finding.key: finding for side in sides for finding in side.summary.findings}
    for key, finding in listed.items():
        hidden = [side.blind.hides(finding.kind, side.summary.totals.unlisted_tools) for side in sides]
        unit = None
        if not any(hidden) and all(side.has_exact_parts for side in sides):
            unit = USD
        elif not any(hidden) and all(side.summary.totals.input_cost_usd is None for side in sides):
            unit = TOKENS
        found = [side.findings.get(key) for side in sides]
        if finding.kind == LARGE_RESULT and _is_another_limit(before, finding):
            found[0] = unit = None
        absent = None if unit else NOT_KNOWN
        amounts = [_saving(own) if own else absent for own in found]
        yield Change(finding.kind, amounts[0], amounts[1], unit, finding.name, finding.change)


def _is_another_limit(before: Side, finding: Finding) -> bool:
    """Whether the baseline had this tool's results too, but no finding, and we priced another limit there."""
    if any(each.key == finding.key for each in before.summary.findings):
        return False
    own = before.findings.get(finding.key)
    had_results = any(row.tool == finding.name and row.part != TOOLS for row in before.summary.context)
    return had_results and finding.limit != (own.limit if own else RESULT_TOKENS)


def _saving(finding: Finding) -> Amount:
    """A fault whose cure does not pay is worth 0."""
    saving = finding.saving
    usd = None if saving.cost_usd is None and saving.unpriced_tokens else max(saving.cost_usd or 0, 0)
    return Amount(saving.tokens, usd, saving.qualifier)


def forecast_changes(report: Report, forecast: Forecast) -> tuple[list[Change], list[Change]]:
    """Return the rows of the bill with their total, and those of `--by`. Both sides have the same calls."""
    unit = USD if forecast.saving.cost_usd is not None else None
    if report.bill.total_cost_usd is None and forecast.bill.total_cost_usd is None:
        unit = TOKENS
    bills = report.bill, forecast.bill
    old, new = (_rows(bill, _qualifier(bill)) for bill in bills)
    whole = Change(TOTAL, _whole(report.bill), _whole(forecast.bill), unit)
    before, after = (
        {split.name or UNKNOWN: _whole(split.bill) for split in splits}
        for splits in (report.splits, forecast.splits)
    )
    return [*_pairs(old, new, unit), whole], _pairs(before, after, unit)
