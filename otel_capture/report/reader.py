"""Read whole files: cut them into documents, have those parsed, and keep each call once."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, groupby
from typing import NamedTuple

from .calls import Call
from .cursor import take
from .documents import split_documents
from .errors import BadInput, Problems
from .files import decode
from .otlp import Parser
from .workers import Workers

_BATCH_LENGTH = 1 << 20
# A longer document is never in memory whole, so no worker can be handed it.
_LONGEST_BATCHED = 1 << 23


class _Document(NamedTuple):
    line: int
    length: int
    head: list[str]
    rest: Iterator[str] | None


class Reader:
    """Collects the calls of any number of files. Close it before linking them."""

    def __init__(self) -> None:
        self.calls: dict[bytes, Call] = {}
        self.files: list[str] = []
        self.spans = 0
        self.duplicates = 0
        self.problems = Problems()
        self._workers = Workers()

    def read(self, file: str, chunks: Iterable[bytes]) -> None:
        """Read one file. What cannot be read becomes a problem."""
        self.files.append(file)
        faults: list[str] = []
        runs = groupby(_documents(_text(chunks, faults)), key=lambda document: document.rest is None)
        for whole, documents in runs:
            if whole:
                parsers = self._workers.map(partial(_parse, file), _batches(documents))
            else:
                parsers = (_parse(file, [document]) for document in documents)
            for parser in parsers:
                self._merge(parser)
        for fault in faults:
            self.problems.add(file, None, fault)

    def close(self) -> None:
        self._workers.close()

    def _merge(self, parser: Parser) -> None:
        self.spans += parser.spans
        self.problems.extend(parser.problems)
        for call in parser.calls:
            if self.calls.setdefault(call.id, call) is not call:
                self.duplicates += 1
            elif call.parent_id and (parent := self.calls.get(call.parent_id)):
                call.share_with(parent)


def _text(chunks: Iterable[bytes], faults: list[str]) -> Iterator[str]:
    """All the text that can be read. If that is not all there is, `faults` says why."""
    try:
        yield from decode(chunks)
    except BadInput as error:
        faults.append(str(error))
    except OSError as error:
        faults.append(f"cannot be read: {error.strerror}")


def _documents(text: Iterable[str]) -> Iterator[_Document]:
    for line, pieces in split_documents(text):
        head = take(pieces, _LONGEST_BATCHED)
        length = sum(map(len, head))
        yield _Document(line, length, head, pieces if length > _LONGEST_BATCHED else None)


def _batches(documents: Iterable[_Document]) -> Iterator[list[_Document]]:
    batch, length = [], 0
    for document in documents:
        batch.append(document)
        length += document.length
        if length >= _BATCH_LENGTH:
            yield batch
            batch, length = [], 0
    if batch:
        yield batch


def _parse(file: str, documents: Iterable[_Document]) -> Parser:
    parser = Parser(file)
    for document in documents:
        parser.parse(document.line, chain(document.head, document.rest or ()))
    return parser
