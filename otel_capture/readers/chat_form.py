"""Convert the forms that several libraries record to messages of Chat Completions."""

from collections.abc import Mapping
from typing import Any

from ..calls.items.values import Fields, as_fields, as_list
from ..errors import IncompleteError

# LangChain lists each tool call twice: in `tool_calls`, and in the content as a block of one of these types.
_CALL_BLOCKS = ("tool_use", "function_call", "tool_call")
LANGCHAIN_BLOCKS = (*_CALL_BLOCKS, "thinking", "redacted_thinking", "reasoning")


# Lists that a library flattened into one attribute for each field of each element.


def elements(fields: Mapping[str, Any], name: str) -> list[Fields]:
    """The list ``name``: ``name.1.role`` is the field ``role`` of its second element."""
    prefix = name + "."
    found: dict[int, Fields] = {}
    for key, value in fields.items():
        if key.startswith(prefix):
            index, _, field = key[len(prefix) :].partition(".")
            if index.isdecimal():
                found.setdefault(int(index), {})[field] = value
    if found and max(found) >= len(found):
        raise IncompleteError("an element of a list is missing")
    return [found[index] for index in range(len(found))]


def chat_call(call_id: Any, name: Any, arguments: Any) -> Fields:
    """A tool call as Chat Completions has it."""
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}


# LangChain's own form of a model turn, which Langfuse and OpenLLMetry let through.


def langchain_turn(message: Fields) -> Fields:
    content = message.get("content")
    if type(content) is list:
        content = [kept for block in content for kept in langchain_blocks(block)]
    calls = [
        chat_call(call.get("id"), call.get("name"), call["args"]) if "args" in call else call
        for call in map(as_fields, as_list(message.get("tool_calls")))
    ]
    return {**message, "content": content or None, "tool_calls": calls}


def langchain_blocks(block: Any) -> list[Any]:
    kind = block.get("type") if type(block) is dict else None
    if kind in _CALL_BLOCKS:
        return []
    if kind == "reasoning":  # an item of the Responses API, or LangChain's standard block
        thinking = block.get("summary") or block.get("reasoning") or []
        return [{"type": "thinking", "thinking": thinking, "signature": block.get("encrypted_content")}]
    return [block]
