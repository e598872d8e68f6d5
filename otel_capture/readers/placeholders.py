"""What each library writes in the place of content that it hid, cut or could not record."""

from collections.abc import Mapping, Sequence
from typing import Any

from ..calls.items import USER, Request
from ..calls.items.json_text import JsonText, loaded
from ..calls.items.values import as_list
from ..errors import IncompleteError, check_depth
from .view import SpanView

# The placeholders for each scope glob, spelled as they appear in JSON. One in quotes matches only a whole
# string: '"<elided>"' matches the value "<elided>", but not the text "it printed <elided> twice".
MARKS = {
    "com.anthropic.sdk.python": ('{"type":"anthropic_',),  # a block that the conventions have no part for
    "gcp.vertex.agent": ('"<elided>"', '"<not serializable>"', '"<inline_data: '),
    "langfuse*": ("@@@langfuseMedia:",),
    "litellm": ("redacted-by-litellm",),
    "mlflow*": ("mlflow-attachment://",),
    "openinference.instrumentation.*": ("__REDACTED__",),
    # Only in the input, as Python prints them: the messages leave these blocks out.
    "openinference.instrumentation.llama_index": tuple(
        f"{kind}Block(block_type=" for kind in ("Audio", "Document", "Video")
    ),
    "openinference.instrumentation.openai_agents": ('"computer_screenshot"',),  # it takes the image out
    "opentelemetry.instrumentation.google_genai*": ('"<elided>"',),
    "strands.*": ('"[REDACTED]"', '"<replaced>"'),
}


def check(span: SpanView, content: Any) -> None:
    """Raise if ``content`` has a placeholder. It may be JSON, bare text or a structured value."""
    if span.marks and _holds(content, span.marks, 0):
        raise IncompleteError("the library wrote a placeholder for content")


def with_gap(request: Request) -> Request:
    """Stand in for media that a library may have left out without a placeholder.

    The call becomes `incomplete`, as if the reader had raised. But the text that was recorded is still handed
    on, so that quotes of it are removed from other spans.
    """
    media_without_bytes = {"role": USER, "parts": [{"type": "blob"}]}
    request.messages = [*as_list(loaded(request.messages)), media_without_bytes]
    return request


def _holds(value: Any, marks: tuple[str, ...], depth: int) -> bool:
    if type(value) is JsonText:
        value = value.text
    if isinstance(value, str):
        return any(mark in value or mark == f'"{value[: len(mark)]}"' for mark in marks)
    if isinstance(value, bytes) or not isinstance(value, (Mapping, Sequence)):
        return False
    check_depth(depth)
    inner = value.values() if isinstance(value, Mapping) else value
    return any(_holds(each, marks, depth + 1) for each in inner)
