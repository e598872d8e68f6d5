"""The ``Dialect`` record that each dialect's module fills in, and helpers for writing one."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from ..items import Item, Reply, Request
from ..items.values import Fields, optional_fields, unwrap
from .blocks import BlockReader, Nesting, Pieces

EntryReader = Callable[[Fields], Item | None]


@dataclass(frozen=True, slots=True)
class Dialect:
    """How to read one API's format. Each function returns ``None`` for a value in another format."""

    provider: str = ""  # the usual `gen_ai.provider.name`
    operation: str = "chat"
    # Other providers' requests can have the same shape, so only the reply shows who the provider is.
    reads_other_requests: bool = False
    # Readers of blocks, by the block's `type`; or, for blocks without one, by a field such as `toolUse`.
    blocks_by_type: Mapping[str, BlockReader | Nesting[Pieces | None]] = field(default_factory=dict)
    blocks_by_field: Mapping[str, BlockReader | Nesting[Pieces | None]] = field(default_factory=dict)
    # Readers of the entries that are not messages, by `type`, such as `function_call`.
    entries: Mapping[str, EntryReader | Nesting[Item | None]] = field(default_factory=dict)
    tool: Callable[[Fields], list[Fields] | None] = lambda definition: None
    request: Callable[[Fields], Request | None] = lambda body: None
    reply: Callable[[Fields], Reply | None] = lambda body: None
    # Maps a body's fields to our names for render options. A nested mapping reads a nested field:
    # `{"text": {"format": "response_format"}}` takes that option from `body["text"]["format"]`.
    options: Mapping[str, str | Mapping[str, str]] = field(default_factory=dict)
    not_options: tuple[str, ...] = ()  # fields that are options only in another dialect, such as `prompt`


def function_tool(definition: Fields, schema_key: str) -> Fields:
    """A function's definition in the form that all dialects share."""
    tool = {key: value for key, value in definition.items() if key not in ("type", schema_key)}
    return {**tool, "parameters": definition.get(schema_key)}


def dig(value: Any, *path: str) -> Any:
    """Follow ``path`` through nested objects. Return ``None`` if a field on the way is missing."""
    for key in path:
        value = optional_fields(value).get(key)
    return unwrap(value)


def total(*counts: int | None) -> int | None:
    """Add up the counts. Return ``None`` if the first is unknown; a later unknown one counts as 0."""
    return None if counts[0] is None else sum(count or 0 for count in counts)


def known_total(*counts: int | None) -> int | None:
    """Add up counts of which a server leaves out those that are 0. Return ``None`` if all are unknown."""
    known = [count for count in counts if count is not None]
    return sum(known) if known else None


def is_unfinished(fields: Fields, reason_key: str) -> bool:
    """Whether the finish reason is present but ``None``, as in a stream that has not ended."""
    return reason_key in fields and fields[reason_key] is None
