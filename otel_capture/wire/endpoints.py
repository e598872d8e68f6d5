"""Which URLs are model calls, and which headers we read."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any
from urllib.parse import unquote

from .. import attributes
from ..calls import facts
from ..calls.http_body import ERROR_HEADER, LATENCY_HEADER, TIER_HEADER, TOKEN_HEADERS
from ..privacy.names import is_id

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
    ModelEndpoint((":rawPredict", ":streamRawPredict"), _GOOGLE_MODEL, facts.VERTEX_AI, "/publishers/"),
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
_LAST_CHARS = min(map(len, _ENDINGS))
_LAST_OF_ENDINGS = {ending[-_LAST_CHARS:] for ending in _ENDINGS}  # quicker to look up than all the endings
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
# Who serves a URL, by the conventions' names. Many speak OpenAI's API, so the body cannot tell. A pattern
# fits the end of the host and the start of the path, and the first that fits counts.
_PROVIDERS = {
    r"openai\.azure\.(?:com|us|cn)/|(?:azure\.com|azure-api\.net)/(?:.*/)?openai/": "azure.ai.openai",
    r"(?:ai|cognitiveservices)\.azure\.com/": "azure.ai.inference",
    r"bedrock[\w.-]*\.(?:amazonaws\.com|api\.aws)/": _BEDROCK,
    r"(?:[\w-]+-)?aiplatform[\w.]*\.googleapis\.com/": facts.VERTEX_AI,
    r"generativelanguage\.googleapis\.com/": facts.GEMINI,
    r"api\.openai\.com/": "openai",
    r"anthropic\.com/": "anthropic",
    r"groq\.com/": "groq",
    r"x\.ai/": "x_ai",
    r"perplexity\.ai/": "perplexity",
    r"deepseek\.com/": "deepseek",
    r"mistral\.ai/": "mistral_ai",
    r"cohere\.(?:com|ai)/": "cohere",
    r"ml\.cloud\.ibm\.com/": "ibm.watsonx.ai",
    # Behind a gateway, Google's two APIs differ in their paths.
    r"[^/]+/.*(?:publishers/[^/]+/models|locations/[^/]+/endpoints)/": facts.VERTEX_AI,
    r"[^/]+/(?:.*/)?v1(?:beta|alpha)/models/": facts.GEMINI,
}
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
_BODY_HEADERS = (
    "content-encoding",
    "content-length",
    ERROR_HEADER,
    TIER_HEADER,
    LATENCY_HEADER,
    *TOKEN_HEADERS,
)
# The headers of a reply that become attributes. Of two for one attribute, the later in this table counts.
_REPLY_HEADERS = {
    **dict.fromkeys(
        ("apim-request-id", "x-request-id", "mistral-correlation-id", "request-id", "x-amzn-requestid"),
        attributes.REQUEST_ID,
    ),
    "x-ratelimit-remaining-requests": attributes.REMAINING_REQUESTS,
    "x-ratelimit-remaining-tokens": attributes.REMAINING_TOKENS,
    "anthropic-ratelimit-requests-remaining": attributes.REMAINING_REQUESTS,
    "anthropic-ratelimit-tokens-remaining": attributes.REMAINING_TOKENS,
    "anthropic-ratelimit-input-tokens-remaining": attributes.REMAINING_INPUT_TOKENS,
    "anthropic-ratelimit-output-tokens-remaining": attributes.REMAINING_OUTPUT_TOKENS,
}
_MAX_DIGITS = 18  # an attribute's number has 64 bits
# All that we read. Libraries give a header's name as text or as bytes.
_HEADERS: dict[str | bytes, str] = {
    spelling: name
    for name in (*_BODY_HEADERS, *_REPLY_HEADERS, *_SESSION_HEADERS, *_SESSION_HEADERS.values())
    for spelling in (name, name.encode())
}


def read_headers(headers: Headers) -> dict[str, str]:
    """The headers in our tables, by their names in lower case. No other is ever looked at."""
    return {
        name: value.decode("latin-1") if isinstance(value, bytes) else str(value)
        for spelling, value in headers
        if (name := _HEADERS.get(spelling.lower()))
    }


def reply_fields(headers: Mapping[str, str]) -> dict[str, str | int]:
    """The request's id, and what remains of the rate limits. ``headers`` is from ``read_headers``."""
    found: dict[str, str | int] = {}
    for name, key in _REPLY_HEADERS.items():
        value = headers.get(name)
        if value and key == attributes.REQUEST_ID and is_id(value):
            found[key] = value
        elif value and value.isdecimal() and len(value) <= _MAX_DIGITS:
            found[key] = int(value)
    return found


@lru_cache(maxsize=256)
def provider_of(host: str, path: str) -> str:
    """The provider that a URL names, or ``""``."""
    fitting = (name for url, name in _PROVIDERS.items() if re.match(rf"(?:[^/]+\.)?(?:{url})", host + path))
    return next(fitting, "")


def note_server(host: str, port: int) -> None:
    """Say that this server serves models."""
    if len(_servers) < _MAX_SERVERS:
        _servers.setdefault(host, set()).add(port)


def may_be_endpoint(host: str, path: str) -> bool:
    """A quick first test, which every POST of the process meets."""
    return host in _servers or (path[-_LAST_CHARS:] in _LAST_OF_ENDINGS and path.endswith(_ENDINGS))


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
