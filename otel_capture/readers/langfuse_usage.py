"""Read Langfuse's token usage. It is JSON: OpenAI's usage object, or separate counts that we add up."""

import re
from typing import Any

from ..calls import facts
from ..calls.items.json_text import parse_json
from .view import SpanView

_USAGE = "langfuse.observation.usage_details"

# Each figure is the sum of the fields that match. A tier's bucket (`input_priority`) repeats the others.
_FIELDS = {
    facts.INPUT_TOKENS[0]: r"prompt_tokens|input(?!_priority)\w*|cache_(read|creation)_input_tokens",
    facts.OUTPUT_TOKENS[0]: r"completion_tokens|output(?!_priority)\w*",
    facts.CACHE_READ_TOKENS[0]: r"[\w.]*(cached_tokens|cache_read|cache_read_input_tokens)",
    facts.CACHE_WRITE_TOKENS[0]: (
        r"[\w.]*(cache_write_tokens|cache_creation|cache_creation_input_tokens)|input_ephemeral_\w+"
    ),
}


def as_conventions(span: SpanView) -> dict[str, Any]:
    try:
        fields = dict(parse_json(span.attributes.get(_USAGE, "{}")))
    except (TypeError, ValueError, RecursionError):
        return {}
    for name, details in tuple(fields.items()):
        if type(details) is dict:
            fields |= {f"{name}.{inner}": value for inner, value in details.items()}
    figures: dict[str, int] = {}
    for key, pattern in _FIELDS.items():
        for name, value in fields.items():
            if type(value) is int and re.fullmatch(pattern, name):
                figures[key] = figures.get(key, 0) + value
    return figures
