"""Store recent calls as digests and sizes, find them by key, and stay within a byte limit. Not thread-safe.

The ``Index`` has a ``Record`` of each call, and keeps the call's items in its ``DialogueStore``.

A call is *open* until another call continues it. The least recently used call is evicted first. But
continued calls get at most a quarter of a full index, so one long run cannot push out the latest calls of
other runs.
"""

from collections import OrderedDict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from ...calls.call import Call
from ...calls.digests.chain import EMPTY, Instructions, Prefix, flatten_instructions
from ...calls.digests.incremental import render_bytes
from ...calls.digests.item import ItemDigest, identity_of, size_of
from ...calls.digests.plain_tuples import Flat, flattener, getter
from ...calls.digests.render import Render
from .verdict import Earlier, Extent, Origin

# The kinds of key. A key is the hash of a kind and a value; the comments say what the value is.
(
    TRACE,
    CONVERSATION,  # the conversation id, or "" for a call without one
    UNREADABLE,  # no value; marks a call whose request could not be read
    REQUEST,  # the items as they were sent, and the previous response id
    DIALOGUE,  # the request's dialogue, and also the dialogue up to the reply's last turn
    RESPONSE,  # the response id
    HISTORY,  # the request and its reply together
    REPLY,
    PART,  # a part of a reply that may come back without the rest: see `search._by_part`
    ANSWERED,  # an item of the tail, if the call got a reply
    RAREST,  # the last rare item before the tail, if every item of the tail was seen before
    ORPHAN,  # the first dialogue item of a call that has a turn, but no parent that we found
    UNSEEN,  # the first dialogue item and the item count of a call with the status `unknown`
    KEPT,  # a hash that was passed to `Lineage.keep`
    TOKENS,  # the span id or the conversation id of a call with token ids: see `history/tokens.py`
) = range(15)


def key(kind: int, value: object = None) -> int:
    return hash((kind, value))


def reply_keys(turn: ItemDigest) -> tuple[int, ...]:
    """Return the keys of the calls whose reply may be ``turn``, with its tool call ids or without."""
    with_ids = key(REPLY, turn.forgiving)
    return (with_ids,) if turn.forgiving == turn.anonymous else (with_ids, key(REPLY, turn.anonymous))


@dataclass(slots=True, eq=False)
class Record:
    """One call in the index. Its dialogue is in the ``DialogueStore``, under ``serial``.

    The fields are plain values and tuples, so the index can store the record as a tuple that the garbage
    collector stops tracking.
    """

    serial: int
    span: Flat  # an `Origin`
    conversation: str
    keys: tuple[int, ...]
    trace: int = 0  # the key of its trace in the index
    render: int = 0  # the key of its render in the index; 0 if the call could not be read
    instruction_items: tuple[Flat, ...] = ()
    instructions: int = 0  # hash of the instructions' digest
    instructions_identity: int = 0  # hash of the instructions exactly as sent, and their key in the index
    # digest of the instructions that the server does not carry to the next call
    outer_instructions: bytes = b""
    outer_chars: int = 0
    # For each of the reply's alternatives: its first item, its last turn, and how many items they span.
    choices: tuple[tuple[Flat, Flat, int], ...] = ()
    extent: Flat = (0, 0, 0, 0)
    identity: int = 0  # hash of the instructions and dialogue exactly as sent
    # Hashes of the dialogue exactly as sent, of the dialogue as fingerprints see it, and of its first item.
    dialogue_identity: int = 0
    dialogue: int = 0
    opening: int = 0
    setting: int = 0  # hash of the render and instructions
    is_prefilled: bool = False
    is_verbatim: bool = False
    stores_tools: bool = False  # the server keeps the tools for a call that continues this one
    input_tokens: int | None = None
    is_summed: bool = False
    backend: int = 0  # hash of the server's address, and of the backend that it chose if it is a gateway
    chars: int = 0  # the size of the prompt, including any history that the server holds
    reply_chars: int = 0
    parent: Flat | None = None  # an `Origin`
    parent_identity: int = 0
    depth: int | None = None
    family: int = 0  # the serial number of its earliest known ancestor
    size: int = 0

    @property
    def origin(self) -> Origin:
        return Origin._make(self.span)

    def shares_conversation(self, other: "Record") -> bool:
        return bool(self.conversation) and self.conversation == other.conversation


flatten_record = flattener(Record)
keys_of = getter(Record, "keys")


