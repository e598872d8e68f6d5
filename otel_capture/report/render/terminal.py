"""Show the report in a terminal.

One screen has the bill, what to fix first, and what fills the context. `--details` shows all of those, and
then tables on the cache, whose contents `_rows_by_title` decides.
"""

import shutil
from collections.abc import Container, Iterable, Iterator, Sequence
from heapq import nlargest

from rich import box
from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from ...calls.call import USAGE_ONLY
from ...history import lineage
from ...history.cache import MISS
from ...history.lineage import REWRITTEN
from ..analysis.baseline import Change, RunComparison, forecast_changes
from ..analysis.bill import OUTPUT
from ..analysis.context import ContextRow, by_part
from ..analysis.conversations import Conversation
from ..analysis.rankings import Miss
from ..analysis.summary import Report
from ..model.calls import ReportedCall, hex_ids
from ..model.contents import UNKNOWN
from ..pricing import miss_cost
from . import wording
from .wording import counted, dollars, figure, percent, rewrite_remark

_FINDINGS = 3
_TOOLS_OF_A_PART = 4
_TOOLS_ON_ONE_SCREEN = 3
_LEAST_SHARE_SHOWN = 0.02  # of a part of the context, on the one screen
_MORE = "--details shows the rest. `otel-capture explain NAME` explains a name."
_SPLITS = 31
_MUCH_UNKNOWN = 0.02
_HEADERS = ("Part", "Tokens", "Cost", "Share")
_ROWS = 15
_COST = "Miss cost"
_MISSED = "Missed tokens"
_LOST = "Lost tokens"
_FIGURES = {"Calls", "Call", "Conversations", "Rewrites", "Input tokens", "Input cost", _COST, _MISSED, _LOST}
# These columns may wrap, down to this width. In a narrow window the others go in this order.
_PROSE = ("What to try", "What happened")
_PROSE_WIDTH = 30
_DISPENSABLE = ("Service", "Conversations", "Input tokens", "Rewrites", "Span", _MISSED)
_KINDS = {
    lineage.ROOT: "began one",
    lineage.CONTINUED: "only appended",
    lineage.REWRITTEN: "changed what had been sent",
    lineage.REPEATED: "sent a request again",
    lineage.AMBIGUOUS: "could follow several calls",
    lineage.UNKNOWN: "followed a call that we did not find",
    USAGE_ONLY: "had no conversation",
}

_Rows = list[dict[str, str]]
"""The rows of a table. Each maps a column's header to the text of its cell."""


def render_tables(report: Report, shows_details: bool) -> str:
    """The text for standard output, in colour if that is a terminal."""
    # Rich would take the width of standard error's terminal, even if the report goes to a pipe.
    console = Console(markup=False, emoji=False, highlight=False, width=shutil.get_terminal_size().columns)
    parts = _everything(report, console.width) if shows_details else _one_screen(report)
    with console.capture() as output:
        for part in parts:
            console.print(part)
    return "".join(f"{line.rstrip()}\n" for line in output.get().splitlines())


def _one_screen(report: Report) -> Iterator[RenderableType]:
    yield from _the_money(report)
    yield from _findings(report, _FINDINGS)
    yield from _splits(report)
    yield from _context_section(report, is_brief=True)
    yield Text("\n".join(["", *wording.alerts(report), _MORE]), "dim")


def _everything(report: Report, width: int) -> Iterator[RenderableType]:
    yield from _the_money(report)
    yield from _findings(report, len(report.findings))
    yield from _splits(report)
    yield from _context_section(report, is_brief=False)
    yield ""
    yield from _details(report, width)


def _the_money(report: Report) -> Iterator[RenderableType]:
    has_total = report.bill.total_cost_usd is not None
    is_whole = has_total and report.bill.is_complete and not (report.problems.count or report.comparison)
    yield Text.assemble((wording.bill_headline(report), "bold"), " It is whole." if is_whole else "")
    yield from map(Text, wording.gap_lines(report))
    for section in (_bill_section, _what_if, _findings_compared):
        yield from section(report)


def _bill_section(report: Report) -> Iterator[RenderableType]:
    if report.comparison:
        if note := wording.per_note(report.comparison):
            yield Text(note, "dim")
        yield _changes("Part", _parts_of(report.comparison.bill))
    elif report.totals.input_tokens is not None:
        yield _table(_HEADERS, _bill(report), figures=_HEADERS[1:])


