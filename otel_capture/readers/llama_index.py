"""OpenInference on LlamaIndex, which gives the kind LLM to every method of a model.

Only ``chat`` and ``complete`` are calls. Audio, video and documents are not recorded.
"""

import re
from dataclasses import replace

from ..calls.items import ASSISTANT, USER, Reply, Request
from . import openinference, placeholders
from .view import Reader, SpanView, check_uncut

_PROMPTS = "llm.prompts"
# The methods that send a request. Those of `StructuredLLM` only pass it on to another model.
_SENDS = re.compile(r"(?!StructuredLLM\.)\w+\.a?(stream_)?(chat|complete)")
_LATER_BLOCK = re.compile(r"(llm\.\w+\.\d+\.message\.)contents\.([1-9]\d?)\.message_content\.type")


def _is_call(span: SpanView) -> bool:
    return span.attributes.get(openinference.KIND, "LLM") == "LLM" and bool(_SENDS.fullmatch(span.name))


def _request(span: SpanView) -> Request | None:
    if prompts := span.attributes.get(_PROMPTS):
        return Request([{"role": USER, "content": _text(span, prompts[0])}])
    placeholders.check(span, span.attributes.get(openinference.INPUT))
    return openinference.request(_without_gaps(span))


def _reply(span: SpanView) -> Reply | None:
    if _PROMPTS not in span.attributes:
        return openinference.reply(_without_gaps(span))
    text = span.attributes.get(openinference.OUTPUT)
    return None if text is None else Reply([[{"role": ASSISTANT, "content": _text(span, text)}]])


def _without_gaps(span: SpanView) -> SpanView:
    """In a model's turn, reasoning and tool calls leave a gap in the numbers of the contents."""
    fillers = {
        f"{block[1]}contents.{earlier}.message_content.type": "tool_use"
        for block in map(_LATER_BLOCK.fullmatch, span.attributes)
        if block and span.attributes.get(f"{block[1]}role") == ASSISTANT
        for earlier in range(int(block[2]))
    }
    return replace(span, attributes={**fillers, **span.attributes}) if fillers else span


def _text(span: SpanView, text: str) -> str:
    check_uncut(text, span.value_limit)
    placeholders.check(span, text)
    return text


READER = Reader(
    _is_call,
    _request,
    _reply,
    scopes=(openinference.SCOPE + "llama_index",),
    nests=True,
    cure=openinference.CURE,
)
