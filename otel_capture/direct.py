"""``model_call``: trace one call from its request and reply. The text is never put on the span."""

import functools
from collections.abc import Callable
from contextlib import ContextDecorator
from contextvars import ContextVar
from typing import Any, TypeVar, cast

from opentelemetry import context, trace
from opentelemetry.trace import Span, SpanKind, StatusCode, Tracer, TracerProvider

from .call import DIRECT, Call, add_reply, begin_call
from .dialects import read_reply, read_request
from .items import Reply, Request
from .processors.state import state_of
from .readers import facts, semconv
from .sdk import spans

Function = TypeVar("Function", bound=Callable[..., Any])

# Its tokens tell whether a block ends in the context in which it began.
_ENTERED: ContextVar[None] = ContextVar("otel_capture_model_call")


class ModelCall:
    """What ``model_call`` gives. ``span`` is the call's span, for attributes of your own."""

    def __init__(self, span: Span, call: Call | None, host: str = "") -> None:
        self.span = span
        self._call = call
        self._host = host
        self._is_finished = False

    def set_response(self, response: Any) -> None:
        """Take the provider's reply: its body, the client's object, or the list of a stream's chunks."""
        if self._call is not None and response is not None and self.span.is_recording():
            self._is_finished = True
            add_reply(self._call, lambda: self._read(response))

    def _read(self, response: Any) -> Reply:
        reply, dialect = read_reply(response)
        self._is_finished = bool(reply.choices)
        fields = {
            facts.PROVIDER[0]: self._host or dialect.provider,
            facts.RESPONSE_ID[0]: reply.id,
            "gen_ai.response.model": reply.model,
            semconv.FINISH_REASONS: tuple(filter(None, reply.finish_reasons)),
            facts.INPUT_TOKENS[0]: reply.input_tokens,
            facts.OUTPUT_TOKENS[0]: reply.output_tokens,
            "gen_ai.usage.reasoning.output_tokens": reply.reasoning_tokens,
            "gen_ai.usage.cache_read.input_tokens": reply.cache_read_tokens,
            "gen_ai.usage.cache_write.input_tokens": reply.cache_write_tokens,
        }
        self.span.set_attributes(_known(fields))
        return reply

    def _end(self, error: type[BaseException] | None) -> None:
        # What is no `Exception` stops the caller, not the call: a closed generator, a cancelled task.
        if error is not None and (issubclass(error, Exception) or not self._is_finished):
            # Not the message, as the SDK would: providers' errors quote the prompt.
            self.span.set_attribute("error.type", error.__qualname__)
            self.span.set_status(StatusCode.ERROR)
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
    fields: dict[str, Any] = {semconv.OPERATION: "chat"}
    parsed: Request | None = None
    host = ""
    try:
        parsed, dialect = read_request(request)
        model = parsed.model = model or parsed.model
        conversation_id = conversation_id or parsed.server_conversation
        host = parsed.host
        fields = {
            semconv.OPERATION: dialect.operation,
            facts.PROVIDER[0]: host or (None if dialect.reads_other_requests else dialect.provider),
            semconv.PREVIOUS_RESPONSE_ID: parsed.previous_response_id,
        }
    except Exception:
        pass  # read again below, where the error becomes the status
    fields |= {facts.MODEL[0]: model, facts.CONVERSATION_ID: conversation_id and str(conversation_id)}

    tracer = _tracer(provider or trace.get_tracer_provider())
    name = f"{fields[semconv.OPERATION]} {model or ''}".rstrip()
    span = tracer.start_span(name, kind=SpanKind.CLIENT, attributes=_known(fields))
    call = None
    if (recording := spans.unwrap_span(span)) is not None:
        call = state_of(recording).call = begin_call(lambda: parsed or read_request(request)[0])
        call.source = DIRECT
    return ModelCall(span, call, host)


_last_tracer: tuple[TracerProvider, Tracer] | None = None


def _tracer(provider: TracerProvider) -> Tracer:
    """Keep the last tracer, as ``get_tracer`` is slow. ``cache`` would need a hashable provider."""
    global _last_tracer
    last = _last_tracer
    if last is None or last[0] is not provider:
        last = _last_tracer = provider, provider.get_tracer("otel_capture")
    return last[1]


def _known(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value or value == 0}
