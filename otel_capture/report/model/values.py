"""Read and check the values in OTLP JSON. Libraries disagree on types, so a count may be a string."""

import base64
import math
import re
from collections.abc import Collection
from datetime import datetime, timedelta, timezone
from functools import lru_cache
from typing import Any

from ...calls.items.printable import printable
from .calls import EPOCH, SPAN_ID_BYTES, TRACE_ID_BYTES, Label
from .errors import BadInput

Value = str | float | tuple[str, ...] | None
"""An attribute's value. An integer is kept as a string of digits, which is how OTLP JSON writes it."""

_DIGEST_DIGITS = 15
_LARGEST_COUNT = 1 << 40
_INTEGER_LIMIT = 1 << 63
_INTEGER = re.compile("-?[0-9]{1,19}")
_FRACTION = re.compile(r"(?<=:[0-9]{2})[.,]([0-9]+)")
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


def labels_in(owner: Any, keys: Collection[str]) -> dict[str, Label]:
    """Pick attributes with their types, from a span or resource that `attribute_values` has accepted."""
    entries = (entry for entry in owner.get("attributes") or () if entry["key"] in keys)
    labels = {entry["key"]: _label(entry.get("value") or {}) for entry in entries}
    return {printable(key): label for key, label in labels.items() if label is not None}


def _label(typed: dict[str, Any]) -> Label | None:
    for kind, value in typed.items():
        if kind == "intValue" and type(value) is str and _INTEGER.fullmatch(value):
            return int(value)
        if type(value) is str:
            return name(value)
        if type(value) in (int, float, bool) and abs(value) < math.inf:
            return float(value) if kind == "doubleValue" else value
    return None


def label_text(label: Label) -> str:
    """Write a label as the Collector does, so that every source gives the same text."""
    if type(label) is bool:
        return "true" if label else "false"
    return str(label).removesuffix(".0") if type(label) is float else str(label)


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


def microseconds_of(moment: str) -> int:
    """Read a date or a time in ISO's form, in UTC unless it names a zone. Raises `ValueError`."""
    # Python 3.10 takes no `Z`, and only fractions of three or six digits.
    text = _FRACTION.sub(lambda digits: f".{digits[1]:0<6.6}", moment).replace("Z", "+00:00")
    parsed = datetime.fromisoformat(text)
    return (parsed.replace(tzinfo=parsed.tzinfo or timezone.utc) - EPOCH) // timedelta(microseconds=1)
