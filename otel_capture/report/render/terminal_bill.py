"""The terminal's first screen: the bill, what to fix first, and what fills the context."""

from collections.abc import Iterator, Sequence

from rich.console import RenderableType
from rich.padding import Padding
from rich.text import Text

from ..analysis.baseline import Amount, Change, compare
from ..analysis.bill import OUTPUT
from ..analysis.context import ContextRow, by_part
from ..analysis.summary import Report
from ..model.contents import UNKNOWN
from . import wording
from .tables import draw_table
from .wording import dollars, figure, percent

_FINDINGS, _TOOLS_OF_A_PART, _SPLITS = 10, 4, 31
_MUCH_UNKNOWN = 0.02
_HEADERS = ("Part", "Tokens", "Cost", "Share")


def first_screen(report: Report) -> Iterator[RenderableType]:
    comparison = compare(report.baseline, report) if report.baseline else None
    yield Text(wording.bill_headline(report), "bold")
    if report.bill.unpriced:
        yield Text(wording.sentence(wording.unknown_cost(report.totals)))
    if comparison:
        yield _changes("Part", comparison.bill, absent=dollars(0))
    elif report.totals.input_tokens is not None:
        yield draw_table(_HEADERS, _bill(report), figures=_HEADERS[1:])
    if comparison and comparison.findings:
        yield Text("\nFindings, before and after", "bold")
        yield _changes("Finding", comparison.findings, absent="none")
    yield from _findings(report)
    if report.splits:
        yield from _splits(report)
    if any(row.part != UNKNOWN for row in report.context):
        yield Text(f"\n{wording.CONTEXT_TITLE}", "bold")
        if comparison:
            yield _changes("Part", comparison.context, absent=dollars(0))
        else:
            yield draw_table(_HEADERS, _context(report), figures=_HEADERS[1:])
        unknown = sum(row.tokens for row in report.context if row.part == UNKNOWN)
        if unknown >= _MUCH_UNKNOWN * (report.totals.input_tokens or 0):
            yield Text(wording.UNKNOWN_CONTEXT, "dim")


def _bill(report: Report) -> Iterator[list[str]]:
    bill = report.bill

    def cells(label: str, tokens: int | None, cost: float | None) -> list[str]:
        return [
            label,
            "" if tokens == 0 else figure(tokens),
            dollars(cost),
            percent(cost, bill.total_cost_usd),
        ]

    for row in bill.rows:
        if row.tokens != 0 or row.cost_usd:
            yield cells(wording.part_label(row.part), row.tokens, row.cost_usd)
        if row.part == OUTPUT and bill.reasoning_tokens:
            yield cells("  of it reasoning", bill.reasoning_tokens, bill.reasoning_cost_usd)


def _findings(report: Report) -> Iterator[RenderableType]:
    if not report.findings:
        yield Text(f"\n{wording.no_findings(report)}")
        return
    overlap = " (savings may overlap)" if len(report.findings) > 1 else ""
    yield Text.assemble((f"\n{wording.FINDINGS_TITLE}", "bold"), overlap)
    for number, finding in enumerate(report.findings[:_FINDINGS], 1):
        label = wording.finding_label(finding.kind, finding.name)
        share = percent(finding.cost_usd, report.bill.total_cost_usd)
        yield Text.assemble(
            f"{number}. ",
            (label, "bold"),
            f": {wording.finding_saving(finding)}",
            share and f", {share} of the bill",
        )
        meaning, cure = finding.description
        yield Padding(Text(f"{meaning}. {wording.finding_note(finding)}"), (0, 0, 0, 3), expand=False)
        if cure:
            yield Padding(Text(f"Fix: {cure}"), (0, 0, 0, 3), expand=False)
    if len(report.findings) > _FINDINGS:
        yield Text(f"--json has {len(report.findings) - _FINDINGS:,} more.", "dim")


def _splits(report: Report) -> Iterator[RenderableType]:
    count = len(report.splits)
    more = f": the first {_SPLITS} of {count:,} (--json has all)" if count > _SPLITS else ""
    yield Text(f"\nThe bill by {report.by}{more}", "bold")
    parts = [row.part for row in report.bill.rows if row.tokens or row.cost_usd]
    headers = [
        str(report.by).capitalize(),
        "Calls",
        *(part.removeprefix("cache_").capitalize() for part in parts),
        "Total",
    ]
    rows = []
    for split in report.splits[:_SPLITS]:
        costs = {row.part: row.cost_usd for row in split.bill.rows}
        cells = [dollars(costs.get(part, 0)) for part in parts]
        rows.append(
            [split.name or "unknown", figure(split.bill.calls), *cells, wording.bill_amount(split.bill)]
        )
    yield draw_table(headers, rows, figures=headers[1:])


def _context(report: Report) -> Iterator[list[str]]:
    """Yield each part, dearest first, and under it its dearest tools."""
    totals = report.totals

    def cells(label: str, row: ContextRow) -> list[str]:
        share = (
            percent(row.cost_usd, totals.input_cost_usd)
            if totals.input_cost_usd
            else percent(row.tokens, totals.input_tokens)
        )
        return [label, figure(row.tokens), dollars(row.cost_usd), share]

    for part in sorted(by_part(report.context), key=lambda row: (-(row.cost_usd or 0), -row.tokens)):
        yield cells(wording.part_label(part.part), part)
        own = [row for row in report.context if row.part == part.part]
        shown = [row for row in own if row.tool][:_TOOLS_OF_A_PART]
        yield from (cells(f"  {row.tool}", row) for row in shown)
        if shown and (others := [row for row in own if row not in shown]):
            yield cells("  the others", by_part(others)[0])


def _changes(subject: str, changes: Sequence[Change], absent: str) -> RenderableType:
    """Draw both runs' dollars, or their tokens where a run has no price."""
    rows = []
    for change in changes:
        sides = [change.before or Amount(0, 0), change.after or Amount(0, 0)]
        if any(side.tokens or side.cost_usd for side in sides):
            cells = [wording.amount(side) if side else absent for side in (change.before, change.after)]
            label = (
                wording.finding_label(change.label, change.name)
                if subject == "Finding"
                else wording.part_label(change.label)
            )
            rows.append([label, *cells, wording.difference(change)])
    headers = (subject, "Before", "After", "Change")
    return draw_table(headers, rows, figures=headers[1:])
