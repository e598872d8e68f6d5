"""Where a command writes: results on standard output, and what went wrong on standard error."""

import io
import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from typing import TextIO

from ..report.model.errors import Failure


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
