"""Show the person at the terminal which text a rewrite changed, while the exchange ring is on."""

import sys
from contextlib import suppress

from ...calls.items.printable import printable
from ...history.ring import diff_of
from ...history.ring.store import Entry


class RewritePrinter:
    """Prints a short diff for the first rewrite of each kind.

    A diff quotes the prompt, so it goes only to a terminal. We use the process's original standard error:
    what an application puts into ``sys.stderr`` may claim to be a terminal and also write a log.
    """

    def __init__(self) -> None:
        self._shown: set[str] = set()

    def __call__(self, entry: Entry) -> None:
        terminal = sys.__stderr__
        if terminal is None or not entry.rewrite or (kind := entry.rewrite[0].changes[0]) in self._shown:
            return
        with suppress(OSError, ValueError):  # it may have been closed
            shown = diff_of(entry) if terminal.isatty() else f"{kind}. The diff is shown only on a terminal"
            if shown:
                self._shown.add(kind)
                lines = f"otel-capture: span {entry.span_id} rewrote its history: {shown}".split("\n")
                print("\n  ".join(map(printable, lines)), file=terminal, flush=True)
