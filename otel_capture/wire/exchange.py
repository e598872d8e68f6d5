"""One HTTP request and its reply, as bytes. An adapter or the proxy does the I/O and tells us of each step.

    exchange = begin(provider, host, port, path, headers, body)    # None if it is no model call
    exchange.respond(status, headers)
    exchange.feed(chunk)                                           # for each piece of the reply
    exchange.end()                                                 # or end(error), or close()

None of these raises. The span is made when the exchange is over, with the times at which it began and ended.
"""

import atexit
import os
import threading
import weakref
from collections.abc import Callable
from contextlib import suppress
from contextvars import Context, copy_context
from functools import wraps
from time import time_ns
from typing import Any, ParamSpec, TypeVar

from opentelemetry import trace
from opentelemetry.trace import StatusCode, TracerProvider

from ..calls import facts, framing
from ..calls.call import WIRE, Call, add_reply, begin_call, end_call
from ..calls.dialects import read_reply
from ..calls.items import Reply
from ..errors import TooLargeError
from ..privacy.quotes import NO_TRACE, CallReach
from ..processors import call_span, process_trace
from ..processors.sdk import spans
from ..processors.state import state_of
from ..readers import semconv
from ..settings import warn_once
from . import endpoints, signs
from .bodies import SentRequest, read_sent_request
from .enclosing import EnclosingSpans
from .endpoints import Headers
from .reply_body import ReplyBody

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_ERROR_IN_REPLY = "error_in_reply"  # the `error.type` of a reply that has the status 200 and holds an error
# A host keeps its own value under each of these groups of keys. For any other key, ours is first hand.
_HOSTS_OWN = (facts.CONVERSATION, facts.PROVIDER, (semconv.OPERATION,), (call_span.ERROR_TYPE,))

_unrecorded: "weakref.WeakValueDictionary[int, Exchange]" = weakref.WeakValueDictionary()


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
) -> "Exchange | None":
    """Call this before a POST is sent. ``path`` has no query, and the current span is the call's parent.

    ``around`` is an exchange that is still being sent. If this request is a call, then that one went to a
    server or a router in this process, and is discarded.
    """
    sent = read_sent_request(host, port, path, endpoints.read_headers(headers), body)
    if around is not None and sent is not None and sent.signs >= signs.ENOUGH:
        around.discard()
    return None if sent is None else Exchange(provider, sent, len(body))


