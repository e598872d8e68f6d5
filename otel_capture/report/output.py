"""The command's two streams: results on standard output, and what went wrong on standard error."""

import io
import os
import sys
from collections.abc import Iterable
from contextlib import suppress

from .model.errors import Failure


def write(pieces: Iterable[str], is_json: bool) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # JSON is UTF-8 in any locale. Tables use the terminal's encoding, with escapes for what it lacks.
        sys.stdout.reconfigure(encoding="utf-8" if is_json else None, errors="backslashreplace")
    try:
        sys.stdout.writelines(pieces)
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader, such as `| head`, closed the pipe. We must still write the page and set the exit status.
        with suppress(OSError), open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), sys.stdout.fileno())
    except OSError as error:
        raise Failure(f"cannot write to standard output: {error.strerror}") from None


def say(message: str) -> None:
    print(f"otel-capture: {message}", file=sys.stderr)
