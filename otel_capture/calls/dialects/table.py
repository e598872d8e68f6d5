"""Every dialect. A new one is a file and a line here."""

from collections.abc import Iterable, Mapping
from typing import TypeVar

from . import anthropic, bedrock, chat, completions, gemini, genai, interactions, ollama, responses, sglang

Value = TypeVar("Value")

# The first dialect to recognise a value reads it, so those with the plainest shapes come last.
DIALECTS = (
    gemini.DIALECT,
    bedrock.DIALECT,
    anthropic.DIALECT,
    chat.DIALECT,
    interactions.DIALECT,
    responses.DIALECT,
    completions.DIALECT,
    ollama.DIALECT,
    sglang.DIALECT,
    genai.DIALECT,
)


def merge(tables: Iterable[Mapping[str, Value]]) -> dict[str, list[Value]]:
    """Combine the dialects' tables into one that maps each name to all of its values, in order."""
    merged: dict[str, list[Value]] = {}
    for table in tables:
        for name, value in table.items():
            merged.setdefault(name, []).append(value)
    return merged
