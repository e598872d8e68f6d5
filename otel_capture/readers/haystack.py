"""Haystack's own tracing: the input and output of a chat generator, in an agent or as a component.

We do not see tools or options that were given to the generator's constructor. Images and files make a call
incomplete.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from ..calls import facts
from ..calls.dialects import read_options
from ..calls.items import Reply, Request
from ..calls.items.json_text import JsonText
from ..calls.items.values import Fields, as_fields, as_list, as_text, optional_fields
from ..errors import MALFORMED, IncompleteError
from . import reprs
from .view import Reader, SpanView, check_none_dropped

_AGENT_STEP = "haystack.agent.step.llm"
_COMPONENT = "haystack.component"
_CURE = "Set HAYSTACK_CONTENT_TRACING_ENABLED=true. Haystack records no images or files."

# The usage is the provider's own object, or that of Chat Completions. In each row the first name counts.
_USAGE = {
    facts.INPUT_TOKENS[0]: ("prompt_tokens", "input_tokens"),
    facts.OUTPUT_TOKENS[0]: ("completion_tokens", "output_tokens"),
    facts.CACHE_READ_TOKENS[0]: ("cached_tokens", "cache_read_input_tokens"),
    facts.CACHE_WRITE_TOKENS[0]: ("cache_write_tokens", "cache_creation_input_tokens"),
}
_USAGE_DETAILS = ("prompt_tokens_details", "input_tokens_details")

# Each key is a field that only one kind of part has. Media is missing, as Haystack records only its size.
_PARTS: dict[str, Callable[[Fields], Fields]] = {
    "text": lambda part: {"type": "text", "content": part["text"]},
    "reasoning_text": lambda part: {"type": "reasoning", "content": part["reasoning_text"]},
    "tool_name": lambda part: {
        "type": "tool_call",
        "id": _responses_id(part) or part.get("id"),
        "name": part["tool_name"],
        "arguments": part["arguments"],
    },
    "origin": lambda part: {
        "type": "tool_call_response",
        "id": _responses_id(part["origin"]) or part["origin"].get("id"),
        "response": list(map(_part, part["result"])) if type(part["result"]) is list else part["result"],
    },
}


def _is_call(span: SpanView) -> bool | None:
    """Recognise a call by the span's name, because the application chooses the scope."""
    if span.name == "haystack.component.run":
        return str(span.attributes.get(f"{_COMPONENT}.type")).endswith("ChatGenerator")
    return True if span.name in (_AGENT_STEP, "haystack.chat_generator.run") else None


def _request(span: SpanView) -> Request | None:
    given = _recorded(span, "input")
    if "messages" not in given:
        return None
    messages = given["messages"]
    if type(messages) is str:
        messages = [{"role": "user", "content": [{"text": messages}]}]
    messages = list(map(_fields_of, as_list(messages)))
    settings = optional_fields(given.get("generation_kwargs"))
    # A component may have been given its tools when it was made.
    has_tools = given.get("tools") is not None or span.name == _AGENT_STEP
    return Request(
        [entry for message in messages for entry in _as_sent(message)],
        tools=_tools_of(given.get("tools")) if has_tools else None,
        options=read_options(settings),
        # Only replies name the model, so for a failed call we use the last reply in its history.
        model=as_text(_meta(span).get("model")) or next(filter(None, map(_model_of, reversed(messages))), ""),
        previous_response_id=as_text(settings.get("previous_response_id")),
    )


def _reply(span: SpanView) -> Reply | None:
    replies = as_list(_recorded(span, "output").get("replies"))
    return Reply([[_as_made(_fields_of(reply))] for reply in replies]) if replies else None


def _facts(span: SpanView) -> dict[str, Any]:
    meta = _meta(span)
    found = {facts.MODEL[0]: meta.get("model"), facts.RESPONSE_ID[0]: meta.get("id")}
    with suppress(*MALFORMED):
        found |= _usage(optional_fields(meta.get("usage")))
    return {key: value for key, value in found.items() if type(value) in (int, str)}


def _usage(usage: Fields) -> dict[str, int | None]:
    for name in _USAGE_DETAILS:
        usage = {**usage, **optional_fields(usage.get(name))}
    found = {key: facts.count(usage, names) for key, names in _USAGE.items()}
    tokens, _, read, written = found.values()
    if tokens is not None and "cache_read_input_tokens" in usage:  # Anthropic's input leaves these out
        found[facts.INPUT_TOKENS[0]] = tokens + (read or 0) + (written or 0)
    return found


def _recorded(span: SpanView, side: str) -> Fields:
    text = span.attributes.get(f"{_AGENT_STEP if span.name == _AGENT_STEP else _COMPONENT}.{side}")
    if type(text) is not str:
        check_none_dropped(span)
        return {}
    # If any value is not JSON, such as a stream's callback, Haystack records the `repr` of the whole object.
    return as_fields(reprs.load(text) if text.startswith("{'") else JsonText(text).load())


def _meta(span: SpanView) -> Fields:
    with suppress(*MALFORMED):  # `_reply` reports a damaged output
        return as_fields(_fields_of(_recorded(span, "output")["replies"][0])["meta"])
    return {}


# Haystack's messages and tools, recorded as JSON or as a `repr`, in the form of the conventions.


def _fields_of(message: Any) -> Fields:
    return {key.lstrip("_"): value for key, value in as_fields(message).items()}


def _as_made(message: Fields) -> Fields:
    """Convert a message, keeping its parts in Haystack's order."""
    parts = list(map(_part, as_list(message.get("content"))))
    return {"role": message.get("role"), "name": message.get("name"), "parts": parts}


def _as_sent(message: Fields) -> list[Fields]:
    """Convert a message to the entries that Haystack sends. For Responses, text follows the tool calls."""
    made = _as_made(message)
    if not any(_responses_id(_bare(part)) for part in as_list(message.get("content"))):
        return [made]
    texts = [part for part in made["parts"] if part["type"] == "text"]
    others = [part for part in made["parts"] if part["type"] != "text"]
    return [{**made, "parts": parts} for parts in (others, texts) if parts]


def _model_of(message: Fields) -> str:
    return as_text(optional_fields(message.get("meta")).get("model"))


def _part(value: Any) -> Fields:
    part = _bare(value)
    for field, read in _PARTS.items():
        if field in part:
            return read(part)
    raise IncompleteError("a part was not recorded")


def _bare(value: Any) -> Fields:
    """Unwrap a part. In JSON, every part but text is nested under its kind: ``{"tool_call": {...}}``."""
    part = as_fields(value)
    return part if len(part) != 1 or "text" in part else as_fields(*part.values())


def _responses_id(call: Fields) -> Any:
    """Return the call id from the Responses API, if there is one. Such a call's ``id`` is the entry's id."""
    return optional_fields(call.get("extra")).get("call_id")


def _tools_of(value: Any) -> list[Fields]:
    """Read a list of tools and toolsets, or one toolset. Haystack records their constructors' arguments."""
    tools: list[Fields] = []
    for entry in map(as_fields, [value] if type(value) is dict else as_list(value)):
        fields = as_fields(entry.get("data", entry))
        if "name" in fields:
            tools.append({key: fields.get(key) for key in ("name", "description", "parameters")})
        else:
            tools += _tools_of(fields["tools"]) if "tools" in fields else [fields]
    return [{"type": "function", **tool} for tool in tools]


READER = Reader(_is_call, _request, _reply, scopes=("haystack*",), travels=True, facts=_facts, cure=_CURE)
