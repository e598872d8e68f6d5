"""Logfire's instrumentation of the providers' clients, and of the OpenAI Agents SDK.

On a client it follows the GenAI conventions, with two spans for a stream.

The second of those is the call's row. With `version=1`, we cannot read replies or Responses requests. Logfire
reports an abandoned stream only when it is garbage-collected. If that happens inside another call, we may
take that call for a duplicate.
"""

from typing import Any

from ..calls.items import Reply, Request
from ..calls.items.json_text import loaded
from . import bodies, semconv
from .view import Reader, SpanView, check_none_dropped, json_value

_SCOPES = ("logfire.openai", "logfire.anthropic")
_ENDINGS = (semconv.OUTPUT, semconv.FINISH_REASONS, "gen_ai.response.id")


def _only_opens(span: SpanView) -> bool:
    """Detect a stream's first span, which ends when the headers arrive. A later log has the whole call."""
    attributes = span.attributes
    is_span = attributes.get("logfire.span_type") == "span"
    return is_span and not span.failed and not span.dropped and not any(key in attributes for key in _ENDINGS)


def _request(span: SpanView) -> Request | None:
    if semconv.INPUT in span.attributes:
        return semconv.request(span)
    body = span.attributes.get("request_data")  # whole with `version=1`, and otherwise only the model
    return (body and bodies.request(body)) or semconv.request(span)


def _reply(span: SpanView) -> Reply | None:
    reply = semconv.reply(span) if semconv.FINISH_REASONS in span.attributes else None
    if reply is not None and reply.choices and not any(reply.finish_reasons):
        # Each item of a response is a message of its own. Only real choices have a finish reason each.
        reply.choices = [[message for choice in reply.choices for message in choice]]
    return reply


def _is_agents_call(span: SpanView) -> bool:
    return span.name.startswith(("Chat completion with ", "Responses API with "))


def _agents_request(span: SpanView) -> Request | None:
    check_none_dropped(span)
    if entries := span.attributes.get("raw_input"):
        return bodies.agents_request(entries, json_value(span, "response"), span.value_limit)
    messages = _recorded(span, "input")
    return None if messages is None else Request(messages, tools=loaded(_recorded(span, "tools")))


def _agents_reply(span: SpanView) -> Reply | None:
    return bodies.agents_reply(_recorded(span, "response") or _recorded(span, "output"))


def _recorded(span: SpanView, key: str) -> Any:
    return None if span.attributes.get(key) == "null" else json_value(span, key)


READER = Reader(semconv.is_call, _request, _reply, _only_opens, _SCOPES)
AGENTS_READER = Reader(_is_agents_call, _agents_request, _agents_reply, scopes=("logfire.openai_agents",))