def _what_if(report: Report) -> Iterator[RenderableType]:
    if report.forecast is None:
        return
    parts, splits = forecast_changes(report, report.forecast)
    yield Text(f"\n{wording.forecast_title(report.forecast)}", "bold")
    yield Text(" ".join(wording.forecast_sentences(report, report.forecast)))
    yield _changes("Part", _parts_of(parts), wording.FORECAST_HEADERS)
    if splits:
        yield ""
        rows = [(each.label, each) for each in splits[:_SPLITS]]
        yield _changes(str(report.by).capitalize(), rows, wording.FORECAST_HEADERS)


def _findings_compared(report: Report) -> Iterator[RenderableType]:
    if report.comparison and report.comparison.findings:
        yield Text("\nFindings, before and after", "bold")
        rows = [(wording.change_label(each), each) for each in report.comparison.findings]
        yield _changes("Finding", rows, absent="none")


def _context_section(report: Report, is_brief: bool) -> Iterator[RenderableType]:
    if all(row.part == UNKNOWN for row in report.context):
        return
    yield Text(f"\n{wording.CONTEXT_TITLE}", "bold")
    if report.comparison:
        tools = 0 if is_brief else _TOOLS_OF_A_PART
        yield _changes("Part", _context_compared(report.comparison, tools))
    else:
        rows = _main_context(report) if is_brief else _context(report)
        yield _table(_HEADERS, rows, figures=_HEADERS[1:])
    unknown = sum(row.tokens for row in report.context if row.part == UNKNOWN)
    if unknown >= _MUCH_UNKNOWN * (report.totals.input_tokens or 0):
        yield Text(wording.UNKNOWN_CONTEXT, "dim")


def _bill(report: Report) -> Iterator[list[str]]:
    bill = report.bill

    def cells(label: str, tokens: int | None, cost: float | None) -> list[str]:
        share = percent(cost, bill.total_cost_usd)
        return [label, "" if tokens == 0 else figure(tokens), dollars(cost), share]

    for row in bill.rows:
        if row.tokens != 0 or row.cost_usd:
            yield cells(wording.part_label(row.part), row.tokens, row.cost_usd)
        if row.part == OUTPUT and bill.reasoning_tokens:
            yield cells("  of it reasoning", bill.reasoning_tokens, bill.reasoning_cost_usd)


def _findings(report: Report, most: int) -> Iterator[RenderableType]:
    if not report.findings:
        yield Text(f"\n{wording.no_findings(report)}")
        return
    overlap = " (savings may overlap)" if len(report.findings) > 1 else ""
    yield Text.assemble((f"\n{wording.FINDINGS_TITLE}", "bold"), overlap)
    for number, finding in enumerate(report.findings[:most], 1):
        label = wording.finding_label(finding.kind, finding.name)
        share = wording.finding_share(finding, report.bill)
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
    if len(report.findings) > most:
        yield Text(f"--details has {len(report.findings) - most:,} more.", "dim")
    if cured := wording.all_cured(report):
        yield Text(cured, "bold")


def _splits(report: Report) -> Iterator[RenderableType]:
    compared = report.comparison.splits if report.comparison else []
    count = len(compared or report.splits)
    if not count:
        return
    more = f": the first {_SPLITS} of {count:,} (--json has all)" if count > _SPLITS else ""
    yield Text(f"\nThe bill by {report.by}{more}", "bold")
    if compared:
        yield _changes(str(report.by).capitalize(), [(each.label, each) for each in compared[:_SPLITS]])
        return
    parts = [row.part for row in report.bill.rows if row.tokens or row.cost_usd]
    titles = [part.removeprefix("cache_").capitalize() for part in parts]
    headers = [str(report.by).capitalize(), "Calls", *titles, "Total"]
    rows = []
    for split in report.splits[:_SPLITS]:
        costs = {row.part: row.cost_usd for row in split.bill.rows}
        cells = [dollars(costs.get(part, 0)) for part in parts]
        whole = wording.bill_amount(split.bill)
        rows.append([split.name or "unknown", figure(split.bill.calls), *cells, whole])
    yield _table(headers, rows, figures=headers[1:])


def _context(report: Report) -> Iterator[list[str]]:
    """Yield each part, and under it its dearest tools."""
    for part in _dearest_parts(report):
        yield _context_cells(report, wording.part_label(part.part), part)
        own = [row for row in report.context if row.part == part.part]
        shown = [row for row in own if row.tool][:_TOOLS_OF_A_PART]
        yield from (_context_cells(report, f"  {row.tool}", row) for row in shown)
        others = [row for row in own if row not in shown]
        if shown and others:
            yield _context_cells(report, "  the others", by_part(others)[0])


