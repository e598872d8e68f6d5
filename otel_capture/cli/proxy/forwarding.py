"""Take one request to the upstream and its reply back, and show both to `wire/exchange`.

Bodies, statuses, queries and end-to-end headers pass unchanged, and no chunk is held back. Nothing in a
request can choose another server, and a redirect goes back to the client. A request that we cannot read, or
that is too large, is forwarded all the same. If the client goes away, we close the upstream's request, and an
unfinished call is recorded as failed. While we digest one call, the other streams wait.
"""

import os
import socket
import ssl
from collections.abc import AsyncIterator
from dataclasses import dataclass

import aiohttp
from aiohttp import web
from multidict import CIMultiDictProxy
from opentelemetry import context, trace
from opentelemetry.baggage.propagation import W3CBaggagePropagator
from opentelemetry.instrumentation.utils import suppress_instrumentation
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator
from yarl import URL

from ... import settings
from ...errors import MAX_BYTES
from ...wire import endpoints
from ...wire.adapters import sending
from ...wire.exchange import Exchange, Poll, begin, polled_call
from .upstream import Upstream

# These headers are about one connection, so they do not pass. Nor do those that `Connection` names.
_HOP_BY_HOP = frozenset(
    {"connection", "keep-alive", "proxy-connection", "proxy-authenticate", "proxy-authorization"}
    | {"te", "trailer", "transfer-encoding", "upgrade", "host", "expect"}
)
MAX_HEADER_BYTES = 2**16  # aiohttp's own limit is too low for some tokens and queries
_CONNECT_SECONDS = 30


def new_session(upstream: Upstream) -> aiohttp.ClientSession:
    """A client that adds nothing, keeps nothing, and waits for a reply as long as it takes."""
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0),
        timeout=aiohttp.ClientTimeout(total=None, connect=_CONNECT_SECONDS),
        proxy=upstream.users_proxy(),  # `trust_env` would also send the passwords of `.netrc`
        cookie_jar=aiohttp.DummyCookieJar(),
        skip_auto_headers=("Accept", "Accept-Encoding", "Content-Type", "User-Agent"),
        auto_decompress=False,
        max_field_size=MAX_HEADER_BYTES,
    )


@dataclass(frozen=True, slots=True)
class Forwarder:
    upstream: Upstream
    session: aiohttp.ClientSession
    provider: trace.TracerProvider

    async def answer(self, request: web.BaseRequest) -> web.StreamResponse:
        """aiohttp cancels this when the client goes away, and that closes the upstream's request."""
        if request.headers.get("Upgrade", "").lower() == "websocket":
            return refusal(426, "WebSockets are not forwarded; use HTTP")
        if request.method == "CONNECT" or not request.rel_url.raw_path.startswith("/"):
            return refusal(400, "use this address as the client's base URL, and not as its HTTPS_PROXY")
        if request.headers.get("Expect", "").lower() == "100-continue":
            await request.writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        url = self._url_for(request.rel_url)
        start = b""
        exchange: Exchange | None = None
        awaited = polled_call(url.raw_path)
        if awaited is not None:
            exchange = Poll(self.provider, awaited)
        elif request.method == "POST" and self._may_be_call(request, url.raw_path):
            start = await _read_past_the_limit(request.content)
            exchange = self._begin(request, url.raw_path, start)
        body = (start or None) if request.content.at_eof() else _whole_body(start, request.content)
        try:
            return await self._forward(request, url, body, exchange)
        except BaseException as error:
            if exchange:
                exchange.end(error)
            if not isinstance(error, aiohttp.ClientError):
                raise
            return refusal(502, f"no reply from {url.host_port_subcomponent}: {_cause_of(error)}")

    def _may_be_call(self, request: web.BaseRequest, path: str) -> bool:
        """The upstream serves models. But an upload must pass as it comes, without waiting for its end."""
        endpoints.note_server(self.upstream.host, self.upstream.port)
        found = endpoints.endpoint_of(self.upstream.host, self.upstream.port, path)
        return found is not None and (found[0] is not endpoints.OTHER or "json" in request.content_type)

    def _url_for(self, asked: URL) -> URL:
        """Only the path and the query come from the request, so it cannot choose another server."""
        upstream = self.upstream
        origin = URL.build(scheme=upstream.scheme, host=upstream.host, port=upstream.port)
        return URL.build(
            scheme=origin.scheme,
            authority=origin.raw_authority,
            path=upstream.path_for(asked.raw_path),
            query_string=asked.raw_query_string,
            encoded=True,
        )

    def _begin(self, request: web.BaseRequest, path: str, body: bytes) -> Exchange | None:
        # `tracestate` is left out: it is free text, and would be exported.
        carrier = {"traceparent": request.headers.get("traceparent", "")}
        carried = TraceContextTextMapPropagator().extract(carrier)
        if settings.dimensions(None):
            baggage = ",".join(request.headers.getall("baggage", ()))
            carried = W3CBaggagePropagator().extract({"baggage": baggage}, carried)
        token = context.attach(carried)
        try:
            host, port = self.upstream.host, self.upstream.port
            exchange = begin(
                self.provider, host, port, path, request.headers.items(), body, is_forwarded=True
            )
        finally:
            context.detach(token)
        if exchange:
            sending.mark_as_begun("proxy", exchange)  # the wire may be on in this process too
        return exchange

    async def _forward(
        self, request: web.BaseRequest, url: URL, body: object, exchange: Exchange | None
    ) -> web.StreamResponse:
        with suppress_instrumentation():
            reply = await self.session.request(
                request.method, url, headers=_end_to_end(request.headers), data=body, allow_redirects=False
            )
        async with reply:
            return await _relay(reply, request, exchange)


