"""A stand-in for the model providers, which records what it is really sent."""

import json
import struct
from base64 import b64encode
from collections import defaultdict
from dataclasses import dataclass
from itertools import count
from typing import Any

from examples.loopback import Answer
from tests.matrix import conversation
from tests.matrix.stand_in import anthropic, chat, responses

_APIS = {"chat/completions": chat, "responses": responses, "messages": anthropic}


@dataclass(frozen=True, slots=True)
class Exchange:
    """A request as it crossed the wire, and the unstreamed form of its reply."""

    request: dict[str, Any]
    reply: dict[str, Any] | None


class StandIn:
    """Answers `/ACT/v1/ENDPOINT`, and files each exchange under its act."""

    def __init__(self) -> None:
        self.exchanges: defaultdict[str, list[Exchange]] = defaultdict(list)
        self._serials = count(1)

    def answer(self, path: str, body: bytes) -> Answer:
        act, endpoint = path.lstrip("/").partition("?")[0].split("/v1/")
        request = json.loads(body)
        if endpoint == "embeddings":
            return _as_json(200, _embedding(request))
        if conversation.REFUSED.encode() in body:
            self.exchanges[act].append(Exchange(request, None))
            error = {"type": "invalid_request_error", "message": f"Invalid prompt: {conversation.REFUSED}"}
            return _as_json(400, {"type": "error", "error": error})

        api = _APIS[endpoint]
        text, calls = _next_turn(request, body)
        reply = api.reply(request, next(self._serials), text, calls)
        self.exchanges[act].append(Exchange(request, reply))
        if not request.get("stream"):
            return _as_json(200, reply)
        return 200, "text/event-stream", "".join(map(_as_event, api.stream(reply))).encode()


def _next_turn(request: dict[str, Any], body: bytes) -> tuple[str, dict[str, Any]]:
    """Return the first turn whose tool calls the request does not hold yet."""
    if request.get("tools"):
        for text, calls in conversation.TURNS:
            if not all(call_id.encode() in body for call_id in calls):
                return text, calls
    return conversation.TURNS[-1]


def _embedding(request: dict[str, Any]) -> dict[str, Any]:
    vector: Any = conversation.VECTOR
    if request.get("encoding_format") == "base64":
        vector = b64encode(struct.pack(f"<{len(vector)}f", *vector)).decode()
    return {
        "object": "list",
        "model": request["model"],
        "data": [{"object": "embedding", "index": 0, "embedding": vector}],
        "usage": {"prompt_tokens": conversation.INPUT_TOKENS, "total_tokens": conversation.INPUT_TOKENS},
    }


def _as_json(status: int, body: dict[str, Any]) -> Answer:
    return status, "application/json", json.dumps(body).encode()


def _as_event(event: dict[str, Any] | str) -> str:
    if isinstance(event, str):
        return f"data: {event}\n\n"
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n"
