"""`otel-capture run`: run a command with its model calls traced into a file, and report on that.

This is the parent process. `cli/autoload/` is the part that runs inside the command. With
`--proxy` nothing of ours runs there; see `through_proxy.py`.
"""

import os
import re
import shutil
import subprocess
from collections.abc import Callable, Sequence
from contextlib import ExitStack, nullcontext, suppress
from pathlib import Path
from subprocess import DEVNULL
from tempfile import TemporaryDirectory

from ... import attributes, settings
from ...calls.call import USAGE_ONLY
from ...calls.items.printable import printable
from ...processors.keys import variables_for_children
from ...processors.span_file import append
from ...report.model.errors import Failure, require_extra
from ..autoload import notes
from ..autoload.instrumentations import client_modules
from ..destination import SpanOutput
from ..output import say
from ..proxy import EXTRA, open_files
from ..signals import interrupted_by_signals
from .process import run_to_the_end
from .through_proxy import PROXY_ADVICE, proxied_environment

_FAILED = 2
_CANNOT_RUN = 126
_NOT_FOUND = 127
_STDERR = 2
_PYTHON = re.compile(r"(python|pypy)[\d.]*[tw]?(\.exe)?", re.IGNORECASE)
_PROBE = "import importlib.util, sys; sys.exit(importlib.util.find_spec('otel_capture') is None)"
_STARTUP = Path(notes.__file__).with_name("startup")
_CLIENTS_VARIABLE = "OTEL_CAPTURE_RUN_CLIENTS"  # more modules for `sitecustomize` to watch
# An instrumentation that flattens messages needs more attributes than the SDK allows by default.
_DEFAULTS = {"OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT": "4096"}
_WHAT_WE_READ = (
    "we read calls to the common model APIs that go through httpx, aiohttp, requests, urllib3, "
    "urllib.request or botocore",
    "we cannot read gRPC, WebSockets, in-process models or other HTTP clients; "
    "trace those with otel_capture.model_call, or install their instrumentation",
    "if the agent did make such a call, check that OTEL_SDK_DISABLED is not set",
)


def run(
    agent: Sequence[str],
    output: str | None,
    baseline: str | None,
    report_on: Callable[[Sequence[str]], int],
    is_json: bool,
    is_proxied: bool,
) -> int:
    """The command's exit status if it failed, and else the report's.

    JSON is for a program to read, so the command's own output then goes to standard error.
    """
    command = agent[1:] if agent and agent[0] == "--" else agent
    if not command:
        raise Failure("run needs a command, as in: otel-capture run -- python agent.py")
    if not shutil.which(command[0]):
        return _refuse(command[0])
    if is_proxied:
        require_extra("proxy", EXTRA)
    else:
        _require_package_in(command[0])
    with ExitStack() as stack:
        stack.enter_context(interrupted_by_signals())
        folder = stack.enter_context(TemporaryDirectory(prefix="otel-capture-", ignore_cleanup_errors=True))
        noted = Path(folder, "notes")
        noted.touch()
        record = SpanOutput(Path(output or Path(folder, "spans.jsonl")), baseline if output else None)
        stack.callback(record.set_aside)
        status = _run_traced(command, record.spans, noted, is_json, is_proxied)
        if status is None:
            return _CANNOT_RUN
        _add_to_the_users_file(record)
        if not _mentions(record.spans, attributes.STATUS):
            _explain("no model call was seen", noted, is_proxied)
            return status or _FAILED
        if not record.is_baseline:
            record.keep()  # also if the run failed: its spans show why
        verdict = report_on([str(record.spans)])
        if _lacks_messages(record.spans):
            _explain("no call showed its messages", noted, is_proxied)
        if not status and not verdict:
            record.keep()
        return status or verdict