def new_record(serial: int, call: Call, origin: Origin, conversation: str) -> Record:
    """Start a record with what is known even if the request is unreadable."""
    trace = key(TRACE, None if call.is_in_process_trace else origin.trace_id)
    keys = trace, key(CONVERSATION, conversation)
    return Record(serial, tuple(origin), conversation, keys, trace=trace, family=serial)


def fill_record(record: Record, call: Call, request: Prefix, render: Render) -> None:
    """Add the digests and sizes of a readable call to its record."""
    instructions = request.instructions
    record.instruction_items = instructions.items
    record.instructions = hash(instructions.digest)
    record.instructions_identity = hash(tuple(map(identity_of, instructions.items)))
    record.outer_instructions = call.outer_instructions.strict
    record.outer_chars = call.outer_instructions.chars
    record.extent = request.count, request.chars, request.media, request.blocks
    record.identity = hash((request.identity, record.instructions_identity))
    record.dialogue_identity = request.identity
    record.dialogue = request.dialogue
    record.opening = request.opening
    record.setting = hash((render.digest, instructions.digest))
    record.is_prefilled = call.request is not request
    record.is_verbatim = call.is_verbatim
    record.is_summed = call.is_summed
    record.stores_tools = call.stores_tools
    record.input_tokens = call.request_tokens
    record.chars = request.chars
    record.backend = hash((call.server, call.cache_receipt.backend if call.cache_receipt else ""))
    record.reply_chars = call.replies[0].chars - request.chars if call.replies else 0
    for reply in call.replies:
        assert reply.turn is not None
        items = reply.items_from(request.count)
        length = reply.turn.index - request.count + 1
        record.choices += ((items[0], items[length - 1], length),)


def key_of_request(call: Call, record: Record) -> int:
    return key(REQUEST, (record.identity, record.is_prefilled, call.previous_response_id))


# Upper bounds on what these cost in CPython, with their share of the tables.
_RECORD_BYTES, _CHOICE_BYTES, _KEY_BYTES, _INSTRUCTION_BYTES = 1400, 120, 130, 500
# The same for: a value's entries in two dicts, a node without items, and a pointer to an item.
_ENTRY_BYTES, _NODE_BYTES, _REFERENCE_BYTES = 200, 400, 8
_NO_NOTE = None, 0
_REMNANT_BYTES = 200
_REMNANTS_SHARE = 16  # remnants get at most one part in so many of the index


