"""Build the page's charts of the bill and of the context. A chart is a table with a bar in each row."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ...analysis.baseline import Amount, Change, compare
from ...analysis.bill import OUTPUT, Bill
from ...analysis.context import by_part
from ...analysis.conversations import total
from ...analysis.summary import Report
from ...model.contents import TOOLS
from ..wording import amount, bill_amount, difference, dollars, figure, part_label, percent

_TOOLS_OF_A_PART = 3
_MOST_ROWS = 200
_TOTAL = "total"


@dataclass(frozen=True, slots=True)
class ChartRow:
    part: str
    label: str
    cells: list[str]
    bars: list[float]
    """Each as a fraction of the chart's longest. With a baseline there are two: before and after."""
    is_detail: bool = False


@dataclass(frozen=True, slots=True)
class Chart:
    headers: Sequence[str]
    rows: list[ChartRow]
    is_priced: bool
    """Whether the bars and the shares show dollars. They show tokens if a row has no price."""
    left_out: int = 0
    """The number of rows that there was no room for."""


class _Line(NamedTuple):
    part: str
    label: str
    tokens: int | None
    cost_usd: float | None
    is_detail: bool = False


def bill_chart(report: Report) -> Chart:
    if report.baseline:
        whole = Change(_TOTAL, None, _whole(report.baseline.bill), _whole(report.bill))
        chart = _before_and_after([*compare(report.baseline, report).bill, whole])
        bills = {"Before": report.baseline.bill, "After": report.bill}
    else:
        chart = _shares(list(_bill_lines(report.bill)), _whole(report.bill))
        bills = {"Cost": report.bill}
    for header, bill in bills.items():
        if chart.rows and not bill.is_complete and bill.known_cost_usd:  # the last row is the total
            chart.rows[-1].cells[chart.headers.index(header)] = bill_amount(bill)
    return chart


def _whole(bill: Bill) -> Amount:
    return Amount(total(row.tokens for row in bill.rows), bill.total_cost_usd)


def _bill_lines(bill: Bill) -> Iterator[_Line]:
    for row in bill.rows:
        yield _Line(row.part, part_label(row.part), row.tokens, row.cost_usd)
        if row.part == OUTPUT:
            yield _Line(OUTPUT, "of it reasoning", bill.reasoning_tokens, bill.reasoning_cost_usd, True)
    yield _Line(_TOTAL, _TOTAL, _whole(bill).tokens, bill.total_cost_usd)


def context_chart(report: Report) -> Chart:
    """Return the parts in the order that a call's bar has them, each with its dearest tools."""
    if report.baseline:
        return _before_and_after(compare(report.baseline, report).context)
    lines = []
    for whole in by_part(report.context):
        lines.append(_Line(whole.part, part_label(whole.part), whole.tokens, whole.cost_usd))
        tools = [row for row in report.context if row.part == whole.part and row.tool][:_TOOLS_OF_A_PART]
        lines += [_Line(row.part, str(row.tool), row.tokens, row.cost_usd, True) for row in tools]
    return _shares(lines, _input(report))


def tools_chart(report: Report) -> Chart:
    """Return each tool's definition and results, dearest first."""
    unused = {tool for finding in report.findings for tool in finding.tools}
    lines = []
    for row in report.context:
        if row.tool:
            definition = "unused definition" if row.tool in unused else "definition"
            what = definition if row.part == TOOLS else "results"
            lines.append(_Line(row.part, f"{row.tool}: {what}", row.tokens, row.cost_usd))
    return _shares(lines, _input(report))


def _input(report: Report) -> Amount:
    return Amount(report.totals.input_tokens, report.totals.input_cost_usd)


def split_chart(report: Report) -> Chart:
    """Return the bill as `--by` splits it."""
    splits = report.splits[:_MOST_ROWS]
    whole = _whole(report.bill)
    amounts = [_whole(split.bill) for split in splits]
    is_priced = _are_priced(amounts)
    sizes = [_size(each, is_priced) for each in amounts]
    rows = [
        ChartRow(
            "",
            split.name or "unknown",
            [figure(split.bill.calls), bill_amount(split.bill), percent(size, _size(whole, is_priced))],
            [size / (max(sizes) or 1)],
        )
        for split, size in zip(splits, sizes, strict=True)
    ]
    return Chart(("Calls", "Cost", "Share"), rows, is_priced, len(report.splits) - len(rows))


def _shares(lines: Sequence[_Line], whole: Amount) -> Chart:
    lines = [line for line in lines if line.tokens or line.cost_usd]
    is_priced = _are_priced(lines)
    longest = max((_size(line, is_priced) for line in lines), default=0) or 1
    rows = []
    for line in lines[:_MOST_ROWS]:
        size = _size(line, is_priced)
        tokens = figure(line.tokens) if line.tokens else ""
        cells = [tokens, dollars(line.cost_usd), percent(size, _size(whole, is_priced))]
        rows.append(ChartRow(line.part, line.label, cells, [max(size, 0) / longest], line.is_detail))
    return Chart(("Tokens", "Cost", "Share"), rows, is_priced, len(lines) - len(rows))


def _before_and_after(changes: Sequence[Change]) -> Chart:
    sides = [side for change in changes for side in change.sides]
    is_priced = _are_priced(sides)
    longest = max((_size(side, is_priced) for side in sides), default=0) or 1
    rows = [
        ChartRow(
            change.label,
            part_label(change.label),
            [*map(amount, change.sides), difference(change)],
            [max(_size(side, is_priced), 0) / longest for side in change.sides],
        )
        for change in changes
        if change.has_amount
    ]
    return Chart(("Before", "After", "Change"), rows, is_priced)


def _are_priced(amounts: Sequence[Amount | _Line]) -> bool:
    return all(each.cost_usd is not None for each in amounts if each.tokens)


def _size(each: Amount | _Line, is_priced: bool) -> float:
    return (each.cost_usd if is_priced else each.tokens) or 0
