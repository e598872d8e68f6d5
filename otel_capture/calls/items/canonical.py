"""Canonical JSON: sorted keys, no spaces, and otherwise what the standard library writes.

orjson is only an accelerator. It gets the values on which all its releases agree with the standard
library, so a digest never depends on which release is installed.
"""

import base64
import json
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import orjson

from ...errors import MAX_DEPTH, IncompleteError, ShapeError, TooLargeError, check_depth, check_size
from .nesting import check_nesting, parse_json, utf8
from .values import check_sharing, plain, unwrap

_LEAVES = frozenset({str, int, bool, type(None)})


def canonicalize_tool_arguments(value: Any) -> str:
    """Return tool arguments as JSON with sorted keys and no spaces. Use it to compare, never to send.

    A string is parsed as JSON first, and is returned unchanged if it is not JSON. ``None`` gives ``""``.
    """
    check_sharing(value)
    return canonical_arguments(value)


def canonical_arguments(value: Any) -> str:
    """Like ``canonicalize_tool_arguments``, for a value whose size has already been checked."""
    if type(value) is dict:
        return _dumps(value)
    if type(value) is not str:
        value = unwrap(value)
        if type(value) is not str:
            return "" if value is None else _dumps(value)
    check_nesting(value)
    try:
        arguments = orjson.loads(value)
        if _is_portable(arguments, 1):  # False if orjson read an integer past 64 bits as a float
            return orjson.dumps(arguments, option=orjson.OPT_SORT_KEYS).decode()
    except orjson.JSONDecodeError:
        pass
    try:
        arguments = json.loads(value)
    except RecursionError:
        raise TooLargeError("nested too deeply") from None
    except ValueError:
        return value
    return _dumps(arguments)


def canonical_json(value: Any, *, sort_keys: bool = True) -> str:
    check_sharing(value)
    return _dumps(value, sort_keys)


def _dumps(value: Any, sort_keys: bool = True) -> str:
    if _is_portable(value, 1):
        try:
            return orjson.dumps(value, option=orjson.OPT_SORT_KEYS if sort_keys else None).decode()
        except TypeError:  # a large integer, a lone surrogate, a key that is no string
            pass
    return json.dumps(plain(value), sort_keys=sort_keys, separators=(",", ":"), ensure_ascii=False)


def as_sent(value: Any) -> str:
    """Return arguments or a payload as text, keeping their key order, and the spacing of a string.

    The result may differ between releases, so no digest may use it. This checks no limits: pass only a value
    that has already been made canonical.
    """
    if type(value) is str:
        return value
    try:
        return orjson.dumps(value).decode()
    except TypeError:
        return canonical_json(value, sort_keys=False)


def _is_portable(value: Any, depth: int) -> bool:
    """Whether orjson and ``json`` agree on ``value``: only built-in types, and no float with an exponent."""
    kind = type(value)
    if kind is dict:
        value = value.values()
    elif kind is not list:
        return kind in _LEAVES or (kind is float and (1e-4 <= abs(value) < 1e16 or value == 0))
    if depth > MAX_DEPTH:
        check_depth(depth)
    for inner in value:  # noqa: SIM110 (a generator would double the cost)
        if type(inner) not in _LEAVES and not _is_portable(inner, depth + 1):
            return False
    return True


def canonical_base64(content: str | bytes) -> str:
    """Return bytes, or base64 of any style, as standard padded base64, without decoding anything."""
    if isinstance(content, bytes):
        return base64.b64encode(content).decode()
    for old, new in (("-", "+"), ("_", "/"), ("\n", ""), ("\r", ""), (" ", "")):
        if old in content:
            content = content.replace(old, new)
    if len(content) % 4 in (2, 3) and not content.endswith("="):
        content += "=" * (-len(content) % 4)
    return content


@dataclass(slots=True)
class JsonText:
    """JSON from a span attribute or a body. We delay parsing, as the memo usually knows most of it."""

    source: str | bytes
    where: slice | None = None  # set if the JSON is only a part of a body, which is too long to copy

    @property
    def text(self) -> str:
        part = self.source[self.where] if self.where else self.source
        if isinstance(part, str):
            return part
        with suppress(UnicodeDecodeError):  # that error holds the whole text
            return part.decode("utf-8", "surrogatepass")
        raise ShapeError("expected UTF-8")

    def as_bytes(self) -> tuple[bytes, int, int]:
        """Return UTF-8 bytes that contain the JSON, and where it starts and ends in them."""
        if self.where:
            return utf8(self.source), self.where.start, self.where.stop
        check_size(len(self.source))
        data = utf8(self.source)
        return data, 0, len(data)

    def load(self) -> Any:
        text = self.text
        check_size(len(text))
        try:
            return parse_json(text)
        except (TooLargeError, RecursionError):
            raise TooLargeError("nested too deeply") from None
        except ValueError:
            pass
        # Raise outside the `except`, or our error would carry the decoder's, which holds the whole text.
        if text.lstrip()[:1] in ("[", "{"):
            raise IncompleteError("the JSON was cut or damaged")
        raise ShapeError("expected JSON")


def parsed(body: Any) -> Any:
    """Return a request or reply body as a built-in value. A string or bytes is parsed as JSON."""
    body = unwrap(body)
    if type(body) is bytes:
        body = body.decode()
    return JsonText(body).load() if type(body) is str else body


def loaded(value: Any) -> Any:
    """Parse ``value`` if it is ``JsonText``, and otherwise return it unchanged."""
    return value.load() if type(value) is JsonText else value
