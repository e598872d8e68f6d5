"""OpenInference: the provider's own bodies where it records them, and otherwise its flattened messages."""

from typing import Any

from ..calls.dialects import read_options
from ..calls.dialects.usage import read_cache_options
from ..calls.items import Reply, Request
from ..calls.items.json_text import JsonText, loaded
from ..calls.items.values import Fields, as_text, optional_fields
from ..errors import IncompleteError
from . import bodies, placeholders, semconv
from .chat_form import chat_call, elements
from .view import Reader, SpanView, check_none_dropped, check_uncut, json_value

SCOPE = "openinference.instrumentation."
KIND = "openinference.span.kind"
INPUT, OUTPUT = "input.value", "output.value"
INPUT_MESSAGES, _OUTPUT_MESSAGES = "llm.input_messages", "llm.output_messages"
_PARAMETERS = "llm.invocation_parameters"
CURE = (
    "Leave the OPENINFERENCE_HIDE_* variables off, set OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT=4096, and for large "
    "images raise OPENINFERENCE_BASE64_IMAGE_MAX_LENGTH."
)

# Under other scopes, the input and the output are a framework's own objects, or only the last message.
_CLIENT_SCOPES = (SCOPE + "openai", SCOPE + "anthropic")
_AGENTS_SCOPE = SCOPE + "openai_agents"


def is_call(span: SpanView) -> bool | None:
    kind = span.attributes.get(KIND)
    if kind is not None:
        return bool(kind == "LLM")
    # The kind is written last. Until then, LangChain's span has only the name of its model's class.
    is_open = span.scope.startswith(SCOPE) and semconv.OPERATION not in span.attributes
    return True if is_open and (_PARAMETERS in span.attributes or "Chat" in span.name) else None


def request(span: SpanView) -> Request | None:
    if span.scope in _CLIENT_SCOPES:
        body = whole(span, INPUT)
        return bodies.request(body.text) if body else None
    if span.scope == _AGENTS_SCOPE:
        return _agents_request(span)
    messages = _messages(span, INPUT_MESSAGES)
    if not messages:
        placeholders.check(span, span.attributes.get(INPUT))
        return semconv.request(span)
    parameters = _parameters(span)
    tools = [loaded(JsonText(tool["tool.json_schema"])) for tool in elements(span.attributes, "llm.tools")]
    found = Request(messages, None, tools or None, read_options(parameters), as_text(parameters.get("model")))
    found.caching = read_cache_options(parameters, found)
    return found


def _agents_request(span: SpanView) -> Request | None:
    entries = whole(span, INPUT)
    if entries is None:
        return None
    if span.name == "generation":
        return Request(entries)
    return bodies.agents_request(entries.text, whole(span, OUTPUT), span.value_limit)


def reply(span: SpanView) -> Reply | None:
    if span.scope in _CLIENT_SCOPES:
        body = whole(span, OUTPUT)
        return bodies.reply(body.load()) if body else None
    if span.scope == _AGENTS_SCOPE:
        return bodies.agents_reply(whole(span, OUTPUT))
    messages = _messages(span, _OUTPUT_MESSAGES)
    if not messages:
        return semconv.reply(span)
    parameters = _parameters(span)
    if parameters.get("stream") and "llm.finish_reason" not in span.attributes:
        return None
    messages = [{**message, "role": "assistant"} for message in messages]
    return Reply([[message] for message in messages] if (parameters.get("n") or 1) > 1 else [messages])


def whole(span: SpanView, key: str) -> JsonText | None:
    """Return an attribute that holds a whole body. If it is there, dropped attributes do not matter."""
    text = span.attributes.get(key)
    if text is None:
        check_none_dropped(span)
        return None
    placeholders.check(span, text)
    return JsonText(text)


def _parameters(span: SpanView) -> Fields:
    return optional_fields(loaded(json_value(span, _PARAMETERS)))


def _messages(span: SpanView, name: str) -> list[Fields]:
    check_none_dropped(span)
    messages = elements(span.attributes, name)
    check_uncut(messages, span.value_limit)
    placeholders.check(span, messages)
    return [_message(message) for message in messages]


def _message(fields: Fields) -> Fields:
    """Convert a flattened message to the form of Chat Completions."""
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


READER = Reader(is_call, request, reply, scopes=(SCOPE + "*",), travels=True, cure=CURE)
