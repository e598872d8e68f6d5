"""urllib3, which carries requests and botocore.

We patch the pool's ``urlopen``, and the methods with which a reply is read. Those are patched on the reply's
class. Wrappers on the reply itself would make a reference cycle, and a dropped reply would then keep its
connection open until the garbage collector ran.
"""

import io
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, wraps
from types import ModuleType
from typing import Any
from urllib.parse import urlsplit

from ..endpoints import ENDINGS
from ..exchange import Exchange, never_raises
from . import sending

_LIBRARY = "urllib3"
_URLOPEN_PARAMETERS = ("method", "url", "body", "headers", "retries")
_READ_PARAMETERS = ("amt", "decode_content")
_TAP = "_otel_capture_tap"  # the attribute of a model call's reply that holds its `_ReadTap`

Method = Callable[..., Any]


def patch(urllib3: ModuleType) -> None:
    urlopen = urllib3.HTTPConnectionPool.urlopen

    @wraps(urlopen)
    def traced_urlopen(pool: Any, *arguments: Any, **options: Any) -> Any:
        exchange = _begin(pool, dict(zip(_URLOPEN_PARAMETERS, arguments, strict=False), **options))
        if exchange is None:
            return urlopen(pool, *arguments, **options)
        try:
            response = urlopen(pool, *arguments, **options)
        except BaseException as error:
            exchange.end(error)
            raise
        if exchange.awaits_reply:  # else this is the reply to a later attempt, which has its own exchange
            _watch(exchange, response, options)
        return response

    urllib3.HTTPConnectionPool.urlopen = traced_urlopen


@never_raises
def _begin(pool: Any, request: dict[str, Any]) -> Exchange | None:
    # `urlopen` calls itself to retry, or to follow a redirect.
    history = getattr(request.get("retries"), "history", None)
    if history and (earlier := sending.awaiting_reply(_LIBRARY)):
        outcome = history[-1]
        if outcome.status:
            earlier.respond(outcome.status)
        earlier.end(outcome.error)
    target = request.get("url", "").partition("?")[0]
    if not target.endswith(ENDINGS) or request["method"].upper() != "POST":
        return None
    url = urlsplit(target)  # it names a host only if the pool is a proxy's
    host, port, scheme = (
        (url.hostname, url.port, url.scheme) if url.hostname else (pool.host, pool.port, pool.scheme)
    )
    body, headers = request.get("body"), request.get("headers") or pool.headers
    if isinstance(body, io.BytesIO):
        body = body.getvalue()[body.tell() :]
    return sending.begin(
        _LIBRARY, host, port or sending.default_port(scheme), url.path, headers.items(), body
    )


@never_raises
def _watch(exchange: Exchange, response: Any, options: dict[str, Any]) -> None:
    exchange.respond(response.status, response.headers.items())
    if options.get("preload_content", True):
        exchange.feed(response.data or b"", is_decoded=options.get("decode_content", True))
        exchange.end()
    else:
        _patch_reply_class(response.__class__)
        setattr(response, _TAP, _ReadTap(exchange))


@dataclass(slots=True)
class _ReadTap:
    exchange: Exchange
    is_reading: bool = False  # the methods call each other, and only the outermost one counts

    def read(self, get_chunk: Callable[[], Any], is_decoded: bool) -> Any:
        self.is_reading = True
        try:
            chunk = get_chunk()
        except BaseException as error:
            self.exchange.end(error)
            raise
        finally:
            self.is_reading = False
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
def _patch_reply_class(kind: type) -> None:
    """The class is urllib3's own, or that of a library that replays recordings."""
    for name, tap in _TAPS.items():
        if (method := getattr(kind, name, None)) is not None:
            setattr(kind, name, _tapped(method, tap))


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
        return tap_method(tap, lambda: method(response, *arguments, **options), given.get("amt"), is_decoded)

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


def _tap_chunks(tap: _ReadTap, get_chunks: Method, _: int | None, is_decoded: bool) -> Iterator[bytes]:
    return tap.iterate(get_chunks(), is_decoded)


def _tap_close(tap: _ReadTap, close: Method, *_: Any) -> Any:
    tap.exchange.close()
    return close()


_TAPS: dict[str, Method] = {
    "read": _tap_read,
    "read1": _tap_read_some,
    "stream": _tap_chunks,
    "read_chunked": _tap_chunks,
    "close": _tap_close,
    "drain_conn": _tap_close,
}
