"""OpenAI Chat Completions."""

import json
from collections.abc import Iterator
from typing import Any

from tests.matrix.conversation import OUTPUT_TOKENS, Usage
from tests.matrix.stand_in.pieces import pieces
from tests.matrix.stand_in.script import Turn


def reply(request: dict[str, Any], serial: int, turn: Turn, usage: Usage) -> dict[str, Any]:
    message: dict[str, Any] = {"role": "assistant", "content": turn.text or None}
    if turn.calls:
        message["tool_calls"] = [
            {"id": call_id, "type": "function", "function": {"name": name, "arguments": json.dumps(value)}}
            for call_id, name, value in turn.calls
        ]
    return {
        "id": f"chatcmpl-{serial}",
        "object": "chat.completion",
        "created": 1_700_000_000,
        "model": request["model"],
        "choices": [
            {"index": 0, "message": message, "finish_reason": "tool_calls" if turn.calls else "stop"}
        ],
        "usage": {
            "prompt_tokens": usage.input,
            "prompt_tokens_details": {"cached_tokens": usage.read},
            "completion_tokens": OUTPUT_TOKENS,
            "total_tokens": usage.input + OUTPUT_TOKENS,
        },
    }


def stream(whole: dict[str, Any]) -> Iterator[dict[str, Any] | str]:
    head = {**whole, "object": "chat.completion.chunk", "usage": None}
    (choice,) = whole["choices"]

    def chunk(finish_reason: str | None = None, **delta: Any) -> dict[str, Any]:
        return {**head, "choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]}

    yield chunk(role="assistant")
    for piece in pieces(choice["message"]["content"] or ""):
        yield chunk(content=piece)
    for index, call in enumerate(choice["message"].get("tool_calls", [])):
        yield chunk(tool_calls=[{**call, "index": index, "function": {**call["function"], "arguments": ""}}])
        for piece in pieces(call["function"]["arguments"]):
            yield chunk(tool_calls=[{"index": index, "function": {"arguments": piece}}])
    yield chunk(choice["finish_reason"])
    yield {**head, "choices": [], "usage": whole["usage"]}
    yield "[DONE]"
