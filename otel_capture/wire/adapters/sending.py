"""Begin an exchange for a request that a library is about to send, unless another library has begun one."""

import weakref
from contextvars import ContextVar

from opentelemetry.trace import TracerProvider

from .. import exchange
from ..endpoints import Headers
from ..exchange import Exchange

tracer_provider: TracerProvider | None = None  # None while the wire is off

# The last exchange that began in this context, and the library that sent it.
_last: ContextVar[tuple[str, "weakref.ref[Exchange]"] | None] = ContextVar("otel_capture_sent", default=None)


def begin(library: str, host: str, port: int, path: str, headers: Headers, body: object) -> Exchange | None:
    """A body that is not in memory, such as a generator, is not read: that would take it from the library."""
    if isinstance(body, (bytearray, memoryview)):
        body = bytes(body)
    if tracer_provider is None or not isinstance(body, (bytes, str)):
        return None
    if outer := awaiting_reply():
        if outer.request_size == len(body):
            return None  # one library sends through another, as LiteLLM's httpx does through aiohttp
        outer.discard()  # it went to a server or a router in this process, which makes the real calls
    begun = exchange.begin(tracer_provider, host, port, path, headers, body)
    if begun is not None:
        mark_as_begun(library, begun)
    return begun


def mark_as_begun(library: str, begun: Exchange) -> None:
    """Until its reply comes, no adapter begins another exchange for its request."""
    _last.set((library, weakref.ref(begun)))


def awaiting_reply(library: str | None = None) -> Exchange | None:
    """The exchange inside whose sending we are, if any. With ``library``, only one of that library."""
    last = _last.get()
    found = last[1]() if last is not None and library in (None, last[0]) else None
    return found if found is not None and found.awaits_reply else None


def default_port(scheme: str) -> int:
    return 443 if scheme == "https" else 80
