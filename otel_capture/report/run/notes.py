"""What the command's processes tell `run`, so that it can say why it saw no model call."""

import os
import sys
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from ...processors.span_file import append
from ..model.values import printable
from .clients import CLIENTS, is_installed

VARIABLE = "OTEL_CAPTURE_RUN_NOTES"

UNABLE = "unable"  # a Python, and why it could not start otel-capture
STARTED = "started"  # a Python
TRACED = "traced"  # a client
UNTRACED = "untraced"  # a client that was imported, and has no instrumentation that works
BROKEN = "broken"  # an instrumentation, and why it did not start


def note(kind: str, subject: str, reason: str = "") -> None:
    with suppress(KeyError, OSError):  # this process may have outlived the run
        append(os.environ[VARIABLE], os.fsencode(f"{kind}\t{subject}\t{' '.join(reason.split())}\n"))


def advice(path: Path) -> list[str]:
    """What to do about a run without a model call that could be read."""
    notes: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for line in os.fsdecode(path.read_bytes()).splitlines():
        kind, subject, reason, *_ = map(printable, f"{line}\t\t".split("\t"))
        notes[kind][subject] = reason
    if not notes:
        return [
            "the command started no Python that reads PYTHONPATH; -E, -I and -S, a container and a cleared "
            "environment all hide one"
        ]
    lines = [
        f"{python} could not start otel-capture: {reason}; install it there, with the instrumentation"
        for python, reason in notes[UNABLE].items()
    ]
    lines += [f"{package} did not start: {reason}" for package, reason in notes[BROKEN].items()]
    untraced = notes[UNTRACED].keys() - notes[TRACED].keys()
    if not (untraced or notes[TRACED] or notes[BROKEN]) and sys.executable in notes[STARTED]:
        untraced = {name for name, client in CLIENTS.items() if is_installed(client.module)}
    lines += [
        f"to trace {client.module}: pip install {client.instrumentation}"
        for name, client in CLIENTS.items()
        if name in untraced and client.instrumentation not in (None, *notes[BROKEN])
    ]
    if notes[TRACED]:
        lines.append(
            f"traced: {', '.join(notes[TRACED])}; if the agent did call a model, see whether "
            "OTEL_SDK_DISABLED, a sampler or a setting that hides content is in the way"
        )
    return lines or ["no known client is installed; trace your own with otel_capture.model_call"]
