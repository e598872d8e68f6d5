"""The files that a command writes. A slip such as `--html agent.py` must cost the user nothing.

There are two rules. A file that holds something is written to only if its content shows that it is of the
kind that we write. And it is replaced only by a complete file, the *draft*, which is made beside it.
"""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import mkdtemp

from ..calls.items.printable import printable
from ..report.input.files import STANDARD_INPUT, files_in
from ..report.model.errors import Failure
from .output import say

_HEAD_BYTES = 1024


@dataclass(frozen=True, slots=True)
class FileKind:
    name: str
    beginning: re.Pattern[bytes]


SPANS = FileKind("spans", re.compile(rb'\W*\{\s*"resourceSpans"\s*:'))
PAGE = FileKind("a page of ours", re.compile(rb"\s*<!doctype html>.*<title>otel-capture report", re.DOTALL))


@dataclass(frozen=True, slots=True)
class Destination:
    """A path that the user has told us to write to."""

    path: Path
    kind: FileKind

    @property
    def target(self) -> Path:
        """Where the path leads. A symbolic link stays, and the file behind it is replaced."""
        return Path(os.path.realpath(self.path))

    def check(self) -> None:
        """Refuse a file that we cannot or must not write. This changes nothing."""
        with self._explaining_errors():
            if not self.path.exists():
                self.target.parent.stat()
                return
            if not self.path.is_file():
                raise self._refusal("it is not a plain file")
            with self.path.open("r+b") as file:  # this also fails if the file is read-only
                head = file.read(_HEAD_BYTES)
        if head and not self.kind.beginning.match(head):
            raise self._refusal(f"it holds something other than {self.kind.name}; choose another name")

    def create(self) -> None:
        """Make the file ready to be appended to."""
        self.check()
        with self._explaining_errors():
            self.path.open("ab").close()

    def new_draft(self) -> Path:
        """An empty file of the same name, in a hidden folder, which a report on the outer folder skips."""
        with self._explaining_errors():
            draft = Path(mkdtemp(prefix=".otel-capture-", dir=self.target.parent), self.path.name)
            draft.touch()
        return draft

    def replace_with(self, draft: Path) -> None:
        self.check()  # again, as the agent may have made a file of this name since
        with self._explaining_errors():
            if self.target.exists():
                shutil.copymode(self.target, draft)
            # This renames, unless the file is a mount point, as one that is shared with a container is.
            shutil.move(draft, self.target, shutil.copyfile)
        _discard(draft)

    def write(self, text: str) -> None:
        draft = self.new_draft()
        try:
            with self._explaining_errors():
                draft.write_text(text, encoding="utf-8", newline="\n")
            self.replace_with(draft)
        finally:
            _discard(draft)

    @contextmanager
    def _explaining_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise self._refusal(str(error.strerror)) from None

    def _refusal(self, reason: str) -> Failure:
        return Failure(f"cannot write {printable(str(self.path))}: {reason}")


def _discard(draft: Path) -> None:
    shutil.rmtree(draft.parent, ignore_errors=True)


class SpanOutput:
    """Where a run's spans are written, and whether they then take the place of the file of `--output`."""

    def __init__(self, output: Path, baseline: str | None) -> None:
        self.destination = Destination(output, SPANS)
        self.destination.check()
        self.is_baseline = baseline is not None and _is_part_of(self.destination.target, baseline)
        self._draft: Path | None = None
        if _is_empty(output) and not self.is_baseline:
            # There is nothing to lose, and the file itself then has the spans even if we are killed.
            self.destination.create()
        else:
            self._draft = self.destination.new_draft()

    @property
    def spans(self) -> Path:
        """The file that has this run's spans now."""
        return self._draft or self.destination.path

    def keep(self) -> None:
        """Put this run's spans in the file."""
        self._move_draft(self.destination)

    def set_aside(self) -> None:
        """Unless `keep` was called, leave the file as it was, and say where this run's spans are."""
        if self._draft is None:
            return
        path = self.destination.path
        unchanged = f"{printable(str(path))} is unchanged, because this run did not succeed"
        if _is_empty(self._draft):
            _discard(self._draft)
            say(unchanged)
            return
        # The name is hidden, so that neither a folder nor a glob brings these spans into a baseline.
        aside = path.with_name(f".{path.name}.failed")
        self._move_draft(Destination(aside, SPANS))
        say(f"{unchanged}; its spans are in {printable(str(aside))}")

    def _move_draft(self, destination: Destination) -> None:
        draft = self._draft
        self._draft = None
        if draft is None:
            return
        try:
            destination.replace_with(draft)
        except Failure as failure:
            raise Failure(f"{failure}. This run's spans are in {printable(str(draft))}") from None


def _is_part_of(target: Path, baseline: str) -> bool:
    """Whether the baseline is this file, or a folder that has it or would have it."""
    source = "/dev/stdin" if baseline == STANDARD_INPUT else baseline
    return any(target.is_relative_to(os.path.realpath(each)) for each in (source, *files_in(source)))


def _is_empty(file: Path) -> bool:
    return not file.exists() or not file.stat().st_size