def _require_package_in(program: str) -> None:
    """Fail before the agent spends money, if its Python could not record its calls.

    Any other program may start a Python that has the package. If it does not, `sitecustomize` says so.
    """
    if not _PYTHON.fullmatch(Path(program).name):
        return
    with suppress(OSError):  # it is reported when we start the command
        if subprocess.run([program, "-c", _PROBE], stdin=DEVNULL, stdout=DEVNULL, stderr=DEVNULL).returncode:
            raise Failure(
                f"otel-capture is not installed in {printable(program)}, so we did not start the agent. "
                "Install it there, or use `otel-capture run --proxy`, which needs nothing in the agent"
            )


def _run_traced(
    command: Sequence[str], spans: Path, noted: Path, is_json: bool, is_proxied: bool
) -> int | None:
    """The command's exit status, or `None` if it could not be started."""
    tracing = proxied_environment(spans) if is_proxied else nullcontext(_environment(spans, noted))
    # The proxy's limit is raised only when the command has started, so that the command does not inherit it.
    on_start = open_files.raise_limit if is_proxied else None
    with tracing as environment:
        try:
            return run_to_the_end(command, environment, _STDERR if is_json else None, on_start)
        except OSError as error:
            say(f"cannot run {printable(command[0])}: {error.strerror}")
            return None


def _explain(trouble: str, noted: Path, is_proxied: bool) -> None:
    advice = PROXY_ADVICE if is_proxied else _advice(noted)
    for line in (trouble, *advice):
        say(printable(line))


def _advice(noted: Path) -> list[str]:
    """What to do about a run without a model call that could be read."""
    found = notes.read(noted)
    if not found:
        return [
            "the command started no Python that reads PYTHONPATH; we cannot reach one that runs in a "
            "container, with a cleared environment, or with -E, -I or -S",
            "for an agent that is not written in Python, try `otel-capture run --proxy`",
        ]
    unable = [
        f"{python} could not start otel-capture: {reason}; install it there, or use --proxy"
        for python, reason in found[notes.UNABLE].items()
    ]
    broken = [f"{package} did not start: {reason}" for package, reason in found[notes.BROKEN].items()]
    return [*unable, *broken, *(_WHAT_WE_READ if found[notes.STARTED] else ())]


def _refuse(program: str) -> int:
    name = printable(program)
    if not os.path.exists(program):
        say(f"{name}: command not found")
        return _NOT_FOUND
    cure = f"; try `otel-capture run -- python {name}`" if program.endswith(".py") else ""
    say(f"{name} is not a program{cure}")
    return _CANNOT_RUN


def _environment(spans: Path, noted: Path) -> dict[str, str]:
    paths = filter(None, (str(_STARTUP), os.environ.get("PYTHONPATH")))
    ours = {
        "PYTHONPATH": os.pathsep.join(paths),
        settings.FILE: str(spans.absolute()),
        notes.VARIABLE: str(noted),
        _CLIENTS_VARIABLE: ",".join(client_modules().values()),
    }
    return {**_DEFAULTS, **os.environ, **variables_for_children(), **ours}


def _add_to_the_users_file(record: SpanOutput) -> None:
    """The report is on this run alone, so the processes did not write to the file that the user had set."""
    theirs = settings.file()
    try:
        if theirs and Path(os.path.realpath(theirs)) != record.destination.target:
            append(theirs, record.spans.read_bytes())
    except OSError as error:
        say(f"cannot write {printable(str(theirs))}: {error.strerror}")


def _lacks_messages(spans: Path) -> bool:
    """Whether no call shows its messages, although one should. An embedding has none to show."""
    if _mentions(spans, attributes.COUNT_INPUT_ITEMS):
        return False
    with spans.open("rb") as lines:
        calls = (line for line in lines if f'"{attributes.STATUS}"'.encode() in line)
        return any(f'"{USAGE_ONLY}"'.encode() not in line for line in calls)


def _mentions(spans: Path, key: str) -> bool:
    if not spans.is_file():
        return False
    with spans.open("rb") as lines:
        return any(f'"{key}"'.encode() in line for line in lines)
