"""OpenLIT, whose calls are always `incomplete`.

It leaves out inline media and OpenAI's tool calls, and may cut text. Nothing on the span shows that it did.
"""

from ..calls.items import Request
from . import placeholders, semconv
from .view import Reader, SpanView

_CURE = (
    "OpenLIT cannot, so name the client in its disabled_instrumentors, and use the client's official GenAI "
    "instrumentation."
)


def _is_call(span: SpanView) -> bool | None:
    """The span of a failed call may have nothing but its name."""
    return True if span.failed and span.name.startswith("chat ") else semconv.is_call(span)


def _request(span: SpanView) -> Request | None:
    # Only the span's attribute shows that content capture is on. OpenLIT emits its log record either way.
    request = semconv.request(span) if semconv.INPUT in span.attributes else None
    return request and placeholders.with_gap(request)


READER = Reader(_is_call, _request, semconv.reply, scopes=("openlit.*",), cure=_CURE)
