"""The stream of Anthropic Messages."""

from ....errors import IncompleteError
from ...items.values import Fields, as_fields, as_list, as_text
from .deltas import arguments, by_index, join, latest

_BLOCK_EVENTS = ("content_block_start", "content_block_delta", "content_block_stop")
_EVENTS = ("message_start", "message_delta", *_BLOCK_EVENTS)
_APPENDED = ("text", "thinking")


def messages(events: list[Fields]) -> Fields | None:
    broke = any(event.get("type") == "error" for event in events)
    events = [event for event in events if event.get("type") in _EVENTS]
    if not events:
        return None
    if events[0]["type"] != "message_start":
        raise IncompleteError("the stream's start is missing")
    start = as_fields(events[0].get("message"))
    ends = [event for event in events if event["type"] == "message_delta"]
    message = {**start, **latest(event.get("delta") for event in ends)}
    blocks = by_index(event for event in events if event["type"] in _BLOCK_EVENTS)
    return {
        **message,
        "content": as_list(start.get("content")) + [_block(b) for b in blocks if not b[-1].get("incomplete")],
        "stop_reason": None if broke else message.get("stop_reason"),
        "context_management": latest((start, *ends)).get("context_management"),
        "usage": latest(holder.get("usage") for holder in (start, *ends)),
    }


def _block(events: list[Fields]) -> Fields:
    block = dict(as_fields(events[0].get("content_block")))
    for key, value in join([event.get("delta") for event in events]).items():
        if key in _APPENDED:
            block[key] = as_text(block.get(key)) + value
        elif key == "partial_json" and value:
            block["input"] = arguments(value)
        elif key in ("signature", "content", "encrypted_content"):
            block[key] = value
    return block
