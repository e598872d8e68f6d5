"""A request on its way out. An adapter makes an ``Outgoing``, and lets its library send inside it:

    with outgoing:
        response = send(request)
    if outgoing.exchange is not None:
        ...                              # show it the reply

A body in memory is read at once. Any other is read as the library sends it: see `body_taps.py`.
"""

from contextvars import Context, ContextVar, copy_context
from time import time_ns
from urllib.parse import urlsplit

from opentelemetry.trace import TracerProvider

from ... import errors
from ...processors.wire_call import in_background
from .. import exchange
from ..endpoints import Headers, endpoint_of, may_be_endpoint, read_headers
from ..exchange import Exchange, never_raises

tracer_provider: TracerProvider | None = None  # None while the wire is off

Chunk = bytes | bytearray | memoryview | str
IN_MEMORY = (bytes, bytearray, memoryview, str)

_BEFORE_JSON = b" \t\r\n\xef\xbb\xbf"  # white space, and a byte order mark
_FORM_END_BYTES = 2**17


class _Slot:
    """A connection may keep a copy of the context for long. So the context has only this, which we empty."""

    def __init__(self, outgoing: "Outgoing | None") -> None:
        self.outgoing = outgoing


_current: ContextVar[_Slot | None] = ContextVar("otel_capture_sending", default=None)


class Outgoing:
    def __init__(self, library: str, host: str, port: int, path: str, headers: Headers) -> None:
        self.library = library
        self.exchange: Exchange | None = None  # set once the body has shown that this may be a model call
        self.source: object = None  # for an adapter that meets one request twice: the body that it was given
        self._address = host, port, path
        self._headers = read_headers(headers)
        self._start = time_ns()
        self._outer = current()
        # The body may end in another task, or under an HTTP instrumentation's span.
        self._context = copy_context()
        self._kept: bytearray | None = bytearray()  # None once we want no more of the body

    def __enter__(self) -> None:
        self._outer_slot = _current.get()
        self._slot = _Slot(self)
        _current.set(self._slot)

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._slot.outgoing = None
        if _current.get() is self._slot:  # else a dropped coroutine is being closed, in another context
            _current.set(self._outer_slot)
        self.end_body()  # a library stops reading at the Content-Length
        if error is not None and self.exchange is not None:
            self.exchange.end(error)

    @property
    def wants_body(self) -> bool:
        return self._kept is not None

    @never_raises
    def add(self, chunk: object) -> None:
        """Take the next piece of the body, which the library is about to send."""
        kept = self._kept
        if kept is None:
            return
        if not isinstance(chunk, IN_MEMORY):
            return self._forget()
        data = _within_the_limit(chunk, len(kept))
        start = b"" if kept else data.lstrip(_BEFORE_JSON)[:1]
        if start not in (b"", b"{", b"-") and not self._headers.get("content-encoding"):
            return self._forget()  # an upload of something else, which may be huge
        kept += data
        if kept.startswith(b"-"):  # a form has its fields before or after its files
            del kept[_FORM_END_BYTES:-_FORM_END_BYTES]
        if len(kept) > errors.MAX_BYTES:
            self.end_body()

    @never_raises
    def end_body(self, whole: Chunk | None = None) -> None:
        """Begin the exchange, with the ``whole`` body or else with the pieces so far."""
        kept = self._kept
        if kept is None:
            return
        body = kept if whole is None else whole
        context = self._context
        outer = self._outer
        self._forget()
        if body:
            context.run(
                self._begin, body if isinstance(body, (bytes, str)) else _within_the_limit(body), outer
            )

    def _begin(self, body: bytes | str, outer: "Outgoing | None") -> None:
        around = outer.awaiting_reply() if outer is not None else None
        if tracer_provider is None or (around is not None and around.request_size == len(body)):
            return  # one library sends through another, as LiteLLM's httpx does through aiohttp
        self.exchange = exchange.begin(tracer_provider, *self._address, self._headers.items(), body, around)
        if self.exchange is not None:
            self.exchange.sent.start = self._start

    def _forget(self) -> None:
        self._kept = None
        self._context = Context()

    def awaiting_reply(self) -> Exchange | None:
        """Our exchange if its reply has not come. Without one, that of the request around this one."""
        if self.exchange is None:
            return None if self._outer is None else self._outer.awaiting_reply()
        return self.exchange if self.exchange.awaits_reply else None


def is_watched(method: object) -> bool:
    """The first test, which every request of the process meets. A GET may fetch a background call."""
    return tracer_provider is not None and (bool(in_background) or str(method).upper() == "POST")


def may_be_call(method: object, host: str, target: object) -> bool:
    """The second test. ``target`` is a URL or a part of one."""
    path = f"/{target}".partition("?")[0]  # the slash is for a relative path
    if in_background and exchange.polled_call(path) is not None:
        return True
    return may_be_endpoint(host, path) and str(method).upper() == "POST"


def host_of(url: str) -> str:
    try:
        return urlsplit(url).hostname or ""
    except ValueError:
        return ""  # the library will refuse it


def prepare_url(library: str, url: str, headers: Headers) -> Outgoing | None:
    try:
        parts = urlsplit(url)
        port = parts.port or default_port(parts.scheme)
    except ValueError:
        return None  # the library will refuse it
    return prepare(library, parts.hostname or "", port, parts.path, headers)


def prepare(library: str, host: str, port: int, path: str, headers: Headers) -> Outgoing | None:
    """Give ``None`` if no model is served at the path of this request."""
    awaited = exchange.polled_call(path) if in_background else None
    if awaited is not None and tracer_provider is not None:
        return _begun(library, exchange.Poll(tracer_provider, awaited))
    return None if endpoint_of(host, port, path) is None else Outgoing(library, host, port, path, headers)


def current(library: str | None = None) -> Outgoing | None:
    """The request inside whose sending we are, if any. With ``library``, only one of that library."""
    slot = _current.get()
    found = None if slot is None else slot.outgoing
    return found if found is not None and library in (None, found.library) else None


def mark_as_begun(library: str, begun: Exchange) -> None:
    """Until its reply comes, no adapter begins another exchange for its request in this task."""
    _current.set(_Slot(_begun(library, begun)))


def _begun(library: str, begun: Exchange) -> Outgoing:
    outgoing = Outgoing(library, "", 0, "", ())
    outgoing.end_body()
    outgoing.exchange = begun
    outgoing._outer = None  # a connection's earlier request may have left its mark in this context
    return outgoing


def _within_the_limit(chunk: Chunk, kept: int = 0) -> bytes:
    """A copy that stops one byte past the size limit, which is enough to show that the body is too large."""
    room = errors.MAX_BYTES + 1 - kept
    return chunk[:room].encode(errors="replace") if isinstance(chunk, str) else bytes(chunk[:room])


def default_port(scheme: str) -> int:
    return 443 if scheme == "https" else 80
