"""The botocore instrumentation on Bedrock: a log record for each message, with the provider's own blocks.

A reply that has tool calls is recorded without its text, so we do not digest it.
"""

from ..calls.items import ASSISTANT, TOOL, Reply, Request
from ..calls.items.values import optional_fields
from ..errors import IncompleteError
from . import semconv
from .view import Reader, SpanView

_CURE = (
    "Set OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=true, and set up a logger provider: "
    "its messages are log records."
)


def _request(span: SpanView) -> Request | None:
    # Tool calls and results are logged a second time, apart from the content that has them.
    messages = [
        {"role": role, "content": body.get("content")}
        for role, body in semconv.input_events(span)
        if role != TOOL
    ]
    recorded = [message["content"] is not None for message in messages]
    if not any(recorded):
        return None
    if not all(recorded):
        raise IncompleteError("a message has no content")
    return Request(messages)


def _reply(span: SpanView) -> Reply | None:
    choices = semconv.choice_events(span)
    if not choices:
        return None
    message = optional_fields(choices[-1].get("message"))
    if "content" not in message or "tool_calls" in message:  # the text beside tool calls is left out
        return None
    # A stream's reasoning is recorded as empty blocks, which read as nothing.
    return Reply([[{"role": ASSISTANT, "content": message["content"]}]])


READER = Reader(
    semconv.is_call, _request, _reply, scopes=("opentelemetry.instrumentation.botocore*",), cure=_CURE
)
