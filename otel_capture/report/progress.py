"""Progress on standard error, once a run has lasted long enough to need it."""

import sys
from collections.abc import Iterable, Iterator
from time import monotonic

_TERMINAL_SECONDS = 0.5
_LOG_SECONDS = 10.0
_CLEAR_LINE = "\r\x1b[K"


class Progress:
    """One line that is redrawn in a terminal; in a log, a new line now and then. It needs no extra."""

    def __init__(self) -> None:
        self._in_terminal = sys.stderr.isatty()
        self._interval = _TERMINAL_SECONDS if self._in_terminal else _LOG_SECONDS
        self._due = monotonic() + self._interval
        self._shown = False

    def track(self, label: str, chunks: Iterable[bytes], size: int) -> Iterator[bytes]:
        """Pass chunks through. The size of a pipe is given as 0."""
        done = 0
        for chunk in chunks:
            done += len(chunk)
            if monotonic() >= self._due:
                share = f" ({done / size:.0%})" if done <= size else ""
                self._show(f"Reading {label}: {done / 1e6:,.0f} MB{share}")
            yield chunk

    def step(self, message: str) -> None:
        """Name the next step, if the run is a long one."""
        if self._shown:
            self._show(message)

    def clear(self) -> None:
        if self._shown and self._in_terminal:
            print(_CLEAR_LINE, end="", file=sys.stderr, flush=True)

    def _show(self, message: str) -> None:
        self.clear()
        print(message, end="" if self._in_terminal else "\n", file=sys.stderr, flush=True)
        self._due = monotonic() + self._interval
        self._shown = True