class Index:
    def __init__(self, max_bytes: int) -> None:
        self.max_bytes = max_bytes
        self.clear()

    def clear(self) -> None:
        self.dialogues = DialogueStore()
        self._renders = RefCounted()
        self._instructions = RefCounted()
        self._records: dict[int, Flat] = {}
        self._notes: dict[int, Flat] = {}  # a note, its bytes, and then its keys
        self._tokens: dict[int, Flat] = {}  # the same, where the note is the hashes of ids and a remnant
        self._remnants: OrderedDict[int, None] = OrderedDict()
        # Serial number -> the bytes that the call added, in order of eviction.
        self._open: OrderedDict[int, int] = OrderedDict()
        # The same for continued calls, with the serial number of the latest child.
        self._continued: OrderedDict[int, tuple[int, int]] = OrderedDict()
        # Key -> serial numbers. Most keys have one call, and the garbage collector skips a dict of ints.
        self._single: dict[int, int] = {}
        self._several: dict[int, dict[int, None]] = {}
        self._bytes = self._continued_bytes = 0

    def get(self, serial: int) -> Record | None:
        return Record(*self._records[serial]) if serial in self._records else None

    def record(self, serial: int) -> Record:
        return Record(*self._records[serial])

    def render(self, record: Record) -> Render:
        render: Render = self._renders.values[record.render]
        return render

    def as_earlier(self, record: Record) -> Earlier:
        return Earlier(
            Origin._make(record.span),
            self._renders.values.get(record.render),
            Extent._make(record.extent),
            record.input_tokens,
            self._notes.get(record.serial, _NO_NOTE)[0],
            Instructions(*self._instructions.values[record.instructions_identity]),
            record.serial,
            record.is_summed,
        )

    def count(self, wanted: int) -> int:
        return 1 if wanted in self._single else len(self._several.get(wanted, ()))

    def find(self, keys: tuple[int, ...]) -> Iterator[int]:
        """Yield the serial numbers of the calls that have all the keys, latest first.

        Only the calls under the least common key are scanned.
        """
        serial = self._single.get(keys[0])
        if serial:
            has_all = set(keys[1:]).issubset(keys_of(self._records[serial]))
            return iter((serial,) if has_all else ())
        postings: list[Any] = []
        for each in keys:
            posting = (self._single[each],) if each in self._single else self._several.get(each)
            if posting is None:
                return iter(())
            postings.append(posting)
        postings.sort(key=len)
        serials: Iterator[int] = reversed(postings[0])
        for posting in postings[1:]:
            serials = filter(posting.__contains__, serials)
        return serials

    def is_open(self, serial: int) -> bool:
        return serial in self._open

    def mark_continued(self, serial: int, child: int) -> None:
        if serial in self._open:
            added = self._open.pop(serial)
            self._continued_bytes += added
        else:
            added = self._continued.pop(serial)[0]
        self._continued[serial] = added, child

    def add(
        self,
        record: Record,
        render: Render | None = None,
        instructions: Instructions = EMPTY.instructions,
        path: Flat = (0, 0, [], None),
    ) -> None:
        """Store a call. ``path`` holds the arguments of ``DialogueStore.add`` after the first."""
        dialogues = self.dialogues
        before = self._bytes + dialogues.size
        if render is not None:
            record.render = id(render)
            if self._renders.hold(record.render, render):
                self._bytes += render_bytes(render)
        stored = self._instructions.values.get(record.instructions_identity)
        if stored is None:
            stored = dialogues.hold(instructions.items), *flatten_instructions(instructions)[1:]
            self._bytes += _instruction_bytes(instructions)
        self._instructions.hold(record.instructions_identity, stored)
        record.instruction_items = stored[0]
        dialogues.add(record.serial, *path)
        choices = []
        for first, last, length in record.choices:
            first, last = dialogues.hold((first, last))
            choices.append((first, last, length))
        record.choices = tuple(choices)
        record.size += _RECORD_BYTES + _CHOICE_BYTES * len(record.choices) + 4 * len(record.conversation)
        record.size += 8 * instructions.count + _KEY_BYTES * len(record.keys)
        self._bytes += record.size
        self._records[record.serial] = flatten_record(record)
        self._open[record.serial] = self._bytes + dialogues.size - before
        self._file(record.serial, record.keys)

    def keep(self, serial: int, note: Any, size: int, marks: Iterable[int]) -> None:
        """Attach a note and ``KEPT`` keys to a call, unless it was evicted or already has a note."""
        self._attach(self._notes, serial, note, size, {key(KEPT, mark) for mark in marks})

    def keep_tokens(self, serial: int, hashes: object, size: int, keys: set[int], remnant: int) -> None:
        """Attach the hashes of a call's token ids. ``remnant`` outlives the call, for ``has_evicted``."""
        self._attach(self._tokens, serial, (hashes, remnant), size, keys)

    def tokens(self, serial: int) -> Any:
        return self._tokens[serial][0][0]

    def last_with_tokens(self, serial: int) -> int:
        """Follow the latest child of each call from this one on, for as long as the child has token ids."""
        while serial in self._continued and self._continued[serial][1] in self._tokens:
            serial = self._continued[serial][1]
        return serial

    def has_evicted(self, remnants: Iterable[int]) -> bool:
        return bool(self._remnants) and not self._remnants.keys().isdisjoint(remnants)

    def known_keys(self, keys: list[int]) -> set[int]:
        """Return those of the keys under which some call is filed."""
        return (self._single.keys() & keys) | (self._several.keys() & keys)

    def _attach(self, notes: dict[int, Flat], serial: int, note: object, size: int, keys: set[int]) -> None:
        if serial in self._records and serial not in notes:
            size += _KEY_BYTES * len(keys)
            notes[serial] = note, size, *keys
            self._bytes += size
            if serial in self._open:
                self._open[serial] += size
            self._file(serial, keys)

    def _file(self, serial: int, keys: Iterable[int]) -> None:
        """Index the call under ``keys``, then evict calls until the index fits its limit."""
        for each in keys:
            if each in self._several:
                self._several[each][serial] = None
            elif each in self._single:
                self._several[each] = {self._single.pop(each): None, serial: None}
            else:
                self._single[each] = serial
        while self._bytes + self.dialogues.size > self.max_bytes and self._records:
            self._evict()

    def _pop_oldest(self) -> int:
        if self._continued:
            serial, (added, last_used) = next(iter(self._continued.items()))
            if last_used <= next(iter(self._open), last_used) or 4 * self._continued_bytes > self.max_bytes:
                del self._continued[serial]
                self._continued_bytes -= added
                return serial
        return self._open.popitem(last=False)[0]

    def _evict(self) -> None:
        serial = self._pop_oldest()
        record = Record(*self._records.pop(serial))
        _, note_size, *note_keys = self._notes.pop(serial, _NO_NOTE)
        tokens, tokens_size, *token_keys = self._tokens.pop(serial, _NO_NOTE)
        if tokens:
            self._leave_remnant(tokens[1])
        for each in (*record.keys, *note_keys, *token_keys):
            if self._single.pop(each, None) is None:
                del self._several[each][serial]
                if len(self._several[each]) == 1:
                    (self._single[each],) = self._several.pop(each)
        self.dialogues.remove(serial)
        for first, last, _ in record.choices:
            self.dialogues.release((first, last))
        self._bytes -= record.size + note_size + tokens_size
        stored = self._instructions.release(record.instructions_identity)
        if stored:
            self.dialogues.release(record.instruction_items)
            self._bytes -= _instruction_bytes(Instructions(*stored))
        render = self._renders.release(record.render) if record.render else None
        if render:
            self._bytes -= render_bytes(render)

    def _leave_remnant(self, remnant: int) -> None:
        before = len(self._remnants)
        self._remnants[remnant] = None
        while len(self._remnants) * _REMNANT_BYTES * _REMNANTS_SHARE > self.max_bytes:
            self._remnants.popitem(last=False)
        self._bytes += _REMNANT_BYTES * (len(self._remnants) - before)


