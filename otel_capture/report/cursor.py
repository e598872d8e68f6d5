"""Walk through JSON text of any length, with only the value at hand in memory."""

import json
import re
from collections.abc import Iterator
from typing import Any

import orjson

_DECODER = json.JSONDecoder()
_SPACE = re.compile(r"[ \t\n]*")
_REST_OF_LINE = re.compile(r"[^\n]*")
_EVERYTHING = re.compile(r".*", re.DOTALL)
# An error this close to the end of the buffer may be a token that goes on: `-Infinit`, `\ud83d\ude0`.
_LONGEST_TOKEN = 12
_UNFINISHED_TOKEN = re.compile(r"\n|[\w.+\\-]{0,11}\n?\Z")
_LONGEST_VALUE = 1 << 26
_LONGEST_GUESS = 1 << 16
_LONGEST_INDENT = 200
_OBJECT_OPENING = re.compile(r'\{\s*"\w*')
_CUT_SHORT = "the JSON is cut short"


class Malformed(ValueError):
    """The text at the cursor is not what was expected, and the walk cannot go on."""


class Cursor:
    def __init__(self, pieces: Iterator[str], line: int) -> None:
        self._pieces = pieces
        self._text = ""
        self._at = 0
        self.line = line
        """The line of the next character; at the end, of the last one that was not white space."""

    def peek(self, skipping: re.Pattern[str] = _SPACE) -> str:
        """The next character that matters, or "" at the end."""
        line = self.line
        while True:
            skipped = skipping.match(self._text, self._at)
            self._move(skipped.end() if skipped else self._at)
            if self._at < len(self._text):
                return self._text[self._at]
            if not self._read_more():
                self.line = line
                return ""

    def skip_line(self) -> None:
        self.peek(_REST_OF_LINE)

    def skip_all(self) -> None:
        self.peek(_EVERYTHING)

    def value(self) -> Any:
        """Parse the next value whole."""
        self.peek()
        while True:
            try:
                value, end = _DECODER.raw_decode(self._text, self._at)
            except json.JSONDecodeError as error:
                open_string = error.msg.startswith("Unterminated")
                if not (open_string or self._near_end(error.pos)) or not self._read_more():
                    raise self._stop_at(error.pos, open_string) from None
            except (RecursionError, ValueError):
                raise Malformed("the JSON is nested too deeply, or has a number that is too long") from None
            else:
                if not self._near_end(end) or not self._read_more():
                    self._move(end)
                    return value

    def members(self, what: str) -> Iterator[str]:
        """The keys of the next object. The caller consumes the value of each."""
        for _ in self._entries("{", "}", f"{what} is not an object"):
            self._require('"', "not valid JSON: expected a name in double quotes")
            key = self.value()
            self._require(":", "not valid JSON: expected ':'")
            self._at += 1
            yield key

    def elements(self, what: str) -> Iterator[None]:
        """Stop at each element of the next list, where null is an empty one. The caller consumes each."""
        if self.peek() == "n":
            self.value()
        else:
            yield from self._entries("[", "]", f"{what} is not a list")

    def values(self, what: str) -> Iterator[tuple[int, Any]]:
        """Each element of the next list, parsed whole, with its line."""
        for _ in self.elements(what):
            yield from self._leading_objects()
            yield self.line, self.value()

    def _leading_objects(self) -> Iterator[tuple[int, Any]]:
        """The fast path of `values`. It leaves the cursor at an element, for the plain path to go on.

        orjson is twice as fast as `raw_decode`, but must be told where a value ends. The objects of a list
        tend to begin alike, so guess that one ends where the next such beginning is. A wrong guess does
        not parse.
        """
        indent = self._text[max(0, self._at - _LONGEST_INDENT) : self._at]
        gap = "," + indent[len(indent.rstrip(" \t\n")) :]
        opening = _OBJECT_OPENING.match(self._text, self._at)
        boundary = gap + opening.group() if opening else None
        while boundary:
            end = self._text.find(boundary, self._at, self._at + _LONGEST_GUESS)
            if end < 0:
                if len(self._text) - self._at < _LONGEST_GUESS and self._read_more():
                    continue
                return
            try:
                value = orjson.loads(self._text[self._at : end])
            except orjson.JSONDecodeError:
                return
            line = self.line
            self._move(end + len(gap))
            yield line, value

    def _entries(self, opening: str, closing: str, complaint: str) -> Iterator[None]:
        self._require(opening, complaint)
        self._at += 1
        more = self.peek() != closing
        while more:
            yield
            more = self._require("," + closing, f"not valid JSON: expected ',' or '{closing}'") == ","
            if more:
                self._at += 1
                if self.peek() == closing:
                    raise Malformed(f"not valid JSON: a comma before '{closing}'")
        self._at += 1

    def _require(self, allowed: str, complaint: str) -> str:
        char = self.peek()
        if not char:
            raise Malformed(_CUT_SHORT)
        if char not in allowed:
            raise Malformed(complaint)
        return char

    def _stop_at(self, position: int, open_string: bool) -> Malformed:
        """Move to a syntax error. If the line or the text ends there, it was cut rather than wrong."""
        cut = open_string or _UNFINISHED_TOKEN.match(self._text, position)
        self._move(self._at + len(self._text[self._at : position].rstrip(" \t\n")))
        if cut:
            return Malformed(_CUT_SHORT)
        self.peek()
        return Malformed("not valid JSON")

    def _near_end(self, position: int) -> bool:
        return len(self._text) - position <= _LONGEST_TOKEN

    def _move(self, position: int) -> None:
        self.line += count_lines(self._text, self._at, position)
        self._at = position

    def _read_more(self) -> bool:
        """At least double what is buffered, so that a long value is parsed only a few times."""
        wanted = len(self._text) - self._at
        if wanted > _LONGEST_VALUE:
            raise Malformed(f"one span or value is longer than {_LONGEST_VALUE >> 20} MiB")
        more = "".join(take(self._pieces, wanted))
        if more:
            self._text, self._at = self._text[self._at :] + more, 0
        return bool(more)


def count_lines(text: str, start: int, end: int) -> int:
    """The line ends in a stretch of text. `find` crosses a long line ten times as fast as `count`."""
    first = text.find("\n", start, end)
    return 0 if first < 0 else text.count("\n", first, end)


def take(pieces: Iterator[str], length: int) -> list[str]:
    """Take pieces until together they are longer than `length`, or there are no more."""
    taken = []
    for piece in pieces:
        taken.append(piece)
        length -= len(piece)
        if length < 0:
            break
    return taken
