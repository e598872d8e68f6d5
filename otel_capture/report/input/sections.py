"""Parse sections of a file, and extract from each record what the command needs."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, groupby
from typing import Any, Generic, NamedTuple, TypeVar

from ..model.errors import BadInput, Problems
from .documents import parse_by_span, parse_whole
from .formats import SPANS, SPANS_AND_LOGS, FoundRecord, Json
from .streaming import NothingButJunk, parse_stream

_Kept = TypeVar("_Kept")


@dataclass(frozen=True, slots=True)
class Extractor(Generic[_Kept]):
    """The functions with which a command picks what it needs from records in OTLP's JSON form.

    `from_span` and `from_log` return `None` to skip a record. They may run in a worker process, so they must
    be picklable.
    """

    from_span: Callable[[Json], _Kept | None]
    from_log: Callable[[Json], _Kept | None] | None
    set_source: Callable[[list[_Kept], Any, Any], None]
    """Takes extracted values, their resource and their scope.

    This is a separate step because a file may state the resource and the scope after the records.
    """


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


class Section(NamedTuple):
    """The lines from the start of one document to the start of the next. `line` numbers the first."""

    line: int
    head: list[str]
    rest: Iterator[str] | None
    """The lines of a long section that are still unread. `None` if `head` is the whole section."""


def extract_batch(extractor: Extractor[_Kept], file: str, sections: list[Section]) -> Extracted[_Kept]:
    batch: Extracted[_Kept] = Extracted()
    for section in sections:
        extracted = _extract_section(extractor, file, section)
        batch.kept += extracted.kept
        batch.tally.add(extracted.tally)
        batch.ended_in_junk = extracted.ended_in_junk
    return batch


def _extract_section(extractor: Extractor[_Kept], file: str, section: Section) -> Extracted[_Kept]:
    """Try the fast parsers. After any problem, redo it with the streaming one, which knows the line."""
    layout = SPANS_AND_LOGS if extractor.from_log else SPANS
    for parse in (parse_by_span, parse_whole) if section.rest is None else ():
        with suppress(ValueError):
            extracted: Extracted[_Kept] = Extracted()
            _extract_records(extractor, parse(layout, section.line, "".join(section.head)), extracted, file)
            if not extracted.tally.problems.count:
                return extracted
    extracted = Extracted()
    lines, complain = chain(section.head, section.rest or ()), partial(extracted.tally.problems.add, file)
    try:
        _extract_records(extractor, parse_stream(layout, section.line, lines, complain), extracted, file)
    except NothingButJunk:
        extracted.ended_in_junk = True
    return extracted


def _extract_records(
    extractor: Extractor[_Kept], records: Iterable[FoundRecord], extracted: Extracted[_Kept], file: str
) -> None:
    tally = extracted.tally
    # The streaming parser may find the resource and the scope after their records. So `set_source` waits
    # until the parser has left the outermost object around those records.
    for _, neighbours in groupby(records, key=lambda record: id(record.owners[0])):
        waiting: dict[tuple[int, Hashable], tuple[FoundRecord, list[_Kept]]] = {}
        try:
            for record in neighbours:
                known = record.format
                if not (keep := extractor.from_log if known.is_log else extractor.from_span):
                    continue
                try:
                    otlp, hint = known.to_otlp(record.value)
                    kept = keep(otlp)
                except BadInput as error:
                    kind = "log record" if known.is_log else "span"
                    tally.problems.add(file, record.line, f"a {kind} was left out: {error}")
                    continue
                tally.log_records += known.is_log
                tally.spans += not known.is_log
                if kept:
                    extracted.kept.append(kept)
                    waiting.setdefault((id(record.owners), hint), (record, []))[1].append(kept)
        finally:
            for (_, hint), (record, placed) in waiting.items():
                extractor.set_source(placed, *record.format.source(hint, *record.owners))
