"""Read the client libraries' objects as built-in values. Nothing here changes or consumes its input."""

import base64
import datetime
import enum
import uuid
from collections.abc import Iterable, Mapping, Sequence
from types import SimpleNamespace
from typing import Any

from ...errors import MAX_BYTES, MAX_DEPTH, ShapeError, TooLargeError, check_depth

Fields = dict[str, Any]

SCALARS = frozenset({str, int, float, bool, type(None)})
# What the clients of OpenAI, Anthropic and Mistral pass for an argument that was left out.
_OMITTED = frozenset({"NotGiven", "Omit", "Unset"})
_CACHE_MARKERS = frozenset({"cache_control", "cachePoint", "prompt_cache_breakpoint"})
# These keys hold arguments, payloads and schemas. A null inside them is data, so `tidy` keeps it.
VERBATIM_KEYS = frozenset(
    {"args", "arguments", "input", "input_schema", "json", "parameters", "response", "schema"}
)
_BUILT_IN = frozenset({*SCALARS, dict, list, bytes})
_VALUE_BYTES = 64  # about what a copy of one value takes
_LONG_TEXT = 256  # `check_sharing` ignores repeats of shorter strings
_LEVELS = MAX_DEPTH + 16  # with room for the message around a value; what lies deeper is refused anyway


def unwrap(value: Any) -> Any:
    """Convert ``value`` to a built-in value, one level deep: a Pydantic model gives a dict of its fields.

    We read those fields directly, because ``model_dump`` is slow and its warnings quote content.
    """
    if type(value) in _BUILT_IN:
        return value
    if isinstance(value, type):
        return _schema_of(value)
    if hasattr(value, "__pydantic_fields_set__"):
        extra = value.__pydantic_extra__
        fields = {**value.__dict__, **extra} if extra else value.__dict__
        return fields if fields or type(value).__name__ not in _OMITTED else None
    if isinstance(value, enum.Enum):
        return unwrap(value.value)
    if hasattr(value, "__dataclass_fields__"):
        return {name: getattr(value, name) for name in value.__dataclass_fields__}
    for kind, convert in _CONVERSIONS:
        if isinstance(value, kind):
            return convert(value)
    if type(value).__name__ in _OMITTED:
        return None
    raise ShapeError.expected("a JSON value", value)


_CONVERSIONS: tuple[tuple[Any, Any], ...] = (
    (str, str.__str__),
    (int, int),
    (float, float),
    ((bytes, bytearray, memoryview), bytes),
    (Mapping, dict),
    (Sequence, list),
    (SimpleNamespace, vars),
    ((datetime.date, datetime.time), lambda moment: moment.isoformat()),
    (uuid.UUID, str),
)


def _schema_of(cls: Any) -> Any:
    """A class given as a response format means its schema."""
    return cls.model_json_schema() if hasattr(cls, "model_json_schema") else cls.__qualname__


def as_fields(value: Any) -> Fields:
    if type(value) is dict:
        return value
    fields = unwrap(value)
    if type(fields) is not dict:
        raise ShapeError.expected("an object", value)
    return fields


def optional_fields(value: Any) -> Fields:
    return as_fields(value) if type(value) is dict or unwrap(value) is not None else {}


def loose_fields(value: Any) -> Fields:
    """Return an object's fields, or none for any other value. For fields that no digest depends on."""
    if type(value) is dict:
        return value
    try:
        return fields if value is not None and type(fields := unwrap(value)) is dict else {}
    except ShapeError:
        return {}


def as_list(value: Any) -> list[Any]:
    """Return ``value`` as a list, or ``[]`` for ``None``. An iterator is refused, as we would use it up."""
    items = value if type(value) is list else unwrap(value)
    if items is None:
        return []
    if type(items) is not list:
        raise ShapeError.expected("a list", value)
    return items


def as_text(value: Any) -> str:
    """Return ``value`` as a string, or ``""`` for ``None``."""
    text = value if type(value) is str else unwrap(value)
    if text is None:
        return ""
    if type(text) is not str:
        raise ShapeError.expected("a string", value)
    return text


