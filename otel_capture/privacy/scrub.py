"""The allow-list at work. Whatever it does not know, it removes."""

import fnmatch
import json
import re
from collections.abc import Callable, Mapping
from typing import Any

from .. import attributes
from ..calls import facts
from ..calls.items.nesting import parse_json
from . import allowlist
from .names import MAX_NAMES, MAX_TOOLS, is_identifier, is_name

_NUMBERS = (int, float, bool)
_KEPT = allowlist.KEPT_STRING_KEYS | attributes.ALL


def matcher(globs: list[str]) -> Callable[[str], object] | None:
    return re.compile("|".join(map(fnmatch.translate, globs))).match if globs else None


def is_allowed(key: str, value: Any) -> bool:
    if key not in _KEPT:
        is_number = isinstance(value, _NUMBERS)
        return is_number and not key.startswith(allowlist.CONTENT_KEY_PREFIXES) and is_name(key)
    if isinstance(value, (tuple, list)):
        most = MAX_TOOLS if key == attributes.TOOLS_DEFINITIONS else MAX_NAMES
        return len(value) <= most and all(map(is_name, value))
    return is_name(value) or isinstance(value, _NUMBERS)


def is_standard_name(key: str, value: object) -> bool:
    """Whether this is a name that stays even if the prompt holds it too, such as a route."""
    if key in attributes.ALL:
        return is_allowed(key, value)
    if key not in _KEPT or not isinstance(value, str):
        return False
    is_one_word = value.isascii() and " " not in value and "%" not in value and "\\" not in value
    return is_name(value) and (is_one_word or key in facts.AGENT)


class Scrubber:
    def __init__(self, keep: list[str]) -> None:
        self.keeps = matcher(keep)

    def scrub(self, fields: Mapping[str, Any]) -> tuple[dict[str, Any], int]:
        """The fields that may stay, and how many may not."""
        kept = {}
        for key, value in fields.items():
            if is_allowed(key, value) or (self.keeps is not None and self.keeps(key)):
                kept[key] = value
            elif key in allowlist.JSON_NUMBER_KEYS and (numbers := _json_numbers(value)):
                kept[key] = numbers
        return kept, len(fields) - len(kept)


def _json_numbers(text: Any) -> str | None:
    try:
        numbers = _numbers(parse_json(text))
    except (TypeError, ValueError, RecursionError):
        return None
    return json.dumps(numbers) if numbers else None


def _numbers(value: Any) -> dict[str, Any]:
    kept = {}
    for key, inner in value.items() if type(value) is dict else ():
        if is_identifier(key) and (isinstance(inner, _NUMBERS) or (inner := _numbers(inner))):
            kept[key] = inner
    return kept
