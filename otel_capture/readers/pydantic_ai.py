"""Pydantic AI: the GenAI conventions, with tool results as objects and some media parts of its own.

If the tools change in mid-run, only calls to Chat Completions are recorded as they were sent.
"""

import json
import re

from ..calls import facts
from ..calls.items import Request
from ..calls.items.json_text import JsonText, loaded
from ..calls.items.values import Fields, as_fields, as_list
from ..errors import IncompleteError
from . import semconv
from .view import Reader, SpanView

_LINKS = {f"{modality}-url": modality for modality in ("image", "audio", "video", "document")}
# Quotes inside a string are escaped, so content that is only text never matches.
_NEEDS_MENDING = re.compile(r'"result": ?[^" ]|"binary"|-url"')
_TOOLS_CHANGED = '"tool-availability-delta"'
_CURE = (
    "Leave include_content and include_binary_content on in its InstrumentationSettings. "
    "Where tools change in mid-run, instrument the client too."
)


def _request(span: SpanView) -> Request | None:
    request = semconv.request(span)
    # Pydantic AI records a change of tools as it sends it to Chat Completions. Other APIs get another form.
    is_chat = facts.text(span.attributes, facts.RESPONSE_ID).startswith("chatcmpl")
    if not is_chat and _TOOLS_CHANGED in str(span.attributes.get(semconv.INPUT)):
        raise IncompleteError("a change of tools was not recorded as it was sent")
    if request and type(request.messages) is JsonText and _NEEDS_MENDING.search(request.messages.text):
        request.messages = [
            {**message, "parts": [_part(as_fields(part)) for part in as_list(message.get("parts"))]}
            for message in map(as_fields, as_list(loaded(request.messages)))
        ]
    return request


def _part(part: Fields) -> Fields:
    kind = part.get("type")
    if kind == "binary":
        return {**part, "type": "blob", "mime_type": part.get("media_type")}
    if kind in _LINKS:
        location = {"uri": part["url"]} if "url" in part else {}
        return {"type": "uri", "modality": _LINKS[kind], **location}
    if kind == "tool_call_response" and type(part.get("result", "")) is not str:
        # The model gets this text, with the keys in the tool's order.
        return {**part, "result": json.dumps(part["result"], separators=(",", ":"), ensure_ascii=False)}
    return part


READER = Reader(semconv.is_call, _request, semconv.reply, scopes=("pydantic-ai",), cure=_CURE)
