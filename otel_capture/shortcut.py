"""The forgiving digest of a plain Chat Completions message, without building its item.

Most messages are plain, and this takes half the time. A property test holds it equal to the long way.
"""

from hashlib import sha256
from typing import Any

from .canonical import canonicalize_tool_arguments
from .hashing import NAMELESS_HEADS, WHITE_SPACE
from .items import ASSISTANT, TOOL


def plain_message_digest(message: dict[str, Any], role: str) -> bytes | None:
    """``None`` unless the message has just a role, text, and a call id or function calls."""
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
