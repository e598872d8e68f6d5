"""httpx and httpx2.

We patch the client's method that hands one request to its transport. So we see each attempt and each
redirect, with any transport, also a mock or a replayed recording.
"""

import inspect
from collections.abc import AsyncIterator, Iterator
from functools import wraps
from types import ModuleType
from typing import Any

from ...processors.wire_call import in_background
from ..endpoints import may_be_endpoint
from ..exchange import Exchange, never_raises
from . import body_taps, sending


def patch(httpx: ModuleType) -> None:
    send, send_async = httpx.Client._send_single_request, httpx.AsyncClient._send_single_request
    if len(inspect.signature(send).parameters) != 2:
        raise TypeError("the method takes more than the request")
    # httpx checks a stream's class to tell a sync one from an async one.
    sync_stream = type("SyncStream", (_SyncTap, httpx.SyncByteStream), {})
    async_stream = type("AsyncStream", (_AsyncTap, httpx.AsyncByteStream), {})
    sync_body = type("SyncBody", (body_taps.IterableTap, httpx.SyncByteStream), {})
    async_body = type("AsyncBody", (body_taps.AsyncIterableTap, httpx.AsyncByteStream), {})

    @wraps(send)
    def traced_send(client: Any, request: Any) -> Any:
        if _is_ordinary(request):
            return send(client, request)
        stream = request.stream
        outgoing = _prepare(httpx, request, httpx.SyncByteStream, sync_body)
        if outgoing is None:
            return send(client, request)
        try:
            with outgoing:
                response = send(client, request)
        finally:
            request.stream = stream
        if outgoing.exchange is not None:
            _watch(outgoing.exchange, response, sync_stream)
        return response

    @wraps(send_async)
    async def traced_send_async(client: Any, request: Any) -> Any:
        if _is_ordinary(request):
            return await send_async(client, request)
        stream = request.stream
        outgoing = _prepare(httpx, request, httpx.AsyncByteStream, async_body)
        if outgoing is None:
            return await send_async(client, request)
        try:
            with outgoing:
                response = await send_async(client, request)
        finally:
            request.stream = stream
        if outgoing.exchange is not None:
            _watch(outgoing.exchange, response, async_stream)
        return response

    httpx.Client._send_single_request = traced_send
    httpx.AsyncClient._send_single_request = traced_send_async


def _is_ordinary(request: Any) -> bool:
    """A quick way out for most requests of the process. ``_prepare`` judges the rest."""
    try:
        url = request.url._uri_reference  # the public properties would double our time
        may_be_call = request.method.upper() == "POST" and may_be_endpoint(url.host, url.path)
        return not (may_be_call or in_background)
    except Exception:
        return False


@never_raises
def _prepare(httpx: ModuleType, request: Any, stream_class: type, tap_class: type) -> sending.Outgoing | None:
    if not sending.is_watched(request.method):
        return None
    url = request.url
    stream = request.stream
    host = url.raw_host.decode()
    target = url.raw_path.decode()
    # The client refuses a stream of another class.
    if not sending.may_be_call(request.method, host, target) or not isinstance(stream, stream_class):
        return None
    port = url.port or sending.default_port(url.scheme)
    outgoing = sending.prepare(httpx.__name__, host, port, target.partition("?")[0], request.headers.raw)
    if outgoing is None:
        return None
    if type(stream) is httpx.ByteStream:
        outgoing.end_body(b"".join(request.stream))
    else:
        request.stream = tap_class(stream, outgoing)
    return outgoing


@never_raises
def _watch(exchange: Exchange, response: Any, stream_class: type) -> None:
    exchange.respond(response.status_code, response.headers.raw)
    if hasattr(response, "_content"):  # a mock's reply is read already
        exchange.feed(response.content, is_decoded=True)
        exchange.end()
    else:
        response.stream = stream_class(response.stream, exchange)


class _StreamTap:
    """Stands in for a reply's stream, and shows each chunk to the exchange on its way to the application."""

    def __init__(self, stream: Any, exchange: Exchange) -> None:
        self._tapped, self._exchange = stream, exchange

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_tapped"), name)


class _SyncTap(_StreamTap):
    def __iter__(self) -> Iterator[bytes]:
        try:
            for chunk in self._tapped:
                self._exchange.feed(chunk)
                yield chunk
        except BaseException as error:
            self._exchange.end(error)
            raise
        self._exchange.end()

    def close(self) -> None:
        self._exchange.close()
        self._tapped.close()


class _AsyncTap(_StreamTap):
    async def __aiter__(self) -> AsyncIterator[bytes]:
        chunks = aiter(self._tapped)
        try:
            async for chunk in chunks:
                self._exchange.feed(chunk)
                yield chunk
        except BaseException as error:
            self._exchange.end(error)
            raise
        finally:
            await body_taps.close_if_generator(chunks)
        self._exchange.end()

    async def aclose(self) -> None:
        self._exchange.close()
        await self._tapped.aclose()
