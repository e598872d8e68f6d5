"""Handle the signals that ask a command to stop."""

import signal
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from types import FrameType

_Handler = Callable[[int, FrameType | None], None]


def interrupted_by_signals() -> AbstractContextManager[None]:
    """During the block, SIGTERM and SIGHUP raise `KeyboardInterrupt`, so that the spans are written first."""
    handlers: dict[signal.Signals, _Handler] = {signal.SIGTERM: _interrupt}
    if sys.platform != "win32":
        handlers[signal.SIGHUP] = _interrupt_once
    return handling(handlers)


@contextmanager
def handling(handlers: Mapping[signal.Signals, _Handler]) -> Iterator[None]:
    """Use these handlers during the block. A signal that is ignored, as under `nohup`, stays ignored."""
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
