"""OpenInference: the provider's own bodies where it records them, and otherwise its flattened messages."""

from typing import Any

from ..dialects import read_options
from ..items import Reply, Request
from ..items.canonical import JsonText, loaded
from ..items.errors import IncompleteError
from ..items.values import Fields, as_text, optional_fields
from . import agents_sdk, bodies, semconv
from .flattened import chat_call, elements
from .view import Reader, SpanView, check_none_dropped, check_uncut, json_value

_SCOPE = "openinference.instrumentation."
_KIND = "openinference.span.kind"
_INPUT, _OUTPUT = "input.value", "output.value"
_INPUT_MESSAGES, _OUTPUT_MESSAGES = "llm.input_messages", "llm.output_messages"
_PARAMETERS = "llm.invocation_parameters"
_REDACTED = "__REDACTED__"

# Elsewhere the input and the output are a framework's own objects, or only the last message.
_CLIENT_SCOPES = (_SCOPE + "openai", _SCOPE + "anthropic")
_AGENTS_SCOPE = _SCOPE + "openai_agents"


def _is_call(span: SpanView) -> bool | None:
    kind = span.attributes.get(_KIND)
    if kind is not None:
        return bool(kind == "LLM")
    # The kind is written last. Until then, LangChain's span has only the name of its model's class.
    is_open = span.scope.startswith(_SCOPE) and semconv.OPERATION not in span.attributes
    return True if is_open and (_PARAMETERS in span.attributes or "Chat" in span.name) else None


def _request(span: SpanView) -> Request | None:
    if span.scope in _CLIENT_SCOPES:
        body = _whole(span, _INPUT)
        return bodies.request(body.text) if body else None
    if span.scope == _AGENTS_SCOPE:
        return _agents_request(span)
    messages = _messages(span, _INPUT_MESSAGES)
    if not messages:
        bodies.check_unmasked(span.attributes.get(_INPUT), _REDACTED)
        return semconv.request(span)
    parameters = _parameters(span)
    tools = [loaded(JsonText(tool["tool.json_schema"])) for tool in elements(span.attributes, "llm.tools")]
    return Request(messages, None, tools or None, read_options(parameters), as_text(parameters.get("model")))


def _agents_request(span: SpanView) -> Request | None:
    entries = _whole(span, _INPUT)
    if entries is None:
        return None
    if span.name == "generation":
        return Request(entries)
    bodies.check_unmasked(entries.text, '"computer_screenshot"')  # it takes the image out
    return agents_sdk.responses_request(entries.text, _whole(span, _OUTPUT), span.value_limit)


def _reply(span: SpanView) -> Reply | None:
    if span.scope in _CLIENT_SCOPES:
        body = _whole(span, _OUTPUT)
        return bodies.reply(body.load()) if body else None
    if span.scope == _AGENTS_SCOPE:
        return agents_sdk.reply(_whole(span, _OUTPUT))
    messages = _messages(span, _OUTPUT_MESSAGES)
    if not messages:
        return semconv.reply(span)
    parameters = _parameters(span)
    if parameters.get("stream") and "llm.finish_reason" not in span.attributes:
        return None
    messages = [{**message, "role": "assistant"} for message in messages]
    return Reply([[message] for message in messages] if (parameters.get("n") or 1) > 1 else [messages])


def _whole(span: SpanView, key: str) -> JsonText | None:
    """An attribute that needs no other, so that it does not matter which others were dropped."""
    text = span.attributes.get(key)
    if text is None:
        check_none_dropped(span)
        return None
    bodies.check_unmasked(text, _REDACTED)
    return JsonText(text)


def _parameters(span: SpanView) -> Fields:
    return optional_fields(loaded(json_value(span, _PARAMETERS)))


def _messages(span: SpanView, name: str) -> list[Fields]:
    check_none_dropped(span)
    messages = elements(span.attributes, name)
    check_uncut(messages, span.value_limit)
    if any(_REDACTED in message.values() for message in messages):
        raise IncompleteError("the library masked content")
    return [_message(message) for message in messages]


def _message(fields: Fields) -> Fields:
    """As Chat Completions has it."""
    blocks = [block for content in elements(fields, "message.contents") for block in _blocks(content)]
    calls = [
        chat_call(*(call.get(f"tool_call.{key}") for key in ("id", "function.name", "function.arguments")))
        for call in elements(fields, "message.tool_calls")
    ]
    if name := fields.get("message.function_call_name"):
        calls.append(chat_call("", name, fields.get("message.function_call_arguments_json")))
    message = {
        "role": fields.get("message.role"),
        "name": fields.get("message.name"),
        "content": blocks or fields.get("message.content"),
        "tool_calls": calls,
    }
    if "message.tool_call_id" in fields:
        message.update(role="tool", tool_call_id=fields["message.tool_call_id"])
    return message


def _blocks(content: Fields) -> list[Any]:
    kind, text = content.get("message_content.type"), content.get("message_content.text")
    if kind == "text" and text is not None:
        return [{"type": "text", "text": text}]
    if kind == "image" and (url := content.get("message_content.image.image.url")):
        return [{"type": "image_url", "image_url": url}]
    if kind == "reasoning":
        keys = ("signature", "encrypted_content", "data")
        seal = next(filter(None, (content.get(f"message_content.{key}") for key in keys)), None)
        return [{"type": "thinking", "thinking": text or [], "signature": seal}]
    if kind == "tool_use":  # it only marks the place of one of the message's tool calls
        return []
    raise IncompleteError("a block was not recorded")


READER = Reader(_is_call, _request, _reply, scopes=(_SCOPE + "*",), travels=True)
