"""CrewAI under OpenInference's event listener. Its flattened messages leave out a reply's tool calls.

CrewAI also drops the text beside those calls before it records the reply, so we cannot see that it was lost.
"""

from contextlib import suppress
from typing import Any

from ..calls.items import ASSISTANT, Reply, Request
from ..calls.items.json_text import JsonText, loaded
from ..errors import IncompleteError
from . import openinference, placeholders, reprs
from .view import Reader, SpanView, check_none_dropped, check_uncut, json_value

# CrewAI records values nested this deep, such as the name in a tool call, as their `repr`.
_REPR_DEPTH = 5


def _is_call(span: SpanView) -> bool | None:
    return True if span.attributes.get(openinference.KIND) == "LLM" else None


def _request(span: SpanView) -> Request | None:
    text = _value(span, "input")
    if text is None:
        return None
    messages = [{"role": "user", "content": text}] if isinstance(text, str) else _restored(text.load())
    return Request(messages, tools=_restored(loaded(json_value(span, "llm.tools")) or []))


def _reply(span: SpanView) -> Reply | None:
    """If a reply has tool calls, CrewAI neither records its text nor sends that text back to the model."""
    text = _value(span, "output")
    if type(text) is not JsonText:
        return None if text is None else Reply([[{"role": ASSISTANT, "content": text}]])
    calls = text.load()
    if calls and type(calls) is list and all(type(call) is dict and "function" in call for call in calls):
        return Reply([[{"role": ASSISTANT, "tool_calls": calls}]])
    return None  # an object that was parsed from the reply, or another provider's own


def _value(span: SpanView, side: str) -> str | JsonText | None:
    check_none_dropped(span)
    text = span.attributes.get(f"{side}.value")
    if type(text) is not str:
        return None
    placeholders.check(span, text)
    check_uncut(text, span.value_limit)
    return JsonText(text) if span.attributes.get(f"{side}.mime_type") == "application/json" else text


def _restored(value: Any, depth: int = 0) -> Any:
    if depth == _REPR_DEPTH:
        with suppress(IncompleteError):
            return reprs.load(value) if type(value) is str else value
    elif type(value) is list:
        return [_restored(inner, depth + 1) for inner in value]
    elif type(value) is dict:
        return {key: _restored(inner, depth + 1) for key, inner in value.items()}
    return value


READER = Reader(
    _is_call, _request, _reply, scopes=(openinference.SCOPE + "crewai*",), cure=openinference.CURE
)
