"""What a command prints: results on standard output, and problems and progress on standard error."""

import io
import os
import shutil
import sys
import textwrap
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from typing import TextIO

from ..report.input.files import files_in
from ..report.input.loader import ShowProgress
from ..report.model.errors import Failure

_SECONDS_BETWEEN_DRAWS = 0.5


def write(pieces: Iterable[str], is_json: bool) -> None:
    if sys.stdout is None:
        raise Failure("cannot write to standard output: it is closed")
    if isinstance(sys.stdout, io.TextIOWrapper):
        # JSON is UTF-8 in any locale. Tables use the terminal's encoding, with escapes for what it lacks.
        sys.stdout.reconfigure(encoding="utf-8" if is_json else None, errors="backslashreplace")
    try:
        sys.stdout.writelines(pieces)
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader, such as `| head`, closed the pipe. We must still write the page and set the exit status.
        _discard(sys.stdout)
    except OSError as error:
        _discard(sys.stdout)
        raise Failure(f"cannot write to standard output: {error.strerror}") from None


def wrapped(paragraphs: Iterable[str]) -> Iterator[str]:
    """Fit each paragraph to `COLUMNS`, or else the terminal, or else 80 columns. It keeps its indentation."""
    width = shutil.get_terminal_size().columns
    for paragraph in paragraphs:
        indent = " " * (len(paragraph) - len(paragraph.lstrip()))
        lines = textwrap.fill(paragraph, width, subsequent_indent=indent, break_on_hyphens=False)
        yield f"{lines}\n"


def say(message: str) -> None:
    """Write to standard error. If that fails, the exit status must still be the right one."""
    try:
        print(f"otel-capture: {message}", file=sys.stderr)
    except OSError:
        _discard(sys.stderr)


def _discard(stream: TextIO) -> None:
    """Send the rest of a stream nowhere. Otherwise Python fails to flush it at exit, with status 120."""
    with suppress(OSError), open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), stream.fileno())


@contextmanager
def progress_bar(paths: Sequence[str]) -> Iterator[ShowProgress]:
    """Yield the function that advances the bar. It is drawn only on a terminal, and only with Rich."""
    if not (sys.stderr.isatty() and find_spec("rich")):
        yield lambda step, size: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, DownloadColumn, Progress, TextColumn

    files = [file for path in paths for file in files_in(path)]
    # If an input is a pipe, the bar has no total.
    total_bytes = sum(map(os.path.getsize, files)) if all(map(os.path.isfile, files)) else None
    columns = TextColumn("{task.description}", markup=False), BarColumn(), DownloadColumn()
    # Rich would draw from a thread, which cannot start under a tight limit on memory.
    with Progress(*columns, console=Console(stderr=True), transient=True, auto_refresh=False) as bar:
        task = bar.add_task("", total=total_bytes)
        drawn_step = ""
        drawn_at = 0.0

        def show(step: str, size: int) -> None:
            nonlocal drawn_step, drawn_at
            bar.update(task, description=step, advance=size)
            if step != drawn_step or time.monotonic() - drawn_at > _SECONDS_BETWEEN_DRAWS:
                drawn_step = step
                drawn_at = time.monotonic()
                bar.refresh()

        yield show
