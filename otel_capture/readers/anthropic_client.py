"""The spans of Anthropic's own client: the GenAI conventions, with placeholders and a size budget."""

from ..calls.dialects.genai import output_messages
from ..calls.items import Reply, Request
from ..calls.items.json_text import loaded
from ..errors import IncompleteError
from . import placeholders, semconv
from .view import Reader, SpanView, json_value

_CURE = "Set ANTHROPIC_OPEN_TELEMETRY_TRACES_CONTENT_MODE=content, and leave its size budget large."


def _request(span: SpanView) -> Request | None:
    _check_whole(span)
    return semconv.request(span)


def _reply(span: SpanView) -> Reply | None:
    _check_whole(span)
    placeholders.check(span, span.attributes.get(semconv.OUTPUT))
    if "anthropic.message.stop_reason" not in span.attributes:
        return None
    return output_messages(loaded(json_value(span, semconv.OUTPUT)))


def _check_whole(span: SpanView) -> None:
    if span.attributes.get("anthropic.content.truncated"):
        raise IncompleteError("the client cut content")


READER = Reader(semconv.is_call, _request, _reply, scopes=("com.anthropic.sdk.python",), cure=_CURE)
