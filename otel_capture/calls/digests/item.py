"""Reduce one item to what we keep of it: its digests, its sizes, and a mark for each part."""

import re
from array import array
from dataclasses import dataclass
from struct import Struct

import orjson

from ..items import ASSISTANT, SYSTEM, TOOL, Item, Media, Opaque, Part, Reasoning, Text, ToolCall, ToolResult
from ..items.json_text import as_sent
from . import text_marks
from .layout import digest_item, encode, forgive, split_thought
from .plain_tuples import Flat, flattener, getter
from .repeated_lines import RUN_CHARS, mark_lines

# The letters of `ItemDigest.kinds`. Any other part gets the first letter that `layout.encode` writes for it.
TEXT, MEDIA, HINT, CALL, CALL_ID, REASONING, SEALED = "T", "M", "H", "C", "I", "K", "S"
# An id looks random if it has twelve letters and digits in a row, with a digit before a letter.
# `call_a8Kq2LmX91bZ` matches. `call_7` and `functions.search:7` do not.
_RANDOM = re.compile(r"(?<![A-Za-z0-9])(?=[A-Za-z0-9]{12})[A-Za-z]*[0-9]+[A-Za-z]")
_NO_BLOCKS = str.maketrans("", "", CALL_ID + HINT + SEALED)
# Upper bounds on the memory that each takes in CPython.
_ITEM_BYTES, _MARK_BYTES, _LINES_BYTES, _ANCHOR_BYTES = 716, 48, 104, 40
_packed = Struct("q").pack
_NO_ID = _packed(hash(""))


@dataclass(slots=True, eq=False)
class ItemDigest:
    """What we know of an item once its text is gone. It is stored as a tuple: see ``plain_tuples``."""

    role: str
    # Four SHA-256 digests, which differ in what they ignore.
    forgiving: bytes  # for the fingerprints: ignores what `layout.forgive` removes
    anonymous: bytes  # like `forgiving`, and also ignores the ids of tool calls
    strict: bytes  # for replay: covers every part
    lenient: bytes  # like `strict`, but ignores an empty text beside tool calls
    # The marks below never leave the process. Comparing them shows what an edit changed.
    kinds: str  # one letter for each mark: "TCI" is a text, a tool call and the call's id
    packed_marks: bytes  # 8 bytes for each letter of `kinds`
    serialization: int  # a mark of arguments and payloads as sent, with their key order and spacing
    identity: int  # a mark of `strict` and `serialization`: equal only for items that were sent alike
    key_order: int  # a mark of the tool arguments that sees their key order, but not their spacing
    has_spelling: bool  # the last tool call's arguments came as a string, not as an object
    has_random_id: bool  # some tool call has an id that looks random, unlike `call_7`
    chars: int  # text, reasoning, tool arguments and opaque JSON together
    text_chars: int
    reasoning_chars: int
    media: int  # the number of media parts
    call_count: int  # the number of tool calls
    calls: int  # a mark of the tool calls that ignores their ids and order; 0 if there are none
    tools: bytes  # 16 bytes for each tool call: a mark of its id, and the `name_mark` of its tool
    # A mark of the id that the item points to: a result's tool call, or the last stored entry in a turn.
    refers_to: int
    size: int  # an upper bound on the memory that this record takes, in bytes
    outline: tuple[bytes, bytes]  # for a system item: `text_marks.blocks` and `text_marks.sentences`
    blocks: int  # the number of content blocks, as a provider counts them
    # `repeated_lines.mark_lines` of the text; both are empty if that is too short to repeat anything.
    lines: bytes
    anchors: tuple[int, ...]

    @property
    def marks(self) -> memoryview:
        return memoryview(self.packed_marks).cast("q")

    def marks_of(self, kinds: str) -> list[int]:
        """Return the marks of these kinds, in order. ``CALL + CALL_ID`` selects two kinds."""
        return [mark for kind, mark in zip(self.kinds, self.marks, strict=True) if kind in kinds]

    def parts_without(self, kinds: str) -> list[tuple[str, int]]:
        """Return ``(kind, mark)`` for each mark that is not of one of these kinds."""
        return [part for part in zip(self.kinds, self.marks, strict=True) if part[0] not in kinds]

    @property
    def called_tools(self) -> list[bytes]:
        return [self.tools[start : start + 8] for start in range(8, len(self.tools), 16)]

    @property
    def lacks_call_ids(self) -> bool:
        return self.kinds.count(CALL_ID) < self.call_count


