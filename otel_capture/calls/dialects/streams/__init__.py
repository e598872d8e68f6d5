"""Join a stream's chunks into the reply body that the same call would return without streaming.

A *chunk* is one event of the stream. If the stream broke off, the body is one that its dialect reads as
unfinished. Start with ``whole_reply`` below. Each provider has a module, and ``deltas.py`` has what they
share.
"""

from collections.abc import Callable
from typing import Any

from ...items.json_text import parsed
from ...items.values import Fields, as_fields, check_sharing
from ..dialect import dig
from . import anthropic, bedrock, gemini, ollama, openai

# Each function returns None for the chunks of another API.
_JOINERS: tuple[Callable[[list[Fields]], Fields | None], ...] = (
    openai.chat,
    openai.responses,
    anthropic.messages,
    bedrock.converse,
    bedrock.completion,
    gemini.generate_content,
    gemini.interaction,
    ollama.chat,
)
_END = ("[DONE]", b"[DONE]")


def whole_reply(chunks: list[Any], is_from_json: bool) -> Fields | None:
    """Return the joined body, or ``None`` if the list is not a stream that we know."""
    opened = [_opened(chunk) for chunk in chunks if not (type(chunk) in (str, bytes) and chunk in _END)]
    if not is_from_json:
        check_sharing(opened)
    return next((body for join in _JOINERS if (body := join(opened)) is not None), None)


def _opened(chunk: Any) -> Fields:
    fields = chunk if type(chunk) is dict else as_fields(parsed(chunk))
    if "chunk" in fields:  # an event of InvokeModel, or of the OpenAI client's `stream`
        return as_fields(parsed(dig(fields, "chunk", "bytes") or fields["chunk"]))
    return as_fields(fields["data"]) if "data" in fields and len(fields) == 1 else fields  # Mistral's client
