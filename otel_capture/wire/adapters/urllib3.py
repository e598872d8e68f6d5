"""urllib3, which carries requests and botocore. We patch the pool's ``urlopen``."""

import io
from functools import wraps
from types import ModuleType
from typing import Any

from ..exchange import Exchange, never_raises
from . import body_taps, reply_taps, sending

_LIBRARY = "urllib3"
_URLOPEN_PARAMETERS = (
    *("method", "url", "body", "headers", "retries", "redirect", "assert_same_host", "timeout"),
    *("pool_timeout", "release_conn", "chunked", "body_pos", "preload_content", "decode_content"),
)
_BODY = _URLOPEN_PARAMETERS.index("body")
_REPLY_METHODS = ("read", "read1", "stream", "read_chunked", "close", "drain_conn")


def patch(urllib3: ModuleType) -> None:
    urlopen = urllib3.HTTPConnectionPool.urlopen

    @wraps(urlopen)
    def traced_urlopen(pool: Any, *arguments: Any, **options: Any) -> Any:
        request = dict(zip(_URLOPEN_PARAMETERS, arguments, strict=False), **options)
        outgoing = _prepare(pool, request)
        if outgoing is None:
            return urlopen(pool, *arguments, **options)
        with outgoing:
            body = _tapped(request.get("body"), outgoing)
            if body is not None and "body" in options:
                options["body"] = body
            elif body is not None:
                arguments = (*arguments[:_BODY], body, *arguments[_BODY + 1 :])
            response = urlopen(pool, *arguments, **options)
        # An exchange that awaits no reply was followed by a later attempt, which has its own.
        if outgoing.exchange is not None and outgoing.exchange.awaits_reply:
            _watch(outgoing.exchange, response, request)
        return response

    urllib3.HTTPConnectionPool.urlopen = traced_urlopen


@never_raises
def _prepare(pool: Any, request: dict[str, Any]) -> sending.Outgoing | None:
    _end_earlier_attempt(request.get("retries"))
    target = request.get("url", "")
    method = request.get("method")
    if not sending.is_watched(method):
        return None
    host = pool.host if target.startswith("/") else sending.host_of(target)
    if not sending.may_be_call(method, host, target):
        return None
    headers = (request.get("headers") or pool.headers).items()
    if not target.startswith("/"):  # the pool is a proxy's
        return sending.prepare_url(_LIBRARY, target, headers)
    port = pool.port or sending.default_port(pool.scheme)
    return sending.prepare(_LIBRARY, pool.host, port, target.partition("?")[0], headers)


def _end_earlier_attempt(retries: object) -> None:
    """``urlopen`` calls itself to retry, or to follow a redirect."""
    history = getattr(retries, "history", None)
    earlier = sending.current(_LIBRARY) if history else None
    if not history or earlier is None:
        return
    earlier.end_body()
    if earlier.exchange is not None and earlier.exchange.awaits_reply:
        outcome = history[-1]
        if outcome.status:
            earlier.exchange.respond(outcome.status)
        earlier.exchange.end(outcome.error)


@never_raises
def _tapped(body: object, outgoing: sending.Outgoing) -> object:
    body = body_taps.untapped(body)
    if type(body) is io.BytesIO and not body.closed and body.tell() == 0:
        outgoing.end_body(body.getvalue())  # so we know the call even if no connection is made
        return body
    return body_taps.tapped(body, outgoing)


@never_raises
def _watch(exchange: Exchange, response: Any, request: dict[str, Any]) -> None:
    exchange.respond(response.status, response.headers.items())
    if request.get("preload_content", True):
        exchange.feed(response.data or b"", is_decoded=request.get("decode_content", True))
        exchange.end()
    else:
        reply_taps.watch(response, exchange, _REPLY_METHODS)
