"""The list of a stream's chunks as the body that the same call gives unstreamed.

A stream that broke off gives a body that its dialect knows for unfinished.
"""

from collections.abc import Callable
from typing import Any

from ...items.canonical import parsed
from ...items.values import Fields, as_fields, check_sharing
from ..dialect import dig
from . import anthropic, bedrock, gemini, openai

# Each gives None for another's chunks.
_JOINERS: tuple[Callable[[list[Fields]], Fields | None], ...] = (
    openai.chat,
    openai.responses,
    anthropic.messages,
    bedrock.converse,
    bedrock.completion,
    gemini.generate_content,
    gemini.interaction,
)
_END = ("[DONE]", b"[DONE]")


def whole_reply(chunks: list[Any]) -> Fields | None:
    """``None`` for a list of anything else."""
    opened = [_opened(chunk) for chunk in chunks if not (type(chunk) in (str, bytes) and chunk in _END)]
    check_sharing(opened)
    return next((body for join in _JOINERS if (body := join(opened)) is not None), None)


def _opened(chunk: Any) -> Fields:
    fields = as_fields(parsed(chunk))
    if "chunk" in fields:  # an event of InvokeModel, or of the OpenAI client's `stream`
        return as_fields(parsed(dig(fields, "chunk", "bytes") or fields["chunk"]))
    return as_fields(fields["data"]) if fields.keys() == {"data"} else fields  # Mistral's client
