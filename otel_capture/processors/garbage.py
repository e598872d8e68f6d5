"""Keep work that takes the SDK's locks out of the garbage collector.

The collector ends a call if it frees a stream that the application has dropped. It may do so on a thread that
is just reading the metrics, and holds their locks. Recording the call's metrics there would wait for ever.
"""

import _thread
import gc
from collections.abc import Callable
from contextlib import suppress

_collecting_thread: int | None = None


def watch() -> None:
    if _note not in gc.callbacks:
        gc.callbacks.append(_note)


def _note(phase: str, info: dict[str, int]) -> None:
    global _collecting_thread
    _collecting_thread = _thread.get_ident() if phase == "start" else None


def run_outside(work: Callable[[], None]) -> None:
    """Do the work now, or on a new thread if this one is collecting garbage."""
    if _collecting_thread != _thread.get_ident():
        return work()
    with suppress(RuntimeError):  # the interpreter is exiting
        _thread.start_new_thread(work, ())  # `threading.Thread` takes locks of its own
