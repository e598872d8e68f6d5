"""Ollama's own chat API."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from tests.matrix.conversation import OUTPUT_TOKENS, Usage
from tests.matrix.stand_in.pieces import pieces
from tests.matrix.stand_in.script import Turn


def reply(request: dict[str, Any], serial: int, turn: Turn, usage: Usage) -> dict[str, Any]:
    message: dict[str, Any] = {"role": "assistant", "content": turn.text}
    if turn.calls:
        message["tool_calls"] = [
            {"function": {"name": call.name, "arguments": call.arguments}} for call in turn.calls
        ]
    return {
        "model": request["model"],
        "message": message,
        "done": True,
        "done_reason": "stop",
        "prompt_eval_count": usage.input,
        "eval_count": OUTPUT_TOKENS,
    }


def stream(whole: dict[str, Any]) -> Iterator[dict[str, Any]]:
    head, empty = {"model": whole["model"], "done": False}, {"role": "assistant", "content": ""}
    for piece in pieces(whole["message"]["content"]):
        yield {**head, "message": {**empty, "content": piece}}
    if calls := whole["message"].get("tool_calls"):
        yield {**head, "message": {**empty, "tool_calls": calls}}
    yield {**whole, "message": empty}


def json_lines(chunks: Iterable[dict[str, Any]]) -> tuple[str, bytes]:
    return "application/x-ndjson", "".join(f"{json.dumps(chunk)}\n" for chunk in chunks).encode()
