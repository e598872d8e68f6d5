"""Show the report in a terminal: the first screen, and then a headline, tables and notes on the cache.

`terminal_bill.py` has the first screen. `_rows_by_title` decides what the later tables say.
"""

from collections.abc import Iterator
from heapq import nlargest

from rich.console import Console, RenderableType
from rich.text import Text

from ...history.cache import MISS
from ...history.lineage import REWRITTEN
from ..analysis.conversations import Conversation
from ..analysis.summary import Report
from ..model.calls import ReportedCall, hex_ids
from ..pricing import miss_cost
from .tables import draw_table
from .terminal_bill import first_screen
from .wording import caveats, counted, dollars, figure, headline, remark, rewrite_remark

_ROWS = 15
_COST, _MISSED, _LOST = "Miss cost", "Missed tokens", "Lost tokens"
_FIGURES = {"Calls", "Call", "Conversations", "Rewrites", "Input tokens", "Input cost", _COST, _MISSED, _LOST}
# In a pipe or a CI log there is no window to fit, and an id that is kept whole can be searched for.
_PIPE_WIDTH = 200
_FIRST_SCREEN_WIDTH = 80
# These columns may wrap, down to this width. In a narrow window the others go in this order.
_PROSE, _PROSE_WIDTH = ("What to try", "What happened"), 30
_DISPENSABLE = ("Service", "Conversations", "Input tokens", "Rewrites", "Span", _MISSED)

_Rows = list[dict[str, str]]
"""The rows of a table. Each maps a column's header to the text of its cell."""


def _parts(report: Report, width: int) -> Iterator[RenderableType]:
    """Yield the headline, each table that has rows, and the notes, in the order of printing."""
    totals = report.totals
    statuses = ", ".join(f"{calls:,} {status}" for status, calls in totals.statuses.items() if calls)
    yield from (Text(sentence, "bold") for sentence in headline(report))
    yield f"{counted(totals.calls, 'call')} in {counted(totals.conversations, 'conversation')}: {statuses}"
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
            yield draw_table(headers, ([row[header] for header in headers] for row in rows), _FIGURES)
    if notes := caveats(report):
        yield Text("\n".join(["", *notes]), "dim")


def _fitting(headers: list[str], rows: _Rows, width: int) -> list[str]:
    """Leave out the least needed columns until the rest fit, so that no id is broken over lines."""
    widths = {header: max(len(header), *(len(row[header]) for row in rows)) for header in headers}
    widths |= {header: min(widths[header], _PROSE_WIDTH) for header in _PROSE if header in widths}
    for header in _DISPENSABLE:
        if sum(widths.values()) + 2 * (len(widths) - 1) > width and header != headers[0]:
            widths.pop(header, None)
    return list(widths)


def _rows_by_title(report: Report) -> dict[str, _Rows]:
    suspects = list(_calls_that_missed_or_rewrote(report))
    worst = nlargest(_ROWS, suspects, key=lambda each: _call_badness(each[2]))
    order = "tokens" if report.totals.miss_cost_usd is None else "cost"
    return {
        f"Cache misses, by {order}": _misses(report),
        "Rewrites, by first change": _causes(report),
        "Loops, echoes and failures": _troubles(report),
        _title("Conversations", len(report.conversations)): [
            _conversation(each) for each in report.conversations[:_ROWS]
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
            "What to try": _sentences(miss.description.advice, remark(miss)),
        }
        for miss in report.misses
    ]


def _causes(report: Report) -> _Rows:
    """Return a row for each kind of rewrite, unless the table of misses already counts all its calls."""
    told = {miss.change: miss.calls for miss in report.misses}
    return [
        {
            "Change": cause.change,
            "Rewrites": figure(cause.rewrites),
            _LOST: figure(cause.lost_tokens),
            "What to try": _sentences(
                "" if cause.harmless == cause.rewrites else cause.description.advice, rewrite_remark(cause)
            ),
        }
        for cause in report.causes
        if cause.rewrites != told.get(cause.change)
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
    lineage, cause = call.lineage, call.cache.cause
    changes = ", ".join(lineage.changes)
    if lineage.change_index is not None:
        changes += f" at item {lineage.change_index}"
        item = " ".join(filter(None, (lineage.change_role, lineage.change_tool)))
        changes += f" ({item})" if item else ""
    parts = (None if changes and cause == REWRITTEN else cause, changes, call.is_harmless and "harmless")
    return "; ".join(part for part in parts if part) or "unknown"


def render_tables(report: Report) -> str:
    """The text for standard output, in colour if that is a terminal."""
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = max(console.width, _PIPE_WIDTH)
    with console.capture() as output:
        for part in first_screen(report):
            console.print(part, width=min(console.width, _FIRST_SCREEN_WIDTH))
        console.print()
        for part in _parts(report, console.width):
            console.print(part)
    return "".join(f"{line.rstrip()}\n" for line in output.get().splitlines())
