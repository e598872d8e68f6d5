"""OpenLIT. It follows the conventions, but leaves out some content, such as OpenAI's tool calls."""

from ..calls.dialects import read_request
from ..calls.items import SYSTEM, Reply, Request
from ..calls.items.json_text import loaded
from ..calls.items.values import Fields, as_fields, as_list
from ..errors import IncompleteError
from . import semconv
from .view import Reader, SpanView

_CURE = (
    "Leave OpenLIT's capture_message_content on and max_content_length unset. If that is so, name the client "
    "in disabled_instrumentors and use its official GenAI instrumentation."
)


def _is_call(span: SpanView) -> bool | None:
    """The span of a failed call may have nothing but its name."""
    return True if span.failed and span.name.startswith("chat ") else semconv.is_call(span)


def _request(span: SpanView) -> Request | None:
    # Only the span's attribute shows that content capture is on. OpenLIT emits its log record either way.
    if semconv.INPUT not in span.attributes:
        return None
    if "request" in span.unrecorded:
        return read_request(span.unrecorded["request"])[0]
    request = semconv.request(span)
    if request is None or _is_responses(span):
        raise IncompleteError("entries are left out without a trace")
    request.messages = [as_fields(message) for message in as_list(loaded(request.messages))]
    if any(message.get("role") == SYSTEM for message in request.messages):
        request.instructions = None  # they only repeat the system messages
    parts = _parts(request.messages)
    calls = {part.get("id") for part in parts if part.get("type") == "tool_call"}
    if any(part.get("type") == "tool_call_response" and part.get("id") not in calls for part in parts):
        raise IncompleteError("a tool call was left out")
    return request


def _reply(span: SpanView) -> Reply | None:
    """Read a reply only if it is whole. OpenLIT merges choices, and labels an unfinished stream `stop`."""
    attributes = span.attributes
    is_whole = any(attributes.get(semconv.FINISH_REASONS, ())) and not _is_responses(span)
    if (
        not is_whole
        or semconv.OUTPUT not in attributes
        or attributes.get("gen_ai.request.choice.count", 1) != 1
    ):
        return None
    reply = semconv.reply(span)
    if reply and (limit := span.unrecorded.get("max_length")):
        texts = (part.get("content", "") for choice in reply.choices for part in _parts(choice))
        if any(len(text) > limit for text in texts):  # three dots follow the cut
            raise IncompleteError("the library cut the reply")
    return reply


def _is_responses(span: SpanView) -> bool:
    return span.attributes.get("openai.api.type") == "responses"


def _parts(messages: list[Fields]) -> list[Fields]:
    return [as_fields(part) for message in messages for part in as_list(message.get("parts"))]


READER = Reader(_is_call, _request, _reply, scopes=("openlit.*",), cure=_CURE)
