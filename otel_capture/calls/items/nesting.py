"""Keep deeply nested data away from code that recurses in C.

The JSON parsers, ``pickle`` and ``repr`` take stack for each level. On a thread with a small stack they crash
the process before Python raises ``RecursionError``. So all foreign JSON is parsed here, and a foreign object
must pass ``is_shallow`` before it is pickled or printed.
"""

import codecs
import gc
import json
from itertools import accumulate, compress
from typing import Any

from ...errors import MAX_DEPTH, TooLargeError
from .values import SCALARS, built_in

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
    size = 4 * _FIRST_WINDOW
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
