"""Draw a table for the terminal."""

from collections.abc import Container, Iterable, Sequence

from rich import box
from rich.table import Table
from rich.text import Text


def draw_table(headers: Sequence[str], rows: Iterable[Sequence[str]], figures: Container[str]) -> Table:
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
