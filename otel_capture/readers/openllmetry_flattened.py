"""Older releases of OpenLLMetry, which write one attribute for each field of each message."""

import json
from typing import Any

from ..calls.items import ASSISTANT, TOOL, Reply, Request
from ..calls.items.json_text import JsonText, parse_json
from ..calls.items.values import Fields
from ..errors import IncompleteError
from . import semconv
from .flattened import chat_call, elements
from .openllmetry import CURE, OPENAI_SCOPE, RESPONSES_SPAN
from .openllmetry_langchain import LANGCHAIN_SCOPE
from .view import Reader, SpanView, check_none_dropped, check_uncut

REQUEST_TYPE = "llm.request.type"
COMPLETION = "gen_ai.completion"
_PROMPT = "gen_ai.prompt"
_ANTHROPIC_SCOPE = "opentelemetry.instrumentation.anthropic"


def _is_call(span: SpanView) -> bool | None:
    attributes = span.attributes
    if semconv.INPUT in attributes:
        return None
    if semconv.OPERATION in attributes:
        return semconv.is_call(span) if f"{_PROMPT}.0.role" in attributes else None
    if REQUEST_TYPE in attributes:
        return attributes[REQUEST_TYPE] in ("chat", "completion")
    is_flattened = span.name == RESPONSES_SPAN or any(map(_is_message_key, attributes))
    return True if is_flattened else None


def _is_message_key(key: str) -> bool:
    return key.startswith((_PROMPT, COMPLETION)) and key.endswith(".role")


def _request(span: SpanView) -> Request | None:
    prompt = _elements(span, _PROMPT)
    if not any("role" in fields for fields in prompt):
        return semconv.request(span)
    tools = tool_definitions(span)
    if tools and span.name == RESPONSES_SPAN:
        raise IncompleteError("tool calls and their results are left out without a trace")
    messages = [_message(fields) for fields in prompt]
    if any(message["content"] is None and not message["tool_calls"] for message in messages):
        raise IncompleteError("a message has no content")
    return Request(messages, tools=tools)


def tool_definitions(span: SpanView) -> list[Fields]:
    tools = _elements(span, "llm.request.functions")
    for tool in tools:
        for key in tool.keys() & {"parameters", "input_schema"}:
            tool[key] = JsonText(tool[key]).load()
    return tools


def _reply(span: SpanView) -> Reply | None:
    # Anthropic's reasoning is a completion of its own, without the signature that requests have.
    completions = _elements(span, COMPLETION)
    answers = [fields for fields in completions if fields.get("role") != "thinking"]
    if not answers:
        return semconv.reply(span)
    choices = [{**_message(fields, is_reply=True), "role": ASSISTANT} for fields in answers]
    has_calls = any(choice["tool_calls"] for choice in choices)
    if span.name == RESPONSES_SPAN:
        # These spans give a tool call its entry's id and not its call id, and omit reasoning from requests.
        return None if has_calls else Reply([choices])
    if not any(fields.get("finish_reason") for fields in completions):
        return None
    if span.scope == _ANTHROPIC_SCOPE and has_calls and _is_anthropic_stream(span):
        raise IncompleteError("each tool call of a stream overwrites the one before")
    return Reply([[choice] for choice in choices])


def _is_anthropic_stream(span: SpanView) -> bool:
    """Detect a stream. A span of ``messages.stream`` has no flag, but it lacks the response's model."""
    return bool(span.attributes.get("llm.is_streaming")) or "gen_ai.response.model" not in span.attributes


def _elements(span: SpanView, name: str) -> list[Fields]:
    check_none_dropped(span)
    found = elements(span.attributes, name)
    check_uncut(found, span.value_limit)
    return found


def _message(fields: Fields, is_reply: bool = False) -> Fields:
    """Convert a flattened message to the form of Chat Completions."""
    role, content = fields.get("role"), fields.get("content")
    if not is_reply and (blocks := _blocks(content)):
        if role == TOOL:
            raise IncompleteError("a tool result may be blocks, or the text of their JSON")
        content = blocks
    calls = [
        chat_call(call.get("id"), call.get("name"), call.get("arguments"))
        for call in elements(fields, "tool_calls")
    ]
    message = {"role": role, "content": content, "tool_calls": calls}
    if role == TOOL:
        message["tool_call_id"] = fields.get("tool_call_id")
    return message


def _blocks(content: Any) -> list[Any] | None:
    """Content that was a list of blocks is recorded as ``json.dumps`` writes it."""
    if type(content) is not str or not content.startswith('[{"'):
        return None
    try:
        blocks: list[Any] = parse_json(content)
    except ValueError:
        return None
    are_blocks = all(type(block) is dict and "type" in block for block in blocks)
    return blocks if are_blocks and json.dumps(blocks) == content else None


READER = Reader(
    _is_call,
    _request,
    _reply,
    scopes=(OPENAI_SCOPE, _ANTHROPIC_SCOPE, LANGCHAIN_SCOPE),
    travels=True,
    cure=CURE,
)
