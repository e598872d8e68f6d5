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

_LONGEST_READ = 1 << 23
_BATCH_LENGTH = 1 << 20
# A worker holds several tasks, so a longer section stays in this process.
_LONGEST_BATCHED = 1 << 24
# A longer section is streamed and is never in memory whole, which is many times slower. The Collector's
# default batch of 8,192 spans must fit.
_LONGEST_HELD = 1 << 26
_MOST_LINES_HELD = 1 << 18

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
            lines = read_lines(file, _LONGEST_READ, faults, partial(show, f"Reading {label}"))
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
    for is_short, sections in groupby(_sections(lines), key=_is_short):
        if is_short:
            yield from workers.map(extract, _batches(sections))
        else:
            yield from (extract([section]) for section in sections)


def _is_short(section: Section) -> bool:
    return section.rest is None and sum(map(len, section.head)) <= _LONGEST_BATCHED


def _sections(lines: Iterable[str]) -> Iterator[Section]:
    for first, section in split_sections(lines):
        head, length = [], 0
        for line in islice(section, _MOST_LINES_HELD):
            head.append(line)
            if (length := length + len(line)) >= _LONGEST_HELD:
                break
        is_whole = length < _LONGEST_HELD and len(head) < _MOST_LINES_HELD
        yield Section(first, head, None if is_whole else section)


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
