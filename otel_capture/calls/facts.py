"""Where spans keep a call's facts, such as its model and tokens. In each tuple, the first key set wins."""

from collections.abc import Mapping
from typing import Any

CONVERSATION_ID, AGENT_NAME = "gen_ai.conversation.id", "gen_ai.agent.name"
OPERATION = "gen_ai.operation.name"
FINISH_REASONS = "gen_ai.response.finish_reasons"
PREVIOUS_RESPONSE_ID = "gen_ai.request.previous_response.id"
ERROR_TYPE = "error.type"
SERVER_PORT = "server.port"
HTTP_STATUS = "http.response.status_code"
COST = "gen_ai.usage.cost"
STREAM = "gen_ai.request.stream"
OUTPUT_TYPE = "gen_ai.output.type"
TIME_TO_FIRST_CHUNK = "gen_ai.response.time_to_first_chunk"
RESPONSE_ID_PREFIX = "resp_"  # of the Responses API

GEMINI = "gcp.gemini"
VERTEX_AI = "gcp.vertex_ai"

# Operations that are no conversation. The conventions name only the first two.
EMBEDDINGS = "embeddings"
TEXT_COMPLETION = "text_completion"
RERANK = "rerank"
IMAGE = "generate_image"
VIDEO = "generate_video"
SPEECH = "speech"
TRANSCRIPTION = "transcription"
BATCH = "batch"

CONVERSATION = (CONVERSATION_ID, "session.id", "traceloop.association.properties.session_id")
AGENT = (AGENT_NAME, "agent.name")
MODEL = ("gen_ai.request.model", "llm.model_name", "langfuse.observation.model.name")
REPLY_MODEL = ("gen_ai.response.model", "llm.response.model_name")
RESPONSE_ID = ("gen_ai.response.id",)
PROVIDER = ("gen_ai.provider.name", "gen_ai.system", "llm.provider", "llm.system")
SERVER_ADDRESS = ("server.address",)
# The tier that served the call comes before the one that was asked for, which may be `auto`.
SERVICE_TIER = tuple(
    f"{prefix}.{side}.service_tier"
    for side in ("response", "request")
    for prefix in ("openai", "anthropic", "gen_ai.openai")
)
INPUT_TOKENS = ("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "llm.token_count.prompt")
OUTPUT_TOKENS = ("gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens", "llm.token_count.completion")
REASONING_TOKENS = (
    "gen_ai.usage.reasoning.output_tokens",
    "gen_ai.usage.reasoning_tokens",
    "gen_ai.usage.details.reasoning_tokens",
    "llm.token_count.completion_details.reasoning",
)
CACHE_READ_TOKENS = (
    "gen_ai.usage.cache_read.input_tokens",
    "gen_ai.usage.cache_read_input_tokens",
    "gen_ai.usage.prompt_tokens_details.cached_tokens",
    "gen_ai.usage.details.cache_read_tokens",
    "llm.token_count.prompt_details.cache_read",
)
CACHE_WRITE_TOKENS = (
    "gen_ai.usage.cache_write.input_tokens",
    "gen_ai.usage.cache_creation.input_tokens",
    "gen_ai.usage.cache_write_input_tokens",
    "gen_ai.usage.cache_creation_input_tokens",
    "gen_ai.usage.prompt_tokens_details.cache_creation_tokens",
    "gen_ai.usage.details.cache_write_tokens",
    "llm.token_count.prompt_details.cache_write",
)

# Prefixes of the scopes whose input tokens leave out those read from the cache and written to it.
INPUT_WITHOUT_CACHE = (
    "opentelemetry.instrumentation.botocore",
    "openlit.instrumentation.anthropic",
    "openlit.instrumentation.bedrock",
)


def text(attributes: Mapping[str, Any], keys: tuple[str, ...]) -> str:
    for key in keys:
        if value := attributes.get(key):
            return str(value)
    return ""


def count(attributes: Mapping[str, Any], keys: tuple[str, ...]) -> int | None:
    for key in keys:
        if type(value := attributes.get(key)) is int and value >= 0:
            return value
    return None


def whole_input(scope: str, tokens: int | None, read: int | None, written: int | None) -> int | None:
    """Return the input tokens including cached ones, which some libraries leave out of their count."""
    if tokens is not None and scope.startswith(INPUT_WITHOUT_CACHE):
        return tokens + (read or 0) + (written or 0)
    return tokens


def input_tokens(scope: str, attributes: Mapping[str, Any]) -> int | None:
    """Return a span's input tokens, including cached ones."""
    read, written = count(attributes, CACHE_READ_TOKENS), count(attributes, CACHE_WRITE_TOKENS)
    return whole_input(scope, count(attributes, INPUT_TOKENS), read, written)


def model_names(asked: str, answered: str, provider: str, server: str) -> list[str]:
    """Return the names under which to look up a call's model, in lower case and best first.

    The request's name comes first, as it can say more, such as a region. But on Azure a request names a
    deployment, which its owner may have called anything.
    """
    names = (answered, asked) if is_azure(provider, server) else (asked, answered)
    return [name.lower() for name in names if name]


def is_azure(provider: str, server: str) -> bool:
    return provider.startswith(("azure", "az.")) or server.endswith((".azure.com", ".azure-api.net"))
