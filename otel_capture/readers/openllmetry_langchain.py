"""OpenLLMetry on LangChain, which records a block that it does not know as the text of its JSON."""

from typing import Any

from ..calls.dialects.genai import output_messages
from ..calls.items import ASSISTANT, Reply, Request
from ..calls.items.json_text import JsonText, loaded, parse_json
from ..calls.items.values import Fields, as_fields, as_list
from . import langchain, semconv
from .openllmetry import CURE
from .view import Reader, SpanView, json_value

LANGCHAIN_SCOPE = "opentelemetry.instrumentation.langchain"
_DUMPED = r"\"type\": \""


def _is_call(span: SpanView) -> bool | None:
    return semconv.is_call(span) if semconv.INPUT in span.attributes else None


def _request(span: SpanView) -> Request | None:
    request = semconv.request(span)
    if request and type(request.messages) is JsonText and _DUMPED in request.messages.text:
        request.messages = [_message(as_fields(message)) for message in as_list(loaded(request.messages))]
    return request


def _message(message: Fields) -> Fields:
    if message.get("role") != ASSISTANT:
        return message
    parts = [kept for part in map(as_fields, as_list(message.get("parts"))) for kept in _parts(part)]
    return {**message, "parts": parts}


def _parts(part: Fields) -> list[Any]:
    text = part.get("content")
    if part.get("type") != "text" or type(text) is not str or not text.startswith('{"'):
        return [part]
    try:
        block = parse_json(text)
    except ValueError:
        return [part]
    is_block = block.get("type") in (*langchain.CALL_BLOCKS, *langchain.REASONING_BLOCKS)
    return langchain.content_blocks(block) if is_block else [part]


def _reply(span: SpanView) -> Reply | None:
    """Accept a reply without a finish reason: LangChain reports only replies that finished."""
    messages = as_list(loaded(json_value(span, semconv.OUTPUT)))
    return output_messages([_message(as_fields(message)) for message in messages])


READER = Reader(_is_call, _request, _reply, scopes=(LANGCHAIN_SCOPE,), cure=CURE)
