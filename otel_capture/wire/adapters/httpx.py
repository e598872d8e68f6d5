"""httpx and httpx2.

We patch the client's method that hands one request to its transport. So we see each attempt and each
redirect, with any transport, also a mock or a replayed recording.
"""

import inspect
from collections.abc import AsyncIterator, Iterator
from functools import wraps
from types import ModuleType
from typing import Any

from ..endpoints import ENDINGS
from ..exchange import Exchange, never_raises
from . import sending


def patch(httpx: ModuleType) -> None:
    send, send_async = httpx.Client._send_single_request, httpx.AsyncClient._send_single_request
    if len(inspect.signature(send).parameters) != 2:
        raise TypeError("the method takes more than the request")
    # httpx checks a stream's class to tell a sync one from an async one.
    sync_stream = type("SyncStream", (_SyncTap, httpx.SyncByteStream), {})
    async_stream = type("AsyncStream", (_AsyncTap, httpx.AsyncByteStream), {})

    @wraps(send)
    def traced_send(client: Any, request: Any) -> Any:
        exchange = _begin(httpx, request) if _may_be_call(request) else None
        if exchange is None:
            return send(client, request)
        try:
            response = send(client, request)
        except BaseException as error:
            exchange.end(error)
            raise
        _watch(exchange, response, sync_stream)
        return response

    @wraps(send_async)
    async def traced_send_async(client: Any, request: Any) -> Any:
        exchange = _begin(httpx, request) if _may_be_call(request) else None
        if exchange is None:
            return await send_async(client, request)
        try:
            response = await send_async(client, request)
        except BaseException as error:
            exchange.end(error)
            raise
        _watch(exchange, response, async_stream)
        return response

    httpx.Client._send_single_request = traced_send
    httpx.AsyncClient._send_single_request = traced_send_async


def _may_be_call(request: Any) -> bool:
    return bool(request.method == "POST" and request.url.path.endswith(ENDINGS))


@never_raises
def _begin(httpx: ModuleType, request: Any) -> Exchange | None:
    url = request.url
    body = b"".join(request.stream) if isinstance(request.stream, httpx.ByteStream) else None
    path, port = url.raw_path.decode().partition("?")[0], url.port or sending.default_port(url.scheme)
    return sending.begin(httpx.__name__, url.host, port, path, request.headers.raw, body)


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
            if hasattr(chunks, "aclose"):
                await chunks.aclose()
        self._exchange.end()

    async def aclose(self) -> None:
        self._exchange.close()
        await self._tapped.aclose()
