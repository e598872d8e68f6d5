"""Read whole files: split them into sections, and parse batches of those, in parallel where it pays."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from functools import partial
from itertools import chain, groupby, islice
from typing import TypeVar

from ...calls.items.printable import printable
from ..model.errors import Failure
from .documents import split_sections
from .files import STANDARD_INPUT, files_in, is_address, read_lines
from .sections import Extracted, Extractor, Section, Tally, extract_batch
from .workers import Workers

_BATCH_LENGTH = 1 << 20
# A longer section is streamed, and is never in memory whole. So it cannot go to msgspec or to a worker.
_LONGEST_BATCHED = 1 << 23
_MOST_LINES_BATCHED = 1 << 18

_Kept = TypeVar("_Kept")
ShowProgress = Callable[[str, int], None]
"""A progress callback. It takes the name of the current step, and the number of bytes just read."""


def load(
    paths: Sequence[str], extractor: Extractor[_Kept], tally: Tally, show: ShowProgress
) -> Iterator[_Kept]:
    """Yield what `extractor` keeps of each record in these files and folders.

    Unreadable input does not raise: it is added to `tally.problems`.
    """
    if any(map(is_address, paths)):
        raise Failure("this command reads only files, and no backend")
    with closing(Workers()) as workers:
        for file in chain.from_iterable(map(files_in, paths)):
            label = "<stdin>" if file == STANDARD_INPUT else printable(file)
            tally.files.append(label)
            faults: list[str] = []
            lines = read_lines(file, _LONGEST_BATCHED, faults, partial(show, f"Reading {label}"))
            before = tally.spans + tally.log_records
            for extracted in _extract_file(lines, partial(extract_batch, extractor, label), workers):
                tally.add(extracted.tally)
                yield from extracted.kept
                if extracted.ended_in_junk and tally.spans + tally.log_records == before:
                    break
            for fault in faults:
                tally.problems.add(label, None, fault)


def _extract_file(
    lines: Iterable[str], extract: Callable[[list[Section]], Extracted[_Kept]], workers: Workers
) -> Iterator[Extracted[_Kept]]:
    for short, run in groupby(_sections(lines), key=lambda section: section.rest is None):
        tasks = _batches(run) if short else ([section] for section in run)  # noqa: B031
        yield from workers.map(extract, tasks) if short else map(extract, tasks)


def _sections(lines: Iterable[str]) -> Iterator[Section]:
    for first, section in split_sections(lines):
        head, length = [], 0
        for line in islice(section, _MOST_LINES_BATCHED):
            head.append(line)
            if (length := length + len(line)) >= _LONGEST_BATCHED:
                break
        is_short = length < _LONGEST_BATCHED and len(head) < _MOST_LINES_BATCHED
        yield Section(first, head, None if is_short else section)


def _batches(sections: Iterable[Section]) -> Iterator[list[Section]]:
    batch, length = [], 0
    for section in sections:
        batch.append(section)
        length += sum(map(len, section.head))
        if length >= _BATCH_LENGTH:
            yield batch
            batch, length = [], 0
    if batch:
        yield batch
