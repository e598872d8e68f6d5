"""What the conventions say of a call beside its content. In each row the first key that is set counts."""

from collections.abc import Mapping
from typing import Any

from .view import SpanView

CONVERSATION_ID = "gen_ai.conversation.id"

CONVERSATION = (CONVERSATION_ID, "session.id", "traceloop.association.properties.session_id")
MODEL = ("gen_ai.request.model", "llm.model_name", "langfuse.observation.model.name")
RESPONSE_ID = ("gen_ai.response.id",)
INPUT_TOKENS = ("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "llm.token_count.prompt")

# By scope and span name: facts under keys too common for the allow-list, and the conventions' keys for them.
_RENAMED = {
    ("logfire.openai_agents", "Function: {name}"): {"name": "gen_ai.tool.name"},
    ("logfire.openai_agents", "Agent run: {name!r}"): {"name": "gen_ai.agent.name"},
    ("logfire.openai_agents", "OpenAI Agents trace: {name}"): {
        "name": "gen_ai.workflow.name",
        "group_id": CONVERSATION_ID,
    },
}


def renamed(span: SpanView) -> dict[str, Any]:
    keys = _RENAMED.get((span.scope, span.name), {})
    # Logfire writes a missing value as JSON.
    return {
        new: span.attributes[old] for old, new in keys.items() if span.attributes.get(old, "null") != "null"
    }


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
