"""The streams of Chat Completions, text completions and Responses."""

from ...items.values import Fields, as_fields, as_list, as_text
from .deltas import by_index, join, latest


def chat(chunks: list[Fields]) -> Fields | None:
    replies = [chunk for chunk in chunks if chunk.get("choices") is not None]
    if not replies:
        return None
    pieces = (choice for chunk in replies for choice in as_list(chunk["choices"]))
    broke = any(chunk.get("error") for chunk in chunks)
    return {**latest(replies), "choices": [_choice(one, broke) for one in by_index(pieces)]}


def _choice(pieces: list[Fields], broke: bool) -> Fields:
    last = latest(pieces)
    reason = None if broke else last.get("finish_reason", last.get("stop_reason"))
    deltas = [
        piece.get("delta") or piece.get("message") or {"content": piece.get("text")} for piece in pieces
    ]
    return {"message": join(deltas), "finish_reason": reason}


def responses(events: list[Fields]) -> Fields | None:
    """The last event has the whole reply. Some gateways empty its output, as each item came before."""
    events = [event for event in events if as_text(event.get("type")).startswith("response.")]
    if not events:
        return None
    response = as_fields(latest(events).get("response", {"status": "in_progress"}))
    done = [event.get("item") for event in events if event["type"] == "response.output_item.done"]
    return {**response, "output": as_list(response.get("output")) or done}
