"""``model_call``: trace one call from its request and reply. The text is never put on the span."""

import functools
from collections.abc import Callable
from contextlib import ContextDecorator, suppress
from contextvars import ContextVar
from typing import Any, TypeVar, cast

from opentelemetry import context, trace
from opentelemetry.trace import Span, StatusCode, TracerProvider

from .calls import facts, framing
from .calls.call import (
    BATCH,
    CUT_STREAM,
    DIRECT,
    ERROR,
    UNREAD,
    USAGE_ONLY,
    Call,
    drop_conversation,
    fail,
    says_it_failed,
    stops_early,
)
from .calls.dialects import read_reply, read_request, usage_only
from .calls.dialects.dialect import Dialect
from .calls.items.values import check_sharing, loose_fields, plain
from .errors import ShapeError
from .privacy.quotes import CallReach
from .processors import fields, reading, usage_calls
from .processors.sdk import spans
from .processors.span_state import state_of
from .processors.wire_call import ERROR_IN_REPLY, start_span

Function = TypeVar("Function", bound=Callable[..., Any])

# Its tokens tell whether a block ends in the context in which it began.
_ENTERED: ContextVar[None] = ContextVar("otel_capture_model_call")


class ModelCall:
    """What ``model_call`` gives. ``span`` is the call's span, for attributes of your own."""

    def __init__(self, span: Span, call: Call, reach: CallReach, host: str, operation: str) -> None:
        self.span = span
        self._call = call
        self._reach = reach
        self._host = host
        self._operation = operation
        self._has_failed = False  # by what the reply says
        self._is_open = True
        self._is_finished = False

    def set_response(self, response: Any) -> None:
        """Take the reply: its body, the client's object, a stream's raw bytes, or the list of its chunks."""
        if response is not None and self._is_open:
            self._read(response)

    def _read(self, response: object) -> None:
        self._is_finished = True
        self._call.replies = []
        self._call.gap = ""
        try:
            if self._call.status == USAGE_ONLY or usage_only.starts_without_text(response):
                return self._read_usage(response)
            content = framing.without_framing(response)
            errors = framing.errors_in(content)
            self._has_failed = bool(errors)
            for error in errors:
                self._reach.see_error(error)
            reply, dialect = read_reply(content)
            self.span.set_attributes(fields.of_reply(reply, self._host or dialect.provider))
        except Exception as error:
            fail(self._call, error)
            self._call.gap = "" if self._has_failed else UNREAD
            if isinstance(error, ShapeError):
                self._read_usage(response)
            return
        self._is_finished = bool(reply.choices)
        self._has_failed = self._has_failed or says_it_failed(reply)
        if type(content) is list and stops_early(reply):
            self._call.gap = CUT_STREAM
        reading.digest_reply(self._call, reply, self._reach)

    def _read_usage(self, response: object) -> None:
        """Read the reply as one that is no conversation, if it is such a one."""
        with suppress(Exception):  # the application may give us anything, such as a sound
            found = usage_calls.read_reply(
                self._call, usage_only.content_of(response), self._reach, self._host
            )
            if found is not None:
                self._call.gap = BATCH if found.get(facts.OPERATION, self._operation) == facts.BATCH else ""
                self.span.set_attributes(found)
                if facts.OPERATION in found:
                    self.span.update_name(f"{found[facts.OPERATION]} {self._call.model}".rstrip())

    def _end(self, error: type[BaseException] | None) -> None:
        self._is_open = False
        if self._has_failed:
            self.span.set_attribute(facts.ERROR_TYPE, ERROR_IN_REPLY)
            self.span.set_status(StatusCode.ERROR)
        # What is no `Exception` stops the caller, not the call: a closed generator, a cancelled task.
        if error is not None and (issubclass(error, Exception) or not self._is_finished):
            # Not the message, as the SDK would: providers' errors quote the prompt.
            self.span.set_attribute(facts.ERROR_TYPE, error.__qualname__)
            self.span.set_status(StatusCode.ERROR)
            if not self.span.is_recording():  # else the processors do this as the span ends
                for message in reading.raised_errors():
                    self._reach.see_error(message)
        self.span.end()
        self._call.token_ids = None  # in case no processor has checked them


class CallBlock(ContextDecorator):
    """The ``with`` block of ``model_call``.

    ``contextmanager`` would be shorter, but it sets ``__traceback__`` on an exception that passes through,
    and that fails if the exception is a frozen dataclass.
    """

    def __init__(self, *arguments: Any) -> None:
        self._arguments = arguments
        self._open: tuple[ModelCall, Any, Any] | None = None

    def __enter__(self) -> ModelCall:
        if self._open is not None:
            raise RuntimeError("this model_call has been entered already")
        call = _start(*self._arguments)
        self._open = call, _ENTERED.set(None), context.attach(trace.set_span_in_context(call.span))
        return call

    def __exit__(self, kind: type[BaseException] | None, error: object, traceback: object) -> None:
        if self._open is None:
            return
        (call, entered, attached), self._open = self._open, None
        try:
            _ENTERED.reset(entered)
        except ValueError:
            pass  # a generator that another task or thread finishes: there, detaching would log an error
        else:
            context.detach(attached)
        call._end(kind)

    def __del__(self) -> None:
        """End the span of a block that was entered and never left."""
        if self._open is not None:
            self.__exit__(GeneratorExit, None, None)

    def __call__(self, function: Function) -> Function:
        @functools.wraps(function)
        def traced(*arguments: Any, **keywords: Any) -> Any:
            with CallBlock(*self._arguments):
                return function(*arguments, **keywords)

        return cast(Function, traced)


def model_call(
    request: Any,
    model: str | None = None,
    conversation_id: str | None = None,
    tracer_provider: TracerProvider | None = None,
) -> CallBlock:
    """Trace the call that sends ``request``, the provider's own body in any dialect, in a ``with`` block.

    ``model`` is for Gemini and Bedrock, which name it in the URL. The request is digested on entry, so
    the block may change it. A request that cannot be read gives a status, never an exception.
    """
    return CallBlock(request, model, conversation_id, tracer_provider)


def _start(
    request: Any, model: str | None, conversation_id: str | None, provider: TracerProvider | None
) -> ModelCall:
    call = Call(source=DIRECT)
    parsed = None
    dialect = Dialect()
    try:
        parsed, dialect = read_request(request)
        model = parsed.model = model or parsed.model
    except Exception as error:
        fail(call, error)
    body = loose_fields(request)
    operation = usage_only.operation_asked(body)
    if operation:
        parsed = None
        dialect = Dialect(operation=operation)
        drop_conversation(call)
    if parsed is None:
        model = call.model = model or usage_only.model_in(body)
    around = trace.get_current_span().get_span_context()
    reach = CallReach(around.trace_id, around.trace_flags.sampled)
    known = fields.of_request(parsed, dialect, model, conversation_id and str(conversation_id))
    span = start_span(provider or trace.get_tracer_provider(), known)
    span.set_attributes(known)  # the sampler has seen only some
    reading.digest_request(call, parsed, reach)  # even if it is not sampled, as a log record may quote it
    if call.status in (USAGE_ONLY, ERROR) and parsed is None:
        with suppress(Exception):  # the application's own objects
            check_sharing(body)
            usage_calls.see_request(reach, plain(body), call.model)
    recording = spans.unwrap_span(span)
    if recording is not None:
        state_of(recording).call = call
    return ModelCall(span, call, reach, parsed.host if parsed else "", operation)
