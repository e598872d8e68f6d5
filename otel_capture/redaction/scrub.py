"""The allow-list at work. Whatever it does not know, it removes."""

import fnmatch
import json
import re
from collections.abc import Mapping
from typing import Any

from .. import attributes
from . import allowlist
from .names import is_identifier

_NUMBERS = (int, float, bool)
_SINGLE = frozenset({str, *_NUMBERS})
_KEPT = allowlist.KEPT_STRING_KEYS | attributes.ALL


class Scrubber:
    def __init__(self, keep: list[str]) -> None:
        self._keep = re.compile("|".join(map(fnmatch.translate, keep))).match if keep else None

    def scrub(self, fields: Mapping[str, Any]) -> tuple[dict[str, Any], int]:
        """The fields that may stay, and how many may not."""
        kept = {}
        for key, value in fields.items():
            if key in _KEPT:
                stays = type(value) in _SINGLE or _is_flat(value)
            else:
                stays = isinstance(value, _NUMBERS) and not key.startswith(allowlist.CONTENT_KEY_PREFIXES)
            if stays or (self._keep is not None and self._keep(key)):
                kept[key] = value
            elif key in allowlist.JSON_NUMBER_KEYS and (numbers := _json_numbers(value)):
                kept[key] = numbers
        return kept, len(fields) - len(kept)


def _is_flat(value: Any) -> bool:
    if isinstance(value, (tuple, list)):
        return all(isinstance(inner, str) for inner in value)
    return isinstance(value, (str, *_NUMBERS))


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
