"""Read a provider's own request or reply body, which some libraries record whole as JSON."""

import json
import re
from typing import Any

from ..dialects import read_reply, read_request
from ..items import Reply, Request
from ..items.canonical import JsonText
from ..items.errors import check_size
from ..items.values import Fields, as_fields, as_list

_HISTORY_KEYS = ("messages", "input")
_KEY = re.compile(r'[{,] ?"(\w+)": ?')
_LIST_END = re.compile(r'\](?=,\s*"|}\Z)')
_decode = json.JSONDecoder().raw_decode


def request(text: str) -> Request | None:
    """``None`` for a body without messages, such as that of a plain text completion."""
    body, key, history = split(text)
    if body.keys().isdisjoint((*_HISTORY_KEYS, "previous_response_id")):
        return None
    found, _ = read_request(body)
    if history is not None and found.messages == [] and key not in (body.get("extra_body") or ()):
        found.messages = history
    return found


def reply(body: Any) -> Reply | None:
    body = as_fields(body)
    choices = [as_fields(choice) for choice in as_list(body.get("choices"))]
    if any("message" not in choice for choice in choices):
        return None
    found, _ = read_reply(body)
    if not all(choice.get("finish_reason") for choice in choices):  # what an abandoned stream left
        found.choices = []
    return found


def split(text: str) -> tuple[Fields, str, JsonText | None]:
    """Parse a body except for its message list, which grows on every call and is mostly in the memo.

    Return the body with that list emptied, the list's key, and the list as unparsed JSON. If the text is not
    laid out as expected, return ``(the whole parsed body, "", None)``.
    """
    check_size(len(text))
    head, key, start = _members(text, 0, _HISTORY_KEYS)
    if key:
        # The message list ends at the first `]` that is followed only by members and the body's last `}`.
        for bracket in _LIST_END.finditer(text, start):
            tail, _, end = _members(text, bracket.end(), ())
            if end == len(text) - 1 and text[end] == "}":
                return {**head, key: [], **tail}, key, JsonText(text[start : bracket.end()])
            if text.startswith(",", end):  # a member that is not laid out as expected
                break
    return as_fields(JsonText(text).load()), "", None


def _members(text: str, position: int, list_keys: tuple[str, ...]) -> tuple[Fields, str, int]:
    """Parse an object's members from ``position`` until they end, or a list under ``list_keys`` starts.

    Return the members, that list's key or ``""``, and the position at which we stopped.
    """
    members: Fields = {}
    while member := _KEY.match(text, position):
        if member[1] in list_keys and text.startswith("[", member.end()):
            return members, member[1], member.end()
        try:
            members[member[1]], position = _decode(text, member.end())
        except (ValueError, RecursionError):
            break
    return members, "", position
