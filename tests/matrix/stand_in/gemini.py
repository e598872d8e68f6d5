"""Gemini's generateContent."""

from collections.abc import Iterator
from typing import Any

from tests.matrix.conversation import GEMINI_MODEL, OUTPUT_TOKENS, Usage
from tests.matrix.stand_in.pieces import pieces
from tests.matrix.stand_in.script import Turn

_IMAGE_TOKENS = 258


def reply(request: dict[str, Any], serial: int, turn: Turn, usage: Usage) -> dict[str, Any]:
    parts: list[dict[str, Any]] = [{"text": turn.text}] if turn.text else []
    for call_id, name, arguments in turn.calls:
        parts.append({"functionCall": {"id": call_id, "name": name, "args": arguments}})
    has_image = "'inlineData'" in repr(request)
    counts = (
        {"TEXT": usage.input - _IMAGE_TOKENS, "IMAGE": _IMAGE_TOKENS} if has_image else {"TEXT": usage.input}
    )
    return {
        "responseId": f"gemini-{serial}",
        "modelVersion": GEMINI_MODEL,
        "candidates": [{"index": 0, "content": {"role": "model", "parts": parts}, "finishReason": "STOP"}],
        "usageMetadata": {
            "promptTokenCount": usage.input,
            "promptTokensDetails": [
                {"modality": name, "tokenCount": count} for name, count in counts.items()
            ],
            **({"cachedContentTokenCount": usage.read} if usage.read else {}),
            "candidatesTokenCount": OUTPUT_TOKENS,
            "totalTokenCount": usage.input + OUTPUT_TOKENS,
        },
    }


def stream(whole: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Text comes in pieces and tool calls come whole. The last chunk has the finish reason."""
    (candidate,) = whole["candidates"]
    parts = candidate["content"]["parts"]
    chunks = [[{"text": piece}] for part in parts for piece in pieces(part.get("text", ""))]
    if calls := [part for part in parts if "functionCall" in part]:
        chunks.append(calls)
    for chunk in chunks[:-1]:
        usage = dict.fromkeys(
            ("promptTokenCount", "totalTokenCount"), whole["usageMetadata"]["promptTokenCount"]
        )
        content = {"role": "model", "parts": chunk}
        yield {**whole, "candidates": [{"index": 0, "content": content}], "usageMetadata": usage}
    yield {**whole, "candidates": [{**candidate, "content": {"role": "model", "parts": chunks[-1]}}]}


def refusal(message: str) -> dict[str, Any]:
    return {"error": {"code": 400, "message": message, "status": "INVALID_ARGUMENT"}}
