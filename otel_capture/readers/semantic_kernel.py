"""Semantic Kernel: a line of Python's logging for each message. It records no call's tools."""

from ..items import Request
from . import semconv
from .view import Reader, SpanView

_CURE = (
    "Set SEMANTICKERNEL_EXPERIMENTAL_GENAI_ENABLE_OTEL_DIAGNOSTICS_SENSITIVE=true, and give the logger "
    "semantic_kernel OpenTelemetry's LoggingHandler and the level INFO."
)


def _request(span: SpanView) -> Request | None:
    request = semconv.request(span)
    if request is not None and request.tools is None:
        request.tools = span.unrecorded.get("tools")
    return request


READER = Reader(semconv.is_call, _request, semconv.reply, scopes=("semantic_kernel.*",), cure=_CURE)
