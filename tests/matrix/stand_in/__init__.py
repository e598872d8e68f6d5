"""A stand-in for the model providers, which records what it is really sent."""

import json
import re
import struct
from base64 import b64encode
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count
from types import ModuleType
from typing import Any
from urllib.parse import unquote

from examples.loopback import Answer
from tests.matrix import conversation
from tests.matrix.stand_in import anthropic, bedrock, chat, gemini, ollama, responses
from tests.matrix.stand_in.pieces import server_sent_events
from tests.matrix.stand_in.script import Script, tool_conversation, turn_number


def _refusal(message: str) -> dict[str, Any]:
    return {"type": "error", "error": {"type": "invalid_request_error", "message": message}}


@dataclass(frozen=True, slots=True)
class _Endpoint:
    path: str
    api: ModuleType
    refusal: Callable[[str], dict[str, Any]] = _refusal
    framing: Callable[[Any], tuple[str, bytes]] = server_sent_events


_ENDPOINTS = (
    _Endpoint("v1/chat/completions", chat),
    _Endpoint("v1/responses", responses),
    _Endpoint("v1/messages", anthropic),
    _Endpoint("api/chat", ollama, framing=ollama.json_lines),
    _Endpoint(
        "v1(?:beta)?/models/(?P<model>.+):(?P<stream>stream)?[gG]enerateContent", gemini, gemini.refusal
    ),
    _Endpoint(
        "model/(?P<model>.+)/converse(?P<stream>-stream)?", bedrock, bedrock.refusal, bedrock.event_stream
    ),
)


@dataclass(frozen=True, slots=True)
class Exchange:
    """A request as it crossed the wire, the unstreamed form of its reply, and the model if the URL has it."""

    request: dict[str, Any]
    reply: dict[str, Any] | None
    model: str | None = None


class StandIn:
    """Answers `/PLAY/ENDPOINT`, and files each exchange under its play."""

    def __init__(self, script: Script = tool_conversation) -> None:
        self.exchanges: defaultdict[str, list[Exchange]] = defaultdict(list)
        self._script = script
        self._serials = count(1)

    def answer(self, path: str, body: bytes) -> Answer:
        play, _, rest = unquote(path.partition("?")[0]).lstrip("/").partition("/")
        if rest == "v1/embeddings":
            return _as_json(200, _embedding(json.loads(body)))
        for endpoint in _ENDPOINTS:
            if match := re.fullmatch(endpoint.path, rest):
                return self._converse(play, endpoint, body, **match.groupdict())
        return _as_json(404, {})

    def _converse(
        self, play: str, endpoint: _Endpoint, body: bytes, model: str | None = None, stream: str | None = None
    ) -> Answer:
        request = json.loads(body)
        if conversation.REFUSED.encode() in body:
            self.exchanges[play].append(Exchange(request, None, model))
            return _as_json(400, endpoint.refusal(f"Invalid prompt: {conversation.REFUSED}"))
        usage = conversation.USAGES[turn_number(request)]
        reply = endpoint.api.reply(request, next(self._serials), self._script(request), usage)
        self.exchanges[play].append(Exchange(request, reply, model))
        if stream or request.get("stream"):
            return 200, *endpoint.framing(endpoint.api.stream(reply))
        return _as_json(200, reply)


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
