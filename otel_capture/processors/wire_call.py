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

from ..calls import facts, framing, token_ids
from ..calls.call import (
    BATCH,
    CUT_STREAM,
    UNREAD,
    USAGE_ONLY,
    WIRE,
    Attempt,
    Call,
    end_call,
    fail,
    gave_up,
    says_it_failed,
    stops_early,
)
from ..calls.dialects import read_reply, usage_only
from ..calls.http_body import ReplyBody
from ..errors import MALFORMED, ShapeError, TooLargeError
from ..privacy.quotes import CallReach
from ..settings import version
from . import fields, usage_calls
from .reading import digest_reply
from .sdk import spans, unsampled
from .span_state import state_of

ERROR_IN_REPLY = "error_in_reply"  # the `error.type` of a reply that has the status 200 and holds an error
_CUT_BY_SERVER = "incomplete_stream"  # that of a stream which the server ends before the model's last word
_WITH_TEXT = ("chat", facts.TEXT_COMPLETION, facts.TRANSCRIPTION)
_MAX_IN_BACKGROUND = 1000

# The calls that the provider works on in the background, by their responses' ids.
in_background: dict[str, "WireCall"] = {}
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
        self.status = 0  # of the HTTP reply
        self.first_chunk: int | None = None  # when it came
        self.earlier_attempts: tuple[Attempt, ...] = ()
        self.is_suppressed = False  # the application wants no span for it, but still no span may quote it
        self.has_reply = False  # one that we could read, though it may have been cut short
        self.is_over = False
        self.is_held = False  # a span around it may become its row; see `ownership.py`
        self.awaited_id = ""  # the response's id, while the provider works on it in the background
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

    def attempts(self) -> tuple[Attempt, ...]:
        return *self.earlier_attempts, Attempt(self.status, self.fields.get(facts.ERROR_TYPE, ""))

    def take(self) -> bool:
        """Return whether it falls to the caller to record this call. That is true only once."""
        self.call.attempts = self.attempts()
        _unrecorded.pop(id(self), None)
        in_background.pop(self.awaited_id, None)
        self._context = Context()  # a reply that the application keeps must not keep its variables alive
        is_original = self._process == os.getpid()  # a forked child has a copy of each open call
        return self._taken.acquire(blocking=False) and is_original

    def finish(self, is_cut: bool, error: BaseException | None = None) -> None:
        """Read the reply as it stands. ``is_cut`` says that it may be unfinished."""
        body = self.body
        self.body = None
        is_answered = False
        if body is not None:
            is_answered = self._read_safely(body, is_cut)
            self._describe_transfer(body)
        elif error is not None and gave_up(type(error).__name__):
            self.call.gap = UNREAD
        # An error after the reply's last chunk, such as a cancelled task, does not fail the call.
        if error is not None and not is_answered and not self.awaited_id:
            self.fields.setdefault(facts.ERROR_TYPE, type(error).__qualname__)
        elif self.call.gap == CUT_STREAM and not is_cut:
            self.fields.setdefault(facts.ERROR_TYPE, _CUT_BY_SERVER)
        end_call(self.call, failed=False)
        self.is_over = True

    def _describe_transfer(self, body: ReplyBody) -> None:
        if body.has_failed:
            self.fields[facts.ERROR_TYPE] = body.error_code() or self.fields[facts.ERROR_TYPE]
        elif self.first_chunk is not None and body.is_stream():
            self.fields[facts.STREAM] = True
            self.fields[facts.TIME_TO_FIRST_CHUNK] = max(self.first_chunk - self.start, 0) / 1e9

    def _read_safely(self, body: ReplyBody, is_cut: bool) -> bool:
        """Return whether the model's answer is whole."""
        is_answered = False
        try:
            if body.has_failed:
                self.reach.see_error(body.decoded().decode(errors="replace"))
            elif self.call.status == USAGE_ONLY or self._has_no_text(body):
                is_answered = self._read_usage(body, is_cut)
            else:
                is_answered = self._read_conversation(body, is_cut)
        except Exception as unreadable:
            if isinstance(unreadable, TooLargeError) or not (is_cut or self.has_failed):
                fail(self.call, unreadable)
            if not self.has_failed:
                self.call.gap = CUT_STREAM if is_cut and body.is_stream() else UNREAD
        if not self.may_have_vectors:
            self.reach.end_stream(body, is_read=is_answered)
        if self.call.input_tokens is None and not body.has_failed:
            self._read_headers(body)
        if tier := body.tier_in_headers():
            self.fields[facts.SERVICE_TIER[0]] = tier
        return is_answered

    @property
    def may_have_vectors(self) -> bool:
        """If so, its reply is parsed only once it has ended, and without them."""
        return self.call.status == USAGE_ONLY and self.fields[facts.OPERATION] not in _WITH_TEXT

    def _has_no_text(self, body: ReplyBody) -> bool:
        """Behind a Bedrock profile, only the reply shows that a prompt was for an embedding or an image."""
        is_prompt = self.fields[facts.OPERATION] == facts.TEXT_COMPLETION
        return is_prompt and usage_only.starts_without_text(body.decoded())

    def _read_conversation(self, body: ReplyBody, is_cut: bool) -> bool:
        content = token_ids.unframe(body.decoded())
        self._see_errors(content)
        if self._goes_on_in_background(content):
            return False
        try:
            reply, dialect = read_reply(content, is_from_json=True)
        except ShapeError:
            if not self._add_usage(content):
                raise
            return True
        self.fields |= fields.of_reply(reply, self._host or dialect.provider)
        self.has_reply = True
        digest_reply(self.call, reply, self.reach)
        if says_it_failed(reply):
            self.fields[facts.ERROR_TYPE] = ERROR_IN_REPLY
        if body.is_stream():
            # Some servers name no finish reason, and Chat Completions sends the usage after it.
            lacks_usage = reply.output_tokens is None and (is_cut or self.has_failed)
            if (stops_early(reply) or lacks_usage) and (self.has_failed or not body.has_last_event()):
                self.call.gap = CUT_STREAM
        return bool(reply.choices)

    def _read_usage(self, body: ReplyBody, is_cut: bool) -> bool:
        operation = self.fields[facts.OPERATION]
        try:
            content = usage_only.content_of(body.decoded())
        except MALFORMED:
            if operation not in (facts.SPEECH, facts.TRANSCRIPTION):
                raise
            # The reply is a sound, or plain text.
            content = {} if operation == facts.SPEECH else {"text": body.decoded().decode(errors="replace")}
        self._see_errors(content)
        self._add_usage(content)
        if operation == facts.BATCH and not self.has_failed:
            self.call.gap = BATCH
        elif operation != facts.SPEECH and self.call.input_tokens is None and body.is_stream() and is_cut:
            self.call.gap = CUT_STREAM
        return not is_cut or self.call.input_tokens is not None

    def _add_usage(self, content: object) -> bool:
        found = usage_calls.read_reply(self.call, content, self.reach, self._host)
        self.fields |= found or {}
        self.has_reply = found is not None
        return self.has_reply

    def _see_errors(self, content: object) -> None:
        for error in framing.errors_in(content):
            self.fields[facts.ERROR_TYPE] = ERROR_IN_REPLY
            self.reach.see_error(error)

    def _read_headers(self, body: ReplyBody) -> None:
        input_tokens, output_tokens = body.tokens_in_headers()
        if input_tokens is not None:
            self.call.input_tokens = self.fields[facts.INPUT_TOKENS[0]] = input_tokens
            self.call.output_tokens = self.fields[facts.OUTPUT_TOKENS[0]] = output_tokens or 0

    def _goes_on_in_background(self, content: object) -> bool:
        """If the provider is still at work on the call, let it wait for a later request to fetch its end."""
        response_id = framing.unfinished_id(content)
        if not response_id or self.is_taken or self.has_failed:
            return False
        self.awaited_id = self.fields[facts.RESPONSE_ID[0]] = response_id
        in_background[response_id] = self
        if len(in_background) > _MAX_IN_BACKGROUND:
            next(iter(in_background.values())).abandon()
        return True

    def take_polled(self, body: ReplyBody) -> None:
        """Take the reply to a request for this background call. The first to show its end is the call's."""
        with suppress(*MALFORMED):
            content = framing.unframe(body.decoded())
            reply, _ = read_reply(content, is_from_json=True)
            if not stops_early(reply) and in_background.pop(self.awaited_id, None) is self:
                self.awaited_id = ""
                self.end = time_ns()
                self._read_safely(body, is_cut=False)
                if not self.is_held:
                    self.release()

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
        if self.is_over and not self.awaited_id and self.take() and not self.is_suppressed:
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
        self.call.token_ids = None  # in case no processor has checked them

    def abandon(self) -> None:
        """Record the call as it stands, because nobody else will."""
        if self._is_expected and not self.is_taken:
            with suppress(Exception):  # the interpreter may be half gone
                if not self.is_over:
                    self.finish(is_cut=True)
                in_background.pop(self.awaited_id, None)
                self.awaited_id = ""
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
    """Start the standard span of a call. A sampler sees what its request says.

    If the sampler drops the span, our processors still get it, so that every call is linked and counted.
    """
    name = f"{known[facts.OPERATION]} {known.get(facts.MODEL[0], '')}".rstrip()
    asked = {key: known[key] for key in fields.REQUEST_KEYS if key in known}
    tracer = _tracer(provider)
    span = tracer.start_span(name, kind=SpanKind.CLIENT, attributes=asked, start_time=start_time)
    if span.is_recording():
        return span
    return unsampled.record_anyway(tracer, span, name, None, SpanKind.CLIENT, asked, start_time)


_last_tracer: tuple[TracerProvider, Tracer] | None = None


def _tracer(provider: TracerProvider) -> Tracer:
    """Keep the last tracer, as ``get_tracer`` is slow. ``cache`` would need a hashable provider."""
    global _last_tracer
    last = _last_tracer
    if last is None or last[0] is not provider:
        last = _last_tracer = provider, provider.get_tracer("otel_capture", version())
    return last[1]
