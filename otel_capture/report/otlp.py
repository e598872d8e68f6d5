"""Find the calls in OTLP JSON: lines or one document, compact or pretty-printed, whole or damaged."""

import re
from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any, TypeVar

import orjson

from .calls import Call, Origin
from .cursor import Cursor, Malformed, take
from .errors import BadInput, Problems
from .spans import read_call, read_origin

# A longer document is read a span at a time, which takes little memory and stays in the CPU's cache.
_LONGEST_PARSED_WHOLE = 1 << 18
# Brackets and commas, for a list of documents; byte-order marks, for files that were joined.
_BETWEEN_DOCUMENTS = re.compile(r"[\s\[\],\ufeff\x00\x1a\x1e]*")
_LIST_KEY_ENDING = 'pans"'  # of resourceSpans, scopeSpans and spans
_OTHER_SIGNALS = {"resourceLogs", "resourceMetrics", "resourceProfiles"}
_LOOKALIKES = {
    "resource_spans": "not OTLP JSON: its keys must be in lower camel case, as in `resourceSpans`",
    "context": "not OTLP JSON: this is what ConsoleSpanExporter prints; use the Collector's file exporter",
}
_NOT_OTLP = "not OTLP JSON: expected an object with `resourceSpans`"
_ORIGIN_TO_COME = Origin()

_T = TypeVar("_T")


class Parser:
    """Collects the calls, and the problems, in some documents of one file."""

    def __init__(self, file: str) -> None:
        self._file = file
        self.calls: list[Call] = []
        self.spans = 0
        self.problems = Problems()

    def parse(self, line: int, pieces: Iterator[str]) -> None:
        """Read a document that starts on this line, and whatever follows it."""
        head = "".join(take(pieces, _LONGEST_PARSED_WHOLE))
        if len(head) > _LONGEST_PARSED_WHOLE or not self._parse_whole(head):
            self._walk(Cursor(chain([head], pieces), line))

    def _add(self, call: Call | None) -> None:
        self.spans += 1
        if call:
            self.calls.append(call)

    def _parse_whole(self, text: str) -> bool:
        """The fast path, for one short, flawless document. All else, and every complaint, is `_walk`'s."""
        calls: list[Call | None] = []
        lists = 1
        try:
            for resource in _list(orjson.loads(text)["resourceSpans"]):
                lists += 1 + len(resource["scopeSpans"])
                for scope in _list(resource["scopeSpans"]):
                    origin = read_origin(resource.get("resource"), scope.get("scope"))
                    calls += [read_call(span, origin) for span in _list(scope["spans"])]
        except (ValueError, LookupError, TypeError, AttributeError):
            return False
        # Of a key that occurs twice orjson keeps only the last value, which would lose spans in silence.
        if text.count(_LIST_KEY_ENDING) != lists:
            return False
        for call in calls:
            self._add(call)
        return True

    def _walk(self, cursor: Cursor) -> None:
        while cursor.peek(_BETWEEN_DOCUMENTS):
            first_line = cursor.line
            try:
                self._walk_document(cursor)
            except Malformed as error:
                if cursor.line == first_line:
                    self._complain(cursor.line, str(error))
                    cursor.skip_line()
                else:
                    self._complain(cursor.line, f"{error}, in the document that starts on line {first_line}")
                    cursor.skip_all()

    def _walk_document(self, cursor: Cursor) -> None:
        line, keys = cursor.line, set()
        if cursor.peek() != "{":
            raise Malformed(_NOT_OTLP)
        for key in cursor.members("the document"):
            keys.add(key)
            if key == "resourceSpans":
                for _ in cursor.elements("`resourceSpans`"):
                    self._walk_resource(cursor)
            else:
                cursor.value()
        # An export with nothing in it is written as `{}`.
        if keys and "resourceSpans" not in keys and not keys & _OTHER_SIGNALS:
            self._complain(line, next((hint for key, hint in _LOOKALIKES.items() if key in keys), _NOT_OTLP))

    def _walk_resource(self, cursor: Cursor) -> None:
        # JSON keys come in any order, so calls get their origin last, even when the text breaks off.
        fields: dict[str, Any] = {}
        scopes: list[tuple[dict[str, Any], list[Call]]] = []
        try:
            for _ in _list_under(cursor, "scopeSpans", fields, cursor.elements):
                scope: dict[str, Any] = {}
                calls: list[Call] = []
                scopes.append((scope, calls))
                for line, span in _list_under(cursor, "spans", scope, cursor.values):
                    if call := self._read_span(line, span):
                        calls.append(call)
        finally:
            for scope, calls in scopes:
                origin = read_origin(fields.get("resource"), scope.get("scope"))
                for call in calls:
                    call.origin = origin

    def _read_span(self, line: int, span: Any) -> Call | None:
        try:
            call = read_call(span, _ORIGIN_TO_COME)
        except BadInput as error:
            self._complain(line, f"a span was left out: {error}")
            return None
        self._add(call)
        return call

    def _complain(self, line: int, reason: str) -> None:
        self.problems.add(self._file, line, reason)


def _list_under(
    cursor: Cursor, name: str, others: dict[str, Any], walk: Callable[[str], Iterator[_T]]
) -> Iterator[_T]:
    """Go through an object: `walk` its list `name`, and put its other members in `others`."""
    for key in cursor.members(f"the entry that should hold `{name}`"):
        if key == name:
            yield from walk(f"`{name}`")
        else:
            others[key] = cursor.value()


def _list(value: object) -> list[Any]:
    if not isinstance(value, list):
        raise TypeError("not a list")
    return value
