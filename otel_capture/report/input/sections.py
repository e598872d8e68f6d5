"""Parse sections of a file, and extract from each row what the command needs.

Whole spans before a fault still count. We resume at the next line that opens a document.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, partial
from importlib.util import find_spec
from itertools import chain, groupby
from typing import Generic, NamedTuple, TypeVar

from ..model.errors import WRONG_SHAPE, BadInput, Problems
from ..model.rows import LogRow, SpanRow
from . import otlp
from .formats import SPANS, SPANS_AND_LOGS, FoundRecord
from .streaming import NothingButJunk, parse_stream

_Kept = TypeVar("_Kept")
_HAS_DECODER = find_spec("msgspec") is not None


@dataclass(frozen=True, slots=True)
class Extractor(Generic[_Kept]):
    """The functions with which a command picks what it needs from rows.

    They return `None` to skip a row, and raise `BadInput` to refuse it. They may run in a worker process, so
    they must be picklable.
    """

    from_span: Callable[[SpanRow], _Kept | None]
    from_log: Callable[[LogRow], _Kept | None] | None = None


@dataclass(slots=True)
class Tally:
    """How much input was read, and what was wrong with it."""

    files: list[str] = field(default_factory=list)
    spans: int = 0
    log_records: int = 0
    problems: Problems = field(default_factory=Problems)

    def add(self, later: "Tally") -> None:
        self.spans += later.spans
        self.log_records += later.log_records
        self.problems.extend(later.problems)


@dataclass(slots=True)
class Extracted(Generic[_Kept]):
    """The result of parsing one section, or a batch of them."""

    kept: list[_Kept] = field(default_factory=list)
    tally: Tally = field(default_factory=Tally)
    ended_in_junk: bool = False
    """The parser gave up on the last section, after too many entries without a record."""

    def add(self, extractor: Extractor[_Kept], row: SpanRow | LogRow) -> None:
        if isinstance(row, SpanRow):
            kept = extractor.from_span(row)
            self.tally.spans += 1
        else:
            kept = extractor.from_log(row) if extractor.from_log else None
            self.tally.log_records += 1
        if kept is not None:
            self.kept.append(kept)


class Section(NamedTuple):
    """The lines from the start of one document to the start of the next. `line` numbers the first."""

    line: int
    head: list[str]
    rest: Iterator[str] | None
    """The lines of a long section that are still unread. `None` if `head` is the whole section."""


def extract_batch(extractor: Extractor[_Kept], file: str, sections: list[Section]) -> Extracted[_Kept]:
    batch: Extracted[_Kept] = Extracted()
    for section in sections:
        extracted = _decode(extractor, section) or _stream(extractor, file, section)
        batch.kept += extracted.kept
        batch.tally.add(extracted.tally)
        batch.ended_in_junk = extracted.ended_in_junk
    return batch


def _decode(extractor: Extractor[_Kept], section: Section) -> Extracted[_Kept] | None:
    """Try the fast parser. Any problem is left to the streaming one, which knows the line."""
    if section.rest is None and _HAS_DECODER:
        with suppress(*WRONG_SHAPE):
            extracted: Extracted[_Kept] = Extracted()
            with_logs = extractor.from_log is not None
            for row in _decoder()("".join(section.head), with_logs):
                extracted.add(extractor, row)
            return extracted
    return None


@cache
def _decoder() -> Callable[[str, bool], Iterator[SpanRow | LogRow]]:
    """Import the fast parser once, and only in a command that reads a file."""
    from .decoding import decode_rows

    return decode_rows


def _stream(extractor: Extractor[_Kept], file: str, section: Section) -> Extracted[_Kept]:
    extracted: Extracted[_Kept] = Extracted()
    complain = partial(extracted.tally.problems.add, file)
    layout = SPANS_AND_LOGS if extractor.from_log else SPANS
    records = parse_stream(layout, section.line, chain(section.head, section.rest or ()), complain)
    try:
        for record in _once_their_source_is_known(records):
            if record.is_log and not extractor.from_log:
                continue
            try:
                extracted.add(extractor, _row_of(record))
            except BadInput as error:
                complain(record.line, f"a {'log record' if record.is_log else 'span'} was left out: {error}")
    except NothingButJunk:
        extracted.ended_in_junk = True
    return extracted


def _once_their_source_is_known(records: Iterable[FoundRecord]) -> Iterator[FoundRecord]:
    """A file may state the resource or the scope after their records. Those wait until the parser is past."""
    for _, neighbours in groupby(records, key=lambda record: record.owners and id(record.owners[0])):
        waiting: list[FoundRecord] = []
        try:
            for record in neighbours:
                if waiting or not _has_source(*record.owners):
                    waiting.append(record)
                else:
                    yield record
        except NothingButJunk:
            yield from waiting
            raise
        yield from waiting


def _has_source(*owners: otlp.Json) -> bool:
    return not owners or ("resource" in owners[0] and bool(otlp.scope_of(owners[1])))


def _row_of(record: FoundRecord) -> SpanRow | LogRow:
    row = record.to_row(record.value)
    if record.owners:
        row.resource = otlp.resource_of(record.owners[0])
        row.scope = otlp.scope_of(record.owners[1])
    return row
