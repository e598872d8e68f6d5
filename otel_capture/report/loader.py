"""Read whole files: cut them into sections, have those parsed, and keep each call once."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, groupby
from typing import NamedTuple

from ..readers.facts import whole_input
from .calls import ReportedCall, SpanOrigin
from .documents import parse_by_span, parse_whole, split_sections
from .errors import BadInput, Problems
from .files import read_lines
from .formats import FoundSpan
from .streaming import parse_stream
from .workers import Workers

_BATCH_LENGTH = 1 << 20
# A longer section is never in memory whole, so neither orjson nor a worker can be handed it.
_LONGEST_BATCHED = 1 << 23
_ORIGIN_TO_COME = SpanOrigin()


class _Section(NamedTuple):
    line: int
    head: list[str]
    rest: Iterator[str] | None
    """Only a long section has more lines than its head."""


@dataclass(slots=True)
class _Findings:
    calls: list[ReportedCall] = field(default_factory=list)
    spans: int = 0
    problems: Problems = field(default_factory=Problems)


class Loader:
    """Collects the calls of any number of files. Close it before linking them."""

    def __init__(self) -> None:
        self.calls: dict[bytes, ReportedCall] = {}
        self.files: list[str] = []
        self.spans = 0
        self.duplicates = 0
        self.problems = Problems()
        self._workers = Workers()

    def read(self, file: str, label: str, advance: Callable[[int], None] = lambda _: None) -> None:
        """Read one file, and tell `advance` of its bytes. What cannot be read becomes a problem."""
        self.files.append(label)
        faults: list[str] = []
        sections = _sections(read_lines(file, _LONGEST_BATCHED, faults, advance))
        for short, run in groupby(sections, key=lambda section: section.rest is None):
            if short:
                batches = self._workers.map(partial(_parse, label), _batches(run))
            else:
                batches = (_parse(label, [section]) for section in run)
            for findings in batches:
                self._merge(findings)
        for fault in faults:
            self.problems.add(label, None, fault)

    def close(self) -> None:
        self._workers.close()

    def _merge(self, findings: _Findings) -> None:
        self.spans += findings.spans
        self.problems.extend(findings.problems)
        for call in findings.calls:
            if self.calls.setdefault(call.id, call) is not call:
                self.duplicates += 1
            elif call.parent_id and (parent := self.calls.get(call.parent_id)):
                call.share_with(parent)


def _sections(lines: Iterable[str]) -> Iterator[_Section]:
    for first, section in split_sections(lines):
        head, length = [], 0
        while length < _LONGEST_BATCHED and (line := next(section, "")):
            head.append(line)
            length += len(line)
        yield _Section(first, head, None if length < _LONGEST_BATCHED else section)


def _batches(sections: Iterable[_Section]) -> Iterator[list[_Section]]:
    batch, length = [], 0
    for section in sections:
        batch.append(section)
        length += sum(map(len, section.head))
        if length >= _BATCH_LENGTH:
            yield batch
            batch, length = [], 0
    if batch:
        yield batch


def _parse(file: str, sections: Iterable[_Section]) -> _Findings:
    total = _Findings()
    for section in sections:
        findings = _parse_section(file, section)
        total.calls += findings.calls
        total.spans += findings.spans
        total.problems.extend(findings.problems)
    return total


def _parse_section(file: str, section: _Section) -> _Findings:
    """Try orjson. All else, and every complaint, is left to the slow parser, which knows its line."""
    for parse in (parse_by_span, parse_whole) if section.rest is None else ():
        with suppress(ValueError):
            findings = _Findings()
            _collect(parse(section.line, "".join(section.head)), findings, file)
            if not findings.problems.count:
                return findings
    findings = _Findings()
    lines = chain(section.head, section.rest or ())
    _collect(parse_stream(section.line, lines, partial(findings.problems.add, file)), findings, file)
    return findings


def _collect(spans: Iterable[FoundSpan], findings: _Findings, file: str) -> None:
    # A span's owners are complete only once the parser has left the outermost of them.
    waiting: list[tuple[FoundSpan, list[ReportedCall]]] = []
    for span in spans:
        if waiting and span.owners[0] is not waiting[0][0].owners[0]:
            _give_origins(waiting)
        if not waiting or span.owners is not waiting[-1][0].owners:
            waiting.append((span, []))
        try:
            call = span.format.call(span.value, _ORIGIN_TO_COME)
        except BadInput as error:
            findings.problems.add(file, span.line, f"a span was left out: {error}")
            continue
        findings.spans += 1
        if call:
            findings.calls.append(call)
            waiting[-1][1].append(call)
    _give_origins(waiting)


def _give_origins(waiting: list[tuple[FoundSpan, list[ReportedCall]]]) -> None:
    while waiting:
        first, calls = waiting.pop()
        origin = first.format.origin(*first.owners)
        scope = origin.scope or ""
        for call in calls:
            call.origin = origin
            call.input_tokens = whole_input(scope, call.input_tokens, call.cached_tokens, call.written_tokens)
