"""The botocore instrumentation on Bedrock: a log record for each message, with the provider's own blocks."""

from ..calls.dialects import read_request
from ..calls.items import ASSISTANT, TOOL, Reply, Request
from ..calls.items.json_text import JsonText
from ..calls.items.values import Fields, as_fields, optional_fields
from ..errors import IncompleteError
from . import message_events, semconv
from .view import Reader, SpanView

_CURE = (
    "Set OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=true, and set up a logger provider: "
    "its messages are log records."
)


def _request(span: SpanView) -> Request | None:
    # Tool calls and results are logged a second time, apart from the content that has them.
    messages = [
        {"role": role, "content": body.get("content")}
        for role, body in message_events.inputs(span)
        if role != TOOL
    ]
    recorded = [message["content"] is not None for message in messages]
    if not any(recorded):
        return None
    if not all(recorded):
        raise IncompleteError("a message has no content")
    body = _body(span.unrecorded.get("request", {}))
    return read_request(body)[0] if "messages" in body else Request(messages)


def _body(parameters: Fields) -> Fields:
    """Converse takes the request as parameters, and InvokeModel as JSON."""
    body = parameters.get("body")
    if isinstance(body, bytes):
        body = body.decode()
    return as_fields(JsonText(body).load()) if isinstance(body, str) else parameters


def _reply(span: SpanView) -> Reply | None:
    choices = message_events.choices(span)
    if not choices:
        return None
    message = optional_fields(choices[-1].get("message"))
    has_content = any("content" in body for _, body in message_events.inputs(span))
    if has_content and "tool_calls" in message:  # then its text is left out
        response = optional_fields(span.unrecorded.get("response"))
        message = optional_fields(optional_fields(response.get("output")).get("message"))
    if "content" not in message:
        return None
    # A stream's reasoning is recorded as empty blocks, which read as nothing.
    return Reply([[{"role": ASSISTANT, "content": message["content"]}]])


READER = Reader(
    semconv.is_call, _request, _reply, scopes=("opentelemetry.instrumentation.botocore*",), cure=_CURE
)