def _main_context(report: Report) -> Iterator[list[str]]:
    """Yield the parts that matter, and the few dearest tools among them."""
    notable = [row for row in report.context if row.tool and _share(report, row) >= _LEAST_SHARE_SHOWN]
    tools = nlargest(_TOOLS_ON_ONE_SCREEN, notable, key=lambda row: _share(report, row))
    for part in _dearest_parts(report):
        if _share(report, part) >= _LEAST_SHARE_SHOWN or part.cost_usd is None:
            yield _context_cells(report, wording.part_label(part.part), part)
            yield from (
                _context_cells(report, f"  {row.tool}", row) for row in tools if row.part == part.part
            )


def _dearest_parts(report: Report) -> list[ContextRow]:
    return sorted(by_part(report.context), key=lambda row: (-(row.cost_usd or 0), -row.tokens))


def _share(report: Report, row: ContextRow) -> float:
    """Of the input's cost, or of its tokens if it has no price."""
    totals = report.totals
    if totals.input_cost_usd:
        return (row.cost_usd or 0) / totals.input_cost_usd
    return row.tokens / (totals.input_tokens or 1)


def _context_cells(report: Report, label: str, row: ContextRow) -> list[str]:
    lacks_price = row.cost_usd is None and report.totals.input_cost_usd
    share = "" if lacks_price else percent(_share(report, row), 1)
    return [label, figure(row.tokens), dollars(row.cost_usd), share]


def _context_compared(comparison: RunComparison, tools: int) -> Iterator[tuple[str, Change]]:
    """Yield each part, and under it so many of the tools that changed most."""
    for part in comparison.context:
        yield wording.part_label(part.label), part
        yield from ((f"  {each.name}", each) for each in comparison.tools_of(part.label)[:tools])


def _parts_of(changes: Iterable[Change]) -> list[tuple[str, Change]]:
    return [(wording.part_label(change.label), change) for change in changes]


def _changes(
    subject: str,
    changes: Iterable[tuple[str, Change]],
    headers: Sequence[str] = wording.BASELINE_HEADERS,
    absent: str = dollars(0),
) -> RenderableType:
    """Draw both sides' dollars, or their tokens where a side has no price. Each change follows its label."""
    rows = []
    for label, change in changes:
        if change.has_amount:
            cells = [wording.amount(side) if side else absent for side in (change.before, change.after)]
            rows.append([label, *cells, wording.difference(change)])
    return _table((subject, *headers), rows, figures=headers)


def _details(report: Report, width: int) -> Iterator[RenderableType]:
    """Yield the headline, each table that has rows, and the notes, in the order of printing."""
    totals = report.totals
    yield from (Text(sentence, "bold") for sentence in wording.headline(report))
    yield _kinds_of_call(report)
    # A column is hidden if all its values are unknown. Lost tokens are only our estimate, so they are shown
    # only if some rewrite has no cache figure from the provider.
    hidden = {
        _COST: totals.miss_cost_usd is None,
        "Input cost": totals.input_cost_usd is None,
        _MISSED: totals.missed_tokens is None,
        _LOST: not any(call.lineage.changes and not call.cache.is_reported for call in report.calls()),
    }
    for title, rows in _rows_by_title(report).items():
        if rows:
            headers = _fitting([header for header in rows[0] if not hidden.get(header)], rows, width)
            yield Text(f"\n{title}", "bold")
            yield _table(headers, ([row[header] for header in headers] for row in rows), _FIGURES)
    notes = wording.caveats(report)
    if notes:
        yield Text("\n".join(["", *notes]), "dim")


def _kinds_of_call(report: Report) -> str:
    totals = report.totals
    by_status = totals.statuses | {USAGE_ONLY: totals.capture.get(USAGE_ONLY, 0)}
    kinds = ", ".join(
        f"{calls:,} {_KINDS.get(status, status)}" for status, calls in by_status.items() if calls
    )
    return f"{counted(totals.calls, 'call')} in {counted(totals.conversations, 'conversation')}: {kinds}."


def _fitting(headers: list[str], rows: _Rows, width: int) -> list[str]:
    """Leave out the least needed columns until the rest fit, so that no id is broken over lines."""
    widths = {header: max(len(header), *(len(row[header]) for row in rows)) for header in headers}
    widths |= {header: min(widths[header], _PROSE_WIDTH) for header in _PROSE if header in widths}
    for header in _DISPENSABLE:
        if sum(widths.values()) + 2 * (len(widths) - 1) > width and header != headers[0]:
            widths.pop(header, None)
    return list(widths)


