"""The allow-list at work. Whatever it does not know, it removes."""

import fnmatch
import json
import re
from collections.abc import Callable, Mapping
from typing import Any

from .. import attributes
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


class Scrubber:
    def __init__(self, keep: list[str]) -> None:
        self._keep = matcher(keep)

    def scrub(self, fields: Mapping[str, Any]) -> tuple[dict[str, Any], int]:
        """The fields that may stay, and how many may not."""
        kept = {}
        for key, value in fields.items():
            if is_allowed(key, value) or (self._keep is not None and self._keep(key)):
                kept[key] = value
            elif key in allowlist.JSON_NUMBER_KEYS and (numbers := _json_numbers(value)):
                kept[key] = numbers
        return kept, len(fields) - len(kept)


def _json_numbers(text: Any) -> str | None:
    try:
        numbers = _numbers(json.loads(text))
    except (TypeError, ValueError, RecursionError):
        return None
    return json.dumps(numbers) if numbers else None


def _numbers(value: Any) -> dict[str, Any]:
    kept = {}
    for key, inner in value.items() if type(value) is dict else ():
        if is_identifier(key) and (isinstance(inner, _NUMBERS) or (inner := _numbers(inner))):
            kept[key] = inner
    return kept
