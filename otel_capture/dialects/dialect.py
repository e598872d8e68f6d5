"""What a dialect tells the rest of the package."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from ..items import Item, Reply, Request
from ..items.values import Fields, optional_fields, unwrap
from .blocks import BlockReader, Nesting, Pieces

EntryReader = Callable[[Fields], Item | None]


@dataclass(frozen=True, slots=True)
class Dialect:
    """Every function here gives None for a value that is not of its dialect."""

    provider: str = ""  # the usual `gen_ai.provider.name`
    operation: str = "chat"
    reads_other_requests: bool = False  # others' can look the same, so only a reply tells the provider
    blocks_by_type: Mapping[str, BlockReader | Nesting[Pieces | None]] = field(default_factory=dict)
    blocks_by_field: Mapping[str, BlockReader | Nesting[Pieces | None]] = field(default_factory=dict)
    # The entries that are not messages.
    entries: Mapping[str, EntryReader | Nesting[Item | None]] = field(default_factory=dict)
    tool: Callable[[Fields], list[Fields] | None] = lambda definition: None
    request: Callable[[Fields], Request | None] = lambda body: None
    reply: Callable[[Fields], Reply | None] = lambda body: None
    # Where the body holds render options: a field, or a field inside one, and the option's name.
    options: Mapping[str, str | Mapping[str, str]] = field(default_factory=dict)
    not_options: tuple[str, ...] = ()  # its fields that have the name of another dialect's option


def function_tool(definition: Fields, schema_key: str) -> Fields:
    """A function's definition in the form that all dialects share."""
    tool = {key: value for key, value in definition.items() if key not in ("type", schema_key)}
    return {**tool, "parameters": definition.get(schema_key)}


def dig(value: Any, *path: str) -> Any:
    for key in path:
        value = optional_fields(value).get(key)
    return unwrap(value)


def total(*counts: int | None) -> int | None:
    """The sum of the counts, if the first is known."""
    return None if counts[0] is None else sum(count or 0 for count in counts)


def is_unfinished(fields: Fields, reason_key: str) -> bool:
    """A stream's accumulator has the field for the finish reason, and nothing in it yet."""
    return reason_key in fields and fields[reason_key] is None
