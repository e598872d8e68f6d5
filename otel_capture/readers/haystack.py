"""Haystack's own tracing: the input and output of a chat generator, in an agent or as a component."""

from contextlib import suppress
from typing import Any

from ..calls import facts
from ..calls.dialects import read_options
from ..calls.items import Reply, Request
from ..calls.items.json_text import JsonText
from ..calls.items.values import Fields, as_fields, as_list, as_text, optional_fields
from ..errors import MALFORMED
from . import reprs
from .haystack_messages import as_made, as_sent, fields_of, model_of, tools_of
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
    messages = list(map(fields_of, as_list(messages)))
    settings = optional_fields(given.get("generation_kwargs"))
    # A component may have been given its tools when it was made.
    has_tools = given.get("tools") is not None or span.name == _AGENT_STEP
    return Request(
        [entry for message in messages for entry in as_sent(message)],
        tools=tools_of(given.get("tools")) if has_tools else None,
        options=read_options(settings),
        # Only replies name the model, so for a failed call we use the last reply in its history.
        model=as_text(_meta(span).get("model")) or next(filter(None, map(model_of, reversed(messages))), ""),
        previous_response_id=as_text(settings.get("previous_response_id")),
    )


def _reply(span: SpanView) -> Reply | None:
    replies = as_list(_recorded(span, "output").get("replies"))
    return Reply([[as_made(fields_of(reply))] for reply in replies]) if replies else None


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
        return as_fields(fields_of(_recorded(span, "output")["replies"][0])["meta"])
    return {}


READER = Reader(_is_call, _request, _reply, scopes=("haystack*",), travels=True, facts=_facts, cure=_CURE)
