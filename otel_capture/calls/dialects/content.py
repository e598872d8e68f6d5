"""Turn a message's content into parts. The first dialect that recognises a block reads it."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from ..items import Item, Part, Text
from ..items.values import Fields, as_fields, as_list, as_text, unwrap
from .blocks import BlockReader, Nesting, Result, opaque
from .table import DIALECTS, merge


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
