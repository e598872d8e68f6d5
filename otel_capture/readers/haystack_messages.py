"""Convert Haystack's messages and tools, recorded as JSON or as a ``repr``, to the conventions' form."""

from collections.abc import Callable
from typing import Any

from ..calls.items.values import Fields, as_fields, as_list, as_text, optional_fields
from ..errors import IncompleteError

# Each key is a field that only one kind of part has. Media is missing, as Haystack records only its size.
_PARTS: dict[str, Callable[[Fields], Fields]] = {
    "text": lambda part: {"type": "text", "content": part["text"]},
    "reasoning_text": lambda part: {"type": "reasoning", "content": part["reasoning_text"]},
    "tool_name": lambda part: {
        "type": "tool_call",
        "id": _responses_id(part) or part.get("id"),
        "name": part["tool_name"],
        "arguments": part["arguments"],
    },
    "origin": lambda part: {
        "type": "tool_call_response",
        "id": _responses_id(part["origin"]) or part["origin"].get("id"),
        "response": list(map(_part, part["result"])) if type(part["result"]) is list else part["result"],
    },
}


def fields_of(message: Any) -> Fields:
    return {key.lstrip("_"): value for key, value in as_fields(message).items()}


def as_made(message: Fields) -> Fields:
    """Convert a message, keeping its parts in Haystack's order."""
    parts = list(map(_part, as_list(message.get("content"))))
    return {"role": message.get("role"), "name": message.get("name"), "parts": parts}


def as_sent(message: Fields) -> list[Fields]:
    """Convert a message to the entries that Haystack sends. For Responses, text follows the tool calls."""
    made = as_made(message)
    if not any(_responses_id(_bare(part)) for part in as_list(message.get("content"))):
        return [made]
    texts = [part for part in made["parts"] if part["type"] == "text"]
    others = [part for part in made["parts"] if part["type"] != "text"]
    return [{**made, "parts": parts} for parts in (others, texts) if parts]


def model_of(message: Fields) -> str:
    return as_text(optional_fields(message.get("meta")).get("model"))


def _part(value: Any) -> Fields:
    part = _bare(value)
    for field, read in _PARTS.items():
        if field in part:
            return read(part)
    raise IncompleteError("a part was not recorded")


def _bare(value: Any) -> Fields:
    """Unwrap a part. In JSON, every part but text is nested under its kind: ``{"tool_call": {...}}``."""
    part = as_fields(value)
    return part if len(part) != 1 or "text" in part else as_fields(*part.values())


def _responses_id(call: Fields) -> Any:
    """Return the call id from the Responses API, if there is one. Such a call's ``id`` is the entry's id."""
    return optional_fields(call.get("extra")).get("call_id")


def tools_of(value: Any) -> list[Fields]:
    """Read a list of tools and toolsets, or one toolset. Haystack records their constructors' arguments."""
    tools: list[Fields] = []
    for entry in map(as_fields, [value] if type(value) is dict else as_list(value)):
        fields = as_fields(entry.get("data", entry))
        if "name" in fields:
            tools.append({key: fields.get(key) for key in ("name", "description", "parameters")})
        else:
            tools += tools_of(fields["tools"]) if "tools" in fields else [fields]
    return [{"type": "function", **tool} for tool in tools]
