"""Strands Agents: Bedrock's blocks, in an event for each message or inside the conventions' parts.

It never records the bytes of media, nor the previous response's id. The events stop at the SDK's limit of
128, and the conventions' parts lose a result's error flag.
"""

from ..calls.items import ASSISTANT, TOOL, USER, Reply, Request
from ..calls.items.json_text import JsonText, loaded
from ..calls.items.values import Fields, as_fields, as_list
from ..errors import IncompleteError
from . import semconv
from .view import Reader, SpanView

_CURE = (
    "Set OTEL_SEMCONV_STABILITY_OPT_IN=gen_ai_latest_experimental, without gen_ai_unredacted_attributes. "
    "Strands never records the bytes of media."
)


def _request(span: SpanView) -> Request | None:
    """Give no tools. The agent's span lists those that the run began with, and a call may have others."""
    return _from_parts(span) if semconv.has_messages(span) else _from_events(span)


def _from_events(span: SpanView) -> Request | None:
    if span.dropped_events:
        raise IncompleteError("events were dropped")
    messages = [
        {"role": USER if role == TOOL else role, "content": _blocks(body["content"])}
        for role, body in semconv.input_events(span)
    ]
    return Request(messages) if messages else None


def _blocks(text: str) -> list[Fields]:
    return [_block(as_fields(block)) for block in as_list(JsonText(text).load())]


def _block(block: Fields) -> Fields:
    if "injected" in block:
        return {"text": block["injected"]["text"]}
    return {"type": "reasoning", "content": block["text"]} if block.get("type") == "reasoning" else block


def _from_parts(span: SpanView) -> Request | None:
    request = semconv.request(span)
    if request is not None:
        request.messages = [_message(as_fields(message)) for message in as_list(loaded(request.messages))]
    return request


def _message(message: Fields) -> Fields:
    return {**message, "parts": [_part(as_fields(part)) for part in as_list(message.get("parts"))]}


def _part(part: Fields) -> Fields:
    """Convert a part back to Bedrock's block. For other blocks, Strands puts the name in ``type``."""
    kind = part["type"]
    if kind == "tool_call_response":
        return {"toolResult": {"toolUseId": part["id"], "content": part["response"]}}
    return part if kind in ("text", "reasoning", "tool_call") else {kind: part.get("content")}


def _reply(span: SpanView) -> Reply | None:
    choices = semconv.choice_events(span)
    if choices:
        return Reply([[{"role": ASSISTANT, "content": _blocks(choices[-1]["message"])}]])
    reply = semconv.reply(span)
    return reply and Reply([[_message(message)] for (message,) in reply.choices])


READER = Reader(semconv.is_call, _request, _reply, scopes=("strands.*",), cure=_CURE)
