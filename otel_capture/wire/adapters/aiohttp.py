"""aiohttp.

A reply can be read in a dozen ways, and all of them take from one buffer. So we watch what aiohttp puts into
that buffer, which it fills whether or not the application reads.
"""

import asyncio
import json
import sys
import weakref
from collections import deque
from collections.abc import Callable, Coroutine, Mapping
from contextlib import suppress
from functools import wraps
from types import ModuleType
from typing import Any

from ...calls.items.json_text import is_shallow
from ..exchange import Exchange, never_raises
from . import sending
from .sending import Outgoing

_LIBRARY = "aiohttp"
_EXCHANGE = "_otel_capture_exchange"  # the attribute of a model call's reply that holds its exchange

Method = Callable[..., Any]
Sending = Coroutine[Any, Any, Any]


def patch(aiohttp: ModuleType) -> None:
    session = aiohttp.ClientSession
    request, post, send = session.request, session.post, session._request
    read = aiohttp.ClientResponse.read

    def traced(coroutine: Sending, client: Any, method: Any, url: Any, options: dict[str, Any]) -> Sending:
        if not (sending.is_watched(method) and _may_be_call(client, method, url)):
            return coroutine
        return _wrapped(coroutine, lambda: _send(aiohttp, coroutine, client, url, options))

    # Every request goes through `_request`. But vcrpy replaces that, so we patch its callers too.
    @wraps(send)
    async def traced_send(client: Any, method: Any, str_or_url: Any, **options: Any) -> Any:
        return await traced(send(client, method, str_or_url, **options), client, method, str_or_url, options)

    @wraps(request)
    def traced_request(client: Any, method: Any, url: Any, **options: Any) -> Any:
        manager = request(client, method, url, **options)
        manager._coro = traced(manager._coro, client, method, url, options)
        return manager

    @wraps(post)
    def traced_post(client: Any, url: Any, **options: Any) -> Any:
        manager = post(client, url, **options)
        manager._coro = traced(manager._coro, client, "POST", url, options)
        return manager

    # A session's `raise_for_status` or its middleware may read a failed reply and raise, before we get it.
    @wraps(read)
    async def traced_read(response: Any) -> Any:
        body = await read(response)
        outgoing = sending.current()
        exchange = None if outgoing is None else outgoing.awaiting_reply()
        if exchange is not None and response.status >= 400:
            exchange.remember_failed_reply(body)
        return body

    if "_coro" not in dir(aiohttp.client._RequestContextManager):
        raise AttributeError("_coro")
    session.request, session.post, session._request = traced_request, traced_post, traced_send
    aiohttp.ClientResponse.read = traced_read
    aiohttp.ClientRequest.write_bytes = _tapping_the_body(aiohttp.ClientRequest.write_bytes)
    for name in ("close", "release"):
        setattr(aiohttp.ClientResponse, name, _ending_the_exchange(getattr(aiohttp.ClientResponse, name)))


def _wrapped(coroutine: Sending, send: Callable[[], Sending]) -> Sending:
    """If ours is cancelled before it starts, Python must not warn that ``coroutine`` was never awaited."""

    async def start() -> Any:
        closer.detach()
        return await send()

    ours = start()
    closer = weakref.finalize(ours, lambda: coroutine.close())
    return ours


async def _send(
    aiohttp: ModuleType, coroutine: Sending, session: Any, url: Any, options: dict[str, Any]
) -> Any:
    outgoing = _prepare(aiohttp, session, url, options)
    if outgoing is None:
        return await coroutine
    with outgoing:
        try:
            response = await coroutine
        except aiohttp.ClientResponseError as error:  # from `raise_for_status`
            _end_body(outgoing, options)
            if outgoing.exchange is not None:
                outgoing.exchange.respond(error.status)
            raise
        finally:
            _end_body(outgoing, options)
    if outgoing.exchange is not None:
        _watch(outgoing.exchange, response, session, options)
    return response


def _may_be_call(session: Any, method: object, target: object) -> bool:
    try:
        url = session._build_url(target)
    except Exception:
        return False  # aiohttp will refuse it
    return sending.may_be_call(method, url.host, url.raw_path)


