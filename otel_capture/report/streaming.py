"""Find the spans in JSON of any length with ijson, one at a time, and name the line of each fault."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from decimal import Decimal
from itertools import chain
from typing import Any

import ijson

from .documents import SEPARATORS
from .errors import BadInput
from .formats import EACH, FORMATS, LOOKALIKES, NOT_OTLP, PASSED_OVER, FoundSpan, SpanFormat

_CUT_SHORT = "the JSON is cut short"
_LONGEST_PIECE = 1 << 26
_POSSIBLE_END = re.compile(rf'\}}(?=[{re.escape(SEPARATORS)}]*(?:\{{\s*["}}]|\{{?\s*\Z))')
# What Python's `json` writes and ijson refuses or garbles. The first two branches skip sound escapes.
_UNSOUND = re.compile(
    r'\\[\\"]|\\u[dD][89abAB]..\\u[dD][c-fC-F]..'
    r'|\\(?P<lone>u[dD][89a-fA-F]..)|"(?P<nan>:\s*(?:NaN|-?Infinity))'
)
_STRAY_BYTE = re.compile("[\udc80-\udcff]")
# ijson's C backend does not survive an integer that `int` refuses, which a setting allows from this length.
_MOST_DIGITS = 640
_TOO_MANY_DIGITS = re.compile(rf"(?<![0-9])([0-9]{{{_MOST_DIGITS}}})[0-9]+")
_DEPTH = {"start_map": 1, "start_array": 1, "end_map": -1, "end_array": -1}


def parse_stream(
    first: int, lines: Iterable[str], complain: Callable[[int, str], None]
) -> Iterator[FoundSpan]:
    """The spans of a section, which may hold any number of documents, whole or damaged."""
    pieces = _pieces(first, lines)
    bad_line = 0
    for line, piece in pieces:
        if line == bad_line or not (piece := piece.lstrip(SEPARATORS)):
            continue
        document = _StreamedDocument(chain([(line, piece)], pieces), line)
        try:
            if not piece.startswith("{"):
                raise BadInput(NOT_OTLP)
            yield from document.spans(complain)
        except (BadInput, RecursionError) as error:
            reason = str(error) if isinstance(error, BadInput) else "the JSON is nested too deeply"
            if document.line != line:
                complain(document.line, f"{reason}, in the document that starts on line {line}")
                return
            complain(line, reason)
            bad_line = line


def _pieces(number: int, lines: Iterable[str]) -> Iterator[tuple[int, str]]:
    """ijson tells no positions, so it is fed pieces that end wherever a line does or a document may."""
    rest = ""
    for line in lines:
        text, start = rest + line.removesuffix("\n"), 0
        for end in _POSSIBLE_END.finditer(text):
            yield number, text[start : end.end()]
            start = end.end()
        rest = text[start:]
        if line.endswith("\n"):
            yield from ((number, rest), (number, "\n"))
            number, rest = number + 1, ""
        elif len(rest) > _LONGEST_PIECE:
            yield number, rest
            rest = ""
    yield number, rest


def _encode(piece: str) -> bytes:
    """Make NaN null, and spell out lone surrogates and stray bytes as the report would show them."""
    if "\\u" in piece or "NaN" in piece or "Infinity" in piece:
        piece = _UNSOUND.sub(
            lambda hit: rf"\\{hit['lone'].lower()}" if hit["lone"] else '":null' if hit["nan"] else hit[0],
            piece,
        )
    if len(piece) > _MOST_DIGITS:
        piece = _TOO_MANY_DIGITS.sub(r"\1", piece)
    if not piece.isascii():
        piece = _STRAY_BYTE.sub(lambda hit: rf"\\u{ord(hit[0]):x}", piece)
    return piece.encode()


class _StreamedDocument:
    """One document. It takes no more of the pieces than its own."""

    def __init__(self, pieces: Iterator[tuple[int, str]], line: int) -> None:
        self.line = line
        self._junk_follows = False
        self._events = self._parse(pieces)

    def spans(self, complain: Callable[[int, str], None]) -> Iterator[FoundSpan]:
        first, keys = self.line, set()
        next(self._events)
        for key in self._keys():
            keys.add(key)
            if known := FORMATS.get(key):
                yield from self._descend(known, known.path, key, (), next(self._events))
            else:
                self._skip()
        # An export with nothing in it is written as `{}`.
        if keys and not keys & (FORMATS.keys() | PASSED_OVER):
            complain(first, next((hint for key, hint in LOOKALIKES.items() if key in keys), NOT_OTLP))
        if self._junk_follows:
            complain(self.line, NOT_OTLP)

    def _descend(
        self,
        known: SpanFormat,
        path: tuple[str, ...],
        name: str,
        owners: tuple[dict[str, Any], ...],
        event: tuple[str, Any],
    ) -> Iterator[FoundSpan]:
        if not path:
            yield FoundSpan(self.line, known, self._value(*event), owners)
        elif path[0] != EACH:
            if event[0] != "start_map":
                raise BadInput(f"the entry that should hold `{path[0]}` is not an object")
            owner: dict[str, Any] = {}
            for key in self._keys():
                if key == path[0]:
                    yield from self._descend(known, path[1:], key, (*owners, owner), next(self._events))
                else:
                    owner[key] = self._value(*next(self._events))
        elif event[0] == "start_array":
            while (event := next(self._events))[0] != "end_array":
                yield from self._descend(known, path[1:], name, owners, event)
        elif event[0] != "null":
            raise BadInput(f"`{name}` is not a list")

    def _keys(self) -> Iterator[str]:
        while (event := next(self._events))[0] == "map_key":
            yield event[1]

    def _value(self, kind: str, value: Any) -> Any:
        if kind == "start_map":
            value = {}
            while (event := next(self._events))[0] == "map_key":
                value[event[1]] = self._value(*next(self._events))
        elif kind == "start_array":
            value = []
            while (event := next(self._events))[0] != "end_array":
                value.append(self._value(*event))
        # ijson's own `use_float` would refuse integers past 64 bits.
        return float(value) if type(value) is Decimal else value

    def _skip(self) -> None:
        depth = 0
        while depth := depth + _DEPTH.get(next(self._events)[0], 0):
            pass

    def _parse(self, pieces: Iterator[tuple[int, str]]) -> Iterator[tuple[str, Any]]:
        events = ijson.sendable_list()
        parser = ijson.basic_parse_coro(events)
        try:
            for line, piece in pieces:
                if not piece:
                    continue
                if not piece.isspace():
                    self.line = line
                fault = None
                try:
                    parser.send(_encode(piece))
                except (ijson.JSONError, ValueError, ArithmeticError):
                    # The library's message quotes the text.
                    fault = _CUT_SHORT if piece == "\n" else "not valid JSON"
                self._junk_follows = bool(fault) or not piece.endswith("}")
                yield from events
                events.clear()
                if fault:
                    raise BadInput(fault)
            raise BadInput(_CUT_SHORT)
        finally:
            with suppress(ijson.JSONError, ValueError, ArithmeticError):
                parser.close()
