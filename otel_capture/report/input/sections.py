"""From the text of a section to what a command keeps of its records."""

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
class Sieve(Generic[_Kept]):
    """What a command keeps of each record, which it gets as OTLP has it. It runs in the workers."""

    of_span: Callable[[Json], _Kept | None]
    of_log: Callable[[Json], _Kept | None] | None
    place: Callable[[list[_Kept], Any, Any], None]
    """Gives what was kept its resource and its scope, which a file may state after its records."""


@dataclass(slots=True)
class Tally:
    files: list[str] = field(default_factory=list)
    spans: int = 0
    log_records: int = 0
    problems: Problems = field(default_factory=Problems)

    def add(self, later: "Tally") -> None:
        self.spans += later.spans
        self.log_records += later.log_records
        self.problems.extend(later.problems)


@dataclass(slots=True)
class Sifted(Generic[_Kept]):
    kept: list[_Kept] = field(default_factory=list)
    tally: Tally = field(default_factory=Tally)
    ended_in_junk: bool = False


class Section(NamedTuple):
    line: int
    head: list[str]
    rest: Iterator[str] | None
    """Only a long section has more lines than its head."""


def sift_batch(sieve: Sieve[_Kept], file: str, sections: list[Section]) -> Sifted[_Kept]:
    batch: Sifted[_Kept] = Sifted()
    for section in sections:
        sifted = _sift_section(sieve, file, section)
        batch.kept += sifted.kept
        batch.tally.add(sifted.tally)
        batch.ended_in_junk = sifted.ended_in_junk
    return batch


def _sift_section(sieve: Sieve[_Kept], file: str, section: Section) -> Sifted[_Kept]:
    """Try orjson. All else, and every complaint, is left to the slow parser, which knows its line."""
    layout = SPANS_AND_LOGS if sieve.of_log else SPANS
    for parse in (parse_by_span, parse_whole) if section.rest is None else ():
        with suppress(ValueError):
            sifted: Sifted[_Kept] = Sifted()
            _sift(sieve, parse(layout, section.line, "".join(section.head)), sifted, file)
            if not sifted.tally.problems.count:
                return sifted
    sifted = Sifted()
    lines, complain = chain(section.head, section.rest or ()), partial(sifted.tally.problems.add, file)
    try:
        _sift(sieve, parse_stream(layout, section.line, lines, complain), sifted, file)
    except NothingButJunk:
        sifted.ended_in_junk = True
    return sifted


def _sift(sieve: Sieve[_Kept], records: Iterable[FoundRecord], sifted: Sifted[_Kept], file: str) -> None:
    tally = sifted.tally
    # A record's owners are complete only once the parser has left the outermost of them.
    for _, neighbours in groupby(records, key=lambda record: id(record.owners[0])):
        waiting: dict[tuple[int, Hashable], tuple[FoundRecord, list[_Kept]]] = {}
        try:
            for record in neighbours:
                known = record.format
                if not (keep := sieve.of_log if known.is_log else sieve.of_span):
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
                    sifted.kept.append(kept)
                    waiting.setdefault((id(record.owners), hint), (record, []))[1].append(kept)
        finally:
            for (_, hint), (record, placed) in waiting.items():
                sieve.place(placed, *record.format.source(hint, *record.owners))
