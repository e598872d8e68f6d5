"""Find the records in JSON of any length with ijson, one at a time, and name the line of each fault.

ijson does not report positions. So `_cut_into_pieces` cuts the text wherever a line ends or a document may
end, and `_StreamedDocument` feeds ijson one such *piece* at a time, and tracks the line that it came from.
"""

import re
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import suppress
from decimal import Decimal
from itertools import chain
from typing import Any

import ijson

from ..model.errors import BadInput
from .documents import SEPARATORS
from .formats import LOOSE, FoundRecord, Layout, is_loose_key, loose_records, why_not_json
from .otlp import Json

_CUT_SHORT = "the JSON is cut short"
_MOST_JUNK = 20_000
_DEPTH = {"start_map": 1, "start_array": 1, "end_map": -1, "end_array": -1}

# For cutting the text into pieces, and for making each piece acceptable to ijson.
_LONGEST_PIECE = 1 << 26
_POSSIBLE_END = re.compile(rf'\}}(?=[{re.escape(SEPARATORS)}]*(?:\{{\s*["}}]|\{{?\s*\Z))')
# Python's `json` writes NaN, Infinity and lone surrogates, which ijson refuses or garbles. The first two
# branches match valid escapes, so that the later branches cannot match inside them.
_NONSTANDARD_JSON = re.compile(
    r'\\[\\"]|\\u[dD][89abAB]..\\u[dD][c-fC-F]..'
    r'|\\(?P<lone>u[dD][89a-fA-F]..)|"(?P<nan>:\s*(?:NaN|-?Infinity))'
)
_STRAY_BYTE = re.compile("[\udc80-\udcff]")
# ijson's C backend crashes on an integer that is too long for `int`. Python's limit can be set as low as
# this, so longer runs of digits are cut.
_MOST_DIGITS = 640
_TOO_MANY_DIGITS = re.compile(rf"(?<![0-9])([0-9]{{{_MOST_DIGITS}}})[0-9]+")


class NothingButJunk(Exception):
    """The parser gave up on a section after too many entries without a record, and has reported that."""


def parse_stream(
    layout: Layout, first: int, lines: Iterable[str], complain: Callable[[int, str], None]
) -> Iterator[FoundRecord]:
    """Yield the records of a section, which may hold any number of documents, whole or damaged.

    `first` is the number of its first line. `complain` is called with the line and the reason of each fault.
    """
    pieces = _cut_into_pieces(first, lines)
    bad_line = junk = 0
    for line, piece in pieces:
        if line == bad_line or not (piece := piece.lstrip(SEPARATORS)):
            continue
        if (junk := junk + 1) > _MOST_JUNK:
            complain(line, f"gave up after {_MOST_JUNK:,} entries in a row without a span")
            raise NothingButJunk
        document = _StreamedDocument(chain([(line, piece)], pieces), line, complain)
        try:
            if not piece.startswith("{"):
                raise BadInput(why_not_json(piece))
            for record in document.records(layout):
                junk = 0
                yield record
        except (BadInput, RecursionError) as error:
            reason = str(error) if isinstance(error, BadInput) else "the JSON is nested too deeply"
            if document.line != line:
                complain(document.line, f"{reason}, in the document that starts on line {line}")
                return
            complain(line, reason)
            bad_line = line
        finally:
            document.close()


class _StreamedDocument:
    """Parses one document from an iterator of pieces, and leaves the later pieces for the next document."""

    def __init__(
        self, pieces: Iterator[tuple[int, str]], line: int, complain: Callable[[int, str], None]
    ) -> None:
        self.line = line
        self._complain = complain
        self._junk_follows = False
        self._events = self._parse(pieces)

    def close(self) -> None:
        """Break the reference cycle between this object and its parser: the garbage collector is off."""
        self._events.close()

    def records(self, layout: Layout) -> Iterator[FoundRecord]:
        first = self.line
        top: Json = {}
        next(self._events)
        for key in self._keys():
            top[key] = None
            if key in layout:
                yield from self._descend(layout[key], key, (), next(self._events)[0])
            elif is_loose_key(key):
                top[key] = self._value(*next(self._events))
            else:
                self._skip()
        yield from self._loose(first, top)
        if self._junk_follows:
            self._complain(self.line, why_not_json(""))

    def _loose(self, line: int, entry: Any) -> Iterator[FoundRecord]:
        try:
            yield from loose_records(line, entry)
        except BadInput as error:
            self._complain(line, str(error))

    def _descend(self, inner: Any, name: str, owners: tuple[Json, ...], kind: str) -> Iterator[FoundRecord]:
        """Yield the records under the key `name`. `kind` is the ijson event that began its value."""
        if kind == "null":
            return
        if type(inner) is dict:
            yield from self._members(inner, name, owners, kind, {})
        elif kind != "start_array":
            raise BadInput(f"`{name}` is not a list")
        else:
            while (event := next(self._events))[0] != "end_array":
                if inner[0] is LOOSE:
                    yield from self._loose(self.line, self._value(*event))
                elif callable(inner[0]):
                    yield FoundRecord(self.line, inner[0], self._value(*event), owners)
                else:
                    owner: Json = {}
                    yield from self._members(inner[0], name, (*owners, owner), event[0], owner)

    def _members(
        self, layout: Layout, name: str, owners: tuple[Json, ...], kind: str, others: Json
    ) -> Iterator[FoundRecord]:
        """Yield the records in one object. Store the members that do not lead to records in `others`."""
        if kind != "start_map":
            raise BadInput(f"what `{name}` holds is not an object")
        for key in self._keys():
            if key in layout:
                yield from self._descend(layout[key], key, owners, next(self._events)[0])
            else:
                others[key] = self._value(*next(self._events))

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

    def _parse(self, pieces: Iterator[tuple[int, str]]) -> Generator[tuple[str, Any], None, None]:
        """Yield ijson's events, and keep `self.line` at the line that they come from."""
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
                    # ijson's own message is not used, because it quotes the input.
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


def _cut_into_pieces(number: int, lines: Iterable[str]) -> Iterator[tuple[int, str]]:
    """Yield pieces of text with their line numbers. A piece ends where a line does, or a document may."""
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
    """Encode a piece for ijson. NaN and Infinity become null; lone surrogates and stray bytes, escapes."""
    if "\\u" in piece or "NaN" in piece or "Infinity" in piece:
        piece = _NONSTANDARD_JSON.sub(
            lambda hit: rf"\\{hit['lone'].lower()}" if hit["lone"] else '":null' if hit["nan"] else hit[0],
            piece,
        )
    if len(piece) > _MOST_DIGITS:
        piece = _TOO_MANY_DIGITS.sub(r"\1", piece)
    if not piece.isascii():
        piece = _STRAY_BYTE.sub(lambda hit: rf"\\u{ord(hit[0]):x}", piece)
    return piece.encode()
