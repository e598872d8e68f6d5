"""How the stand-in cuts and frames a stream."""

import json
from collections.abc import Iterable
from typing import Any


def pieces(text: str) -> list[str]:
    """Cut text in two, so that whoever reads the stream has to join it."""
    return [piece for piece in (text[:5], text[5:]) if piece]


def server_sent_events(events: Iterable[dict[str, Any] | str]) -> tuple[str, bytes]:
    """Return a content type and a body."""
    return "text/event-stream", "".join(map(_as_event, events)).encode()


def _as_event(event: dict[str, Any] | str) -> str:
    if isinstance(event, str):
        return f"data: {event}\n\n"
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n"
