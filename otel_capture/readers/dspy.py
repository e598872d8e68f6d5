"""DSPy 3.5 under OpenInference, which records the ``repr`` of its ``Request`` and ``Response``.

Media makes a call incomplete. ``dspy.ReAct`` changes the end of its last message on every turn, so its calls
are rewrites, unless it uses native function calling.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from ..calls import facts
from ..calls.items import ASSISTANT, Reply, Request
from ..calls.items.json_text import JsonText
from ..calls.items.values import Fields, as_fields, as_list, as_text, optional_fields
from ..errors import MALFORMED, IncompleteError
from . import openinference, reprs
from .view import Reader, SpanView

_CURE = "Leave the OPENINFERENCE_HIDE_* variables off. DSPy records no media."
_OPTIONS = ("response_format", "tool_choice", "reasoning", "extensions")
_USAGE = {
    "input_tokens": facts.INPUT_TOKENS[0],
    "output_tokens": facts.OUTPUT_TOKENS[0],
    "cache_read_tokens": facts.CACHE_READ_TOKENS[0],
    "cache_write_tokens": facts.CACHE_WRITE_TOKENS[0],
}
# Converts each kind of part to the conventions' form. Media is missing, as DSPy records only a summary.
_PARTS: dict[Any, Callable[[Fields], Fields]] = {
    "text": lambda part: {"type": "text", "content": part["text"]},
    "refusal": lambda part: {"type": "text", "content": part["text"]},
    "thinking": lambda part: {"type": "reasoning", "content": part["text"]},
    "tool_call": lambda part: {
        "type": "tool_call",
        "id": part["id"],
        "name": part["name"],
        "arguments": part["input"],
    },
    "tool_result": lambda part: {
        "type": "tool_call_response",
        "id": part["id"],
        "response": _parts(part["content"]),
    },
}


def _is_call(span: SpanView) -> bool | None:
    """Accept only spans with a ``Request``. OpenInference's reader takes string prompts and old releases."""
    text = span.attributes.get(openinference.INPUT)
    is_request = type(text) is str and text.startswith('{"prompt": "Request(model=')
    return True if is_request and span.name.endswith(("LM.__call__", "LM.acall")) else None


def _request(span: SpanView) -> Request:
    request = as_fields(reprs.load(JsonText(span.attributes[openinference.INPUT]).load()["prompt"]))
    system, config = request.get("system"), optional_fields(request.get("config"))
    return Request(
        [_message(as_fields(message)) for message in as_list(request.get("messages"))],
        _parts(system) if type(system) is list else system,
        as_list(request.get("tools")),
        {name: config[name] for name in _OPTIONS if config.get(name) is not None},
        previous_response_id=as_text(optional_fields(config.get("extensions")).get("previous_response_id")),
    )


def _reply(span: SpanView) -> Reply | None:
    response = _response(span)
    if not response:
        return None
    if "message" in response:
        return Reply([[_message(as_fields(response["message"]))]])
    return Reply([[{"role": ASSISTANT, "content": response.get("text")}]])


def _facts(span: SpanView) -> dict[str, Any]:
    with suppress(*MALFORMED):  # `_reply` reports a damaged response
        response = _response(span)
        found = {key: response["usage"].get(name) for name, key in _USAGE.items()}
        found[facts.RESPONSE_ID[0]] = response.get("id")
        return {key: value for key, value in found.items() if value is not None}
    return {}


def _response(span: SpanView) -> Fields:
    output = openinference.whole(span, openinference.OUTPUT)
    if output is None:
        return {}
    if not output.text.endswith(')"'):
        raise IncompleteError("the response was cut")
    return as_fields(reprs.load(output.load()))


def _message(message: Fields) -> Fields:
    return {"role": message.get("role"), "parts": _parts(message.get("parts"))}


def _parts(value: Any) -> list[Fields]:
    parts = [part for part in map(as_fields, as_list(value)) if part.get("type") != "citation"]
    if any(part.get("type") not in _PARTS for part in parts):
        raise IncompleteError("a part was not recorded")
    return [_PARTS[part["type"]](part) for part in parts]


READER = Reader(_is_call, _request, _reply, scopes=(openinference.SCOPE + "dspy",), facts=_facts, cure=_CURE)
