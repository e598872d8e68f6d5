"""Progress on standard error, where that is a terminal and Rich is installed."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec


@contextmanager
def progress_bar(total_bytes: int | None) -> Iterator[Callable[[str, int], None]]:
    """Gives a function that takes the step at hand and the bytes just read. A pipe has no total."""
    if not (sys.stderr.isatty() and find_spec("rich")):
        yield lambda step, size: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, DownloadColumn, Progress, TextColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), DownloadColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True, refresh_per_second=2) as bar:
        task = bar.add_task("", total=total_bytes)
        yield lambda step, size: bar.update(task, description=step, advance=size)
