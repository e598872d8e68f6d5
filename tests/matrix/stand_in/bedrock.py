"""Amazon Bedrock's Converse."""

import json
import struct
from collections.abc import Iterable, Iterator
from typing import Any
from zlib import crc32

from tests.matrix.conversation import OUTPUT_TOKENS, Usage
from tests.matrix.stand_in.pieces import pieces
from tests.matrix.stand_in.script import Turn

_STRING_HEADER = 7


def reply(request: dict[str, Any], serial: int, turn: Turn, usage: Usage) -> dict[str, Any]:
    content: list[dict[str, Any]] = [{"text": turn.text}] if turn.text else []
    for call_id, name, arguments in turn.calls:
        content.append({"toolUse": {"toolUseId": call_id, "name": name, "input": arguments}})
    return {
        "output": {"message": {"role": "assistant", "content": content}},
        "stopReason": "tool_use" if turn.calls else "end_turn",
        "usage": {
            "inputTokens": usage.input - usage.read - usage.written,
            "cacheReadInputTokens": usage.read,
            "cacheWriteInputTokens": usage.written,
            "outputTokens": OUTPUT_TOKENS,
            "totalTokens": usage.input + OUTPUT_TOKENS,
        },
        "metrics": {"latencyMs": 1},
    }


def stream(whole: dict[str, Any]) -> Iterator[dict[str, Any]]:
    yield {"messageStart": {"role": "assistant"}}
    for index, block in enumerate(whole["output"]["message"]["content"]):
        place = {"contentBlockIndex": index}
        if use := block.get("toolUse"):
            start = {"toolUse": {"toolUseId": use["toolUseId"], "name": use["name"]}}
            yield {"contentBlockStart": {**place, "start": start}}
            deltas = [{"toolUse": {"input": piece}} for piece in pieces(json.dumps(use["input"]))]
        else:
            deltas = [{"text": piece} for piece in pieces(block["text"])]
        for delta in deltas:
            yield {"contentBlockDelta": {**place, "delta": delta}}
        yield {"contentBlockStop": place}
    yield {"messageStop": {"stopReason": whole["stopReason"]}}
    yield {"metadata": {"usage": whole["usage"], "metrics": whole["metrics"]}}


def refusal(message: str) -> dict[str, Any]:
    return {"__type": "ValidationException", "message": message}


def event_stream(events: Iterable[dict[str, Any]]) -> tuple[str, bytes]:
    """Return a content type and a body, in Amazon's binary framing."""
    head = {":content-type": "application/json", ":message-type": "event"}
    frames = (frame({":event-type": name, **head}, body) for event in events for name, body in event.items())
    return "application/vnd.amazon.eventstream", b"".join(frames)


def frame(pairs: dict[str, str], fields: dict[str, Any]) -> bytes:
    headers = b"".join(
        bytes([len(key)]) + key.encode() + struct.pack(">BH", _STRING_HEADER, len(value)) + value.encode()
        for key, value in pairs.items()
    )
    payload = json.dumps(fields).encode()
    prelude = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
    return _with_checksum(_with_checksum(prelude) + headers + payload)


def _with_checksum(data: bytes) -> bytes:
    return data + struct.pack(">I", crc32(data))
