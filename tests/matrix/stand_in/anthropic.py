"""Anthropic Messages."""

import json
from collections.abc import Iterator
from typing import Any

from tests.matrix.conversation import OUTPUT_TOKENS, SIGNATURE, THOUGHT, Usage
from tests.matrix.stand_in.pieces import pieces
from tests.matrix.stand_in.script import Turn

# A block's type: the field that is streamed, its value at the start, and the delta's type and field.
_STREAMED = {
    "text": ("text", "", "text_delta", "text"),
    "thinking": ("thinking", "", "thinking_delta", "thinking"),
    "tool_use": ("input", {}, "input_json_delta", "partial_json"),
}


def reply(request: dict[str, Any], serial: int, turn: Turn, usage: Usage) -> dict[str, Any]:
    content: list[dict[str, Any]] = []
    if request.get("thinking"):
        content.append({"type": "thinking", "thinking": THOUGHT, "signature": SIGNATURE})
    if turn.text:
        content.append({"type": "text", "text": turn.text})
    for call_id, name, arguments in turn.calls:
        content.append({"type": "tool_use", "id": call_id, "name": name, "input": arguments})
    return {
        "id": f"msg_{serial}",
        "type": "message",
        "role": "assistant",
        "model": request["model"],
        "content": content,
        "stop_reason": "tool_use" if turn.calls else "end_turn",
        "stop_sequence": None,
        "usage": {
            "input_tokens": usage.input - usage.read - usage.written,
            "cache_read_input_tokens": usage.read,
            "cache_creation_input_tokens": usage.written,
            "output_tokens": OUTPUT_TOKENS,
        },
    }


def stream(whole: dict[str, Any]) -> Iterator[dict[str, Any]]:
    usage = {**whole["usage"], "output_tokens": 0}
    yield {"type": "message_start", "message": {**whole, "content": [], "stop_reason": None, "usage": usage}}
    for index, block in enumerate(whole["content"]):
        field, empty, delta_type, delta_field = _STREAMED[block["type"]]
        yield {"type": "content_block_start", "index": index, "content_block": {**block, field: empty}}
        for piece in pieces(json.dumps(block[field]) if field == "input" else block[field]):
            delta = {"type": delta_type, delta_field: piece}
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    delta = {"stop_reason": whole["stop_reason"], "stop_sequence": None}
    yield {"type": "message_delta", "delta": delta, "usage": whole["usage"]}
    yield {"type": "message_stop"}
