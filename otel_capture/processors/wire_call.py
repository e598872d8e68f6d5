"""``WireCall``, the value in which the wire hands over a call, and the span that we make for such a call."""

import atexit
import os
import threading
import weakref
from contextlib import suppress
from contextvars import Context, copy_context
from time import time_ns
from typing import Any

from opentelemetry.trace import Span, SpanKind, StatusCode, Tracer, TracerProvider

from ..calls import facts, framing
from ..calls.call import WIRE, Call, end_call, fail
from ..calls.dialects import read_reply
from ..calls.http_body import ReplyBody
from ..errors import TooLargeError
from ..privacy.quotes import CallReach
from . import fields
from .reading import digest_reply
from .sdk import spans
from .span_state import state_of

_ERROR_IN_REPLY = "error_in_reply"  # the `error.type` of a reply that has the status 200 and holds an error

_unrecorded: "weakref.WeakValueDictionary[int, WireCall]" = weakref.WeakValueDictionary()


class WireCall:
    """One HTTP call: the digests of its request, and its reply as bytes until that is read.

    The bytes are part of the value because an instrumentation's span may end a moment before the stream does.
    The pipeline then reads what has arrived, and needs nothing more from the wire.
    """

    def __init__(self, provider: TracerProvider, reach: CallReach, fields: dict[str, Any], host: str) -> None:
        """``host`` is the model's provider, if the request shows it. The current span will be the parent."""
        self.call = Call(source=WIRE)
        self.reach = reach
        self.fields = fields  # the attributes of its span
        self.start = self.end = time_ns()
        self.body: ReplyBody | None = None
        self.has_reply = False  # one that we could read, though it may have been cut short
        self.is_over = False
        self.is_held = False  # a span around it may become its row; see `ownership.py`
        self._is_expected = False
        self._provider = provider
        self._host = host
        self._context = copy_context()
        self._process = os.getpid()
        self._taken = threading.Lock()  # acquired once, by whoever records or discards the call

    def expect_a_span(self) -> None:
        """Say that this is known to be a model call, which must be recorded even if its reply never ends."""
        _unrecorded[id(self)] = self
        self._is_expected = True

    @property
    def has_failed(self) -> bool:
        return facts.ERROR_TYPE in self.fields

    @property
    def is_taken(self) -> bool:
        return self._taken.locked()

    def take(self) -> bool:
        """Return whether it falls to the caller to record this call. That is true only once."""
        _unrecorded.pop(id(self), None)
        self._context = Context()  # a reply that the application keeps must not keep its variables alive
        is_original = self._process == os.getpid()  # a forked child has a copy of each open call
        return self._taken.acquire(blocking=False) and is_original

    def finish(self, is_cut: bool, error: BaseException | None = None) -> None:
        """Read the reply as it stands. ``is_cut`` says that it may be unfinished."""
        body = self.body
        self.body = None
        is_answered = False
        if body is not None:
            try:
                is_answered = self._read(body)
            except Exception as unreadable:
                if isinstance(unreadable, TooLargeError) or not (is_cut or self.has_failed):
                    fail(self.call, unreadable)
            self.reach.end_stream(body, is_read=is_answered)
        # An error after the reply's last chunk, such as a cancelled task, does not fail the call.
        if error is not None and not is_answered:
            self.fields.setdefault(facts.ERROR_TYPE, type(error).__qualname__)
        end_call(self.call, failed=False)
        self.is_over = True

    def _read(self, body: ReplyBody) -> bool:
        """Return whether the model's answer is whole."""
        if self.has_failed:
            self.reach.see_error(body.decoded().decode(errors="replace"))
            return False
        content = framing.unframe(body.decoded())
        for error in framing.errors_in(content):
            self.fields[facts.ERROR_TYPE] = _ERROR_IN_REPLY
            self.reach.see_error(error)
        reply, dialect = read_reply(content, is_from_json=True)
        self.fields |= fields.of_reply(reply, self._host or dialect.provider)
        self.has_reply = True
        digest_reply(self.call, reply, self.reach)
        return bool(reply.choices)

    def has_all_that_counts(self) -> bool:
        """Whether the stream so far has the reply's end and its usage, which Chat Completions sends last."""
        with suppress(Exception):  # the stream stops anywhere
            if self.body is not None:
                reply, _ = read_reply(framing.unframe(self.body.decoded()))
                return bool(reply.choices) and reply.output_tokens is not None
        return False

    def release(self) -> None:
        """Give the call a span of its own, now or once it is over."""
        self.is_held = False
        context = self._context
        if self.is_over and self.take():
            context.run(self._make_span)

    def _make_span(self) -> None:
        span = start_span(self._provider, self.fields, self.start)
        if self.has_failed:
            span.set_status(StatusCode.ERROR)
        recording = spans.unwrap_span(span)
        if recording is not None:
            spans.add_attributes(recording, self.fields)  # whatever the SDK's limits
            state_of(recording).call = self.call
        span.end(self.end)

    def abandon(self) -> None:
        """Record the call as it stands, because nobody else will."""
        if self._is_expected and not self.is_taken:
            with suppress(Exception):  # the interpreter may be half gone
                if not self.is_over:
                    self.finish(is_cut=True)
                self.release()

    __del__ = abandon


def abandon_all() -> None:
    """Record the calls whose streams are still open, before the spans are flushed."""
    for reference in _unrecorded.valuerefs():
        sent = reference()
        if sent is not None:
            sent.abandon()


def abandon_all_at_exit() -> None:
    """Call this once a provider is made. Exit handlers run last first, so ours then runs before its own."""
    atexit.unregister(abandon_all)
    atexit.register(abandon_all)


def start_span(provider: TracerProvider, known: dict[str, Any], start_time: int | None = None) -> Span:
    """Start the standard span of a call. A sampler sees what its request says."""
    name = f"{known[facts.OPERATION]} {known.get(facts.MODEL[0], '')}".rstrip()
    asked = {key: known[key] for key in fields.REQUEST_KEYS if key in known}
    return _tracer(provider).start_span(name, kind=SpanKind.CLIENT, attributes=asked, start_time=start_time)


_last_tracer: tuple[TracerProvider, Tracer] | None = None


def _tracer(provider: TracerProvider) -> Tracer:
    """Keep the last tracer, as ``get_tracer`` is slow. ``cache`` would need a hashable provider."""
    global _last_tracer
    last = _last_tracer
    if last is None or last[0] is not provider:
        last = _last_tracer = provider, provider.get_tracer("otel_capture")
    return last[1]
