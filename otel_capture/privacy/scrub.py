"""The allow-list at work, on a span's fields and on its name. Whatever it does not know, it removes."""

import fnmatch
import json
import re
from collections.abc import Callable, Mapping
from enum import Enum
from typing import Any

from .. import attributes
from ..calls import facts
from ..calls.items.json_text import parse_json
from . import allowlist
from .allowlist import CONTENT_IN_NAME, HOST_IN_URL, OPERATION_KEYS, URL_KEYS
from .names import MAX_NAMES, MAX_TOOLS, is_dimension_value, is_identifier, is_name

_NUMBERS = (int, float, bool)
_KEPT = allowlist.KEPT_STRING_KEYS | attributes.ALL
_ANY_CONTENT = re.compile("|".join(CONTENT_IN_NAME.values())).search
_host_in = re.compile(HOST_IN_URL, re.ASCII).match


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
        self._keep = keep
        self._keeps_any_value = matcher(keep)
        self.use_dimensions(())

    def use_dimensions(self, keys: tuple[str, ...]) -> None:
        self._dimensions = keys
        self.keeps = matcher([*self._keep, *keys])  # the rule for quotes passes over these keys

    def scrub(self, fields: Mapping[str, Any]) -> tuple[dict[str, Any], int]:
        """The fields that may stay, and how many may not."""
        kept = {}
        for key, value in fields.items():
            if is_allowed(key, value) or (self._keeps_any_value is not None and self._keeps_any_value(key)):
                kept[key] = value
            elif key in self._dimensions:
                if is_dimension_value(value, is_trusted=key in fields.get(attributes.DIMENSIONS, ())):
                    kept[key] = value
            elif key in allowlist.JSON_NUMBER_KEYS and (numbers := _json_numbers(value)):
                kept[key] = numbers
        return kept, len(fields) - len(kept)


def _json_numbers(text: object) -> str | None:
    if not isinstance(text, str):
        return None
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


def span_name(name: str, scope: str, fields: Mapping[str, Any], kind: Enum) -> str:
    """The name, or else the operation or the kind. ``fields`` have been through the allow-list."""
    holds_content = _ANY_CONTENT(name) and any(
        scope.startswith(start) and re.search(pattern, name) for start, pattern in CONTENT_IN_NAME.items()
    )
    if not holds_content and is_name(name):
        return name
    operation = operation_of(fields, kind)
    return name if not holds_content and is_name(name.removeprefix(f"{operation} ")) else operation


def operation_of(fields: Mapping[str, Any], kind: Enum) -> str:
    """The name for a span that loses its own: its operation, or else its kind."""
    operations = (fields.get(key) for key in OPERATION_KEYS)
    return next((str(value) for value in operations if value and is_name(value)), kind.name.lower())


def is_made_of_fields(name: str, fields: Mapping[str, Any]) -> bool:
    """Whether the name only repeats two of the span's values, as ``chat gpt-4o`` or ``GET /orders`` do."""
    operation, _, subject = name.partition(" ")
    return operation in fields.values() and subject in fields.values()


def host_of(fields: Mapping[str, Any]) -> str | None:
    """The host in a span's URL, without credentials, port, path or query."""
    for key in URL_KEYS:
        if isinstance(url := fields.get(key), str) and (found := _host_in(url)):
            return found["host"].strip("[]")
    return None
