"""Langfuse, whose `generation` spans hold roughly the client's own arguments and result.

A `mask` function leaves no trace of what it changed, so with one every call is incomplete.
"""

import re
from typing import Any

from ..calls import facts
from ..calls.items import ASSISTANT, TOOL, USER, Reply, Request
from ..calls.items.json_text import JsonText, parse_json
from ..calls.items.values import as_fields
from ..errors import IncompleteError
from . import bodies, placeholders, semconv
from .chat_form import langchain_turn
from .view import Reader, SpanView, check_none_dropped, check_uncut

_PREFIX = "langfuse.observation."
_INPUT, _OUTPUT = _PREFIX + "input", _PREFIX + "output"
_CURE = "Set LANGFUSE_MEDIA_UPLOAD_ENABLED=false, and give Langfuse no mask function."

_USAGE = _PREFIX + "usage_details"

# Each figure is the sum of the fields that match. A tier's bucket (`input_priority`) repeats the others.
_USAGE_FIELDS = {
    facts.INPUT_TOKENS[0]: r"prompt_tokens|input(?!_priority)\w*|cache_(read|creation)_input_tokens",
    facts.OUTPUT_TOKENS[0]: r"completion_tokens|output(?!_priority)\w*",
    facts.CACHE_READ_TOKENS[0]: r"[\w.]*(cached_tokens|cache_read|cache_read_input_tokens)",
    facts.CACHE_WRITE_TOKENS[0]: (
        r"[\w.]*(cache_write_tokens|cache_creation|cache_creation_input_tokens)|input_ephemeral_\w+"
    ),
}


def _is_call(span: SpanView) -> bool | None:
    kind = span.attributes.get(_PREFIX + "type")
    # Other libraries set the type for Langfuse's sake, and record their messages as they always do.
    if kind is None or semconv.INPUT in span.attributes:
        return None
    return bool(kind == "generation")


def _request(span: SpanView) -> Request | None:
    text = _content(span, _INPUT)
    if text is None:
        return None
    if text.startswith('{"'):
        return bodies.request(text)
    if text.startswith("[{"):
        return _langchain_request(text) if _is_langchain(span) else Request(JsonText(text), tools=[])
    check_uncut(text, span.value_limit)
    return Request([{"role": USER, "content": text}], tools=[])


def _is_langchain(span: SpanView) -> bool:
    return _PREFIX + "metadata.ls_model_type" in span.attributes


def _langchain_request(text: str) -> Request:
    """The callback handler appends each tool's definition to the messages, as if it were a result."""
    request = Request([], tools=[])
    for message in map(as_fields, JsonText(text).load()):
        if message.get("role") == TOOL and "tool_call_id" not in message:
            request.tools.append(message.get("content"))
        else:
            request.messages.append(langchain_turn(message) if message.get("role") == ASSISTANT else message)
    return request


def _reply(span: SpanView) -> Reply | None:
    text = _content(span, _OUTPUT)
    if text is None or _is_abandoned(span):
        return None
    check_uncut(text, span.value_limit)
    entries = _entries(text)
    if entries is None:  # a streamed reply without tool calls is its bare text
        return Reply([[{"role": ASSISTANT, "content": text}]])
    if _is_langchain(span):
        entries = list(map(langchain_turn, entries))
    if all("type" in entry for entry in entries):  # the items of one response
        return Reply([entries])
    return Reply([[entry] for entry in entries])


def _entries(text: str) -> list[Any] | None:
    """Parse the output as the model's entries. Return ``None`` for reply text, even if that is JSON."""
    if not text.startswith(('{"', '[{"')):
        return None
    try:
        value = JsonText(text).load()
    except IncompleteError:
        return None
    entries = value if type(value) is list else [value]
    return entries if all(map(_is_entry, entries)) else None


def _is_entry(value: Any) -> bool:
    fields = as_fields(value) if type(value) is dict else {}
    is_item = "id" in fields and "type" in fields and ("status" in fields or "summary" in fields)
    return is_item or fields.get("role") == ASSISTANT


def _is_abandoned(span: SpanView) -> bool:
    is_stream = _PREFIX + "completion_start_time" in span.attributes and not _is_langchain(span)
    endings = (_USAGE, _PREFIX + "metadata.finish_reason")
    return is_stream and not any(key in span.attributes for key in endings)


def _content(span: SpanView, key: str) -> str | None:
    text = span.attributes.get(key)
    if type(text) is not str:
        check_none_dropped(span)
        return None
    if span.masked:
        raise IncompleteError("the application's mask may have changed content")
    placeholders.check(span, text)
    return text


def _facts(span: SpanView) -> dict[str, Any]:
    """Read the usage. It is JSON: OpenAI's usage object, or separate counts that we add up."""
    try:
        fields = dict(parse_json(span.attributes.get(_USAGE, "{}")))
    except (TypeError, ValueError, RecursionError):
        return {}
    for name, details in tuple(fields.items()):
        if type(details) is dict:
            fields |= {f"{name}.{inner}": value for inner, value in details.items()}
    figures: dict[str, int] = {}
    for key, pattern in _USAGE_FIELDS.items():
        for name, value in fields.items():
            if type(value) is int and re.fullmatch(pattern, name):
                figures[key] = figures.get(key, 0) + value
    return figures


READER = Reader(_is_call, _request, _reply, scopes=("langfuse*",), travels=True, facts=_facts, cure=_CURE)
