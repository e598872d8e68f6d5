"""Messages as items. The dialects agree on enough here that one reader serves them all."""

from collections.abc import Callable
from typing import Any

from ..errors import ShapeError, check_count, located
from ..items import ASSISTANT, SYSTEM, TOOL, UNKNOWN, USER, Item, Part, Text, append_item
from ..values import Fields, as_fields, as_text
from .blocks import flatten, read_content, read_payload, tool_result
from .chat import model_parts
from .genai import text_first
from .responses import opaque_item

# Filled from the dialects' tables: the entries that are not messages, by their `type`.
ENTRIES: dict[str, Callable[[Fields], Item]] = {}

_ROLES = {
    "system": SYSTEM,
    "developer": SYSTEM,
    "user": USER,
    "assistant": ASSISTANT,
    "model": ASSISTANT,
    "tool": TOOL,
    "function": TOOL,
}


def read_entries(entries: list[Any], items: list[Item], first_index: int = 0) -> list[Item]:
    """Add the entries of a message list to ``items``. An error names the entry's place in the list."""
    check_count(first_index + len(entries))
    for index, entry in enumerate(entries, first_index):
        try:
            _read_entry(entry if type(entry) is dict else as_fields(entry), items)
        except (TypeError, ValueError, LookupError, AttributeError, RecursionError) as error:
            raise located(error, f"item {index}") from None
    return items


def read_instructions(instructions: Any) -> list[Item]:
    """Instructions given outside the list: item 0, unless there are none."""
    try:
        parts = flatten(read_content(instructions))
    except (TypeError, ValueError, LookupError, AttributeError, RecursionError) as error:
        raise located(error, "instructions") from None
    return [Item(SYSTEM, parts)] if parts and parts != [Text("")] else []


def _read_entry(entry: Fields, items: list[Item]) -> None:
    kind, said_role = entry.get("type"), entry.get("role")
    if kind is not None and kind != "message":
        read = ENTRIES.get(as_text(kind))
        append_item(items, read(entry) if read else opaque_item(UNKNOWN, entry))
    elif said_role in _ROLES:
        _read_message(_ROLES[said_role], entry, items)
    elif as_text(said_role):
        items.append(opaque_item(UNKNOWN, entry))
    elif "parts" in entry:  # Gemini's default
        _read_message(USER, entry, items)
    elif kind is None and entry.get("id") and "content" not in entry:  # a reference may omit its type
        append_item(items, ENTRIES["item_reference"](entry))
    else:
        raise ShapeError("a message has no role")


def _read_message(role: str, message: Fields, items: list[Item]) -> None:
    content, blocks = message.get("content"), message.get("parts")
    if role == TOOL and blocks is None and ("tool_call_id" in message or type(content) is not list):
        items.append(tool_result(message.get("tool_call_id"), read_payload(content)))
        return
    name = as_text(message["name"]) if "name" in message else ""
    parts: list[Part]
    if type(content) is str and blocks is None:
        parts = [Text(content)]
    elif role == ASSISTANT:  # the results of tools that the provider ran stay in the turn
        if blocks is None:
            parts = [] if content is None else flatten(read_content(content))
        else:
            parts = flatten(read_content(blocks))
            if blocks and type(blocks[0]) is not str and "type" in as_fields(blocks[0]):
                parts = text_first(parts)
    else:
        parts, count = [], len(items)
        for piece in read_content(content if blocks is None else blocks):
            if isinstance(piece, Item):
                items.append(piece)
            else:
                parts.append(piece)
        if len(items) > count:
            if not parts:
                return
            role = USER if role == TOOL else role
    if role == ASSISTANT:
        append_item(items, Item(role, model_parts(message, parts), name))
    else:
        items.append(Item(role, parts, name))
