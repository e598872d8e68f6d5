"""Run a command to its end, as a shell would."""

import os
import signal
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from types import FrameType

from ..signals import handling

_STOPS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
_WITNESS_SECONDS = 0.5  # how long a signal that was sent to the whole group may take to end the witness


def run_to_the_end(
    command: Sequence[str],
    environment: Mapping[str, str],
    stdout: int | None,
    on_start: Callable[[], None] | None,
) -> int:
    """The command's exit status. A signal to stop is the command's to handle: this process lives on.

    The command must get each signal once, as a second one would cut its clean-up short. A signal for our
    process group has reached it already, and one for this process alone has not. A handler cannot tell the
    two apart, so we keep an idle *witness* process in the group, and see whether the signal ended it.
    """
    witnesses = [_new_witness()]
    try:
        process = subprocess.Popen(command, env=environment, stdout=stdout, close_fds=False)
        if on_start:
            on_start()

        def pass_on(number: int, _: FrameType | None) -> None:
            witness = witnesses[-1]
            with suppress(subprocess.TimeoutExpired):
                witness.wait(_WITNESS_SECONDS)
                witnesses.append(_new_witness())
            if witness.returncode is None or not _is_in_our_group(process):
                process.send_signal(number)

        with handling(dict.fromkeys(_STOPS, pass_on)):
            status = process.wait()
    finally:
        for witness in witnesses:
            witness.kill()
            witness.communicate()
    return status if status >= 0 else 128 - status


def _new_witness() -> subprocess.Popen[bytes]:
    """It waits for input that never comes, so it also ends if we are killed."""
    command = [sys.executable, "-I", "-S", "-c", "input()"]
    return subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )


def _is_in_our_group(process: subprocess.Popen[bytes]) -> bool:
    try:
        return os.getpgid(process.pid) == os.getpgrp()
    except (AttributeError, OSError):  # Windows has no groups, or the command has ended
        return True
