"""``model_call``: trace one call from its request and reply. The text is never put on the span."""

import functools
from collections.abc import Callable
from contextlib import ContextDecorator, suppress
from contextvars import ContextVar
from typing import Any, TypeVar, cast

from opentelemetry import context, trace
from opentelemetry.trace import Span, StatusCode, TracerProvider

from .calls import framing
from .calls.call import DIRECT, Call, add_reply, begin_call
from .calls.dialects import read_reply, read_request
from .calls.dialects.dialect import Dialect
from .calls.items import Reply
from .privacy.quotes import CallReach
from .processors import call_errors, call_span
from .processors.sdk import spans
from .processors.state import state_of

Function = TypeVar("Function", bound=Callable[..., Any])

# Its tokens tell whether a block ends in the context in which it began.
_ENTERED: ContextVar[None] = ContextVar("otel_capture_model_call")


class ModelCall:
    """What ``model_call`` gives. ``span`` is the call's span, for attributes of your own."""

    def __init__(self, span: Span, call: Call, reach: CallReach, host: str = "") -> None:
        self.span = span
        self._call = call
        self._reach = reach
        self._host = host
        self._is_open = True
        self._is_finished = False

    def set_response(self, response: Any) -> None:
        """Take the reply: its body, the client's object, a stream's raw bytes, or the list of its chunks."""
        if response is not None and self._is_open:
            self._is_finished = True
            add_reply(self._call, lambda: self._read(response), self._reach)

    def _read(self, response: Any) -> Reply:
        reply, dialect = read_reply(framing.without_framing(response))
        self._is_finished = bool(reply.choices)
        self.span.set_attributes(call_span.reply_fields(reply, self._host or dialect.provider))
        return reply

    def _end(self, error: type[BaseException] | None) -> None:
        self._is_open = False
        # What is no `Exception` stops the caller, not the call: a closed generator, a cancelled task.
        if error is not None and (issubclass(error, Exception) or not self._is_finished):
            # Not the message, as the SDK would: providers' errors quote the prompt.
            self.span.set_attribute(call_span.ERROR_TYPE, error.__qualname__)
            self.span.set_status(StatusCode.ERROR)
            if not self.span.is_recording():  # else the processors do this as the span ends
                call_errors.remember_raised(self._reach)
        self.span.end()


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
    parsed, dialect = None, Dialect()
    with suppress(Exception):  # it is read again below, where the error becomes the status
        parsed, dialect = read_request(request)
        model = parsed.model = model or parsed.model
    fields = call_span.request_fields(parsed, dialect, model, conversation_id and str(conversation_id))
    around = trace.get_current_span().get_span_context()
    reach = CallReach(around.trace_id, around.trace_flags.sampled)
    span = call_span.start(provider or trace.get_tracer_provider(), fields)
    # A call that is not sampled is read too, because a log record may quote it.
    call = begin_call(lambda: parsed or read_request(request)[0], reach)
    call.source = DIRECT
    if (recording := spans.unwrap_span(span)) is not None:
        state_of(recording).call = call
    return ModelCall(span, call, reach, parsed.host if parsed else "")
