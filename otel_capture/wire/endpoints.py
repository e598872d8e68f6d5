"""Which URLs are model calls, and which headers we read."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote

Headers = Iterable[tuple[Any, Any]]


@dataclass(frozen=True, slots=True)
class ModelEndpoint:
    endings: tuple[str, ...]
    model_in_path: str = ""  # a pattern that the path must have; its group is the model's name
    provider: str = ""  # set where the URL tells the provider and the body does not
    own_path: str = ""  # a pattern for the providers' own spelling of the path

    def is_own_path(self, path: str) -> bool:
        return bool(self.own_path and re.search(self.own_path, path))


_ENDPOINTS = (
    ModelEndpoint(
        ("/completions", "/responses", "/interactions"),
        own_path=r"/(?:v\d\w*|openai)/\w+$|/chat/completions$",
    ),
    ModelEndpoint(("/messages",)),
    ModelEndpoint(("/api/chat",), provider="ollama"),
    ModelEndpoint(
        (":generateContent", ":streamGenerateContent"), r"/models/([^/]+):\w+$", own_path="/models/"
    ),
    ModelEndpoint(
        (":rawPredict", ":streamRawPredict"),
        r"/models/(?!count-tokens:)([^/]+):\w+$",
        "gcp.vertex_ai",
        own_path="/publishers/",
    ),
    # A request for an embedding can look just like one for a text completion.
    ModelEndpoint(
        ("/converse", "/converse-stream", "/invoke", "/invoke-with-response-stream"),
        r"/model/(?!.*embed)(.+)/[\w-]+$",
        "aws.bedrock",
        own_path=r"/model/(?:arn(?::|%3A)|[a-z][a-z\d-]+\.[a-z])",  # as in `anthropic.claude`
    ),
)
# A quick first test for the adapters: a path that ends otherwise is no model call.
ENDINGS = tuple(ending for endpoint in _ENDPOINTS for ending in endpoint.endings)

# The first of these that a request has is its conversation id. The second header names a sub-agent.
_SESSION_HEADERS = {
    "thread-id": "",
    "x-session-id": "",
    "session-id": "",
    "x-claude-code-session-id": "x-claude-code-agent-id",
    "x-litellm-session-id": "",
    "x-grok-conv-id": "",
}
_BODY_HEADERS = ("content-encoding", "content-length")
# All that we read. Libraries give a header's name as text or as bytes.
_HEADERS: dict[str | bytes, str] = {
    spelling: name
    for name in (*_BODY_HEADERS, *_SESSION_HEADERS, *_SESSION_HEADERS.values())
    for spelling in (name, name.encode())
}


def read_headers(headers: Headers) -> dict[str, str]:
    """The headers in our tables, by their names in lower case. No other is ever looked at."""
    return {
        name: value.decode("latin-1") if isinstance(value, bytes) else str(value)
        for spelling, value in headers
        if (name := _HEADERS.get(spelling.lower()))
    }


def endpoint_of(path: str) -> tuple[ModelEndpoint, str] | None:
    """The endpoint of a path without its query, and the model if the path names one."""
    for endpoint in _ENDPOINTS:
        if path.endswith(endpoint.endings):
            if not endpoint.model_in_path:
                return endpoint, ""
            match = re.search(endpoint.model_in_path, path)
            return (endpoint, unquote(match[1])) if match else None
    return None


def session_id(headers: Mapping[str, str]) -> str:
    """``headers`` has its names in lower case."""
    for name, agent_header in _SESSION_HEADERS.items():
        if session := headers.get(name):
            agent = headers.get(agent_header)
            return f"{session}/{agent}" if agent else session
    return ""
