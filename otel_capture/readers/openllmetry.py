"""OpenLLMetry on the Responses API. On other APIs it follows the conventions, and needs no reader."""

from typing import Any

from ..calls.items import Reply, Request
from ..calls.items.json_text import loaded
from ..calls.items.values import Fields, as_fields, as_list
from ..errors import IncompleteError
from . import semconv
from .view import Reader, SpanView

OPENAI_SCOPE = "opentelemetry.instrumentation.openai.*"
RESPONSES_SPAN = "openai.response"
CURE = "Leave TRACELOOP_TRACE_CONTENT and use_attributes on, and pass upload_base64_image=None."


def _is_call(span: SpanView) -> bool | None:
    return True if span.name == RESPONSES_SPAN and semconv.OPERATION in span.attributes else None


def _request(span: SpanView) -> Request | None:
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


def _reply(span: SpanView) -> Reply | None:
    reply = semconv.reply(span)
    for (message,) in reply.choices if reply else ():
        # OpenLLMetry omits reasoning from requests. If we kept it here, the next call would seem to drop it.
        parts = [
            part for part in map(as_fields, as_list(message.get("parts"))) if part["type"] != "reasoning"
        ]
        message["parts"] = [{**part, "id": None} for part in parts]
    return reply


READER = Reader(_is_call, _request, _reply, scopes=(OPENAI_SCOPE,), travels=True, cure=CURE)
