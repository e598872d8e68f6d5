"""The standard library's `urllib.request`.

We patch the handler's method that sends one request. So we see each redirect and each attempt, and never a
request of urllib3, which shares only `http.client` with it.
"""

import copy
from functools import wraps
from types import ModuleType
from typing import Any

from ..exchange import Exchange, never_raises
from . import body_taps, reply_taps, sending

# Iteration, `readlines` and an `HTTPError` all read through these.
_REPLY_METHODS = ("read", "read1", "readline", "readinto", "close")


def patch(urllib_request: ModuleType) -> None:
    do_open = urllib_request.AbstractHTTPHandler.do_open

    @wraps(do_open)
    def traced_open(handler: Any, http_class: Any, req: Any, **options: Any) -> Any:
        outgoing = _prepare(req)
        if outgoing is None:
            return do_open(handler, http_class, req, **options)
        with outgoing:
            response = do_open(handler, http_class, _with_tapped_body(req, outgoing) or req, **options)
        if outgoing.exchange is not None:
            _watch(outgoing.exchange, response)
        return response

    urllib_request.AbstractHTTPHandler.do_open = traced_open


@never_raises
def _prepare(request: Any) -> sending.Outgoing | None:
    method = request.get_method()
    if not sending.is_watched(method):
        return None
    # `request.host` may be a proxy's.
    if not sending.may_be_call(method, sending.host_of(request.full_url), request.selector):
        return None
    return sending.prepare_url("urllib", request.full_url, request.header_items())


@never_raises
def _with_tapped_body(request: Any, outgoing: sending.Outgoing) -> Any:
    body = body_taps.tapped(request.data, outgoing)
    if body is request.data:
        return request
    twin = copy.copy(request)
    twin._data = body  # setting `data` would remove the Content-Length
    return twin


@never_raises
def _watch(exchange: Exchange, response: Any) -> None:
    exchange.respond(response.status, response.headers.items())
    reply_taps.watch(response, exchange, _REPLY_METHODS)
