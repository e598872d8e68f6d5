"""Semantic Kernel: a line of Python's logging for each message. It records no call's tools.

It drops the text beside tool calls, and records no cache figures.
"""

from ..calls.items import Reply
from . import semconv
from .view import Reader, SpanView

_CURE = (
    "Set SEMANTICKERNEL_EXPERIMENTAL_GENAI_ENABLE_OTEL_DIAGNOSTICS_SENSITIVE=true, and give the logger "
    "semantic_kernel OpenTelemetry's LoggingHandler and the level INFO."
)


def _reply(span: SpanView) -> Reply | None:
    """Remove the speaker's name, which an agent adds to a streamed reply before the reply is logged."""
    reply = semconv.reply(span)
    if reply is not None:
        reply.choices = [[{**entry, "name": None} for entry in choice] for choice in reply.choices]
    return reply


READER = Reader(semconv.is_call, semconv.request, _reply, scopes=("semantic_kernel.*",), cure=_CURE)
