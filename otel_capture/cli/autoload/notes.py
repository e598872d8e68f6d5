"""What the command's processes tell `run`, so that it can say why it saw no model call."""

import os
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from ...processors.span_file import append

# `startup/sitecustomize.py` spells these too, as it must not import this package.
VARIABLE = "OTEL_CAPTURE_RUN_NOTES"
STARTED = "started"  # a Python
UNABLE = "unable"  # a Python, and why it could not start otel-capture
BROKEN = "broken"  # an instrumentation, and why it did not start


def note(kind: str, subject: str, reason: str = "") -> None:
    with suppress(KeyError, OSError):  # this process may have outlived the run
        append(os.environ[VARIABLE], os.fsencode(f"{kind}\t{subject}\t{' '.join(reason.split())}\n"))


def read(path: Path) -> defaultdict[str, dict[str, str]]:
    """For each kind of note, its subjects and their reasons."""
    notes: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for line in os.fsdecode(path.read_bytes()).splitlines():
        kind, subject, reason, *_ = f"{line}\t\t".split("\t")
        notes[kind][subject] = reason
    return notes
