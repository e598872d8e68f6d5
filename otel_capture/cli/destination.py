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
from ..report.model.errors import Failure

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

    @property
    def is_empty(self) -> bool:
        return not self.path.exists() or not self.path.stat().st_size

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
        discard(draft)

    def write(self, text: str) -> None:
        draft = self.new_draft()
        try:
            with self._explaining_errors():
                draft.write_text(text, encoding="utf-8", newline="\n")
            self.replace_with(draft)
        finally:
            discard(draft)

    @contextmanager
    def _explaining_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise self._refusal(str(error.strerror)) from None

    def _refusal(self, reason: str) -> Failure:
        return Failure(f"cannot write {printable(str(self.path))}: {reason}")


def discard(draft: Path) -> None:
    shutil.rmtree(draft.parent, ignore_errors=True)
