"""Digests of the commonest messages, without building their items. It takes half the time.

Each gives ``None`` for anything out of the ordinary. Property tests hold them equal to the long way.
"""

from hashlib import sha256
from typing import Any

from .canonical import as_sent, canonicalize_tool_arguments
from .hashing import NAMELESS_HEADS, WHITE_SPACE
from .items import ASSISTANT, SYSTEM, TOOL, USER
from .prefix import CALL, CALL_ID, ITEM_BYTES, MARK_BYTES, TEXT, ItemDigest

OTHER_SPEAKERS = (USER, TOOL, SYSTEM)
_GENAI_FIELDS = frozenset({"role", "parts", "name", "finish_reason"})


def ends_a_turn(entry: Any) -> bool:
    """Whether ``entry`` surely does not continue a model turn before it."""
    return type(entry) is dict and entry.get("role") in OTHER_SPEAKERS and "type" not in entry


def chat_digest(message: dict[str, Any], role: str) -> bytes | None:
    """The forgiving digest of a Chat message with just a role, text, and a call id or function calls."""
    text, size = message.get("content"), len(message)
    if role == ASSISTANT:
        calls = message.get("tool_calls")
        if size != 2 + (calls is not None) or (
            type(text) is not str and message.get("content", 0) is not None
        ):
            return None
        text = text.strip(WHITE_SPACE) if text else ""
        if text[:1] == "<":
            return None
        fields = f"T{len(text)}:{text}" if text else ""
        if calls is not None:
            if type(calls) is not list:
                return None
            for call in calls:
                try:
                    id, function = call["id"], call["function"]
                    name, arguments = function["name"], canonicalize_tool_arguments(function["arguments"])
                    if len(call) != 3 or call["type"] != "function" or not type(id) is type(name) is str:
                        return None
                except (TypeError, ValueError, LookupError):
                    return None
                fields += f"C{len(id)}:{id}f{len(name)}:{name}a{len(arguments)}:{arguments}"
    elif type(text) is not str or not text:
        return None
    elif role == TOOL and size == 3 and type(id := message.get("tool_call_id")) is str:
        fields = f"R{len(id)}:{id}e1:0T{len(text)}:{text}"
    elif role != TOOL and size == 2:
        fields = f"T{len(text)}:{text}"
    else:
        return None
    return sha256((NAMELESS_HEADS[role] + fields).encode("utf-8", "surrogatepass")).digest()


def genai_digest(message: Any) -> ItemDigest | None:
    """Of a message in the conventions' format that has just text, tool calls, or one result as text."""
    if type(message) is not dict or not _GENAI_FIELDS.issuperset(message) or message.get("name") is not None:
        return None
    try:
        role, parts = message["role"], message["parts"]
        if role == ASSISTANT and type(parts) is list:
            return _genai_turn(parts)
        if role not in OTHER_SPEAKERS or type(parts) is not list:
            return None
        (part,) = parts
        if part["type"] == "tool_call_response" and len(part) == 3 and type(id := part["id"]) is str:
            role, text, head = TOOL, part["response"], f"R{len(id)}:{id}e1:0"
        elif part["type"] == "text" and len(part) == 2:
            text, head = part["content"], ""
        else:
            return None
    except (TypeError, ValueError, LookupError):
        return None
    if type(text) is not str or not text:
        return None
    chars = len(text)
    digest = sha256(f"{NAMELESS_HEADS[role]}{head}T{chars}:{text}".encode("utf-8", "surrogatepass")).digest()
    kinds, marks = (head[0] + TEXT, (hash(head), hash(text))) if head else (TEXT, (hash(text),))
    size = ITEM_BYTES + MARK_BYTES * len(marks)
    return ItemDigest(role, digest, digest, digest, digest, kinds, marks, 0, chars, chars, 0, size)


def _genai_turn(parts: list[Any]) -> ItemDigest | None:
    if len(parts) > 64:  # strings and tuples are built up piece by piece here
        return None
    if len(parts) > 1 and parts[-1]["type"] == "text":  # listed after the calls
        parts = [parts[-1], *parts[:-1]]
    named = anonymous = NAMELESS_HEADS[ASSISTANT]
    kinds, spelling, text_chars, chars = "", 0, 0, 0
    marks: tuple[int, ...] = ()
    for part in parts:
        if part["type"] == "tool_call" and len(part) == 4:
            id, name, sent = part["id"], part["name"], part["arguments"]
            if not (type(id) is type(name) is str and id):
                return None
            arguments = canonicalize_tool_arguments(sent)
            call = f"f{len(name)}:{name}a{len(arguments)}:{arguments}"
            named, anonymous = f"{named}C{len(id)}:{id}{call}", f"{anonymous}C0:{call}"
            kinds += CALL + CALL_ID
            marks += (hash((name, arguments)), hash(id))
            spelling = hash((spelling, as_sent(sent)))
            chars += len(arguments)
        elif part["type"] == "text" and len(part) == 2 and not kinds:
            text = part["content"]
            if type(text) is not str or text[0] == "<" or text[0].isspace() or text[-1].isspace():
                return None
            kinds, marks, text_chars = TEXT, (hash(text),), len(text)
            named = anonymous = f"{named}T{text_chars}:{text}"
        else:
            return None
    digest = blank = sha256(named.encode("utf-8", "surrogatepass")).digest()
    if anonymous is not named:
        blank = sha256(anonymous.encode("utf-8", "surrogatepass")).digest()
    size, chars = ITEM_BYTES + MARK_BYTES * len(marks), chars + text_chars
    return ItemDigest(
        ASSISTANT, digest, blank, digest, digest, kinds, marks, spelling, chars, text_chars, 0, size
    )
