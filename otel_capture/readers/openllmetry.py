"""OpenLLMetry. It follows the conventions, and needs a reader only in three cases.

Those are the Responses API, LangChain, and the older releases that flatten their messages.
"""

import json
from typing import Any

from ..calls.dialects.genai import output_messages
from ..calls.items import ASSISTANT, TOOL, Reply, Request
from ..calls.items.json_text import JsonText, loaded, parse_json
from ..calls.items.values import Fields, as_fields, as_list
from ..errors import IncompleteError
from . import semconv
from .chat_form import LANGCHAIN_BLOCKS, chat_call, elements, langchain_blocks
from .view import Reader, SpanView, check_none_dropped, check_uncut, json_value

_OPENAI_SCOPE = "opentelemetry.instrumentation.openai.*"
_RESPONSES_SPAN = "openai.response"
_CURE = "Leave TRACELOOP_TRACE_CONTENT and use_attributes on, and pass upload_base64_image=None."

_LANGCHAIN_SCOPE = "opentelemetry.instrumentation.langchain"
_DUMPED = r"\"type\": \""

REQUEST_TYPE = "llm.request.type"
COMPLETION = "gen_ai.completion"
_PROMPT = "gen_ai.prompt"
_ANTHROPIC_SCOPE = "opentelemetry.instrumentation.anthropic"


# The Responses API, on which a tool call has the wrong id.


def _is_responses_call(span: SpanView) -> bool | None:
    return True if span.name == _RESPONSES_SPAN and semconv.OPERATION in span.attributes else None


def _responses_request(span: SpanView) -> Request | None:
    request = semconv.request(span)
    if request is not None:
        request.messages = _with_call_ids(loaded(request.messages))
    return request


def _with_call_ids(messages: Any) -> Any:
    """Give each tool call the id from its result, because OpenLLMetry records the entry's id instead.

    A result belongs to the unanswered call with the same id, or else to the oldest unanswered call.
    """
    waiting: list[Fields] = []
    for message in as_list(messages):
        for part in map(as_fields, as_list(as_fields(message).get("parts"))):
            if part.get("type") == "tool_call":
                waiting.append(part)
            elif part.get("type") == "tool_call_response" and waiting:
                index = next((n for n, call in enumerate(waiting) if call.get("id") == part.get("id")), 0)
                waiting.pop(index)["id"] = part.get("id")
    if waiting:
        raise IncompleteError("a tool call's id was not recorded")
    return messages


def _responses_reply(span: SpanView) -> Reply | None:
    reply = semconv.reply(span)
    for (message,) in reply.choices if reply else ():
        # OpenLLMetry omits reasoning from requests. If we kept it here, the next call would seem to drop it.
        parts = [
            part for part in map(as_fields, as_list(message.get("parts"))) if part["type"] != "reasoning"
        ]
        message["parts"] = [{**part, "id": None} for part in parts]
    return reply


# LangChain, on which a block that OpenLLMetry does not know is recorded as the text of its JSON.


def _is_langchain_call(span: SpanView) -> bool | None:
    return semconv.is_call(span) if semconv.INPUT in span.attributes else None


def _langchain_request(span: SpanView) -> Request | None:
    request = semconv.request(span)
    if request and type(request.messages) is JsonText and _DUMPED in request.messages.text:
        request.messages = [
            _langchain_message(as_fields(message)) for message in as_list(loaded(request.messages))
        ]
    return request


def _langchain_message(message: Fields) -> Fields:
    if message.get("role") != ASSISTANT:
        return message
    parts = [
        kept for part in map(as_fields, as_list(message.get("parts"))) for kept in _langchain_parts(part)
    ]
    return {**message, "parts": parts}


def _langchain_parts(part: Fields) -> list[Any]:
    text = part.get("content")
    if part.get("type") != "text" or type(text) is not str or not text.startswith('{"'):
        return [part]
    try:
        block = parse_json(text)
    except ValueError:
        return [part]
    is_block = block.get("type") in LANGCHAIN_BLOCKS
    return langchain_blocks(block) if is_block else [part]


def _langchain_reply(span: SpanView) -> Reply | None:
    """Accept a reply without a finish reason: LangChain reports only replies that finished."""
    messages = as_list(loaded(json_value(span, semconv.OUTPUT)))
    return output_messages([_langchain_message(as_fields(message)) for message in messages])


# Older releases, which write one attribute for each field of each message.


def _is_flattened_call(span: SpanView) -> bool | None:
    attributes = span.attributes
    if semconv.INPUT in attributes:
        return None
    if semconv.OPERATION in attributes:
        return semconv.is_call(span) if f"{_PROMPT}.0.role" in attributes else None
    if REQUEST_TYPE in attributes:
        return attributes[REQUEST_TYPE] in ("chat", "completion")
    is_flattened = span.name == _RESPONSES_SPAN or any(map(_is_message_key, attributes))
    return True if is_flattened else None


def _is_message_key(key: str) -> bool:
    return key.startswith((_PROMPT, COMPLETION)) and key.endswith(".role")


def _flattened_request(span: SpanView) -> Request | None:
    prompt = _elements(span, _PROMPT)
    if not any("role" in fields for fields in prompt):
        return semconv.request(span)
    tools = tool_definitions(span)
    if tools and span.name == _RESPONSES_SPAN:
        raise IncompleteError("tool calls and their results are left out without a trace")
    messages = [_flattened_message(fields) for fields in prompt]
    if any(message["content"] is None and not message["tool_calls"] for message in messages):
        raise IncompleteError("a message has no content")
    return Request(messages, tools=tools)


def tool_definitions(span: SpanView) -> list[Fields]:
    tools = _elements(span, "llm.request.functions")
    for tool in tools:
        for key in tool.keys() & {"parameters", "input_schema"}:
            tool[key] = JsonText(tool[key]).load()
    return tools


def _flattened_reply(span: SpanView) -> Reply | None:
    # Anthropic's reasoning is a completion of its own, without the signature that requests have.
    completions = _elements(span, COMPLETION)
    answers = [fields for fields in completions if fields.get("role") != "thinking"]
    if not answers:
        return semconv.reply(span)
    choices = [{**_flattened_message(fields, is_reply=True), "role": ASSISTANT} for fields in answers]
    has_calls = any(choice["tool_calls"] for choice in choices)
    if span.name == _RESPONSES_SPAN:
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


def _flattened_message(fields: Fields, is_reply: bool = False) -> Fields:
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


RESPONSES_READER = Reader(
    _is_responses_call,
    _responses_request,
    _responses_reply,
    scopes=(_OPENAI_SCOPE,),
    travels=True,
    cure=_CURE,
)
LANGCHAIN_READER = Reader(
    _is_langchain_call, _langchain_request, _langchain_reply, scopes=(_LANGCHAIN_SCOPE,), cure=_CURE
)
FLATTENED_READER = Reader(
    _is_flattened_call,
    _flattened_request,
    _flattened_reply,
    scopes=(_OPENAI_SCOPE, _ANTHROPIC_SCOPE, _LANGCHAIN_SCOPE),
    travels=True,
    cure=_CURE,
)
