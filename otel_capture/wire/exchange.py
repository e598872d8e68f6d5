"""One HTTP request and its reply, as bytes. An adapter or the proxy does the I/O and tells us of each step.

    exchange = begin(provider, host, port, path, headers, body)    # None if it is no model call
    exchange.respond(status, headers)
    exchange.feed(chunk)                                           # for each piece of the reply
    exchange.end()                                                 # or end(error), or close()

None of these raises. The exchange fills in a `WireCall`, which gets its span once the reply has ended.

A body that comes from an iterator or a file is copied as the HTTP library takes it, and read once its last
piece has gone. If the request fails before that, it gives no span.
"""

from collections.abc import Callable
from functools import wraps
from time import time_ns
from typing import ParamSpec, TypeVar

from opentelemetry import context, trace
from opentelemetry.trace import TracerProvider

from ..calls import facts
from ..calls.call import USAGE_ONLY, fail
from ..calls.dialects import usage_only
from ..calls.http_body import ReplyBody
from ..errors import TooLargeError
from ..privacy.quotes import NO_TRACE, CallReach
from ..processors import usage_calls
from ..processors.ownership import EnclosingSpans, has_one_trace
from ..processors.reading import digest_request
from ..processors.wire_call import WireCall, in_background
from ..settings import warn_once
from .endpoints import Headers, note_server, read_headers, reply_fields
from .recognition import ENOUGH, SentRequest, read_sent_request, signs_in_reply

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def never_raises(function: Callable[Arguments, Result]) -> Callable[Arguments, Result | None]:
    """For the functions that run in the middle of the application's request."""

    @wraps(function)
    def guarded(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result | None:
        try:
            return function(*arguments, **keywords)
        except Exception as error:
            # Only the type: the message of an error that is not ours may quote the prompt.
            warn_once(
                f"An HTTP request could not be traced ({type(error).__name__}); the request was not affected"
            )
            return None

    return guarded


@never_raises
def begin(
    provider: TracerProvider,
    host: str,
    port: int,
    path: str,
    headers: Headers,
    body: bytes | str,
    around: "Exchange | None" = None,
    is_forwarded: bool = False,
) -> "Exchange | None":
    """Call this before a POST is sent. ``path`` has no query, and the current span is the call's parent.

    ``around`` is an exchange that is still being sent. If this request is a call, then that one went to a
    server or a router in this process, and is discarded. ``is_forwarded`` is for the proxy.
    """
    request = read_sent_request(host, port, path, read_headers(headers), body)
    if request is None:
        return None
    if around is not None and request.signs >= ENOUGH:
        around.discard()
    return Exchange(provider, request, len(body), is_forwarded)


def _is_suppressed() -> bool:
    """Whether we are inside ``suppress_instrumentation()``. Its own module is slow to import."""
    return bool(context.get_value(context._SUPPRESS_INSTRUMENTATION_KEY))


def _is_keep_alive(chunk: bytes) -> bool:
    """A gateway may send comments while it waits for the model."""
    return chunk[:1] in b":\r\n" and b"data:" not in chunk


class Exchange:
    def __init__(
        self, provider: TracerProvider, request: SentRequest, request_size: int, is_forwarded: bool
    ) -> None:
        self.request_size = request_size
        self._server = request.server
        current = trace.get_current_span()
        ids = current.get_span_context()
        enclosing = EnclosingSpans(current)
        trace_id = NO_TRACE if enclosing.is_alone else ids.trace_id
        reach = CallReach(trace_id, ids.trace_flags.sampled, is_forwarded)
        self.sent = WireCall(provider, reach, request.fields, request.provider)
        self.sent.call.session = request.session
        self.sent.call.is_in_process_trace = enclosing.is_alone and has_one_trace()
        # A library may suppress others inside its own span of the call. That span still needs our reading.
        self.sent.is_suppressed = _is_suppressed() and not enclosing.may_tell_of_it
        # While this is set, the request may be an ordinary one, and only its reply can show that it is not.
        self._doubtful: tuple[SentRequest, EnclosingSpans] | None = (request, enclosing)
        if request.signs:  # digest it now, because a span or a log record may quote it before the reply comes
            self._digest(request)
        if request.signs >= ENOUGH:
            self._accept(enclosing)

    def _digest(self, request: SentRequest) -> None:
        sent = self.sent
        if request.unread is not None:
            body = usage_only.request_fields(request.unread)
            sent.call.status = USAGE_ONLY
            sent.call.model = request.fields.get(facts.MODEL[0]) or usage_only.model_in(body)
            if sent.call.model:
                sent.fields[facts.MODEL[0]] = sent.call.model
            return usage_calls.see_request(sent.reach, body, sent.call.model)
        if request.request is None:
            fail(sent.call, TooLargeError())
        digest_request(sent.call, request.request, sent.reach)

    def _accept(self, enclosing: EnclosingSpans) -> None:
        self._doubtful = None
        self.sent.expect_a_span()
        enclosing.offer(self.sent)

    def _is_call(self, get_reply: Callable[[], bytes]) -> bool:
        """Whether this is a model call, by the request alone or with the reply so far."""
        if self._doubtful is None:
            return True
        request, enclosing = self._doubtful
        if self.sent.is_taken or request.signs + signs_in_reply(request, get_reply) < ENOUGH:
            return False
        if not request.signs:
            self._digest(request)
        self._accept(enclosing)
        return True

    @property
    def awaits_reply(self) -> bool:
        return self.sent.body is None and not self.sent.is_over and not self.sent.is_taken

    @never_raises
    def respond(self, status: int, headers: Headers = ()) -> None:
        known = read_headers(headers)
        self.sent.body = ReplyBody(known, has_failed=status >= 300)
        self.sent.end = time_ns()
        self.sent.status = status
        self.sent.fields |= reply_fields(known)
        if status >= 300:
            self.sent.fields[facts.ERROR_TYPE] = str(status)  # until the body names the error
            self.sent.fields[facts.HTTP_STATUS] = status
        if 300 <= status < 400:  # a redirect: the request that follows it is the call
            self.discard()

    @never_raises
    def feed(self, chunk: bytes, is_decoded: bool = False) -> None:
        """``is_decoded`` says that the HTTP library has already undone the ``Content-Encoding``."""
        body = self.sent.body
        if body is None or self.sent.is_over:
            return
        body.add(chunk, is_decoded)
        self.sent.end = time_ns()
        if self.sent.first_chunk is None and not _is_keep_alive(chunk):
            self.sent.first_chunk = self.sent.end
        if body.is_whole():
            self._finish(is_cut=False)
        elif self._is_call_so_far(body) and not self.sent.may_have_vectors:
            self.sent.reach.follow(body)

    def _is_call_so_far(self, body: ReplyBody) -> bool:
        """Only a stream can show that before its end. The start of one JSON value cannot be parsed."""
        if self._doubtful is None:
            return True
        return body.has_doubled() and body.is_stream() and self._is_call(body.decoded)

    @never_raises
    def end(self, error: BaseException | None = None) -> None:
        """The reply's body has ended, or ``error`` has stopped the request."""
        if isinstance(error, GeneratorExit):  # the application has dropped its iterator over the reply
            self.close()
        elif not self.sent.is_over:
            self.sent.end = time_ns()
            self._finish(is_cut=error is not None, error=error)

    @never_raises
    def close(self) -> None:
        """The application reads no further. The call ends at the last chunk that it got."""
        if not self.sent.is_over:
            self._finish(is_cut=True)

    __del__ = close

    @never_raises
    def remember_failed_reply(self, data: bytes) -> None:
        """An error may quote the prompt, and the client is about to raise it. So it is remembered first."""
        if self._is_call(lambda: data):
            self.sent.reach.see_error(data.decode(errors="replace"))

    def discard(self) -> None:
        """This request gives no span, because it is no call or a later request is."""
        self.sent.take()

    def _finish(self, is_cut: bool, error: BaseException | None = None) -> None:
        sent = self.sent
        if not self._is_call(bytes if sent.body is None else sent.body.decoded):
            self.discard()
            self._doubtful = sent.body = None  # the library's response may keep us alive
        sent.finish(is_cut, error)
        if sent.has_reply:
            note_server(*self._server)
        if not sent.is_held:
            sent.release()


class Poll(Exchange):
    """A request for the state of a background call. It is no call itself, but may bring that one's reply."""

    def __init__(self, provider: TracerProvider, awaited: WireCall) -> None:
        self.request_size = 0
        self.sent = WireCall(provider, awaited.reach, {facts.OPERATION: ""}, "")
        self._doubtful = None
        self._awaited = awaited

    def _finish(self, is_cut: bool, error: BaseException | None = None) -> None:
        body = self.sent.body
        self.sent.body = None
        self.sent.is_over = True
        if body is not None:
            self.sent.reach.end_stream(body, is_read=False)
            if not body.has_failed:
                self._awaited.take_polled(body)


def polled_call(path: str) -> WireCall | None:
    """The background call that a request to this path fetches or cancels."""
    return in_background.get(path.removesuffix("/cancel").rpartition("/")[2])
