"""Runs in an environment: imports the providers' clients once, and forks for each scenario.

Those imports take longer than most scenarios. A job is a line of JSON, and its answer is the exit status.
"""

import gc
import json
import os
import runpy
import signal
import sys
from contextlib import suppress
from importlib import import_module
from typing import Any

_CLIENTS = ("openai", "anthropic")
_TIME_LIMIT = 300


def next_job() -> dict[str, Any]:
    """Return in each child. The parent stays here until its input ends."""
    for line in sys.stdin:
        child = os.fork()
        if child == 0:
            return json.loads(line)
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
    os._exit(0)


def main() -> None:
    gc.disable()
    for client in _CLIENTS:
        with suppress(ImportError):
            import_module(client)
    gc.freeze()
    gc.enable()

    job = next_job()
    signal.alarm(_TIME_LIMIT)
    for descriptor, path in enumerate((os.devnull, os.devnull, job["stderr"])):
        os.dup2(os.open(path, os.O_RDWR), descriptor)
    os.environ.update(job["settings"])
    os.chdir(os.environ["HOME"])
    if launcher := job["launcher"]:
        os.execv(launcher, [launcher, sys.executable, "-m", job["module"], *job["plays"]])
    sys.argv[1:] = job["plays"]
    runpy.run_module(job["module"], run_name="__main__", alter_sys=True)


if __name__ == "__main__":
    main()
