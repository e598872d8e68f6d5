"""Lists that a convention flattened into one attribute for each field of each element."""

from collections.abc import Mapping
from typing import Any

from ..calls.items.values import Fields
from ..errors import IncompleteError


def elements(fields: Mapping[str, Any], name: str) -> list[Fields]:
    """The list ``name``: ``name.1.role`` is the field ``role`` of its second element."""
    prefix = name + "."
    found: dict[int, Fields] = {}
    for key, value in fields.items():
        if key.startswith(prefix):
            index, _, field = key[len(prefix) :].partition(".")
            if index.isdecimal():
                found.setdefault(int(index), {})[field] = value
    if found and max(found) >= len(found):
        raise IncompleteError("an element of a list is missing")
    return [found[index] for index in range(len(found))]


def chat_call(call_id: Any, name: Any, arguments: Any) -> Fields:
    """A tool call as Chat Completions has it."""
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}