flatten_item = flattener(ItemDigest)
role_of, forgiving_of = getter(ItemDigest, "role"), getter(ItemDigest, "forgiving")
identity_of, size_of = getter(ItemDigest, "identity"), getter(ItemDigest, "size")
strict_of = getter(ItemDigest, "strict")


def name_mark(tool: str) -> bytes:
    return _packed(hash(tool))


def match_result(calls: bytes, call_id: int) -> tuple[bytes, bytes]:
    """Find a result's call among ``calls``, which are packed like ``ItemDigest.tools``.

    Return the call's tool, or ``b""`` if none fits, and the other calls. Where a call or its result has no
    id, the results come in the order of the calls.
    """
    if not call_id or calls[:8] in (_packed(call_id), _NO_ID):
        return calls[8:16], calls[16:]
    start = calls.find(_packed(call_id))
    return (b"", calls) if start < 0 else (calls[start + 8 : start + 16], calls[:start] + calls[start + 16 :])


def digest(item: Item) -> Flat:
    """Return the ``ItemDigest`` of ``item`` as a plain tuple. ``ItemDigest(*result)`` names its values."""
    parts = item.parts
    fields, marks, tools, refers_to = [], [], [], 0
    kinds, serialization, text_chars, other_chars, reasoning_chars = "", 0, 0, 0, 0
    key_order, has_spelling, has_random_id, calls = 0, False, False, 0
    is_model = may_think = item.role == ASSISTANT  # only a model's first text can open with <think>
    may_differ = False  # whether `forgive` might change a part; if not, we need not call it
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
            tools.append(_packed(hash(part.id)) + name_mark(part.name))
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
            if type(part) is ToolResult:
                refers_to = hash(part.call_id)
            elif type(part) is Reasoning and not part.sealed:
                reasoning_chars += len(part.text)
            elif type(part) is Opaque:
                other_chars += len(part.json)
                refers_to = hash(part.refers_to) or refers_to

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
    outline = _outline(parts) if item.role == SYSTEM else (b"", b"")
    lines, anchors = mark_lines("\n".join(_texts(parts))) if text_chars >= RUN_CHARS else (b"", ())

    # Setting the fields one by one is much faster than a call with this many keywords.
    # A field that is left out makes `flatten_item` raise AttributeError.
    result = object.__new__(ItemDigest)
    result.role = item.role
    result.forgiving = forgiving
    result.anonymous = anonymous
    result.strict = strict
    result.lenient = lenient
    result.kinds = kinds
    result.packed_marks = array("q", marks).tobytes()
    result.serialization = serialization
    result.identity = hash((strict, serialization))
    result.key_order = key_order
    result.has_spelling = has_spelling
    result.has_random_id = has_random_id
    result.chars = text_chars + other_chars + reasoning_chars
    result.text_chars = text_chars
    result.reasoning_chars = reasoning_chars
    result.media = kinds.count(MEDIA)
    result.call_count = kinds.count(CALL)
    result.calls = calls
    result.tools = b"".join(tools)
    result.refers_to = refers_to
    result.size = _ITEM_BYTES + _MARK_BYTES * len(marks) + len(outline[0]) + len(outline[1])
    result.size += _LINES_BYTES + len(lines) + _ANCHOR_BYTES * len(anchors) if lines else 0
    result.outline = outline
    result.blocks = 1 if item.role == TOOL else len(kinds.translate(_NO_BLOCKS)) or 1
    result.lines = lines
    result.anchors = anchors
    return flatten_item(result)


def _compact(arguments: str) -> str:
    """Remove the spacing from JSON arguments, and keep the order of their keys."""
    try:
        return as_sent(orjson.loads(arguments))
    except orjson.JSONDecodeError:
        return arguments


def _texts(parts: list[Part]) -> list[str]:
    return [part.text for part in parts if type(part) is Text]


def _outline(parts: list[Part]) -> tuple[bytes, bytes]:
    text = "".join(_texts(parts))
    return text_marks.blocks(text), text_marks.sentences(text)


def _encode_again(kept: list[Part], parts: list[Part], fields: list[str]) -> list[str]:
    """Encode the ``kept`` parts. Media reuses its entry in ``fields``, so it is not hashed twice."""
    media = {id(part): field for part, field in zip(parts, fields, strict=True) if type(part) is Media}
    return [media.get(id(part)) or encode(part) for part in kept]
