"""The spans of Anthropic's own client: the GenAI conventions, with placeholders and a size budget."""

from ..dialects.genai import output_messages
from ..items import Reply, Request
from ..items.canonical import loaded
from ..items.errors import IncompleteError
from . import bodies, semconv
from .view import Reader, SpanView, json_value

_PLACEHOLDER = '{"type":"anthropic_'  # for a block that the conventions have no part for


def _request(span: SpanView) -> Request | None:
    _check_whole(span, semconv.INPUT)
    return semconv.request(span)


def _reply(span: SpanView) -> Reply | None:
    _check_whole(span, semconv.OUTPUT)
    if "anthropic.message.stop_reason" not in span.attributes:
        return None
    return output_messages(loaded(json_value(span, semconv.OUTPUT)))


def _check_whole(span: SpanView, key: str) -> None:
    if span.attributes.get("anthropic.content.truncated"):
        raise IncompleteError("the client cut content")
    bodies.check_unmasked(span.attributes.get(key), _PLACEHOLDER)


READER = Reader(semconv.is_call, _request, _reply, scopes=("com.anthropic.sdk.python",))
