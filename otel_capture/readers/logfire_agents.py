"""Logfire's instrumentation of the OpenAI Agents SDK."""

from typing import Any

from ..calls.items import Reply, Request
from ..calls.items.json_text import loaded
from . import agents_sdk
from .view import Reader, SpanView, check_none_dropped, json_value


def _is_call(span: SpanView) -> bool:
    return span.name.startswith(("Chat completion with ", "Responses API with "))


def _request(span: SpanView) -> Request | None:
    check_none_dropped(span)
    if entries := span.attributes.get("raw_input"):
        return agents_sdk.responses_request(entries, json_value(span, "response"), span.value_limit)
    messages = _recorded(span, "input")
    return None if messages is None else Request(messages, tools=loaded(_recorded(span, "tools")))


def _reply(span: SpanView) -> Reply | None:
    return agents_sdk.reply(_recorded(span, "response") or _recorded(span, "output"))


def _recorded(span: SpanView, key: str) -> Any:
    return None if span.attributes.get(key) == "null" else json_value(span, key)


READER = Reader(_is_call, _request, _reply, scopes=("logfire.openai_agents",))
