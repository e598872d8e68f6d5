"""LangChain's own form of a model turn, which Langfuse and OpenLLMetry let through."""

from typing import Any

from ..calls.items.values import Fields, as_fields, as_list
from .flattened import chat_call

# LangChain lists each tool call twice: in `tool_calls`, and in the content as a block of one of these types.
CALL_BLOCKS = ("tool_use", "function_call", "tool_call")
REASONING_BLOCKS = ("thinking", "redacted_thinking", "reasoning")


def chat_message(message: Fields) -> Fields:
    content = message.get("content")
    if type(content) is list:
        content = [kept for block in content for kept in content_blocks(block)]
    calls = [
        chat_call(call.get("id"), call.get("name"), call["args"]) if "args" in call else call
        for call in map(as_fields, as_list(message.get("tool_calls")))
    ]
    return {**message, "content": content or None, "tool_calls": calls}


def content_blocks(block: Any) -> list[Any]:
    kind = block.get("type") if type(block) is dict else None
    if kind in CALL_BLOCKS:
        return []
    if kind == "reasoning":  # an item of the Responses API, or LangChain's standard block
        thinking = block.get("summary") or block.get("reasoning") or []
        return [{"type": "thinking", "thinking": thinking, "signature": block.get("encrypted_content")}]
    return [block]
