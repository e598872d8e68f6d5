"""Which URLs are model calls, and which headers we read."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote

from ..calls import facts
from ..calls.http_body import TOKEN_HEADERS

Headers = Iterable[tuple[Any, Any]]


@dataclass(frozen=True, slots=True)
class ModelEndpoint:
    endings: tuple[str, ...]
    model_in_path: str = ""  # a pattern that the path must have; its group is the model's name
    provider: str = ""  # set where the URL tells the provider and the body does not
    own_path: str = ""  # a pattern for the providers' own spelling of the path
    operation: str = ""  # set where the calls are no conversations

    def is_own_path(self, path: str) -> bool:
        return bool(self.own_path and re.search(self.own_path, path))


_VERSIONED = r"/(?:v\d\w*|openai|deployments/[^/]+)/"
_OWN_WORD = _VERSIONED + r"\w+$"
_GOOGLE_MODEL = r"/(?:models|tunedModels|endpoints)/([^/]+):\w+$"
_GOOGLE_PATH = r"/publishers/|/v1(?:beta|alpha)/models/"
_BEDROCK = "aws.bedrock"
_BEDROCK_PATH = r"/model/(?:arn(?::|%3A)|[a-z][a-z\d-]+\.[a-z])"  # as in `anthropic.claude`


def _on_bedrock(words: str, operation: str) -> ModelEndpoint:
    """A request for an embedding or an image can look just like one for a text, so the model's name tells."""
    return ModelEndpoint(
        ("/invoke",), rf"/model/(.*(?:{words}).*)/invoke$", _BEDROCK, _BEDROCK_PATH, operation
    )


def _on_google(endings: tuple[str, ...], operation: str) -> ModelEndpoint:
    return ModelEndpoint(endings, _GOOGLE_MODEL, "gcp.gen_ai", _GOOGLE_PATH, operation)


# The first that fits a path counts.
_ENDPOINTS = (
    ModelEndpoint(
        ("/completions", "/responses", "/interactions"),
        own_path=r"/(?:v\d\w*|openai)/\w+$|/chat/completions$",
    ),
    ModelEndpoint(("/messages",)),
    ModelEndpoint(("/api/chat",), provider="ollama"),
    ModelEndpoint((":generateContent", ":streamGenerateContent"), _GOOGLE_MODEL, own_path="/models/"),
    ModelEndpoint((":rawPredict", ":streamRawPredict"), _GOOGLE_MODEL, "gcp.vertex_ai", "/publishers/"),
    _on_bedrock("embed", facts.EMBEDDINGS),
    _on_bedrock("rerank", facts.RERANK),
    _on_bedrock(r"image|canvas|stability\.", facts.IMAGE),
    ModelEndpoint(
        ("/converse", "/converse-stream", "/invoke", "/invoke-with-response-stream"),
        r"/model/(.+)/[\w-]+$",
        _BEDROCK,
        _BEDROCK_PATH,
    ),
    ModelEndpoint(("/api/embed", "/api/embeddings"), provider="ollama", operation=facts.EMBEDDINGS),
    ModelEndpoint(("/api/generate",), provider="ollama", operation=facts.TEXT_COMPLETION),
    ModelEndpoint(("/generate",)),  # SGLang
    ModelEndpoint(("/v1/chat", "/v2/chat"), provider="cohere", operation="chat"),
    ModelEndpoint(("embeddings", "/embed"), own_path=_OWN_WORD, operation=facts.EMBEDDINGS),
    ModelEndpoint(("/rerank",), own_path=_OWN_WORD, operation=facts.RERANK),
    ModelEndpoint(
        ("/images/generations", "/images/edits", "/images/variations"),
        own_path=_VERSIONED + "images/",
        operation=facts.IMAGE,
    ),
    ModelEndpoint(("/audio/speech",), own_path=_VERSIONED + "audio/", operation=facts.SPEECH),
    ModelEndpoint(
        ("/audio/transcriptions", "/audio/translations"),
        own_path=_VERSIONED + "audio/",
        operation=facts.TRANSCRIPTION,
    ),
    ModelEndpoint(("/videos",), own_path=_OWN_WORD, operation=facts.VIDEO),
    ModelEndpoint(("/responses/compact",), own_path=_VERSIONED, operation="compact"),
    ModelEndpoint(("/cachedContents",), provider="gcp.gen_ai", own_path="/v1", operation="create_cache"),
    _on_google((":embedContent", ":batchEmbedContents"), facts.EMBEDDINGS),
    _on_google((":predict", ":predictLongRunning"), "predict"),
    _on_google((":batchGenerateContent", ":asyncBatchEmbedContent"), facts.BATCH),
    ModelEndpoint(
        ("/batches", "/batch/jobs", "/batchPredictionJobs", "/model-invocation-job", "/async-invoke"),
        own_path=_VERSIONED + r"(?:messages/)?batch(?:es|/jobs)$|Jobs$|-job$|-invoke$",
        operation=facts.BATCH,
    ),
)
_ENDINGS = tuple(ending for endpoint in _ENDPOINTS for ending in endpoint.endings)
# Any other POST to a server that serves models. It is a call if its reply states usage.
OTHER = ModelEndpoint((), operation="other")
# These cost nothing, though a reply may count tokens.
_FREE = (
    *("/count_tokens", "/count-tokens", "/input_tokens", ":countTokens", ":computeTokens", "/tokenize"),
    *("/count-tokens:rawPredict", "/moderations", "/files", "/parts"),
)

_PROVIDERS_HOSTS = (
    *("api.openai.com", "api.anthropic.com", "generativelanguage.googleapis.com", "api.mistral.ai"),
    *("api.cohere.com", "api.x.ai", "api.groq.com", "api.perplexity.ai", "api.voyageai.com", "openrouter.ai"),
)
_MAX_SERVERS = 1024
# The servers that serve models: each host's ports. A server joins once it has answered a call.
_servers: dict[str, set[int]] = {host: {443} for host in _PROVIDERS_HOSTS}

# The first of these that a request has is its conversation id. The second header names a sub-agent.
_SESSION_HEADERS = {
    "thread-id": "",
    "x-session-id": "",
    "session-id": "",
    "x-claude-code-session-id": "x-claude-code-agent-id",
    "x-litellm-session-id": "",
    "x-grok-conv-id": "",
}
_BODY_HEADERS = ("content-encoding", "content-length", *TOKEN_HEADERS)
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


def note_server(host: str, port: int) -> None:
    """Say that this server serves models."""
    if len(_servers) < _MAX_SERVERS:
        _servers.setdefault(host, set()).add(port)


def may_be_endpoint(host: str, path: str) -> bool:
    """A quick first test, which every POST of the process meets."""
    return host in _servers or path.endswith(_ENDINGS)


def endpoint_of(host: str, port: int, path: str) -> tuple[ModelEndpoint, str] | None:
    """The endpoint of a POST to a path without its query, and the model if the path names one."""
    if path.endswith(_FREE):
        return None
    for endpoint in _ENDPOINTS:
        if path.endswith(endpoint.endings):
            if not endpoint.model_in_path:
                return endpoint, ""
            match = re.search(endpoint.model_in_path, path)
            if match:
                return endpoint, unquote(match[1])
    return (OTHER, "") if port in _servers.get(host, ()) else None


def session_id(headers: Mapping[str, str]) -> str:
    """``headers`` has its names in lower case."""
    for name, agent_header in _SESSION_HEADERS.items():
        if session := headers.get(name):
            agent = headers.get(agent_header)
            return f"{session}/{agent}" if agent else session
    return ""