@never_raises
def _prepare(aiohttp: ModuleType, session: Any, target: Any, options: dict[str, Any]) -> Outgoing | None:
    body = options.get("data") if options.get("json") is None else options["json"]
    source = target if body is None else body
    outer = sending.current(_LIBRARY)
    if outer is not None and outer.source is source:
        return None  # `post` has seen this request, and now `_request` does
    url = session._build_url(target)
    given = options.get("headers")
    pairs = given.items() if isinstance(given, Mapping) else given if isinstance(given, (list, tuple)) else ()
    outgoing = sending.prepare(_LIBRARY, url.host, url.port, url.raw_path, [*session.headers.items(), *pairs])
    if outgoing is None:
        return None
    outgoing.source = source
    data = options.get("data")
    if isinstance(data, aiohttp.BytesPayload):
        outgoing.end_body(data._value)
    elif isinstance(data, sending.IN_MEMORY):
        outgoing.end_body(data)
    return outgoing


def _tapping_the_body(write_bytes: Method) -> Method:
    """Every kind of body passes through the writer, so we need not touch the application's object."""

    async def write_and_show(
        outgoing: Outgoing, request: Any, writer: Any, *rest: Any, **options: Any
    ) -> None:
        write = writer.write

        def show(chunk: bytes, *arguments: Any, **keywords: Any) -> Any:
            outgoing.add(chunk)
            return write(chunk, *arguments, **keywords)

        writer.write = show
        try:
            await write_bytes(request, writer, *rest, **options)
        finally:
            del writer.write
        outgoing.end_body()

    @wraps(write_bytes)
    def traced_write_bytes(request: Any, *arguments: Any, **options: Any) -> Any:
        outgoing = sending.current(_LIBRARY)
        # A middleware may send a request of its own in between, such as for a token.
        url = request.url
        if outgoing and outgoing.wants_body and sending.may_be_call(request.method, url.host, url.raw_path):
            return write_and_show(outgoing, request, *arguments, **options)
        return write_bytes(request, *arguments, **options)

    return traced_write_bytes


@never_raises
def _end_body(outgoing: Outgoing, options: dict[str, Any]) -> None:
    """Serialise ``json`` only if aiohttp wrote nothing: no connection was made, or a recording answered."""
    value = options.get("json")
    if outgoing.wants_body and value is not None and is_shallow(value):
        with suppress(TypeError, ValueError):  # the session's own serialiser may have effects, so we avoid it
            outgoing.end_body(json.dumps(value))
    outgoing.end_body()


@never_raises
def _watch(exchange: Exchange, response: Any, session: Any, options: dict[str, Any]) -> None:
    exchange.respond(response.status, response.headers.items())
    is_decoded = options.get("auto_decompress")
    is_decoded = session.auto_decompress if is_decoded is None else is_decoded
    if response._body is not None:  # it is read already, as when vcrpy records or replays it
        exchange.feed(response._body, is_decoded)
        exchange.end()
        return
    reader = response.content
    if reader.at_eof():  # all replies without a body share one reader, which has no buffer
        exchange.end()
        return
    setattr(response, _EXCHANGE, exchange)
    reader._buffer = _TappedBuffer(reader._buffer, lambda chunk: exchange.feed(chunk, is_decoded))
    reader.on_eof(exchange.end)


class _TappedBuffer(deque[bytes]):
    def __init__(self, chunks: deque[bytes], feed: Callable[[bytes], None]) -> None:
        super().__init__(chunks)
        self._feed = feed
        for chunk in chunks:
            feed(chunk)

    def append(self, chunk: bytes) -> None:
        self._feed(chunk)
        super().append(chunk)


def _ending_the_exchange(close: Method) -> Method:
    @wraps(close)
    def traced_close(response: Any, *arguments: Any, **options: Any) -> Any:
        if (exchange := getattr(response, _EXCHANGE, None)) is not None:
            _end_early(exchange, response)
        return close(response, *arguments, **options)

    return traced_close


@never_raises
def _end_early(exchange: Exchange, response: Any) -> None:
    """The reader knows of a broken connection. A timeout or a cancellation is still being raised."""
    raised = sys.exc_info()[1]
    is_stopped = isinstance(raised, (asyncio.TimeoutError, asyncio.CancelledError))
    if error := response.content.exception() or (raised if is_stopped else None):
        exchange.end(error)
    exchange.close()
