"""Split a file into sections, and parse a short, undamaged section quickly with orjson."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, groupby, pairwise
from operator import itemgetter
from typing import Any

import orjson

from ..model.errors import BadInput
from .formats import FoundRecord, Json, Layout, RecordFormat, console_record, why_unreadable

# What may stand between two documents: brackets and commas if they are in a list, and byte-order marks or
# control characters if several files were concatenated.
SEPARATORS = " \t\n\v\f[],\ufeff\x00\x1a\x1e"
# Matches the start of a document. A key such as "data" or "name" also occurs inside documents, so it counts
# only if its brace is in the first column. If a start is missed, the streaming parser still reads that
# document, only more slowly.
_OPENING = re.compile(
    rf'[{re.escape(SEPARATORS)}]*\{{\s*"(?:resource(?:Spans|Logs|Metrics|Profiles)|batches)"'
    r'|\{(?:(?:\n[ \t]+)?"(?:trace|result|data)"|\n {4}"(?:name|body)"|"name": "[^"]*", "context")'
)
_LONGEST_OPENING = 100
_SPAN = '{"traceId":'
_PLACEHOLDER = "\0a span that is parsed apart"


def split_sections(lines: Iterable[str]) -> Iterator[tuple[int, Iterator[str]]]:
    """Yield the number of each section's first line, and the section's lines.

    A section runs from a line that starts a document up to the next such line. Sections are parsed
    separately, so damage in one cannot affect the next.
    """

    def labelled() -> Iterator[tuple[int, str]]:
        number = first = 1
        at_start = True
        for line, following in pairwise(chain(lines, [""])):
            # A pretty-printed document has its brace on one line and its key on the next.
            if (
                at_start
                and "{" in line
                and _OPENING.match(line[:_LONGEST_OPENING] + following[:_LONGEST_OPENING])
            ):
                first = number
            yield first, line
            at_start = line.endswith("\n")
            number += at_start

    for first, section in groupby(labelled(), itemgetter(0)):
        yield first, map(itemgetter(1), section)


def parse_whole(layout: Layout, line: int, text: str) -> list[FoundRecord]:
    """The records of a text that is one flawless document. Raises `ValueError` for any other."""
    document = orjson.loads(text.strip(SEPARATORS))
    keys: Counter[str] = Counter()
    found = _descend(layout, document, (), line, keys)
    if record := console_record(line, document):
        found.append(record)
    elif reason := why_unreadable(document):
        raise BadInput(reason)
    # If a key occurs twice, orjson keeps only its last value, which would silently lose spans.
    if any(text.count(f'"{key}":') != times for key, times in keys.items()):
        raise BadInput("a key may be repeated")
    return found


def _descend(
    inner: Any, value: Any, owners: tuple[Json, ...], line: int, keys: Counter[str]
) -> list[FoundRecord]:
    """Return the records in `value`, which must have the layout `inner`. Count the keys used in `keys`."""
    if type(value) is not type(inner):
        raise BadInput("not of its format's shape")
    found: list[FoundRecord] = []
    if type(inner) is dict:
        for key in filter(inner.__contains__, value):
            keys[key] += 1
            found += _descend(inner[key], value[key], owners, line, keys)
    elif isinstance(inner[0], RecordFormat):
        found = [FoundRecord(line, inner[0], entry, owners) for entry in value]
    else:
        for entry in value:
            found += _descend(inner[0], entry, (*owners, entry), line, keys)
    return found


def parse_by_span(layout: Layout, line: int, text: str) -> Iterator[FoundRecord]:
    """Like `parse_whole`, but parse each span separately, which is faster because it fits the CPU's cache.

    A text search guesses where the spans begin. They are replaced by placeholders, and the rest is parsed as
    one document. A wrong guess raises `ValueError`.
    """
    apart = list(_inner_spans(text))
    gaps = zip([0, *(end for _, end in apart)], [*(start for start, _ in apart), None], strict=True)
    found = parse_whole(layout, line, orjson.dumps(_PLACEHOLDER).decode().join(text[a:b] for a, b in gaps))
    if sum(span.value == _PLACEHOLDER for span in found) != len(apart):
        raise BadInput("a guess was no span")
    values = (orjson.loads(text[start:end]) for start, end in apart)
    for span in found:
        yield (
            FoundRecord(line, span.format, next(values), span.owners) if span.value == _PLACEHOLDER else span
        )


def _inner_spans(text: str) -> Iterator[tuple[int, int]]:
    """The start and the end of each span that lies between two others, in compact JSON."""
    at, start = 0, None
    while (at := text.find(_SPAN, at + 1)) > 0:
        if text[at - 1] == ",":
            if start:
                yield start, at - 1
            start = at
        elif text.endswith('"spans":[', 0, at):
            start = None
