"""Trace one call without an instrumentation. Its text never touches the span."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from opentelemetry import context, trace
from opentelemetry.trace import Span, SpanKind, StatusCode, Tracer, TracerProvider

from .call import Call, add_reply, begin_call
from .dialects import read_reply, read_request
from .items import Reply, Request
from .processors.state import state_of
from .readers import facts, semconv
from .sdk import spans

_PROVIDER = "gen_ai.provider.name"


class ModelCall:
    """What ``model_call`` gives. ``span`` is the call's span, for attributes of your own."""

    def __init__(self, span: Span, call: Call | None) -> None:
        self.span = span
        self._call = call

    def set_response(self, response: Any) -> None:
        """Take the provider's reply: its body, the client's object, or a stream's accumulated object."""
        if self._call is not None and response is not None and self.span.is_recording():
            add_reply(self._call, lambda: self._read(response))

    def _read(self, response: Any) -> Reply:
        reply, dialect = read_reply(response)
        fields = {
            _PROVIDER: dialect.provider,
            facts.RESPONSE_ID[0]: reply.id,
            "gen_ai.response.model": reply.model,
            semconv.FINISH_REASONS: tuple(filter(None, reply.finish_reasons)),
            facts.INPUT_TOKENS[0]: reply.input_tokens,
            "gen_ai.usage.output_tokens": reply.output_tokens,
            "gen_ai.usage.cache_read.input_tokens": reply.cache_read_tokens,
            "gen_ai.usage.cache_write.input_tokens": reply.cache_write_tokens,
        }
        self.span.set_attributes(_known(fields))
        return reply


@contextmanager
def model_call(
    request: Any,
    model: str | None = None,
    conversation_id: str | None = None,
    tracer_provider: TracerProvider | None = None,
) -> Iterator[ModelCall]:
    """Trace the call that sends ``request``, the provider's own body in any dialect.

    ``model`` is for Gemini and Bedrock, which name it in the URL. The request is digested on entry, so
    the block may change it. A request that cannot be read gives a status, never an exception.
    """
    fields: dict[str, Any] = {semconv.OPERATION: "chat"}
    parsed: Request | None = None
    try:
        parsed, dialect = read_request(request)
        model = parsed.model = model or parsed.model
        conversation_id = conversation_id or parsed.server_conversation
        fields = {
            semconv.OPERATION: dialect.operation,
            _PROVIDER: None if dialect.reads_other_requests else dialect.provider,
            semconv.PREVIOUS_RESPONSE_ID: parsed.previous_response_id,
        }
    except Exception:
        pass  # read again below, where the error becomes the status
    fields |= {facts.MODEL[0]: model, facts.CONVERSATION_ID: conversation_id and str(conversation_id)}

    tracer = _tracer(tracer_provider or trace.get_tracer_provider())
    name = f"{fields[semconv.OPERATION]} {model or ''}".rstrip()
    span = tracer.start_span(name, kind=SpanKind.CLIENT, attributes=_known(fields))
    call = None
    if (recording := spans.unwrap_span(span)) is not None:
        call = state_of(recording).call = begin_call(lambda: parsed or read_request(request)[0])
    token = context.attach(trace.set_span_in_context(span))
    try:
        yield ModelCall(span, call)
    except BaseException as error:
        # Not the message, as the SDK would: providers' errors quote the prompt.
        span.set_attribute("error.type", type(error).__qualname__)
        span.set_status(StatusCode.ERROR)
        raise
    finally:
        context.detach(token)
        span.end()


_last_tracer: tuple[TracerProvider, Tracer] | None = None


def _tracer(provider: TracerProvider) -> Tracer:
    """Getting one is slow. Remembered by identity, as not every provider can be hashed."""
    global _last_tracer
    last = _last_tracer
    if last is None or last[0] is not provider:
        last = _last_tracer = provider, provider.get_tracer("otel_capture")
    return last[1]


def _known(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value or value == 0}
