"""aiohttp.

A reply can be read in a dozen ways, and all of them take from one buffer. So we watch what aiohttp puts into
that buffer, which it fills whether or not the application reads.
"""

import asyncio
import json
import sys
import weakref
from collections import deque
from collections.abc import Callable, Coroutine, Iterator, Mapping
from functools import wraps
from types import ModuleType
from typing import Any

from ..endpoints import ENDINGS
from ..exchange import Exchange, never_raises
from . import sending

_EXCHANGE = "_otel_capture_exchange"  # the attribute of a model call's reply that holds its exchange

Method = Callable[..., Any]
Sending = Coroutine[Any, Any, Any]


def patch(aiohttp: ModuleType) -> None:
    session = aiohttp.ClientSession
    request, post, send = session.request, session.post, session._request
    read = aiohttp.ClientResponse.read

    def traced(coroutine: Sending, client: Any, method: Any, url: Any, options: dict[str, Any]) -> Sending:
        if not _may_be_call(method, url):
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
        if response.status >= 400 and (exchange := sending.awaiting_reply()):
            exchange.remember_failed_reply(body)
        return body

    if "_coro" not in dir(aiohttp.client._RequestContextManager):
        raise AttributeError("_coro")
    session.request, session.post, session._request = traced_request, traced_post, traced_send
    aiohttp.ClientResponse.read = traced_read
    for name in ("close", "release"):
        setattr(aiohttp.ClientResponse, name, _ending_the_exchange(getattr(aiohttp.ClientResponse, name)))


@never_raises
def _may_be_call(method: Any, url: Any) -> bool:
    # The slash is for a path that is relative to the session's base URL.
    return method.upper() == "POST" and f"/{url}".partition("?")[0].endswith(ENDINGS)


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
    exchange = _begin(aiohttp, session, url, options)
    if exchange is None:
        return await coroutine
    try:
        response = await coroutine
    except BaseException as error:
        if isinstance(error, aiohttp.ClientResponseError):  # from `raise_for_status`
            exchange.respond(error.status)
        exchange.end(error)
        raise
    _watch(exchange, response, session, options)
    return response


@never_raises
def _begin(aiohttp: ModuleType, session: Any, target: Any, options: dict[str, Any]) -> Exchange | None:
    if sending.tracer_provider is None:
        return None  # before the body is serialised for nothing
    url, body = session._build_url(target), options.get("data")
    if options.get("json") is not None:
        body = _serialised(options["json"], session)
    elif isinstance(body, aiohttp.BytesPayload):
        body = body._value
    given = options.get("headers")
    pairs = given.items() if isinstance(given, Mapping) else given if isinstance(given, (list, tuple)) else ()
    return sending.begin(
        "aiohttp", url.host, url.port, url.raw_path, [*session.headers.items(), *pairs], body
    )


def _serialised(value: Any, session: Any) -> str | None:
    """The session's own serialiser might use up an iterator, so a value that holds one is not read."""

    def as_plain(part: Any) -> Any:
        if isinstance(part, Iterator):
            raise TypeError("an iterator can be read only once")
        return json.loads(session.json_serialize(part))

    try:
        return json.dumps(value, default=as_plain)
    except TypeError:
        return None


@never_raises
def _watch(exchange: Exchange, response: Any, session: Any, options: dict[str, Any]) -> None:
    exchange.respond(response.status, response.headers.items())
    is_decoded = options.get("auto_decompress")
    is_decoded = session.auto_decompress if is_decoded is None else is_decoded
    if response._body is not None:  # it is read already, as when vcrpy records or replays it
        exchange.feed(response._body, is_decoded)
        exchange.end()
        return
    setattr(response, _EXCHANGE, exchange)
    reader = response.content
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
