"""Python's ``repr`` of dataclasses and plain values, which some libraries record in the place of JSON.

It is rewritten as JSON. Python's own parser is not used, as hostile text can crash it.
"""

import json
import re
from typing import Any

from ..calls.items.json_text import parse_json
from ..errors import IncompleteError, TooLargeError, check_size

_TOKEN = re.compile(
    r"""(?P<string>'[^'\\]*(?:\\.[^'\\]*)*'|"[^"\\]*(?:\\.[^"\\]*)*")
    | <[\w.]+:\ '(?P<member>\w+)'>
    | (?P<summary><[^<>]*(?:<\w+>[^<>]*)*>)
    | (?P<number>-?\d[\d.e+-]*)
    | (?P<word>\w+)(?P<after>[(=]?)
    | (?:,\s*)?(?P<end>\))
    | (?P<tuple>\()
    | (?P<cut>['"])""",
    re.VERBOSE,
)
_CONSTANTS = {"None": "null", "True": "true", "False": "false"}


def load(text: str) -> Any:
    """An object becomes a dictionary, a tuple a list, an enum its value, and any ``<other>`` ``None``."""
    check_size(len(text))
    ends: list[str] = []

    def as_json(token: re.Match[str]) -> str:
        if token["string"]:
            escaped = token[0][1:-1].encode("latin-1", "backslashreplace")
            return json.dumps(escaped.decode("unicode_escape"))
        if token["member"]:
            return f'"{token["member"]}"'
        if token["tuple"] or token["after"] == "(":
            ends.append("]" if token["tuple"] else "}")
            return "[" if token["tuple"] else "{"
        if token["word"]:
            return f'"{token["word"]}":' if token["after"] else _CONSTANTS[token["word"]]
        if token["cut"]:
            raise ValueError
        return ends.pop() if token["end"] else token["number"] or "null"

    try:
        return parse_json(_TOKEN.sub(as_json, text))
    except TooLargeError:
        raise
    except (ValueError, LookupError):
        pass
    # Raise outside the `except`, or our error would carry the decoder's, which holds the whole text.
    raise IncompleteError("an object was cut, or not recorded as plain values")
