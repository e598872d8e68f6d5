"""LiteLLM's ``otel`` callback. It uses the conventions' attributes, with some Chat Completions fields."""

from contextlib import suppress
from typing import Any

from ..calls import facts
from ..calls.dialects import read_reply
from ..calls.items import TOOL, USER, Reply, Request
from ..calls.items.json_text import loaded
from ..calls.items.values import Fields, as_fields, as_list
from ..errors import MALFORMED, IncompleteError
from . import reprs, semconv
from .chat_form import chat_call, elements
from .openllmetry import COMPLETION, REQUEST_TYPE, tool_definitions
from .view import Reader, SpanView, check_none_dropped, check_uncut

_SCOPE = "litellm"
_CALL_TYPES = ("completion", "acompletion", "responses", "aresponses", "anthropic_messages")
_CURE = "Leave litellm.turn_off_message_logging off."
_NOTHING = [{"type": "text", "content": ""}]


def _is_call(span: SpanView) -> bool | None:
    attributes = span.attributes
    if REQUEST_TYPE in attributes and (span.scope == _SCOPE or "litellm.call_id" in attributes):
        return attributes[REQUEST_TYPE] in _CALL_TYPES
    return None


def _request(span: SpanView) -> Request | None:
    request = semconv.request(span)
    if request is not None:
        request.messages = [_message(as_fields(message)) for message in as_list(loaded(request.messages))]
        if request.tools is None:
            request.tools = tool_definitions(span)
    return request


def _message(message: Fields) -> Fields:
    role, parts = message.get("role"), message.get("parts")
    if role == USER and parts == _NOTHING:
        raise IncompleteError("an entry that is not a message was recorded as an empty one")
    if role == TOOL and "tool_call_id" in message:
        return {"role": TOOL, "tool_call_id": message["tool_call_id"], "content": parts or None}
    return message


def _reply(span: SpanView) -> Reply | None:
    reply = semconv.reply(span)
    if reply is None or not reply.choices:
        return reply
    check_none_dropped(span)
    completions = elements(span.attributes, COMPLETION)
    check_uncut(completions, span.value_limit)
    if completions and not _has_calls(reply.choices[0][0]):
        # On the application's own span, the tool calls of an earlier reply may still be there.
        if span.scope != _SCOPE or len(reply.choices) > 1:
            raise IncompleteError("the tool calls cannot be told from those of another reply")
        reply.choices[0][0]["tool_calls"] = [
            chat_call("", call.get("function_call.name"), call.get("function_call.arguments"))
            for call in completions
        ]
    return reply


def _has_calls(message: Fields) -> bool:
    parts = map(as_fields, as_list(message.get("parts")))
    return bool(message.get("tool_calls")) or any(part.get("type") == "tool_call" for part in parts)


def _facts(span: SpanView) -> dict[str, Any]:
    """Read the cache figures, which LiteLLM records only in the `repr` of the usage."""
    with suppress(*MALFORMED):
        usage = reprs.load(span.attributes["metadata.usage_object"])
        reply, _ = read_reply({"choices": [], "usage": usage})
        found = {
            facts.CACHE_READ_TOKENS[0]: reply.cache_read_tokens,
            facts.CACHE_WRITE_TOKENS[0]: reply.cache_write_tokens,
        }
        return {key: value for key, value in found.items() if value is not None}
    return {}


READER = Reader(_is_call, _request, _reply, scopes=(_SCOPE,), travels=True, facts=_facts, cure=_CURE)
