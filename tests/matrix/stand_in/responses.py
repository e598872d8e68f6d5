"""OpenAI Responses."""

import json
from collections.abc import Iterator
from typing import Any

from tests.matrix.conversation import OUTPUT_TOKENS, SIGNATURE, THOUGHT, Usage
from tests.matrix.stand_in.pieces import pieces
from tests.matrix.stand_in.script import Turn


def reply(request: dict[str, Any], serial: int, turn: Turn, usage: Usage) -> dict[str, Any]:
    output: list[dict[str, Any]] = []
    if request.get("reasoning"):
        summary = [{"type": "summary_text", "text": THOUGHT}]
        output.append({"type": "reasoning", "summary": summary, "encrypted_content": SIGNATURE})
    if turn.text:
        content = [{"type": "output_text", "text": turn.text, "annotations": []}]
        output.append({"type": "message", "role": "assistant", "status": "completed", "content": content})
    for call_id, name, arguments in turn.calls:
        call = {"call_id": call_id, "name": name, "arguments": json.dumps(arguments)}
        output.append({"type": "function_call", "status": "completed", **call})
    return {
        "id": f"resp_{serial}",
        "object": "response",
        "created_at": 1_700_000_000,
        "status": "completed",
        "model": request["model"],
        "instructions": request.get("instructions"),
        "tools": request.get("tools", []),
        "tool_choice": "auto",
        "parallel_tool_calls": True,
        "output": [{"id": f"item_{serial}_{n}", **item} for n, item in enumerate(output)],
        "usage": {
            "input_tokens": usage.input,
            "input_tokens_details": {"cached_tokens": usage.read, "cache_write_tokens": 0},
            "output_tokens": OUTPUT_TOKENS,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": usage.input + OUTPUT_TOKENS,
        },
    }


def stream(whole: dict[str, Any]) -> Iterator[dict[str, Any]]:
    for number, (name, fields) in enumerate(_events(whole)):
        yield {"type": f"response.{name}", "sequence_number": number, **fields}


def _events(whole: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    yield "created", {"response": {**whole, "status": "in_progress", "output": [], "usage": None}}
    for index, item in enumerate(whole["output"]):
        place = {"output_index": index, "item_id": item["id"]}
        if item["type"] == "message":
            (part,) = item["content"]
            place |= {"content_index": 0, "logprobs": []}
            yield "output_item.added", {"output_index": index, "item": {**item, "content": []}}
            yield "content_part.added", {**place, "part": {**part, "text": ""}}
            for piece in pieces(part["text"]):
                yield "output_text.delta", {**place, "delta": piece}
            yield "output_text.done", {**place, "text": part["text"]}
            yield "content_part.done", {**place, "part": part}
        elif item["type"] == "function_call":
            yield "output_item.added", {"output_index": index, "item": {**item, "arguments": ""}}
            for piece in pieces(item["arguments"]):
                yield "function_call_arguments.delta", {**place, "delta": piece}
            yield "function_call_arguments.done", {**place, "arguments": item["arguments"]}
        else:
            yield "output_item.added", {"output_index": index, "item": item}
        yield "output_item.done", {"output_index": index, "item": item}
    yield "completed", {"response": whole}
