"""Cut a file where its documents begin, and find the spans in a short, flawless one with orjson."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, groupby, pairwise
from operator import itemgetter
from typing import Any

import orjson

from .errors import BadInput
from .formats import EACH, FORMATS, PASSED_OVER, FoundSpan

# Brackets and commas, for a list of documents; byte-order marks and the like, for files that were joined.
SEPARATORS = " \t\n\v\f[],\ufeff\x00\x1a\x1e"
_OPENING = re.compile(rf'[{re.escape(SEPARATORS)}]*\{{\s*"(?:{"|".join([*FORMATS, *PASSED_OVER])})"')
_LONGEST_OPENING = 100
_NEXT_SPAN = ',{"traceId":'
_SPAN_LIST = 'pans":'  # ends resourceSpans, scopeSpans and spans
_STAND_IN = "\0a span that is parsed apart"


def split_sections(lines: Iterable[str]) -> Iterator[tuple[int, Iterator[str]]]:
    """Each line that opens a document, by number, with those up to the next. Damage ends with its section."""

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


def parse_whole(line: int, text: str) -> list[FoundSpan]:
    """The spans of a text that is one flawless document. Raises `ValueError` for any other."""
    document = orjson.loads(text.strip(SEPARATORS))
    if type(document) is not dict or not document.keys() & (FORMATS.keys() | PASSED_OVER):
        raise BadInput("not a known document")
    found: list[FoundSpan] = []
    keys = list(document)
    for key in document.keys() & FORMATS.keys():
        level: list[tuple[Any, tuple[dict[str, Any], ...]]] = [(document[key], ())]
        for step in FORMATS[key].path:
            if any(type(value) is not (list if step == EACH else dict) for value, _ in level):
                raise BadInput("not of its format's shape")
            if step == EACH:
                level = [(each, owners) for value, owners in level for each in value]
            else:
                level = [(value[step], (*owners, value)) for value, owners in level if step in value]
                keys += [step] * len(level)
        found += [FoundSpan(line, FORMATS[key], value, owners) for value, owners in level]
    # Of a key that occurs twice orjson keeps only the last value, which would lose spans in silence.
    if text.count(_SPAN_LIST) != sum(key.endswith("pans") for key in keys):
        raise BadInput("a list of spans may be repeated")
    return found


def parse_by_span(line: int, text: str) -> Iterator[FoundSpan]:
    """Like `parse_whole` but faster, since one span fits in the CPU's cache and a batch does not.

    It guesses where spans begin, and leaves stand-ins for them in the document. A wrong guess raises.
    """
    first, *parts = text.split(_NEXT_SPAN)
    outline, apart = [first], []
    stand_in = "," + orjson.dumps(_STAND_IN).decode()
    for number, part in enumerate(parts, 1):
        if number == len(parts) or _SPAN_LIST in part:
            outline.append(_NEXT_SPAN + part)
        else:
            outline.append(stand_in)
            apart.append(part)
    found = parse_whole(line, "".join(outline))
    if sum(span.value == _STAND_IN for span in found) != len(apart):
        raise BadInput("a guess was no span")
    values = (orjson.loads(_NEXT_SPAN[1:] + part) for part in apart)
    for span in found:
        yield FoundSpan(line, span.format, next(values), span.owners) if span.value == _STAND_IN else span
