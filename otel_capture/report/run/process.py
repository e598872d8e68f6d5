"""Run a command to its end, as a shell would."""

import os
import signal
import subprocess
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from types import FrameType

_STOPS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
# A signal for the whole process group has reached the command too, and a second would cut its clean-up short.
_GRACE_SECONDS = 2


def run_to_the_end(command: Sequence[str], environment: Mapping[str, str], stdout: int | None) -> int:
    """The command's exit status. A signal to stop is the command's to handle: this process lives on."""
    process = subprocess.Popen(command, env=environment, stdout=stdout, close_fds=False)

    def pass_on(number: int, _: FrameType | None) -> None:
        if number != signal.SIGINT or not _is_in_the_foreground():
            timer = threading.Timer(_GRACE_SECONDS, process.send_signal, [number])
            timer.daemon = True
            timer.start()

    handlers = {number: signal.signal(number, pass_on) for number in _STOPS}
    try:
        status = process.wait()
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    return status if status >= 0 else 128 - status


def _is_in_the_foreground() -> bool:
    """If so, the terminal has sent its Ctrl-C to the command as well. A Windows console always does."""
    if not hasattr(os, "tcgetpgrp"):
        return True
    for stream in range(3):
        with suppress(OSError):
            return os.tcgetpgrp(stream) == os.getpgrp()
    return False
