"""Where a run's spans are written, and whether they then take the place of the file of `--output`."""

import os
from pathlib import Path

from ...calls.items.printable import printable
from ...report.input.files import STANDARD_INPUT, files_in
from ...report.model.errors import Failure
from ..destination import SPANS, Destination, discard
from ..output import say


class SpanOutput:
    """The file of `--output`, during one run."""

    def __init__(self, output: Path, baseline: str | None) -> None:
        self.destination = Destination(output, SPANS)
        self.destination.check()
        self.is_baseline = baseline is not None and _is_part_of(self.destination.target, baseline)
        self._draft: Path | None = None
        if self.destination.is_empty and not self.is_baseline:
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
        if not _has_content(self._draft):
            discard(self._draft)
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


def _has_content(file: Path) -> bool:
    return file.exists() and file.stat().st_size > 0
