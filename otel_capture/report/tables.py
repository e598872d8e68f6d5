"""Tables for a terminal. Names come from spans, so nothing in them is ever read as markup."""

from collections.abc import Container, Iterable, Sequence

from rich import box
from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

# In a pipe or a CI log there is no window to fit, and an id that is kept whole can be searched for.
_PIPE_WIDTH = 200


def render(parts: Iterable[RenderableType]) -> str:
    """The text for standard output, in colour if that is a terminal."""
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = max(console.width, _PIPE_WIDTH)
    with console.capture() as output:
        for part in parts:
            console.print(part)
    return output.get()


def table(headers: Sequence[str], rows: Iterable[Sequence[str]], figures: Container[str]) -> Table:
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
