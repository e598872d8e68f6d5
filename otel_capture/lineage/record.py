"""What the index holds of one call, and the keys under which it finds it."""

from dataclasses import dataclass

from ..digests.item import ItemDigest
from ..digests.plain_tuples import Flat, flattener, getter
from .verdict import Origin

# A key is the hash of one of these and a value.
(
    TRACE,
    CONVERSATION,  # also the empty one
    UNREADABLE,  # no value
    REQUEST,  # the items as they were sent, and the previous response id
    DIALOGUE,  # of the request
    RESPONSE,  # the id
    HISTORY,  # with a reply
    REPLY,
    ANSWERED,  # an item after the request's last model turn, in a call that got a reply
    RAREST,  # where none of those is rare: the last item that is
    ORPHAN,  # the opening of a call that is no root, and whose parent was not found
    UNSEEN,  # the opening and the length of a call whose parent is not known here
    KEPT,  # by the caller of `Lineage.keep`
) = range(13)


def key(kind: int, value: object = None) -> int:
    return hash((kind, value))


def reply_keys(turn: ItemDigest) -> tuple[int, ...]:
    """Of the calls whose reply may have come back as ``turn``: with its ids, or without any."""
    with_ids = key(REPLY, turn.forgiving)
    return (with_ids,) if turn.forgiving == turn.anonymous else (with_ids, key(REPLY, turn.anonymous))


@dataclass(slots=True)
class Choice:
    """One of a reply's choices, up to its last model turn."""

    first: Flat
    last: Flat
    length: int


@dataclass(slots=True, eq=False)
class Record:
    """Its dialogue is the path of its serial number. Every field is flat."""

    serial: int
    span: Flat  # an `Origin`
    conversation: str
    keys: tuple[int, ...]
    render: int = 0  # where the index holds it; 0 if the call could not be read
    instruction_items: tuple[Flat, ...] = ()
    instructions: int = 0  # where the index holds their totals and outlines
    outer_instructions: bytes = b""  # their digest
    outer_chars: int = 0
    choices: tuple[Flat, ...] = ()
    extent: Flat = (0, 0, 0, 0)
    identity: int = 0  # with its instructions
    dialogue_identity: int = 0
    dialogue: int = 0
    opening: int = 0
    setting: int = 0  # a mark of its render and instructions
    is_prefilled: bool = False
    is_verbatim: bool = False
    input_tokens: int | None = None
    chars: int = 0  # of its context, with what the server holds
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
