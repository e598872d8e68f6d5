"""Progress on standard error, where that is a terminal and Rich is installed."""

import os
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec

from ..report.input.files import files_in
from ..report.input.loader import ShowProgress

_SECONDS_BETWEEN_DRAWS = 0.5


@contextmanager
def progress_bar(paths: Sequence[str]) -> Iterator[ShowProgress]:
    """Yield the function that advances the bar. If an input is a pipe, the bar has no total."""
    if not (sys.stderr.isatty() and find_spec("rich")):
        yield lambda step, size: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, DownloadColumn, Progress, TextColumn

    files = [file for path in paths for file in files_in(path)]
    total_bytes = sum(map(os.path.getsize, files)) if all(map(os.path.isfile, files)) else None
    columns = TextColumn("{task.description}", markup=False), BarColumn(), DownloadColumn()
    # Rich would draw from a thread, which cannot start under a tight limit on memory.
    with Progress(*columns, console=Console(stderr=True), transient=True, auto_refresh=False) as bar:
        task = bar.add_task("", total=total_bytes)
        drawn_step, drawn_at = "", 0.0

        def show(step: str, size: int) -> None:
            nonlocal drawn_step, drawn_at
            bar.update(task, description=step, advance=size)
            if step != drawn_step or time.monotonic() - drawn_at > _SECONDS_BETWEEN_DRAWS:
                drawn_step, drawn_at = step, time.monotonic()
                bar.refresh()

        yield show