def as_count(value: Any) -> int | None:
    return value if type(value) is int and value >= 0 else None


def check_sharing(value: Any) -> None:
    """Raise ``TooLargeError`` if copying the objects that ``value`` repeats would take over ``MAX_BYTES``.

    After ``x = [x, x]`` forty times, ``x`` is tiny in memory but terabytes as JSON. This check does not
    expand such references, so it stays fast. It leaves any other fault for the code that reads the value.
    """
    seen: dict[int, Any] = {}  # holds each object, so that no id is used again
    sizes: dict[int, tuple[int, Any]] = {}
    level, repeated = [value], 0
    for _ in range(_LEVELS):
        below: list[Any] = []
        for value in level:
            kind = type(value)
            if kind in SCALARS and (kind is not str or len(value) < _LONG_TEXT):
                continue
            if id(value) not in seen:
                seen[id(value)] = value
                if kind is not str:
                    below += value.values() if kind is dict else _members(built_in(value))
            elif (repeated := repeated + _size(value, sizes, 0)) > MAX_BYTES:
                raise TooLargeError(f"shared references repeat more than {MAX_BYTES} bytes")
        if not below:
            return
        level = below


def _size(value: Any, sizes: dict[int, tuple[int, Any]], depth: int) -> int:
    if id(value) not in sizes and depth < _LEVELS:
        sizes[id(value)] = 0, value  # a cycle ends here
        size, converted = _VALUE_BYTES, built_in(value)
        if type(converted) in (str, bytes):
            size += len(converted)
        elif type(converted) is dict:
            size += sum(len(key) for key in converted if type(key) is str)
        for member in _members(converted):
            size += _size(member, sizes, depth + 1)
        sizes[id(value)] = size, value
    return sizes.get(id(value), (0,))[0]


def built_in(value: Any) -> Any:
    """Like ``unwrap``, but ``None`` for a class or for a value that is no JSON."""
    try:
        return None if isinstance(value, type) else unwrap(value)
    except TypeError:
        return None


def _members(value: Any) -> Iterable[Any]:
    return value.values() if type(value) is dict else value if type(value) is list else ()


def plain(value: Any) -> Any:
    """A deep copy that holds JSON values only. Bytes become base64."""
    check_sharing(value)
    return _plain(value, 0)


def _plain(value: Any, depth: int) -> Any:
    value = unwrap(value)
    if type(value) is dict:
        check_depth(depth + 1)
        return {_key(key): _plain(inner, depth + 1) for key, inner in value.items()}
    if type(value) is list:
        check_depth(depth + 1)
        return [_plain(inner, depth + 1) for inner in value]
    return base64.b64encode(value).decode() if type(value) is bytes else value


def _key(key: Any) -> str:
    key = unwrap(key)
    if type(key) is bool or key is None:
        return {True: "true", False: "false", None: "null"}[key]
    if type(key) not in SCALARS:
        raise ShapeError.expected("a string as a key", key)
    return str(key)


def tidy(value: Any) -> Any:
    """Like ``plain``, without what never reaches a prompt: null fields and cache markers."""
    check_sharing(value)
    return _tidy(value, 0)


def _tidy(value: Any, depth: int) -> Any:
    is_model = hasattr(value, "__pydantic_fields_set__")
    value = unwrap(value)
    if type(value) is list:
        check_depth(depth + 1)
        return [_tidy(inner, depth + 1) for inner in value]
    if type(value) is not dict:
        return _plain(value, 0)
    check_depth(depth + 1)
    fields = {}
    for key, inner in value.items():
        if key not in _CACHE_MARKERS and unwrap(inner) is not None:
            # Pydantic models spell a field that is a Python keyword as ``async_`` or ``from_``.
            name = key.removesuffix("_") if is_model else _key(key)
            fields[name] = (_plain if name in VERBATIM_KEYS else _tidy)(inner, depth + 1)
    return fields
