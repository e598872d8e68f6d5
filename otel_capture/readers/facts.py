"""What the conventions say of a call beside its content. In each row the first key that is set counts."""

from collections.abc import Mapping
from typing import Any

CONVERSATION_ID = "gen_ai.conversation.id"

CONVERSATION = (CONVERSATION_ID, "session.id")
MODEL = ("gen_ai.request.model", "llm.model_name")
RESPONSE_ID = ("gen_ai.response.id",)
INPUT_TOKENS = ("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "llm.token_count.prompt")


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
