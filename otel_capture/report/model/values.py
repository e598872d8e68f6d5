"""Read and check the values of a row. Sources disagree on types, so a count may be a string."""

import base64
import re
from collections.abc import Iterable
from datetime import datetime, timedelta, timezone
from functools import lru_cache
from typing import Any

from ...calls.items.printable import printable
from .calls import EPOCH, SPAN_ID_BYTES, TRACE_ID_BYTES, Label, Labels
from .errors import BadInput
from .rows import Fields

Value = str | float | tuple[object, ...] | None
"""An attribute's value."""

_DIGEST_DIGITS = 15
_LARGEST_COUNT = 1 << 40
_INTEGER_LIMIT = 1 << 63
_FRACTION = re.compile(r"(?<=:[0-9]{2})[.,]([0-9]+)")
_QUOTED = re.compile(r'"([^"]*)"')
_NO_TRACE, _NO_SPAN = bytes(TRACE_ID_BYTES), bytes(SPAN_ID_BYTES)

memoized = lru_cache(maxsize=1 << 13)
"""A decorator for functions of values that many spans share. Each result is built and stored once."""


def labels_in(fields: Fields, keys: Iterable[str]) -> Labels:
    """Pick the attributes that can be labels."""
    labels = ((key, _label(fields.get(key))) for key in keys)
    return tuple([(printable(key), label) for key, label in labels if label is not None])


def _label(value: Value) -> Label | None:
    if type(value) is str:
        return name(value)
    return value if isinstance(value, int | float) and abs(value) < _INTEGER_LIMIT else None


def label_text(label: Label) -> str:
    """Write a label as the Collector does, so that every source gives the same text."""
    if type(label) is bool:
        return "true" if label else "false"
    return str(label).removesuffix(".0") if type(label) is float else str(label)


@memoized
def name(*choices: Value) -> str | None:
    """The first choice that is a string or an integer, made safe to show."""
    for choice in choices:
        if choice and type(choice) is str:
            return printable(choice)
        if isinstance(choice, int | float) and abs(choice) < _INTEGER_LIMIT and choice == int(choice):
            return str(int(choice))
    return None


def strings(value: Value) -> tuple[str, ...]:
    """The strings of an array. Jaeger and ClickHouse store an array as its JSON."""
    if isinstance(value, tuple):
        return tuple([each for each in value if type(each) is str])
    return tuple(_QUOTED.findall(value)) if isinstance(value, str) and value.startswith("[") else ()


def count(*choices: Any) -> int | None:
    """The first choice that can be a count."""
    for choice in choices:
        if type(choice) is int and 0 <= choice < _LARGEST_COUNT:
            return choice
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
    except (TypeError, ValueError, OverflowError):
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


def nanoseconds(value: Any, field: str) -> int:
    try:
        if 0 <= (number := int(value)) < _INTEGER_LIMIT:
            return number
    except (TypeError, ValueError, OverflowError):
        pass
    raise BadInput(f"`{field}` is not a time in nanoseconds")


def microseconds_of(moment: str) -> int:
    """Read a date or a time in ISO's form, in UTC unless it names a zone. Raises `ValueError`."""
    # Python 3.10 takes no `Z`, and only fractions of three or six digits.
    text = _FRACTION.sub(lambda digits: f".{digits[1]:0<6.6}", moment).replace("Z", "+00:00")
    parsed = datetime.fromisoformat(text)
    return (parsed.replace(tzinfo=parsed.tzinfo or timezone.utc) - EPOCH) // timedelta(microseconds=1)
