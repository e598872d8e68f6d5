"""The record that the index keeps for one call, how it is built, and the kinds of key that find it."""

from dataclasses import dataclass

from ...calls.call import Call
from ...calls.digests.chain import Prefix
from ...calls.digests.item import ItemDigest, identity_of
from ...calls.digests.plain_tuples import Flat, flattener, getter
from .verdict import Origin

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
    PART,  # a part of a reply that may come back without the rest: see `partial_replies.py`
    ANSWERED,  # an item of the tail, if the call got a reply
    RAREST,  # the last rare item before the tail, if every item of the tail was seen before
    ORPHAN,  # the first dialogue item of a call that has a turn, but no parent that we found
    UNSEEN,  # the first dialogue item and the item count of a call with the status `unknown`
    KEPT,  # a hash that was passed to `Lineage.keep`
) = range(14)


def key(kind: int, value: object = None) -> int:
    return hash((kind, value))


def reply_keys(turn: ItemDigest) -> tuple[int, ...]:
    """Return the keys of the calls whose reply may be ``turn``, with its tool call ids or without."""
    with_ids = key(REPLY, turn.forgiving)
    return (with_ids,) if turn.forgiving == turn.anonymous else (with_ids, key(REPLY, turn.anonymous))


@dataclass(slots=True)
class Choice:
    """One of a reply's alternatives: its first item, its last turn, and how many items they span."""

    first: Flat
    last: Flat
    length: int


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
    instructions: int = 0  # the key of the instructions' sizes and text hashes in the index
    # digest of the instructions that the server does not carry to the next call
    outer_instructions: bytes = b""
    outer_chars: int = 0
    choices: tuple[Flat, ...] = ()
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

    def replies(self) -> list[Choice]:
        return [Choice(*choice) for choice in self.choices]

    def shares_conversation(self, other: "Record") -> bool:
        return bool(self.conversation) and self.conversation == other.conversation


flatten_record, flatten_choice = flattener(Record), flattener(Choice)
items_of_choice = getter(Choice, "first", "last")
keys_of = getter(Record, "keys")


def new_record(serial: int, call: Call, origin: Origin, conversation: str) -> Record:
    """Start a record with what is known even if the request is unreadable."""
    trace = key(TRACE, None if call.is_in_process_trace else origin.trace_id)
    keys = trace, key(CONVERSATION, conversation)
    return Record(serial, tuple(origin), conversation, keys, trace=trace, family=serial)


def fill_record(record: Record, call: Call, request: Prefix) -> None:
    """Add the digests and sizes of a readable call to its record."""
    instructions = request.instructions
    record.instruction_items, record.instructions = instructions.items, hash(instructions.digest)
    record.outer_instructions = call.outer_instructions.strict
    record.outer_chars = call.outer_instructions.chars
    record.choices = tuple([_choice(request, reply) for reply in call.replies])
    record.extent = request.count, request.chars, request.media, request.blocks
    record.identity = hash((request.identity, *map(identity_of, instructions.items)))
    record.dialogue_identity, record.dialogue = request.identity, request.dialogue
    record.opening = request.opening
    record.setting = hash((call.render and call.render.digest, instructions.digest))
    record.is_prefilled, record.is_verbatim = call.request is not request, call.is_verbatim
    record.input_tokens, record.chars = call.request_tokens, request.chars
    record.is_summed, record.stores_tools = call.is_summed, call.stores_tools
    record.backend = hash((call.server, call.cache_receipt.backend if call.cache_receipt else ""))
    record.reply_chars = call.replies[0].chars - request.chars if call.replies else 0


def _choice(request: Prefix, reply: Prefix) -> Flat:
    assert reply.turn is not None
    items = reply.items_from(request.count)[: reply.turn.index - request.count + 1]
    return flatten_choice(Choice(items[0], items[-1], len(items)))


def key_of_request(call: Call, record: Record) -> int:
    return key(REQUEST, (record.identity, record.is_prefilled, call.previous_response_id))