async def _relay(
    reply: aiohttp.ClientResponse, request: web.BaseRequest, exchange: Exchange | None
) -> web.StreamResponse:
    """The exchange gets each chunk before the client does, so a call has ended before the next begins."""
    response = web.StreamResponse(
        status=reply.status, reason=reply.reason, headers=_end_to_end(reply.headers)
    )
    if request.version < aiohttp.HttpVersion11:
        response.force_close()  # HTTP/1.0 has no other way to end a stream
    if exchange:
        exchange.respond(reply.status, reply.headers.items())
    failure = None
    try:
        await response.prepare(request)
        async for chunk in reply.content.iter_any():
            if exchange:
                exchange.feed(chunk)
            await response.write(chunk)
    except Exception as error:
        failure = error
        request.protocol.force_close()  # a reply that was cut must not reach the client as a whole one
    if exchange:
        exchange.end(failure)
    return response


def refusal(status: int, message: str) -> web.Response:
    """An answer of the proxy's own, in the shape in which model clients show an error."""
    error = {"type": "proxy_error", "message": f"otel-capture proxy: {message}"}
    return web.json_response({"type": "error", "error": error}, status=status)


async def _read_past_the_limit(content: aiohttp.StreamReader) -> bytes:
    """The whole body, or enough of it to show that it is too large to be digested."""
    chunks, size = [], 0
    while size <= MAX_BYTES and (chunk := await content.readany()):
        chunks.append(chunk)
        size += len(chunk)
    return b"".join(chunks)


async def _whole_body(start: bytes, rest: aiohttp.StreamReader) -> AsyncIterator[bytes]:
    if start:
        yield start
    async for chunk in rest.iter_any():
        yield chunk


def _end_to_end(headers: CIMultiDictProxy[str]) -> list[tuple[str, str]]:
    named = ",".join(headers.getall("Connection", ())).lower().replace(",", " ").split()
    dropped = _HOP_BY_HOP.union(named)
    # aiohttp keeps all the values of a repeated header only if its name is spelled alike each time.
    names = {name.lower(): name for name in headers if name.lower() not in dropped}
    return [(name, value) for name in names.values() for value in headers.getall(name)]


def _cause_of(error: aiohttp.ClientError) -> str:
    """Never the error's own message, which may quote the URL or the password of the user's proxy."""
    kind, inner = type(error).__name__, error.__cause__
    if isinstance(error, aiohttp.ClientHttpProxyError):
        return f"{kind} (your HTTPS_PROXY answered {error.status})"
    if isinstance(inner, (ssl.SSLError, socket.gaierror)):
        return f"{kind} ({inner.strerror})"
    if isinstance(inner, OSError) and inner.errno:
        return f"{kind} ({os.strerror(inner.errno)})"
    return kind