class Exchange:
    def __init__(self, provider: TracerProvider, sent: SentRequest, request_size: int) -> None:
        self._provider, self.request_size = provider, request_size
        self._request_fields, self._model_provider = sent.fields, sent.provider
        self._context, self._process = copy_context(), os.getpid()
        current = trace.get_current_span()
        self.start = self._end = time_ns()
        self._body: ReplyBody | None = None
        self._reply_fields: dict[str, Any] = {}
        self._is_answered = False  # the reply has come to its end
        self._error_type = ""
        self._is_over = self._is_held = False
        self._recorded = threading.Lock()  # taken once, by the thread that records or discards the call
        enclosing = EnclosingSpans(current)
        is_alone = enclosing.only_trace_the_request()
        around = current.get_span_context()
        self._reach = CallReach(NO_TRACE if is_alone else around.trace_id, around.trace_flags.sampled)
        self._is_in_process_trace = is_alone and process_trace.is_on()
        self._call = Call()
        # Set while this may be an ordinary request, which must leave no mark anywhere.
        self._doubtful: tuple[SentRequest, EnclosingSpans] | None = None
        if sent.signs >= signs.ENOUGH:
            self._begin_call(sent, enclosing)
        else:
            self._doubtful = sent, enclosing
        _unrecorded[id(self)] = self

    def _begin_call(self, sent: SentRequest, enclosing: EnclosingSpans) -> None:
        # Read now, because a span or a log record may quote the request before the reply comes.
        self._call = begin_call(sent.read, self._reach)
        self._call.source = WIRE
        self._call.is_in_process_trace = self._is_in_process_trace
        self._is_held = enclosing.offer(self)

    def _proves_a_call(self, get_reply: Callable[[], bytes]) -> bool:
        """Whether this is a model call, by the request alone or with the reply so far."""
        if self._doubtful is None:
            return self._call.source == WIRE
        sent, enclosing = self._doubtful
        if self._recorded.locked() or sent.signs + signs.in_reply(get_reply) < signs.ENOUGH:
            return False
        self._doubtful = None
        self._begin_call(sent, enclosing)
        if self._body is not None:
            self._body.show_to(self._reach)
        return True

    @property
    def awaits_reply(self) -> bool:
        return self._body is None and not self._is_over and not self._recorded.locked()

    @property
    def has_failed(self) -> bool:
        return bool(self._error_type)

    @property
    def is_replaceable(self) -> bool:
        """Whether a later request in the same span is another attempt at this call."""
        return self.has_failed or self._recorded.locked()

    @never_raises
    def respond(self, status: int, headers: Headers = ()) -> None:
        if status >= 300:
            self._error_type = str(status)
        reach = None if self._doubtful else self._reach
        self._body = ReplyBody(endpoints.read_headers(headers), self.has_failed, reach)
        self._end = time_ns()
        if 300 <= status < 400:  # a redirect: the request that follows it is the call
            self.discard()

    @never_raises
    def feed(self, chunk: bytes, is_decoded: bool = False) -> None:
        """``is_decoded`` says that the HTTP library has already undone the ``Content-Encoding``."""
        if (body := self._body) is not None and not self._is_over:
            body.add(chunk, is_decoded)
            self._end = time_ns()
            if body.is_whole():
                self.end()
            elif self._doubtful and body.has_doubled():
                self._proves_a_call(body.decoded)

    @never_raises
    def end(self, error: BaseException | None = None) -> None:
        """The reply's body has ended, or ``error`` has stopped the request."""
        if isinstance(error, GeneratorExit):  # the application has dropped its iterator over the reply
            self.close()
        elif not self._is_over:
            self._end = time_ns()
            self._finish(is_cut=error is not None, error=error)

    @never_raises
    def close(self) -> None:
        """The application reads no further. The call ends at the last chunk that it got."""
        if not self._is_over:
            self._finish(is_cut=True)

    @never_raises
    def remember_failed_reply(self, data: bytes) -> None:
        """An error may quote the prompt, and the client is about to raise it. So it is remembered first."""
        if self._proves_a_call(lambda: data):
            self._reach.see_error(data.decode(errors="replace"))

    @never_raises
    def release(self) -> None:
        """Take the call from its host. It gets a span of its own, now or once it is over."""
        self._is_held = False
        context = self._context
        if self._is_over and self._claim():
            context.run(self._make_span)

    def discard(self) -> None:
        """This request gives no span, because a later one is the call."""
        self._claim()

    @never_raises
    def move_to(self, span: Any, is_failure: bool) -> Call | None:
        """Put the call on its host's span, which is ending. If the reply goes on, release it instead."""
        if is_failure or self._has_all_that_counts():
            self.close()
        if not (self._is_over and self._claim()):
            self.release()
            return None
        theirs, fields = spans.attributes_of(span), self._fields()
        for keys in _HOSTS_OWN:
            if facts.text(theirs, keys):
                fields.pop(keys[0], None)
        # Some instrumentations write a zero where the provider gave no cache figure.
        made_up = (*facts.CACHE_READ_TOKENS, *facts.CACHE_WRITE_TOKENS) if self._reply_fields else ()
        kept = {key: value for key, value in theirs.items() if value != 0 or key not in made_up}
        spans.replace_attributes(span, kept | fields)
        return self._call

    @never_raises
    def abandon(self) -> None:
        """Record the call as it stands, because nobody else will."""
        if not self._recorded.locked():
            self.close()
            self.release()

    __del__ = abandon

    def _has_all_that_counts(self) -> bool:
        """Whether the stream so far has the reply's end and its usage, which Chat Completions sends last."""
        if self._is_over or self._body is None:
            return self._is_over
        with suppress(Exception):
            reply, _ = read_reply(framing.unframe(self._body.decoded()))
            return bool(reply.choices) and reply.output_tokens is not None
        return False

    def _finish(self, is_cut: bool, error: BaseException | None = None) -> None:
        is_call = self._proves_a_call(bytes if self._body is None else self._body.decoded)
        body, self._body = self._body, None
        if not is_call:
            self._is_over = True
            self._doubtful = None  # the library's response may keep us alive
            return self.discard()
        if body is not None:
            add_reply(self._call, lambda: self._read(body, is_cut), self._reach)
            if not self._is_answered:  # the application may quote the part that it got
                body.mark_new_text(is_over=True)
        # An error after the reply's last chunk, such as a cancelled task, does not fail the call.
        if error is not None and not self._is_answered:
            self._error_type = self._error_type or type(error).__qualname__
        end_call(self._call, failed=False)
        self._is_over = True
        if not self._is_held:
            self.release()

    def _read(self, body: ReplyBody, is_cut: bool) -> Reply | None:
        try:
            if self.has_failed:
                self.remember_failed_reply(body.decoded())
                return None
            content = framing.unframe(body.decoded())
            for error in framing.errors_in(content):
                self._error_type = _ERROR_IN_REPLY
                self._reach.see_error(error)
            reply, dialect = read_reply(content)
        except Exception as unreadable:
            if isinstance(unreadable, TooLargeError) or not (is_cut or self.has_failed):
                raise
            return None
        self._is_answered = bool(reply.choices)
        self._reply_fields = call_span.reply_fields(reply, self._model_provider or dialect.provider)
        return reply

    def _claim(self) -> bool:
        _unrecorded.pop(id(self), None)
        is_original = self._process == os.getpid()  # a forked child has a copy of each open exchange
        is_first = self._recorded.acquire(blocking=False)
        self._context = Context()  # a reply that the application keeps must not keep its variables alive
        return is_first and is_original

    def _fields(self) -> dict[str, Any]:
        error = {call_span.ERROR_TYPE: self._error_type} if self.has_failed else {}
        return self._request_fields | self._reply_fields | error

    def _make_span(self) -> None:
        span = call_span.start(self._provider, self._request_fields, self.start)
        if self.has_failed:
            span.set_status(StatusCode.ERROR)
        if (recording := spans.unwrap_span(span)) is not None:
            spans.add_attributes(recording, self._fields())
            state_of(recording).call = self._call
        span.end(self._end)


def abandon_all() -> None:
    """Record the calls whose streams are still open, before the spans are flushed."""
    for reference in _unrecorded.valuerefs():
        if (exchange := reference()) is not None:
            exchange.abandon()


def abandon_all_at_exit() -> None:
    """Call this once a provider is made. Exit handlers run last first, so ours then runs before its own."""
    atexit.unregister(abandon_all)
    atexit.register(abandon_all)
