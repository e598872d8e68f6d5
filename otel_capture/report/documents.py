"""Cut text where an OTLP document begins, so that a damaged document cannot swallow the next."""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import itemgetter

from .cursor import count_lines

_LANDMARK = '"resource'
_OPENING = re.compile(r'\{\s*"resource(?:Spans|Logs|Metrics|Profiles)"')
_LONGEST_OPENING = 100


def split_documents(text: Iterable[str]) -> Iterator[tuple[int, Iterator[str]]]:
    """For each document, its first line and its text in pieces, with whatever precedes the next one."""
    for (_, line), pieces in groupby(_labelled_pieces(text), key=itemgetter(0)):
        yield line, map(itemgetter(1), pieces)


def _labelled_pieces(text: Iterable[str]) -> Iterator[tuple[tuple[int, int], str]]:
    """Pieces of text, each with the number and the first line of its document."""
    number = line = first_line = 1
    for chunk in _with_whole_openings(text):
        start = 0
        for end in _openings(chunk):
            yield (number, first_line), chunk[start:end]
            line += count_lines(chunk, start, end)
            number, first_line, start = number + 1, line, end
        yield (number, first_line), chunk[start:]
        line += count_lines(chunk, start, len(chunk))


def _with_whole_openings(text: Iterable[str]) -> Iterator[str]:
    """The same text, in chunks that never end inside an opening."""
    held = ""
    for chunk in text:
        chunk = held + chunk
        brace = chunk.rfind("{", -_LONGEST_OPENING)
        chunk, held = (chunk, "") if brace < 0 else (chunk[:brace], chunk[brace:])
        yield chunk
    yield held


def _openings(chunk: str) -> Iterator[int]:
    # `find` is several times faster than a search with the pattern, which would stop at every brace.
    landmark = -1
    while (landmark := chunk.find(_LANDMARK, landmark + 1)) >= 0:
        brace = chunk.rfind("{", max(0, landmark - _LONGEST_OPENING // 2), landmark)
        opening = _OPENING.match(chunk, brace) if brace >= 0 else None
        if opening and opening.end() > landmark + len(_LANDMARK):
            yield brace
