"""Write JSON in one fixed form, and parse it within our limits.

*Canonical* JSON has sorted keys, no spaces, and otherwise what the standard library writes. orjson is only an
accelerator. It gets the values on which all its releases agree with the standard library, so a digest never
depends on which release is installed.

The JSON parsers, ``pickle`` and ``repr`` take stack for each level. On a thread with a small stack they crash
the process before Python raises ``RecursionError``. So all foreign JSON is parsed here, and a foreign object
must pass ``is_shallow`` before it is pickled or printed.
"""

import base64
import codecs
import gc
import json
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate, compress
from typing import Any

import orjson

from ...errors import MAX_DEPTH, IncompleteError, ShapeError, TooLargeError, check_depth, check_size
from .values import SCALARS, built_in, check_sharing, plain, unwrap

_LEAVES = frozenset({str, int, bool, type(None)})
# `MAX_DEPTH` is for one value, such as a tool's arguments. This leaves room for the body around that value.
MAX_TEXT_DEPTH = 2 * MAX_DEPTH
_MAX_OBJECT_DEPTH = 64  # pickle takes four levels for each object that is not built in
_MAX_MEMBERS = 2**20
_CONTAINERS = frozenset({dict, list, tuple, set, frozenset})
_BUILT_IN = SCALARS | _CONTAINERS

_FIRST_WINDOW, _LARGEST_WINDOW = 1024, 16 * 1024
_AS_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")  # as signed bytes: one level down, or one up
_NO_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))
_decode = json.JSONDecoder().raw_decode  # unlike orjson, it is exact and says where a value ends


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


def parse_json(text: str) -> Any:
    """Like ``json.loads``, but raises ``TooLargeError``, a ``ValueError``, if the text nests too deeply."""
    check_nesting(text)
    return json.loads(text)


def parse_json_at(text: str, start: int) -> tuple[Any, int]:
    """Return the JSON value at ``start``, and its end. The time does not depend on how much text follows."""
    if text.startswith(("[", "{"), start):
        window = text[start : start + _FIRST_WINDOW]
        if _has_few_brackets(window):
            try:
                value, length = _decode(window)
                return value, start + length
            except ValueError:
                pass  # the value is longer than the window, or damaged
        _check_value(text, start)
    return _decode(text, start)


def parse_json_in(data: bytes, start: int) -> tuple[Any, int]:
    """Like ``parse_json_at``, for UTF-8 bytes. It decodes a window, and a larger one until the value fits."""
    size = 4 * _FIRST_WINDOW if data.startswith((b"[", b"{"), start) else _FIRST_WINDOW // 8
    while True:
        is_last = start + size >= len(data)
        text, _ = codecs.utf_8_decode(data[start : start + size], "surrogatepass", is_last)
        check_nesting(text)
        try:
            value, length = _decode(text)
        except json.JSONDecodeError:
            if is_last:
                raise
        else:
            if is_last or length + len("e+") < len(text):  # a number may go on after the window
                return value, start + len(utf8(text[:length]))
        size *= 8


def utf8(text: str | bytes) -> bytes:
    """Encode a text that may have lone surrogates. Bytes stay as they are."""
    return text.encode("utf-8", "surrogatepass") if isinstance(text, str) else text


def check_nesting(text: str) -> None:
    """Raise ``TooLargeError`` if a parser would go too deep in this text, which need not be valid JSON."""
    if len(text) > MAX_TEXT_DEPTH and not _has_few_brackets(text):
        start = len(text) - len(text.lstrip())
        if text.startswith(("[", "{"), start):
            _check_value(text, start)


def _has_few_brackets(text: str) -> bool:
    data = text.encode("ascii", "ignore")
    others = data.replace(b"[", b"").replace(b"{", b"")  # several times faster than `count`
    return len(data) - len(others) <= MAX_TEXT_DEPTH


def _check_value(text: str, position: int) -> None:
    """Follow the brackets outside strings until the first one closes. Each step takes a window at once."""
    depth = 0
    size = 2 * _FIRST_WINDOW
    left_open = b""  # the quote of a string and the backslash of an escape that the last window ended in
    while position < len(text):
        window = left_open + text[position : position + size].encode("ascii", "ignore")
        if b"\\" in window:
            window = window.replace(b"\\\\", b"").replace(b'\\"', b"")
        # Most strings have no bracket. Dropping them first leaves few pieces.
        pieces = window.translate(_AS_STEPS, _NO_STRUCTURE).replace(b'""', b"").split(b'"')
        steps = memoryview(b"".join(pieces[::2])).cast("b")
        depths = list(accumulate(steps, initial=depth))
        is_closed = 0 in depths[1:]
        if max(depths[: depths.index(0, 1)] if is_closed else depths) > MAX_TEXT_DEPTH:
            raise TooLargeError("nested too deeply")
        if is_closed:
            return
        depth = depths[-1]
        left_open = (b"" if len(pieces) % 2 else b'"') + (b"\\" if window.endswith(b"\\") else b"")
        position += size
        size = min(2 * size, _LARGEST_WINDOW)


def is_shallow(value: object) -> bool:
    """Whether ``value`` has few enough levels and members to be pickled or printed on any thread.

    We take a whole level at once, so that built-in values need no loop in Python.
    """
    level: list[Any] = [value]
    members = 0
    for _ in range(_MAX_OBJECT_DEPTH):
        kinds = list(map(type, level))
        if SCALARS.issuperset(kinds):
            return True
        if not _BUILT_IN.issuperset(kinds):
            level = [one if type(one) in _BUILT_IN else built_in(one) for one in level]
            kinds = list(map(type, level))
        containers = list(compress(level, map(_CONTAINERS.__contains__, kinds)))
        members += sum(map(len, containers))
        if members > _MAX_MEMBERS:  # shared references can multiply with each level
            return False
        level = gc.get_referents(*containers)
    return False
