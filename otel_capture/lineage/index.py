"""Recent calls as digests and sizes, bounded in bytes, least recently used out first.

Requests are paths in one tree of items, so calls share their prefix. Not thread-safe.
"""

from collections import OrderedDict
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

from ..digests.chain import EMPTY, Instructions, Prefix
from ..digests.item import ItemDigest
from ..digests.render import Render
from .verdict import Earlier, Extent, Origin

# Upper bounds on what the objects below cost in CPython, with their share of the tables.
_NODE_BYTES, _RECORD_BYTES, _CHOICE_BYTES, _KEY_BYTES = 520, 1100, 200, 300
# A search reads only the latest calls under a crowded key, and those of its own conversation and trace.
_MAX_SCAN, _MAX_SCOPE_SCAN = 64, 256


@dataclass(slots=True, eq=False)
class Node:
    """The first ``count`` items of some request, exactly as they were sent."""

    before: "Node | None"
    item: ItemDigest
    key: tuple[bytes, int]
    count: int
    instructions: int  # how many of them are leading system items
    dialogue: int  # a mark of the others, as the fingerprints see them
    chars: int
    media: int
    blocks: int
    users: int = 0  # the nodes after it and the calls that end at it
    measured: tuple[bytes, int] | None = None  # a call's render digest and input tokens, if one ended here

    @property
    def extent(self) -> Extent:
        return Extent(self.count, self.chars, self.media, self.blocks)

    def ancestor(self, count: int) -> "Node":
        node = self
        while node.count > count and node.before is not None:
            node = node.before
        return node

    def items_after(self, count: int) -> list[ItemDigest]:
        items, node = [], self
        while node.count > count and node.before is not None:
            items.append(node.item)
            node = node.before
        return items[::-1]


@dataclass(slots=True)
class Choice:
    """One of a reply's choices, up to its last model turn."""

    first: ItemDigest
    last: ItemDigest
    length: int
    history: bytes
    assistant: bytes | None  # None where the client will have to invent call ids


@dataclass(slots=True, eq=False)
class Record:
    origin: Origin
    conversation: str
    request: Node
    render: Render | None  # None: the call could not be read
    choices: tuple[Choice, ...] = ()
    response_id: str = ""
    previous_response_id: str = ""
    outer_instructions: ItemDigest = EMPTY.item
    prefilled: bool = False
    input_tokens: int | None = None
    chars: int = 0  # of its context, with what the server holds
    reply_chars: int = 0
    parent: Origin | None = None
    depth: int | None = None
    family: int = 0  # the span id of its earliest known ancestor
    keys: tuple[Hashable, ...] = ()
    size: int = 0
    note: Any = None
    serial: int = 0
    instructions: Instructions = field(default_factory=lambda: EMPTY.instructions)

    def facts(self) -> Earlier:
        return Earlier(
            self.origin,
            self.render,
            self.request.extent,
            self.input_tokens,
            self.note,
            self.instructions,
            self.serial,
        )

    def scopes(self) -> tuple[Hashable, ...]:
        trace = ("trace", self.origin.trace_id)
        return (trace, ("conversation", self.conversation)) if self.conversation else (trace,)

    def is_near(self, other: "Record") -> bool:
        """Whether the two are of one conversation or trace."""
        return self.origin.trace_id == other.origin.trace_id or self.shares_conversation(other)

    def shares_conversation(self, other: "Record") -> bool:
        return bool(self.conversation) and self.conversation == other.conversation


class Index:
    def __init__(self, max_bytes: int) -> None:
        self.max_bytes = max_bytes
        self.clear()

    def clear(self) -> None:
        self.root = Node(None, EMPTY.item, (EMPTY.source, 0), 0, 0, 0, 0, 0, 0, users=1)
        self._nodes = {self.root.key: self.root}
        self._records: OrderedDict[Record, None] = OrderedDict()
        # Most keys have one call. A list around it would be one more object for the collector to visit.
        self._by_key: dict[Hashable, Record | list[Record]] = {}
        self._bytes = 0

    def intern(self, prefix: Prefix) -> Node:
        """The node of ``prefix``. A record that ends at it must be added next."""
        missing = []
        while (node := self._nodes.get((prefix.source, prefix.serialization))) is None:
            missing.append(prefix)
            prefix = prefix.before or EMPTY
        for prefix in reversed(missing):
            instructions, key = prefix.instructions.count, (prefix.source, prefix.serialization)
            dialogue = hash((node.dialogue, prefix.item.forgiving)) if prefix.count > instructions else 0
            node.users += 1
            node = Node(
                node,
                prefix.item,
                key,
                prefix.count,
                instructions,
                dialogue,
                prefix.chars,
                prefix.media,
                prefix.blocks,
            )
            self._nodes[key] = node
            self._bytes += _NODE_BYTES + prefix.item.size
        return node

    def find(self, key: Hashable, asker: Record) -> tuple[list[Record], bool]:
        """The calls under ``key`` that are of no other conversation, and whether that is all of them."""
        records = self._by_key.get(key)
        if records is None:
            return [], True
        if isinstance(records, Record):
            records = [records]
        whole = len(records) <= _MAX_SCAN
        if not whole:
            near = [r for scope in asker.scopes() for r in self.latest(scope) if key in r.keys]
            records = list(dict.fromkeys(near + records[-_MAX_SCAN:]))
        own = asker.conversation
        return [r for r in records if not own or not r.conversation or r.conversation == own], whole

    def latest(self, scope: Hashable) -> list[Record]:
        records = self._by_key.get(scope, [])
        return [records] if isinstance(records, Record) else records[-_MAX_SCOPE_SCAN:]

    def touch(self, record: Record) -> None:
        self._records.move_to_end(record)

    def add(self, record: Record) -> None:
        record.size = _RECORD_BYTES + _KEY_BYTES * len(record.keys)
        record.size += len(record.conversation + record.response_id + record.previous_response_id) * 4
        for choice in record.choices:
            record.size += _CHOICE_BYTES + choice.last.size + (choice.first.size if choice.length > 1 else 0)
        record.request.users += 1
        self._records[record] = None
        self._bytes += record.size
        self._file(record, record.keys)

    def keep(self, serial: int, note: Any, size: int, keys: tuple[Hashable, ...]) -> None:
        for record in self.latest(("serial", serial)):
            size += _KEY_BYTES * len(keys)
            record.note, record.keys, record.size = note, record.keys + keys, record.size + size
            self._bytes += size
            self._file(record, keys)

    def _file(self, record: Record, keys: tuple[Hashable, ...]) -> None:
        for key in keys:
            if (others := self._by_key.setdefault(key, record)) is record:
                continue
            if isinstance(others, Record):
                self._by_key[key] = [others, record]
            else:
                others.append(record)
        while self._bytes > self.max_bytes and self._records:
            self._evict(self._records.popitem(last=False)[0])

    def _evict(self, record: Record) -> None:
        self._bytes -= record.size
        for key in record.keys:
            records = self._by_key[key]
            if isinstance(records, Record) or len(records) == 1:
                del self._by_key[key]
            else:
                records.remove(record)
        node = record.request
        node.users -= 1
        while not node.users and node.before is not None:
            del self._nodes[node.key]
            self._bytes -= _NODE_BYTES + node.item.size
            node = node.before
            node.users -= 1
