"""Read entries as items, and their content as parts.

The dialects agree on enough about messages that one reader serves them all. Any other entry, and each block,
is read by the first dialect that recognises it.
"""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from ...errors import MALFORMED, ShapeError, check_count, located
from ..items import ASSISTANT, SYSTEM, TOOL, UNKNOWN, USER, Item, Part, Text
from ..items.values import Fields, as_fields, as_list, as_text, check_sharing, unwrap
from . import ollama
from .anthropic import system_settings
from .chat import model_parts
from .dialect import BlockReader, Nesting, Result, flatten, opaque, read_payload, tool_result
from .genai import text_first
from .responses import opaque_item, reference
from .table import DIALECTS, merge

_ROLES: dict[Any, str] = {
    "system": SYSTEM,
    "developer": SYSTEM,
    "user": USER,
    "assistant": ASSISTANT,
    "model": ASSISTANT,
    "tool": TOOL,
    "function": TOOL,
}


def read_entries(
    entries: list[Any], items: list[Item], first_index: int = 0, *, is_bounded: bool = False
) -> list[Item]:
    """Add the entries of a message list to ``items``. An error names the entry's place in the list."""
    index = first_index
    check_count(index + len(entries))
    if not is_bounded:  # `is_bounded` says that the caller has already checked their size
        check_sharing(entries)
    try:
        for entry in entries:
            if type(entry) is not dict:
                entry = as_fields(entry)
            role = _ROLES.get(entry.get("role"))
            if role is None and "parts" in entry and not entry.get("role"):  # Gemini's default
                role = USER
            if role is None or ("type" in entry and entry["type"] not in (None, "message")):
                _append_item(items, _other_entry(entry))
            elif role == ASSISTANT:
                _append_item(items, _model_turn(entry))
            else:
                _read_message(role, entry, items)
            index += 1
    except MALFORMED as error:
        raise located(error, f"item {index}") from None
    return items


def read_instructions(instructions: Any) -> list[Item]:
    """Read instructions given outside the message list as one system item, or as none if they are empty."""
    try:
        check_sharing(instructions)
        parts = flatten(read_content(instructions))
    except MALFORMED as error:
        raise located(error, "instructions") from None
    return [Item(SYSTEM, parts)] if parts and parts != [Text("")] else []


def _append_item(items: list[Item], item: Item) -> None:
    """Add ``item`` to ``items``. If it and the last item are by the same model, merge them into one turn."""
    if item.role == ASSISTANT and items and items[-1].role == ASSISTANT and items[-1].name == item.name:
        items[-1].parts.extend(item.parts)
    else:
        items.append(item)


def split_open_turn(items: list[Item]) -> tuple[list[Item], list[Item]]:
    """Split off the model turns at the end of ``items``. They are *open*: the next entry may add to them."""
    closed = len(items)
    while closed and items[closed - 1].role == ASSISTANT:
        closed -= 1
    return items[:closed], items[closed:]


def _other_entry(entry: Fields) -> Item:
    kind = unwrap(entry.get("type"))
    if kind is not None and kind != "message":
        for read in ENTRIES.get(as_text(kind), ()):
            if (item := read(entry)) is not None:
                return item
        return opaque_item(UNKNOWN, entry)
    if as_text(entry.get("role")):
        return opaque_item(UNKNOWN, entry)
    if kind is None and entry.get("id") and "content" not in entry:  # a reference may omit its type
        return reference(entry)
    raise ShapeError("a message has no role")


def _model_turn(message: Fields) -> Item:
    """Read a model's message. Results of tools that the provider ran stay inside the turn, as parts."""
    content = message.get("content")
    parts: list[Part]
    if (blocks := message.get("parts")) is not None:
        parts = text_first(flatten(read_content(blocks)), blocks)
    elif type(content) is str:
        parts = [Text(content)]
    else:
        parts = [] if content is None else flatten(read_content(content))
    if "thinking" in message:
        parts = ollama.thinking(message) + parts
    name = message.get("name")
    return Item(ASSISTANT, model_parts(message, parts), "" if name is None else as_text(name))


def _read_message(role: str, message: Fields, items: list[Item]) -> None:
    content, blocks = message.get("content"), message.get("parts")
    if role == TOOL and blocks is None and ("tool_call_id" in message or type(content) is not list):
        items.append(tool_result(message.get("tool_call_id"), read_payload(read_content, content)))
        return
    parts: list[Part] = []
    if type(content) is str and blocks is None:
        parts.append(Text(content))
    else:
        count = len(items)
        for piece in read_content(content if blocks is None else blocks):
            if isinstance(piece, Item):
                items.append(piece)
            else:
                parts.append(piece)
        if len(items) > count:
            if not parts:
                return
            role = USER if role == TOOL else role
    if "images" in message:
        parts += ollama.images(message)
    if role == SYSTEM:
        parts += system_settings(message)
    name = message.get("name")
    items.append(Item(role, parts, "" if name is None else as_text(name)))


def read_content(content: Any) -> list[Part | Item]:
    """A string, one block or a list of blocks."""
    if type(content) is not list:
        content = unwrap(content)
        if type(content) is str:
            return [Text(content)]
        if type(content) is dict:
            content = [content]
        content = as_list(content)
    pieces: list[Part | Item] = []
    for block in content:
        if type(block) is not dict:
            if isinstance(block, str):
                pieces.append(Text(as_text(block)))
                continue
            block = as_fields(block)
        kind = block.get("type")
        for read in BY_TYPE.get(kind, ()) if type(kind) is str else _other_readers(block):
            if (known := read(block)) is not None:
                pieces += known
                break
        else:
            pieces += opaque(block)
    return pieces


def _other_readers(block: Fields) -> list[BlockReader]:
    kind = unwrap(block.get("type"))
    if kind is not None:
        return BY_TYPE.get(kind, []) if type(kind) is str else []
    return [read for key, value in block.items() if value is not None for read in BY_FIELD.get(key, ())]


def bind(
    table: Mapping[str, Callable[[Fields], Result] | Nesting[Result]],
) -> dict[str, Callable[[Fields], Result]]:
    """Return a dialect's table, with ``read_content`` bound to the reader inside each ``Nesting``."""
    return {
        name: partial(reader.read, read_content) if isinstance(reader, Nesting) else reader
        for name, reader in table.items()
    }


# Some dialects name a block by its `type`, and some by its one field.
BY_TYPE = merge(bind(dialect.blocks_by_type) for dialect in DIALECTS)
BY_FIELD = merge(bind(dialect.blocks_by_field) for dialect in DIALECTS)
# The entries that are not messages, by their `type`.
ENTRIES = merge(bind(dialect.entries) for dialect in DIALECTS)
