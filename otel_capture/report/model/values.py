"""Read and check the values in OTLP JSON. Libraries disagree on types, so a count may be a string."""

import base64
import re
from functools import lru_cache
from typing import Any

from ...calls.items.printable import printable
from .calls import SPAN_ID_BYTES, TRACE_ID_BYTES
from .errors import BadInput

Value = str | float | tuple[str, ...] | None
"""An attribute's value. An integer is kept as a string of digits, which is how OTLP JSON writes it."""

_DIGEST_DIGITS = 15
_LARGEST_COUNT = 1 << 40
_INTEGER_LIMIT = 1 << 63
_QUOTED = re.compile(r'"([^"]*)"')
_NO_TRACE, _NO_SPAN = bytes(TRACE_ID_BYTES), bytes(SPAN_ID_BYTES)

memoized = lru_cache(maxsize=1 << 13)
"""A decorator for functions of values that many spans share. Each result is built and stored once."""


def attribute_values(owner: Any, places: dict[str, int]) -> list[Value]:
    """Pick attributes from a span or a resource. `places` maps each wanted key to its index in the result."""
    values: list[Value] = [None] * len(places)
    try:
        for entry in owner.get("attributes") or ():
            place = places.get(entry["key"])
            if place is not None and (typed := entry.get("value")):
                text = typed.get("stringValue") or typed.get("intValue")
                values[place] = text if type(text) is str else _other_value(typed)
    except (TypeError, KeyError, AttributeError):
        raise BadInput("it is not an object with `attributes` as a list of `key` and `value`") from None
    return values


def scope_name(scope: Any) -> str | None:
    text = scope.get("name") if type(scope) is dict else None
    return text if type(text) is str else None


def _other_value(typed: dict[str, Any]) -> Value:
    if array := typed.get("arrayValue"):
        return tuple(
            [str(each["stringValue"]) for each in array.get("values") or () if "stringValue" in each]
        )
    for number in typed.values():
        if number is True:
            return 1.0
        if type(number) in (int, float):
            # OTLP's integers have 64 bits, and JSON parsers disagree on longer ones.
            if abs(number) >= _INTEGER_LIMIT:
                return None
            return str(number) if type(number) is int else number
    return None


@memoized
def name(*choices: Value) -> str | None:
    """The first choice that is a string or an integer, made safe to show."""
    for choice in choices:
        if choice and type(choice) is str:
            return printable(choice)
    return None


def strings(value: Value) -> tuple[str, ...]:
    """The strings of an array. Jaeger stores an array as its JSON."""
    if isinstance(value, tuple):
        return value
    return tuple(_QUOTED.findall(value)) if isinstance(value, str) and value.startswith("[") else ()


def count(*choices: Any) -> int | None:
    """The first choice that can be a count."""
    for choice in choices:
        if choice is not None:
            try:
                if 0 <= (number := int(float(choice))) < _LARGEST_COUNT:
                    return number
            except (TypeError, ValueError, OverflowError):
                continue
    return None


def amount(value: Any) -> float | None:
    """The value as a sum of dollars, if it can be one."""
    try:
        return dollars if value is not None and 0 <= (dollars := float(value)) < _LARGEST_COUNT else None
    except (TypeError, ValueError):
        return None


def digest(text: Any, key: str) -> int | None:
    """Shorten a hex digest to its first 60 bits. Raises `BadInput`, naming `key`, if it is malformed.

    With a million calls in each report, about one report in a million has a false match.
    """
    if text is None:
        return None
    try:
        if len(text) >= _DIGEST_DIGITS:
            return int(text[:_DIGEST_DIGITS], 16)
    except (TypeError, ValueError):
        pass
    raise BadInput(f"`{key}` is not a digest in hex")


def call_id(trace_id: Any, span_id: Any, whose: str) -> bytes:
    """Join a trace id and a span id into one value. `whose` starts the message if they are malformed.

    The ids may be in hex, as OTLP asks, or in base64, as protobuf's own JSON printer writes them.
    """
    try:
        decode = bytes.fromhex if len(span_id) == 2 * SPAN_ID_BYTES else base64.b64decode
        trace, span = decode(trace_id), decode(span_id)
        has_sizes = len(trace) == TRACE_ID_BYTES and len(span) == SPAN_ID_BYTES
        if has_sizes and trace != _NO_TRACE and span != _NO_SPAN:
            return trace + span
    except (TypeError, ValueError):
        pass
    raise BadInput(f"{whose} trace id and span id are not of 32 and 16 hex digits")


def microseconds(span: dict[str, Any], field: str) -> int:
    try:
        if 0 <= (nanoseconds := int(span[field])) < _INTEGER_LIMIT:
            return nanoseconds // 1000
    except (KeyError, TypeError, ValueError, OverflowError):
        pass
    raise BadInput(f"`{field}` is not a time in nanoseconds")
