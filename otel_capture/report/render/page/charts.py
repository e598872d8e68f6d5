"""Build the page's charts of the bill and of the context. A chart is a table with a bar in each row."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ...analysis.baseline import TOTAL, Amount, Change, forecast_changes
from ...analysis.bill import OUTPUT, Bill
from ...analysis.context import by_part
from ...analysis.conversations import total
from ...analysis.summary import Report
from ...analysis.what_if import Forecast
from ...model.contents import TOOLS
from ..wording import (
    BASELINE_HEADERS,
    FORECAST_HEADERS,
    amount,
    bill_amount,
    difference,
    dollars,
    figure,
    part_label,
    percent,
)

_TOOLS_OF_A_PART = 3
_MOST_ROWS = 200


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


class _Pair(NamedTuple):
    part: str
    label: str
    change: Change
    is_detail: bool = False


def bill_chart(report: Report) -> Chart:
    comparison = report.comparison
    if comparison:
        return _before_and_after(_parts([*comparison.bill, comparison.whole(comparison.per or TOTAL)]))
    bill = report.bill
    chart = _shares(list(_bill_lines(bill)), _whole(bill))
    if chart.rows and not bill.is_complete and bill.known_cost_usd:  # the last row is the total
        chart.rows[-1].cells[chart.headers.index("Cost")] = bill_amount(bill)
    return chart


def forecast_charts(report: Report, forecast: Forecast) -> tuple[Chart, Chart]:
    """Return the bill by part, and as `--by` splits it."""
    parts, splits = forecast_changes(report, forecast)
    return _before_and_after(_parts(parts), FORECAST_HEADERS), _before_and_after(
        _named(splits), FORECAST_HEADERS
    )


def _parts(changes: Iterable[Change]) -> list[_Pair]:
    return [_Pair(change.label, part_label(change.label), change) for change in changes]


def _named(splits: Iterable[Change]) -> list[_Pair]:
    return [_Pair("", change.label, change) for change in splits]


def _whole(bill: Bill) -> Amount:
    return Amount(total(row.tokens for row in bill.rows), bill.total_cost_usd)


def _bill_lines(bill: Bill) -> Iterator[_Line]:
    for row in bill.rows:
        yield _Line(row.part, part_label(row.part), row.tokens, row.cost_usd)
        if row.part == OUTPUT:
            yield _Line(OUTPUT, "of it reasoning", bill.reasoning_tokens, bill.reasoning_cost_usd, True)
    yield _Line(TOTAL, TOTAL, _whole(bill).tokens, bill.total_cost_usd)


def context_chart(report: Report) -> Chart:
    """Return the parts in the order that a call's bar has them, each with its dearest tools."""
    if report.comparison:
        pairs = []
        for pair in _parts(report.comparison.context):
            changed = report.comparison.tools_of(pair.part)[:_TOOLS_OF_A_PART]
            pairs += [pair, *(_Pair(pair.part, str(each.name), each, True) for each in changed)]
        return _before_and_after(pairs)
    lines = []
    for whole in by_part(report.context):
        lines.append(_Line(whole.part, part_label(whole.part), whole.tokens, whole.cost_usd))
        tools = [row for row in report.context if row.part == whole.part and row.tool][:_TOOLS_OF_A_PART]
        lines += [_Line(row.part, str(row.tool), row.tokens, row.cost_usd, True) for row in tools]
    return _shares(lines, _input(report))


def tools_chart(report: Report) -> Chart:
    """Return each tool's definition and results, dearest first."""
    unused = {tool for each in report.findings for tool in each.tools if tool not in each.used_elsewhere}

    def label(part: str, tool: str | None) -> str:
        definition = "unused definition" if tool in unused else "definition"
        return f"{tool}: {definition if part == TOOLS else 'results'}"

    if report.comparison:
        changes = report.comparison.tools
        return _before_and_after([_Pair(each.label, label(each.label, each.name), each) for each in changes])
    rows = [row for row in report.context if row.tool]
    lines = [_Line(row.part, label(row.part, row.tool), row.tokens, row.cost_usd) for row in rows]
    return _shares(lines, _input(report))


def _input(report: Report) -> Amount:
    return Amount(report.totals.input_tokens, report.totals.input_cost_usd)


def split_chart(report: Report) -> Chart:
    """Return the bill as `--by` splits it."""
    if report.comparison:
        return _before_and_after(_named(report.comparison.splits))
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
    if any(line.tokens or line.cost_usd for line in lines):  # a part whose tokens are not known keeps its row
        lines = [line for line in lines if line.tokens or line.cost_usd or _is_uncounted(line)]
    else:
        lines = []
    is_priced = _are_priced(lines)
    longest = max((_size(line, is_priced) for line in lines), default=0) or 1
    rows = []
    for line in lines[:_MOST_ROWS]:
        size = _size(line, is_priced)
        tokens = "" if line.tokens == 0 else figure(line.tokens)
        share = "" if _is_uncounted(line) else percent(size, _size(whole, is_priced))
        cells = [tokens, dollars(line.cost_usd), share]
        rows.append(ChartRow(line.part, line.label, cells, [max(size, 0) / longest], line.is_detail))
    return Chart(("Tokens", "Cost", "Share"), rows, is_priced, len(lines) - len(rows))


def _is_uncounted(line: _Line) -> bool:
    return line.tokens is None and not line.is_detail


def _before_and_after(pairs: Sequence[_Pair], headers: Sequence[str] = BASELINE_HEADERS) -> Chart:
    pairs = [pair for pair in pairs if pair.change.has_amount]
    sides = [side for pair in pairs for side in pair.change.sides]
    is_priced = _are_priced(sides)
    longest = max((_size(side, is_priced) for side in sides), default=0) or 1
    rows = [
        ChartRow(
            part,
            label,
            [*map(amount, change.sides), difference(change)],
            [max(_size(side, is_priced), 0) / longest for side in change.sides],
            is_detail,
        )
        for part, label, change, is_detail in pairs[:_MOST_ROWS]
    ]
    return Chart(headers, rows, is_priced, len(pairs) - len(rows))


def _are_priced(amounts: Sequence[Amount | _Line]) -> bool:
    return all(each.cost_usd is not None for each in amounts if each.tokens)


def _size(each: Amount | _Line, is_priced: bool) -> float:
    return (each.cost_usd if is_priced else each.tokens) or 0