def _rows_by_title(report: Report) -> dict[str, _Rows]:
    conversations = [each for each in report.conversations if each.misses or each.rewrites]
    suspects = list(_calls_that_missed_or_rewrote(report))
    worst = nlargest(_ROWS, suspects, key=lambda each: _call_badness(each[2]))
    order = "tokens" if report.totals.miss_cost_usd is None else "cost"
    return {
        f"Cache misses, by {order}": _misses(report),
        "Rewrites, by first change": _causes(report),
        "Other troubles": _troubles(report),
        _title("Conversations that missed or rewrote", len(conversations)): [
            _conversation(each) for each in conversations[:_ROWS]
        ],
        _title("Calls that missed or rewrote", len(suspects)): [_call(*each) for each in worst],
    }


def _title(subject: str, rows: int) -> str:
    return subject if rows <= _ROWS else f"{subject}: the worst {_ROWS} of {rows:,} (--json has all)"


def _misses(report: Report) -> _Rows:
    return [
        {
            "Cause": miss.name,
            "Calls": figure(miss.calls),
            _MISSED: figure(miss.missed_tokens),
            _COST: dollars(miss.cost_usd),
            "What to try": _advice_on(miss, report),
        }
        for miss in report.misses
    ]


def _advice_on(miss: Miss, report: Report) -> str:
    """A finding has its cure already."""
    numbers = (number for number, finding in enumerate(report.findings, 1) if finding.miss == miss)
    number = next(numbers, None)
    return _sentences(f"See finding {number}." if number else miss.description.advice, wording.remark(miss))


def _causes(report: Report) -> _Rows:
    return [
        {
            "Change": cause.change,
            "Rewrites": figure(cause.rewrites),
            _LOST: figure(cause.lost_tokens),
            "What to try": _sentences(
                "" if cause.harmless == cause.rewrites else cause.description.advice,
                rewrite_remark(cause),
            ),
        }
        for cause in report.causes_beyond_misses()
    ]


def _sentences(*sentences: str) -> str:
    return " ".join(filter(None, sentences))


def _troubles(report: Report) -> _Rows:
    return [
        {
            "Found": trouble.name,
            "Calls": figure(trouble.calls),
            "Conversations": figure(trouble.conversations),
            "Example span": trouble.example,
            "What to try": f"{trouble.description.meaning}. {trouble.description.advice}",
        }
        for trouble in report.troubles
    ]


def _conversation(conversation: Conversation) -> dict[str, str]:
    return {
        "Conversation": conversation.label,
        "Service": ", ".join(conversation.services) or "unknown",
        "Calls": figure(len(conversation.calls)),
        "Rewrites": figure(len(conversation.rewrites)),
        "Input tokens": figure(conversation.input_tokens),
        "Input cost": dollars(conversation.cost_usd),
        _MISSED: figure(conversation.missed_tokens),
        _COST: dollars(conversation.miss_cost_usd),
        _LOST: figure(conversation.lost_tokens),
    }


def _calls_that_missed_or_rewrote(report: Report) -> Iterator[tuple[Conversation, int, ReportedCall]]:
    """Yield each such call after its conversation and its number in that, counted from 1."""
    for conversation in report.conversations:
        for number, call in enumerate(conversation.calls, 1):
            if call.lineage.status == REWRITTEN or call.cache.status == MISS:
                yield conversation, number, call


def _call_badness(call: ReportedCall) -> tuple[float, ...]:
    return miss_cost(call) or 0, call.cache.missed_tokens or 0, call.lineage.lost_tokens or 0


def _call(conversation: Conversation, number: int, call: ReportedCall) -> dict[str, str]:
    return {
        "Conversation": conversation.label,
        "Call": str(number),
        "Span": hex_ids(call.id)[1],
        "What happened": _what_happened(call),
        _MISSED: figure(call.cache.missed_tokens),
        _COST: dollars(miss_cost(call)),
        _LOST: figure(call.lineage.lost_tokens),
    }


def _what_happened(call: ReportedCall) -> str:
    relation = call.lineage
    cause = call.cache.cause
    changes = ", ".join(relation.changes)
    if relation.change_index is not None:
        changes += f" at item {relation.change_index}"
        item = " ".join(filter(None, (relation.change_role, relation.change_tool)))
        changes += f" ({item})" if item else ""
    parts = (None if changes and cause == REWRITTEN else cause, changes, call.is_harmless and "harmless")
    return "; ".join(part for part in parts if part) or "unknown"


def _table(headers: Sequence[str], rows: Iterable[Sequence[str]], figures: Container[str]) -> Table:
    """`figures` has the headers of the columns that hold numbers."""
    drawn = Table(
        box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True, header_style="dim"
    )
    for header in headers:
        if header in figures:
            drawn.add_column(header, justify="right", no_wrap=True)
        else:
            drawn.add_column(header, overflow="fold")
    for row in rows:
        drawn.add_row(*map(Text, row))
    return drawn
