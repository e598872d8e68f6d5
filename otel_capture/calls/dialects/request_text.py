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
from ..items.nesting import parse_json_at
from ..items.values import Fields, as_fields
from . import read_request
from .dialect import Dialect

HISTORY_KEYS = ("messages", "input")
_LAST_ENTRIES = 3  # `read_request` looks at this many, for cache markers, and at the first entry
_MAX_TRIES = 200  # to find those; an entry with very many blocks is not worth the search
_KEY = re.compile(r'[{,] ?"(\w+)": ?')
_NEXT_KEY = re.compile(r',\s*"')


def read_request_text(text: str) -> tuple[Request, Dialect]:
    """Give what ``read_request`` gives, but with a long history left as ``JsonText``."""
    body, key, history = split(text)
    if history is None:
        return read_request(body)
    if ends := _first_and_last_entries(history.text):
        request, dialect = read_request({**body, key: ends})
        if request.messages == ends and not body.get("extra_body"):  # the dialect took the list as it is
            request.messages = history
            return request, dialect
    return read_request({**body, key: history.load()})


def _first_and_last_entries(array: str) -> list[Any]:
    """Parse the first entry of a JSON array and the last few. Give ``[]`` if they are not easy to find."""
    first, first_end = _value_at(array, 1)
    last: list[Any] = []
    start = end = len(array) - 1
    for _ in range(_MAX_TRIES):
        start = array.rfind('{"', first_end, start)
        if start < 0 or not first_end:
            break
        comma = start - 2 if array[start - 1] == " " else start - 1
        entry, entry_end = _value_at(array, start) if array[comma] == "," else (None, 0)
        if entry_end == end:  # an object inside an entry closes before the entry does
            last, end = [entry, *last], comma
            if len(last) == _LAST_ENTRIES:
                return [first, *last]
    return []


def _value_at(text: str, start: int) -> tuple[Any, int]:
    """The JSON value at ``start`` and its end, which is 0 if there is none."""
    try:
        return parse_json_at(text, start)
    except (ValueError, RecursionError):
        return None, 0


def split(text: str) -> tuple[Fields, str, JsonText | None]:
    """Parse a body except for its message list, which grows on every call and is mostly in the memo.

    Return the body with that list emptied, the list's key, and the list as unparsed JSON. If the text is not
    laid out as expected, return ``(the whole parsed body, "", None)``.
    """
    check_size(len(text))
    head, key, start = _members(text, 0, HISTORY_KEYS)
    if key:
        # The message list ends at the first `]` that is followed only by members and the body's last `}`.
        for list_end in _list_ends(text, start):
            tail, _, end = _members(text, list_end, ())
            if end == len(text) - 1 and text[end] == "}":
                return {**head, key: [], **tail}, key, JsonText(text[start:list_end])
            if text.startswith(",", end):  # a member that is not laid out as expected
                break
    return as_fields(JsonText(text).load()), "", None


def _list_ends(text: str, position: int) -> Iterator[int]:
    """The places after a `]` where a member or the body's end follows. ``find`` is faster than a pattern."""
    last = len(text) - 1
    while position := text.find("]", position, last) + 1:
        if position == last or (text[position] == "," and _NEXT_KEY.match(text, position)):
            yield position


def _members(text: str, position: int, list_keys: tuple[str, ...]) -> tuple[Fields, str, int]:
    """Parse an object's members from ``position`` until they end, or a list under ``list_keys`` starts.

    Return the members, that list's key or ``""``, and the position at which we stopped.
    """
    members: Fields = {}
    while member := _KEY.match(text, position):
        if member[1] in list_keys and text.startswith("[", member.end()):
            return members, member[1], member.end()
        try:
            members[member[1]], position = parse_json_at(text, member.end())
        except (ValueError, RecursionError):
            break
    return members, "", position
