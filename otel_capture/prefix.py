"""A conversation without its text: each item as digests and sizes, and the running totals after it.

A prefix points to the one before it, so all calls of a conversation share what they have in common.
Like the items, these are never changed, and not frozen only for speed.
"""

from dataclasses import dataclass

from . import hashing
from .canonical import as_sent
from .hashing import digest_item, encode, forgive, link
from .items import (
    ASSISTANT,
    SYSTEM,
    TOOL,
    UNKNOWN,
    Item,
    Media,
    Opaque,
    Part,
    Reasoning,
    Text,
    ToolCall,
    split_thought,
)

# The kinds of mark. A part's kind is otherwise the tag of its first field.
TEXT, MEDIA, HINT, CALL, CALL_ID, REASONING, SEALED = "T", "M", "H", "C", "I", "K", "S"
ITEM_BYTES, MARK_BYTES = 492, 48  # upper bounds in CPython


@dataclass(slots=True, eq=False)
class ItemDigest:
    role: str
    forgiving: bytes  # what the fingerprints cover
    anonymous: bytes  # the same with the call ids left empty
    strict: bytes  # what replay covers
    lenient: bytes  # the same with an empty text beside tool calls left out
    # The rest never leaves the process. Marks are keyed hashes of the parts, to tell what an edit did.
    kinds: str
    marks: tuple[int, ...]
    spelling: int  # key order and spacing, which no digest covers
    chars: int
    text_chars: int
    reasoning_chars: int
    size: int  # an upper bound on the bytes that this holds

    def marks_of(self, kinds: str) -> list[int]:
        return [mark for kind, mark in zip(self.kinds, self.marks, strict=True) if kind in kinds]

    def parts_without(self, kinds: str) -> list[tuple[str, int]]:
        return [part for part in zip(self.kinds, self.marks, strict=True) if part[0] not in kinds]

    @property
    def lacks_call_ids(self) -> bool:
        return self.kinds.count(CALL_ID) < self.kinds.count(CALL)


def digest(item: Item) -> ItemDigest:
    parts = item.parts
    fields, marks = [], []
    kinds, spelling, text_chars, other_chars, reasoning_chars = "", 0, 0, 0, 0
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
                spelling = hash((spelling, as_sent(part.source)))
            kinds += TEXT
            marks.append(hash(text))
            text_chars += len(text)
        elif type(part) is ToolCall:
            kinds += CALL
            marks.append(hash((part.name, part.arguments)))
            if part.id:
                kinds += CALL_ID
                marks.append(hash(part.id))
            spelling = hash((spelling, as_sent(part.source)))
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
    chars, size = text_chars + other_chars + reasoning_chars, ITEM_BYTES + MARK_BYTES * len(marks)
    return ItemDigest(
        item.role, forgiving, anonymous, strict, lenient,
        kinds, tuple(marks), spelling, chars, text_chars, reasoning_chars, size,
    )  # fmt: skip


def _encode_again(kept: list[Part], parts: list[Part], fields: list[str]) -> list[str]:
    """The fields of the parts that were kept, without hashing any media twice."""
    media = {id(part): field for part, field in zip(parts, fields, strict=True) if type(part) is Media}
    return [media.get(id(part)) or encode(part) for part in kept]


@dataclass(slots=True, eq=False)
class Turn:
    """What is known as of the last model turn."""

    item: ItemDigest
    index: int
    assistant: bytes
    history: bytes
    count: int
    tool_calls: int
    calls: int  # a mark of the calls that it made, whatever their ids and order
    streak: int


@dataclass(slots=True, eq=False)
class Instructions:
    """The leading system items."""

    count: int
    chars: int
    digest: bytes


@dataclass(slots=True, eq=False)
class Prefix:
    """The first ``count`` items of a conversation, of which ``item`` is the last."""

    before: "Prefix | None"
    item: ItemDigest
    count: int
    conversation: bytes
    source: bytes
    empty_tool_content: bytes
    spelling: int
    instructions: Instructions
    turn: Turn | None
    supported: bool
    tool_results: int
    media: int
    chars: int
    tool_result_chars: int
    reasoning_chars: int
    size: int  # an upper bound on the bytes that this holds, with all before it


_NO_TURNS = hashing.start(hashing.ASSISTANT_TURNS)
_PREFIX_BYTES = 900  # with a turn, and its share of a table that refers to it

EMPTY = Prefix(
    before=None,
    item=digest(Item(SYSTEM, [])),
    count=0,
    conversation=hashing.start(hashing.CONVERSATION),
    source=hashing.start(hashing.SOURCE),
    empty_tool_content=hashing.start(hashing.EMPTY_TOOL_CONTENT),
    spelling=0,
    instructions=Instructions(0, 0, hashing.start(hashing.INSTRUCTIONS)),
    turn=None,
    supported=True,
    tool_results=0,
    media=0,
    chars=0,
    tool_result_chars=0,
    reasoning_chars=0,
    size=0,
)


def extend(prefix: Prefix, items: list[Item]) -> Prefix:
    for item in items:
        prefix = append(prefix, digest(item))
    return prefix


def append(prefix: Prefix, item: ItemDigest) -> Prefix:
    role, instructions, turn = item.role, prefix.instructions, prefix.turn
    if role == ASSISTANT:
        turn = _next_turn(prefix, item)
    elif role == SYSTEM and instructions.count == prefix.count:
        chain = link(hashing.INSTRUCTIONS, instructions.digest, item.strict)
        instructions = Instructions(prefix.count + 1, prefix.chars + item.chars, chain)
    return Prefix(
        prefix,
        item,
        prefix.count + 1,
        link(hashing.CONVERSATION, prefix.conversation, item.forgiving),
        link(hashing.SOURCE, prefix.source, item.strict),
        link(hashing.EMPTY_TOOL_CONTENT, prefix.empty_tool_content, item.lenient),
        hash((prefix.spelling, item.spelling)) if item.spelling else prefix.spelling,
        instructions,
        turn,
        prefix.supported and role != UNKNOWN,
        prefix.tool_results + 1 if role == TOOL else prefix.tool_results,
        prefix.media + item.kinds.count(MEDIA),
        prefix.chars + item.chars,
        prefix.tool_result_chars + item.chars if role == TOOL else prefix.tool_result_chars,
        prefix.reasoning_chars + item.reasoning_chars,
        prefix.size + _PREFIX_BYTES + item.size,
    )


def _next_turn(prefix: Prefix, item: ItemDigest) -> Turn:
    last = prefix.turn
    made = item.kinds.count(CALL)
    calls = item.marks[item.kinds.index(CALL)] if made == 1 else sum(item.marks_of(CALL))
    history = link(hashing.CONVERSATION, prefix.conversation, item.anonymous)
    assistant = link(hashing.ASSISTANT_TURNS, last.assistant if last else _NO_TURNS, item.forgiving)
    if last is None:
        return Turn(item, prefix.count, assistant, history, 1, made, calls, min(made, 1))
    streak = (last.streak + 1 if calls == last.calls else 1) if made else 0
    return Turn(item, prefix.count, assistant, history, last.count + 1, last.tool_calls + made, calls, streak)
