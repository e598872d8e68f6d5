"""Google ADK, which follows the conventions on `generate_content` spans.

The enclosing `call_llm` span has Gemini's own bodies. We read those if the inner span has no messages.

From `call_llm` alone, a failed call has no content. ADK leaves out inline media there, so a call is
incomplete unless its usage shows only text. A reply with only tool calls may be the end of a stream, so we do
not digest it. ADK records a model's thoughts as text.
"""

import re
from typing import Any

from ..calls import facts
from ..calls.dialects import read_request
from ..calls.items import Reply, Request
from ..calls.items.json_text import JsonText, loaded
from ..calls.items.values import Fields, as_fields, as_list, optional_fields
from ..errors import MALFORMED
from . import placeholders, semconv
from .view import Reader, SpanView, check_none_dropped

_OUTER = "call_llm"
_REQUEST, _RESPONSE = "gcp.vertex.agent.llm_request", "gcp.vertex.agent.llm_response"
_OWN_ID = "adk-"  # the prefix of an id that ADK makes up for a tool call without one
_CURE = (
    "Set OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=EVENT_ONLY and set up a logger provider; without "
    "inline media, SPAN_ONLY will do. On ADK 1.x, also set "
    "OTEL_SEMCONV_STABILITY_OPT_IN=gen_ai_latest_experimental."
)


def _is_call(span: SpanView) -> bool:
    """The outer span stays empty if the call failed, or if a callback answered in the model's place."""
    if span.name == _OUTER:
        return _REQUEST in span.attributes or span.failed or not span.ended
    if not semconv.is_call(span):
        return False
    parent = span.parent()
    return semconv.has_messages(span) or span.failed or parent is None or parent.name != _OUTER


def _request(span: SpanView) -> Request | None:
    if span.name == _OUTER:
        return _gemini_request(span)
    # We ignore ADK's log record for each message: it has no tools, and by default no content.
    request = semconv.request(span) if semconv.has_messages(span) else None
    if request is not None:
        request.messages = _mended(loaded(request.messages))
    return request


def _reply(span: SpanView) -> Reply | None:
    if span.name == _OUTER:
        response = _body(span, _RESPONSE)
        if response.get("partial") or "content" not in response:
            return None
        turn = _without_own_ids(response["content"])
        return None if _may_be_last_piece(response, turn) else Reply([[turn]])
    reply = semconv.reply(span) if semconv.has_messages(span) else None
    return reply and Reply([_mended(choice) for choice in reply.choices])


def _may_be_last_piece(response: Fields, turn: Fields) -> bool:
    """Whether this may be only the end of a streamed reply.

    Earlier ADK releases emit a stream's text and its tool calls separately, and record only the last of them.
    That looks the same as a reply that was not streamed and had no text.
    """
    return "partial" not in response and not any("text" in part for part in turn["parts"])


def _mended(messages: Any) -> list[Fields]:
    names: set[str] = set()
    return [
        {**message, "parts": [_part(as_fields(part), names) for part in as_list(message.get("parts"))]}
        for message in map(as_fields, as_list(messages))
    ]


def _part(part: Fields, called: set[str]) -> Fields:
    kind = part.get("type")
    if kind == "blob":
        return {**part, "content": part["data"]} if "data" in part else part
    if kind == "file_data":
        return {**part, "type": "uri"}
    if kind == "tool_call":
        called.add(part["name"])
        part = {**part, "arguments": part.get("arguments") or {}}
    # ADK replaces a missing id with the tool's name and the part's index, such as `search_0`.
    call_id = part.get("id") or ""
    made_up = re.fullmatch(r"(.+)_\d+", call_id)
    return {**part, "id": None} if call_id.startswith(_OWN_ID) or (made_up and made_up[1] in called) else part


def _gemini_request(span: SpanView) -> Request | None:
    body = _body(span, _REQUEST)
    if not body:
        return None
    request, _ = read_request(body)
    request.messages = [_without_own_ids(content) for content in request.messages]
    is_whole = _was_only_text(span) and all(content["parts"] for content in request.messages)
    return request if is_whole else placeholders.with_gap(request)


def _without_own_ids(content: Any) -> Fields:
    fields: Fields = {"parts": [], **as_fields(content)}
    for part in fields["parts"]:
        call = part.get("function_call") or part.get("function_response") or {}
        if call.get("id", "").startswith(_OWN_ID):
            del call["id"]
    return fields


def _was_only_text(span: SpanView) -> bool:
    """ADK leaves inline media out of the request. Only the usage can show that there was none."""
    details = as_list(_usage(span).get("prompt_tokens_details"))
    return {each.get("modality") for each in details} == {"TEXT"}


def _usage(span: SpanView) -> Fields:
    """Gemini's own usage, which only the outer span has."""
    outer = span if span.name == _OUTER else span.parent() or span
    try:
        return optional_fields(_body(outer, _RESPONSE).get("usage_metadata"))
    except MALFORMED:  # `_reply` reports a damaged response
        return {}


def _facts(span: SpanView) -> dict[str, Any]:
    """Find the cached tokens. ADK 1.x has no attribute for them, which for Gemini would read as zero."""
    cached = _usage(span).get("cached_content_token_count")
    return {facts.CACHE_READ_TOKENS[0]: cached} if type(cached) is int else {}


def _body(span: SpanView, key: str) -> Fields:
    """With its content switch off, ADK writes an empty object."""
    text = span.attributes.get(key)
    if text is None:
        check_none_dropped(span)
        return {}
    placeholders.check(span, text)
    return as_fields(JsonText(text).load())


READER = Reader(
    _is_call, _request, _reply, scopes=("gcp.vertex.agent",), facts=_facts, nests=True, cure=_CURE
)