def _instruction_bytes(instructions: Instructions) -> int:
    return _INSTRUCTION_BYTES + len(instructions.blocks) + len(instructions.sentences)


class RefCounted:
    """Values by number. A value is dropped when every ``hold`` of it has been released."""

    def __init__(self) -> None:
        self.values: dict[int, Any] = {}
        self._users: dict[int, int] = {}

    def hold(self, number: int, value: Any) -> bool:
        """Add a reference to the value, and return whether it is the first."""
        users = self._users.get(number, 0)
        self._users[number] = users + 1
        if not users:
            self.values[number] = value
        return not users

    def release(self, number: int) -> Any:
        """Drop a reference. Return the value if that was the last one, else ``None``."""
        users = self._users[number] = self._users[number] - 1
        if users:
            return None
        del self._users[number]
        return self.values.pop(number)


class DialogueStore:
    """Holds each dialogue as a *path*: a chain of nodes, named by the serial number of its call.

    A node is ``(before, start, items, measurement)``. Its dialogue is the first ``start`` items of the
    path ``before``, followed by ``items``. The measurement has the provider's token count for that
    request.
    """

    def __init__(self) -> None:
        self._items = RefCounted()
        self._nodes = RefCounted()
        self.size = 0

    def hold(self, items: Sequence[Flat]) -> tuple[Flat, ...]:
        """Add a reference to each item, and return the stored copies."""
        held = []
        for item in items:
            identity = identity_of(item)
            if self._items.hold(identity, item):
                self.size += _ENTRY_BYTES + size_of(item)
            held.append(self._items.values[identity])
        return tuple(held)

    def release(self, items: Sequence[Flat]) -> None:
        for item in items:
            dropped = self._items.release(identity_of(item))
            if dropped:
                self.size -= _ENTRY_BYTES + size_of(dropped)

    def add(self, path: int, before: int, start: int, items: list[Flat], measurement: Flat | None) -> None:
        nodes = self._nodes.values
        while before and nodes[before][1] >= start:
            before = nodes[before][0]
        if before:
            self._nodes.hold(before, None)
        self._nodes.hold(path, (before, start, self.hold(items), measurement))
        self.size += _ENTRY_BYTES + _NODE_BYTES + _REFERENCE_BYTES * len(items)

    def remove(self, path: int) -> None:
        while path and (node := self._nodes.release(path)):
            path, _, items, _ = node
            self.release(items)
            self.size -= _ENTRY_BYTES + _NODE_BYTES + _REFERENCE_BYTES * len(items)

    def items(self, path: int) -> list[Flat]:
        chain = []
        while path:
            node = self._nodes.values[path]
            chain.append(node)
            path = node[0]
        found: list[Flat] = []
        for _, start, items, _ in reversed(chain):
            found[start:] = items
        return found

    def measurements(self, path: int) -> Iterator[Flat]:
        """Yield the measurements of requests whose whole dialogue is a start of this path, longest first."""
        end = None
        while path:
            path, start, items, measurement = self._nodes.values[path]
            if measurement and (end is None or end == start + len(items)):
                yield measurement
            end = start
