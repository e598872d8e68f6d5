"""The report as tables in a terminal."""

from collections.abc import Iterable, Iterator, Sequence
from heapq import nlargest

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ..lineage import REWRITTEN
from .calls import ReportedCall, hex_ids
from .conversations import Conversation
from .summary import Report
from .wording import caveats, counted, figure, no_rewrites

_ROWS = 15
# In a pipe or a CI log there is no window to fit, and an id that is kept whole can be searched for.
_PIPE_WIDTH = 200
_FIGURES = {"Calls", "Call", "Rewrites", "Input tokens", "Lost tokens"}
_LOSS = "Lost tokens"


def render_tables(report: Report) -> str:
    """The text for standard output, in colour if that is a terminal."""
    # Names come from spans, so nothing in them may be read as markup.
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = max(console.width, _PIPE_WIDTH)
    with console.capture() as output:
        console.print(*_headline(report), sep="\n")
        for title, table in _tables(report):
            console.print(f"\n{title}", style="bold")
            console.print(table)
        if notes := caveats(report):
            console.print("", *notes, sep="\n", style="dim")
    return output.get()


def _headline(report: Report) -> Iterator[Text]:
    totals = report.totals
    statuses = ", ".join(f"{calls:,} {status}" for status, calls in totals.statuses.items() if calls)
    calls = f"{counted(totals.calls, 'call')} in {counted(totals.conversations, 'conversation')}"
    yield Text.assemble((calls, "bold"), f": {statuses}")
    tokens = f"Input tokens: {figure(totals.input_tokens)}. "
    if totals.statuses[REWRITTEN]:
        yield Text.assemble(tokens, (f"Lost to rewrites: {figure(totals.lost_tokens)}.", "bold red"))
    else:
        yield Text.assemble(tokens, (f"{no_rewrites(report)}.", "bold"))


def _tables(report: Report) -> Iterator[tuple[str, Table]]:
    yield (
        _title("Conversations", len(report.conversations)),
        _table(
            ("Conversation", "Service", "Calls", "Rewrites", "Input tokens", _LOSS),
            map(_conversation_row, report.conversations[:_ROWS]),
        ),
    )
    if not report.causes:
        return
    worst = nlargest(_ROWS, _rewrites(report), key=lambda rewrite: rewrite[2].lineage.lost_tokens or 0)
    yield (
        _title("Rewrites", report.totals.statuses[REWRITTEN]),
        _table(
            ("Conversation", "Call", "Span", "Changes", _LOSS),
            (_rewrite_row(*each) for each in worst),
        ),
    )
    yield (
        "Causes, by tokens lost",
        _table(
            ("Cause", "Rewrites", _LOSS, "What to try"),
            (
                (cause.change, figure(cause.rewrites), figure(cause.lost_tokens), cause.description.advice)
                for cause in report.causes
            ),
        ),
    )


def _title(subject: str, rows: int) -> str:
    return subject if rows <= _ROWS else f"{subject}: the worst {_ROWS} of {rows:,} (--json has all)"


def _conversation_row(conversation: Conversation) -> Sequence[str]:
    return (
        conversation.label,
        ", ".join(conversation.services) or "unknown",
        figure(len(conversation.calls)),
        figure(len(conversation.rewrites)),
        figure(conversation.input_tokens),
        figure(conversation.lost_tokens),
    )


def _rewrites(report: Report) -> Iterator[tuple[Conversation, int, ReportedCall]]:
    for conversation in report.conversations:
        for number, call in enumerate(conversation.calls, 1):
            if call.lineage.status == REWRITTEN:
                yield conversation, number, call


def _rewrite_row(conversation: Conversation, number: int, call: ReportedCall) -> Sequence[str]:
    lineage = call.lineage
    changes = ", ".join(lineage.changes) or "unknown"
    if lineage.change_index is not None:
        changes += f" at item {lineage.change_index}"
        changes += f" ({lineage.change_role})" if lineage.change_role else ""
    return conversation.label, str(number), hex_ids(call.id)[1], changes, figure(lineage.lost_tokens)


def _table(headers: Sequence[str], rows: Iterable[Sequence[str]]) -> Table:
    table = Table(
        box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True, header_style="dim"
    )
    for header in headers:
        if header in _FIGURES:
            table.add_column(header, justify="right", no_wrap=True, style="bold" if header == _LOSS else "")
        else:
            table.add_column(header, overflow="fold")
    for row in rows:
        table.add_row(*map(Text, row))
    return table
