"""Read a request from its JSON text without parsing its whole history.

An agent sends its history again on every call. The memo in ``digests`` recognises the old entries by their
bytes, which is several times faster than parsing them.
"""

import re
from collections.abc import Iterator
from typing import Any

from ...errors import check_size
from ..items import Request
from ..items.canonical import JsonText
from ..items.nesting import parse_json_in, utf8
from ..items.values import Fields, as_fields
from . import read_request
from .caching import LAST_ENTRIES
from .dialect import Dialect

HISTORY_KEYS = ("messages", "input")
_MAX_TRIES = 200  # to find the last entries; one with very many blocks is not worth the search
_KEY = re.compile(rb'[{,] ?"(\w+)": ?')
_NEXT_KEY = re.compile(rb',\s*"')
_COMMA, _SPACE, _CLOSING_BRACKET = b", ]"


def read_request_text(text: str | bytes) -> tuple[Request, Dialect]:
    """Give what ``read_request`` gives, but with a long history left as ``JsonText``. Bytes are UTF-8."""
    body, key, history = split(text)
    if history is None:
        return read_request(body)
    ends = _first_and_last_entries(*history.as_bytes())
    if ends:
        request, dialect = read_request({**body, key: ends})
        if request.messages == ends and not body.get("extra_body"):  # the dialect took the list as it is
            request.messages = history
            return request, dialect
    return read_request({**body, key: history.load()})


def _first_and_last_entries(data: bytes, list_start: int, list_end: int) -> list[Any]:
    """Parse the entries in which ``read_request`` looks for cache markers. Give ``[]`` if that is hard."""
    first, first_end = _value_at(data, list_start + 1)
    if not first_end:
        return []
    last: list[Any] = []
    start = end = list_end - 1
    for _ in range(_MAX_TRIES):
        start = data.rfind(b'{"', first_end, start)
        if start < 0:
            break
        comma = start - 2 if data[start - 1] == _SPACE else start - 1
        if data[comma] != _COMMA:
            continue
        entry, entry_end = _value_at(data, start)
        if entry_end == end:  # an object inside an entry closes before the entry does
            last.insert(0, entry)
            end = comma
            if len(last) == LAST_ENTRIES:
                return [first, *last]
    return []


def _value_at(data: bytes, start: int) -> tuple[Any, int]:
    """The JSON value at ``start`` and its end, which is 0 if there is none."""
    try:
        return parse_json_in(data, start)
    except (ValueError, RecursionError):
        return None, 0


def split(text: str | bytes) -> tuple[Fields, str, JsonText | None]:
    """Parse a body except for its message list, which grows on every call and is mostly in the memo.

    Return the body with that list emptied, the list's key, and the list as unparsed JSON. If the text is not
    laid out as expected, return ``(the whole parsed body, "", None)``.
    """
    check_size(len(text))
    data = utf8(text)
    head, key, start = _members(data, 0, HISTORY_KEYS)
    if key:
        # The message list ends at the first `]` that is followed only by members and the body's last `}`.
        for list_end in _list_ends(data, start):
            tail, _, end = _members(data, list_end, ())
            if end == len(data) - 1 and data.endswith(b"}"):
                return {**head, key: [], **tail}, key, JsonText(data, slice(start, list_end))
            if data.startswith(b",", end):  # a member that is not laid out as expected
                break
    return as_fields(JsonText(text).load()), "", None


def _list_ends(data: bytes, position: int) -> Iterator[int]:
    """The places after a `]` where a member or the body's end follows. ``find`` is faster than a pattern."""
    last = len(data) - 1
    while position := data.find(_CLOSING_BRACKET, position, last) + 1:
        if position == last or (data[position] == _COMMA and _NEXT_KEY.match(data, position)):
            yield position


def _members(data: bytes, position: int, list_keys: tuple[str, ...]) -> tuple[Fields, str, int]:
    """Parse an object's members from ``position`` until they end, or a list under ``list_keys`` starts.

    Return the members, that list's key or ``""``, and the position at which we stopped.
    """
    members: Fields = {}
    while member := _KEY.match(data, position):
        key = member[1].decode()
        if key in list_keys and data.startswith(b"[", member.end()):
            return members, key, member.end()
        value, end = _value_at(data, member.end())
        if not end:
            break
        members[key] = value
        position = end
    return members, "", position
