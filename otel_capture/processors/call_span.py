"""The standard span of a call whose bodies we have seen. ``model_call`` and the wire both make one."""

from typing import Any

from opentelemetry.trace import Span, SpanKind, Tracer, TracerProvider

from ..calls import facts
from ..calls.dialects.dialect import Dialect
from ..calls.items import Reply, Request
from ..readers import semconv

ERROR_TYPE = "error.type"


def request_fields(
    request: Request | None, dialect: Dialect, model: str | None, conversation_id: str | None
) -> dict[str, Any]:
    """``request`` is ``None`` if it could not be read."""
    request = request or Request(None)
    return _known(
        {
            semconv.OPERATION: dialect.operation,
            facts.PROVIDER[0]: request.host or (None if dialect.reads_other_requests else dialect.provider),
            semconv.PREVIOUS_RESPONSE_ID: request.previous_response_id,
            facts.MODEL[0]: model,
            facts.CONVERSATION_ID: conversation_id or request.server_conversation,
        }
    )


def reply_fields(reply: Reply, provider: str) -> dict[str, Any]:
    return _known(
        {
            facts.PROVIDER[0]: provider,
            facts.RESPONSE_ID[0]: reply.id,
            "gen_ai.response.model": reply.model,
            semconv.FINISH_REASONS: tuple(filter(None, reply.finish_reasons)),
            facts.INPUT_TOKENS[0]: reply.input_tokens,
            facts.OUTPUT_TOKENS[0]: reply.output_tokens,
            "gen_ai.usage.reasoning.output_tokens": reply.reasoning_tokens,
            facts.CACHE_READ_TOKENS[0]: reply.cache_read_tokens,
            facts.CACHE_WRITE_TOKENS[0]: reply.cache_write_tokens,
        }
    )


def start(provider: TracerProvider, fields: dict[str, Any], start_time: int | None = None) -> Span:
    name = f"{fields[semconv.OPERATION]} {fields.get(facts.MODEL[0], '')}".rstrip()
    return _tracer(provider).start_span(name, kind=SpanKind.CLIENT, attributes=fields, start_time=start_time)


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
