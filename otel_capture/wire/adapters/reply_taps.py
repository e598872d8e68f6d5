"""Watch a reply that is read like a file, as those of urllib3 and `urllib.request` are.

We patch the methods of the reply's class. Wrappers on the reply itself would make a reference cycle, and a
dropped reply would then keep its connection open until the garbage collector ran.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, wraps
from typing import Any

from ..exchange import Exchange

_READ_PARAMETERS = ("amt", "decode_content")
_FIRST_PARAMETERS = ("amt", "n", "limit", "b")  # what the methods call their amount or buffer
_TAP = "_otel_capture_tap"  # the attribute of a model call's reply that holds its `_ReadTap`

Method = Callable[..., Any]


def watch(response: Any, exchange: Exchange, methods: tuple[str, ...]) -> None:
    """Show ``exchange`` all that the application reads with these methods."""
    _patch_reply_class(response.__class__, methods)
    setattr(response, _TAP, _ReadTap(exchange))


@dataclass(slots=True)
class _ReadTap:
    exchange: Exchange
    is_reading: bool = False  # the methods call each other, and only the outermost one counts

    def run(self, read: Method) -> Any:
        self.is_reading = True
        try:
            return read()
        except BaseException as error:
            self.exchange.end(error)
            raise
        finally:
            self.is_reading = False

    def read(self, get_chunk: Method, is_decoded: bool) -> Any:
        chunk = self.run(get_chunk)
        if chunk:
            self.exchange.feed(chunk, is_decoded)
        return chunk

    def iterate(self, chunks: Iterator[bytes], is_decoded: bool) -> Iterator[bytes]:
        try:
            while (chunk := self.read(lambda: next(chunks, None), is_decoded)) is not None:
                yield chunk
            self.exchange.end()
        finally:
            getattr(chunks, "close", lambda: None)()


@cache
def _patch_reply_class(kind: type, methods: tuple[str, ...]) -> None:
    """The class is the library's own, or that of a library that replays recordings."""
    for name in methods:
        if hasattr(kind, name):
            setattr(kind, name, _tapped(getattr(kind, name), _TAPS[name]))


def _tapped(method: Method, tap_method: Method) -> Method:
    @wraps(method)
    def tapped(response: Any, *arguments: Any, **options: Any) -> Any:
        tap = getattr(response, _TAP, None)
        if tap is None or tap.is_reading:
            return method(response, *arguments, **options)
        given = dict(zip(_READ_PARAMETERS, arguments, strict=False), **options)
        is_decoded = given.get("decode_content")
        if is_decoded is None and not (getattr(response, "chunked", False) and tap_method is _tap_chunks):
            is_decoded = getattr(response, "decode_content", False)
        first = next((given[name] for name in _FIRST_PARAMETERS if name in given), None)
        return tap_method(tap, lambda: method(response, *arguments, **options), first, is_decoded)

    return tapped


def _tap_read(tap: _ReadTap, read: Method, amount: int | None, is_decoded: bool) -> Any:
    chunk = _tap_read_some(tap, read, amount, is_decoded)
    if amount is None or amount < 0:
        tap.exchange.end()
    return chunk


def _tap_read_some(tap: _ReadTap, read: Method, amount: int | None, is_decoded: bool) -> Any:
    chunk = tap.read(read, is_decoded)
    if not chunk and amount != 0:
        tap.exchange.end()
    return chunk


def _tap_read_into(tap: _ReadTap, read: Method, buffer: bytearray, is_decoded: bool) -> Any:
    count = tap.run(read)
    if count:
        tap.exchange.feed(memoryview(buffer).cast("B")[:count].tobytes(), is_decoded)
    elif len(buffer):
        tap.exchange.end()
    return count


def _tap_chunks(tap: _ReadTap, get_chunks: Method, _: int | None, is_decoded: bool) -> Iterator[bytes]:
    return tap.iterate(get_chunks(), is_decoded)


def _tap_close(tap: _ReadTap, close: Method, *_: Any) -> Any:
    tap.exchange.close()
    return close()


_TAPS: dict[str, Method] = {
    "read": _tap_read,
    "read1": _tap_read_some,
    "readline": _tap_read_some,
    "readinto": _tap_read_into,
    "stream": _tap_chunks,
    "read_chunked": _tap_chunks,
    "close": _tap_close,
    "drain_conn": _tap_close,
}
