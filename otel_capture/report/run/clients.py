"""The libraries that call models, and the instrumentation that we advise for each."""

from dataclasses import dataclass
from importlib.util import find_spec


@dataclass(frozen=True, slots=True)
class Client:
    module: str
    instrumentation: str | None


# By the name that their instrumentations have as entry points.
CLIENTS = {
    "openai": Client("openai", "opentelemetry-instrumentation-genai-openai"),
    "anthropic": Client("anthropic", "opentelemetry-instrumentation-genai-anthropic"),
    "google_genai": Client("google.genai", "openinference-instrumentation-google-genai"),
    "bedrock": Client("botocore", "opentelemetry-instrumentation-genai-bedrock"),
    "mistralai": Client("mistralai", "openinference-instrumentation-mistralai"),
    "litellm": Client("litellm", "openinference-instrumentation-litellm"),
    "langchain": Client("langchain_core", "opentelemetry-instrumentation-genai-langchain"),
    "openai_agents": Client("agents", None),  # its model calls are those of `openai`
}


def is_installed(module: str) -> bool:
    try:
        return find_spec(module) is not None
    except (ImportError, ValueError):
        return False
