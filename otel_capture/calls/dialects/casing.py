"""Gemini's fields come in snake case from its client, and in camel case on the wire."""

import re
from typing import Any

from ..items.values import VERBATIM_KEYS, Fields, optional_fields

_UNDERSCORE = re.compile(r"_([a-z])")


def camel(name: str) -> str:
    return _UNDERSCORE.sub(lambda match: match[1].upper(), name) if "_" in name else name


def present(value: Any) -> Fields:
    """The fields that are set, by their names in camel case."""
    return {camel(key): inner for key, inner in optional_fields(value).items() if inner is not None}


def deep_camel(value: Any) -> Any:
    if type(value) is list:
        return [deep_camel(inner) for inner in value]
    if type(value) is not dict:
        return value
    return {camel(k): inner if k in VERBATIM_KEYS else deep_camel(inner) for k, inner in value.items()}
