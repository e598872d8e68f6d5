"""Stop as for Ctrl-C on the other signals that ask for it, so that the spans are written first."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType


@contextmanager
def interrupted_by_signals() -> Iterator[None]:
    """During the block, SIGTERM and SIGHUP raise `KeyboardInterrupt`, unless ignored, as under `nohup`."""
    handlers = {signal.SIGTERM: _interrupt}
    if sys.platform != "win32":
        handlers[signal.SIGHUP] = _interrupt_once
    before = {
        number: signal.signal(number, handler)
        for number, handler in handlers.items()
        if signal.getsignal(number) != signal.SIG_IGN
    }
    try:
        yield
    finally:
        for number, earlier in before.items():
            signal.signal(number, earlier)


def _interrupt(number: int, frame: FrameType | None) -> None:
    raise KeyboardInterrupt


def _interrupt_once(number: int, frame: FrameType | None) -> None:
    """A terminal that closes may send SIGHUP twice. That is no request to cut the running calls short."""
    signal.signal(number, signal.SIG_IGN)
    raise KeyboardInterrupt
