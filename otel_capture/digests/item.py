"""One item without its text: its digests, its sizes, and marks of its parts."""

import re
from array import array
from dataclasses import dataclass

import orjson

from ..items import (
    ASSISTANT,
    SYSTEM,
    TOOL,
    Item,
    Media,
    Opaque,
    Part,
    Reasoning,
    Text,
    ToolCall,
    split_thought,
)
from ..items.canonical import as_sent
from . import text_marks
from .layout import digest_item, encode, forgive
from .plain_tuples import Flat, flattener, getter

# The kinds of mark. A part's kind is otherwise the tag of its first field.
TEXT, MEDIA, HINT, CALL, CALL_ID, REASONING, SEALED = "T", "M", "H", "C", "I", "K", "S"
# Twelve letters and digits in a row, with a digit before a letter: not `call_7`, nor `functions.search:7`.
_RANDOM = re.compile(r"(?<![A-Za-z0-9])(?=[A-Za-z0-9]{12})[A-Za-z]*[0-9]+[A-Za-z]")
_NO_BLOCKS = str.maketrans("", "", CALL_ID + HINT + SEALED)
_ITEM_BYTES, _MARK_BYTES = 700, 48  # upper bounds in CPython


@dataclass(slots=True, eq=False)
class ItemDigest:
    role: str
    forgiving: bytes  # what the fingerprints cover
    anonymous: bytes  # the same with the call ids left empty
    strict: bytes  # what replay covers
    lenient: bytes  # the same with an empty text beside tool calls left out
    # The rest never leaves the process. Marks are keyed hashes of the parts, to tell what an edit did.
    kinds: str
    packed_marks: bytes
    serialization: int  # key order and spacing, which no digest covers
    identity: int  # equal only for items that were sent alike
    key_order: int  # of its calls' arguments, whatever their spacing
    has_spelling: bool  # whether those came as text
    has_random_id: bool  # a call's id that was drawn, not counted
    chars: int
    text_chars: int
    reasoning_chars: int
    media: int
    call_count: int
    calls: int  # a mark of its calls, whatever their ids and order; 0 without any
    size: int  # an upper bound on the bytes that this holds
    outline: tuple[bytes, bytes]  # of a system item: its blocks and its sentences
    blocks: int  # as a provider counts content blocks

    @property
    def marks(self) -> memoryview:
        return memoryview(self.packed_marks).cast("q")

    def marks_of(self, kinds: str) -> list[int]:
        return [mark for kind, mark in zip(self.kinds, self.marks, strict=True) if kind in kinds]

    def parts_without(self, kinds: str) -> list[tuple[str, int]]:
        return [part for part in zip(self.kinds, self.marks, strict=True) if part[0] not in kinds]

    @property
    def lacks_call_ids(self) -> bool:
        return self.kinds.count(CALL_ID) < self.call_count


flatten_item = flattener(ItemDigest)
role_of, forgiving_of = getter(ItemDigest, "role"), getter(ItemDigest, "forgiving")
identity_of, size_of = getter(ItemDigest, "identity"), getter(ItemDigest, "size")


def digest(item: Item) -> Flat:
    """A flat ``ItemDigest``."""
    parts = item.parts
    fields, marks = [], []
    kinds, serialization, text_chars, other_chars, reasoning_chars = "", 0, 0, 0, 0
    key_order, has_spelling, has_random_id, calls = 0, False, False, 0
    is_model = may_think = item.role == ASSISTANT
    may_differ = False  # from what the fingerprints cover
    for part in parts:
        fields.append(field := encode(part))
        if type(part) is Text:
            text = part.text
            if not text or (is_model and (text[0] == "<" or text[0].isspace() or text[-1].isspace())):
                may_differ = True
            if not text:
                continue
            if may_think and may_differ:
                thought, text = split_thought(text)
                if thought:
                    kinds += REASONING
                    marks.append(hash(thought))
                    reasoning_chars += len(thought)
            may_think = False
            if part.source is not None:
                serialization = hash((serialization, as_sent(part.source)))
            kinds += TEXT
            marks.append(hash(text))
            text_chars += len(text)
        elif type(part) is ToolCall:
            kinds += CALL
            marks.append(hash((part.name, part.arguments)))
            calls += marks[-1]
            if part.id:
                kinds += CALL_ID
                marks.append(hash(part.id))
                has_random_id = has_random_id or _RANDOM.search(part.id, 0, 64) is not None
            sent, has_spelling = as_sent(part.source), type(part.source) is str
            serialization = hash((serialization, sent))
            key_order = hash((key_order, _compact(sent) if has_spelling and sent != part.arguments else sent))
            other_chars += len(part.arguments)
        else:
            kinds += field[0]
            may_differ = may_differ or field[0] in (REASONING, SEALED, HINT)
            marks.append(hash(field))
            if type(part) is Reasoning and not part.sealed:
                reasoning_chars += len(part.text)
            elif type(part) is Opaque:
                other_chars += len(part.json)

    forgiving = anonymous = strict = lenient = digest_item(item, fields)
    kept = forgive(item) if may_differ else parts
    if may_differ and kept != parts:
        if CALL in kinds and [field for field in fields if field[0] == TEXT] == ["T0:"]:
            lenient = digest_item(item, [field for field in fields if field[0] != TEXT])
        fields = _encode_again(kept, parts, fields)
        forgiving = anonymous = digest_item(item, fields)
    if CALL_ID in kinds:
        for index, part in enumerate(kept):
            if type(part) is ToolCall:
                fields[index] = encode(ToolCall("", part.name, part.arguments, None))
        anonymous = digest_item(item, fields)
    outlined = _outline(parts) if item.role == SYSTEM else (b"", b"")
    blocks = 1 if item.role == TOOL else len(kinds.translate(_NO_BLOCKS)) or 1
    chars = text_chars + other_chars + reasoning_chars
    size = _ITEM_BYTES + _MARK_BYTES * len(marks) + len(outlined[0]) + len(outlined[1])
    return (
        item.role, forgiving, anonymous, strict, lenient, kinds, array("q", marks).tobytes(), serialization,
        hash((strict, serialization)), key_order, has_spelling, has_random_id,
        chars, text_chars, reasoning_chars, kinds.count(MEDIA), kinds.count(CALL), calls,
        size, outlined, blocks,
    )  # fmt: skip


def _compact(arguments: str) -> str:
    try:
        return as_sent(orjson.loads(arguments))
    except orjson.JSONDecodeError:
        return arguments


def _outline(parts: list[Part]) -> tuple[bytes, bytes]:
    text = "".join([part.text for part in parts if type(part) is Text])
    return text_marks.blocks(text), text_marks.sentences(text)


def _encode_again(kept: list[Part], parts: list[Part], fields: list[str]) -> list[str]:
    """The fields of the parts that were kept, without hashing any media twice."""
    media = {id(part): field for part, field in zip(parts, fields, strict=True) if type(part) is Media}
    return [media.get(id(part)) or encode(part) for part in kept]
