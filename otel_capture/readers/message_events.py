"""The conventions' older forms: an event or a log record for each message, or one for all of them."""

from typing import Any

from ..calls.items import Reply, Request
from ..calls.items.json_text import JsonText, loaded
from ..calls.items.values import Fields, as_fields, as_list, as_text, optional_fields
from ..errors import IncompleteError
from . import placeholders
from .view import Event, SpanView, check_none_dropped, check_uncut, json_value

_ROLES = {f"gen_ai.{role}.message": role for role in ("system", "developer", "user", "assistant", "tool")}
_CHOICE = "gen_ai.choice"
_PROMPT, _COMPLETION = "gen_ai.content.prompt", "gen_ai.content.completion"
_NAMES = frozenset({*_ROLES, _CHOICE, _PROMPT, _COMPLETION})
_BODY = "gen_ai.event.content"  # a span event has no body, so some put it here as JSON


def has_any(span: SpanView) -> bool:
    return any(event.name in _NAMES for event in span.events)


def request(span: SpanView) -> Request | None:
    if whole := _named(span, _PROMPT):
        prompt = json_value(whole[-1], "gen_ai.prompt")
        placeholders.check(span, prompt)
        return None if prompt is None else Request(prompt)
    messages = [_message(role, body) for role, body in inputs(span)]
    # With content capture off the events still come, and hold all but the content.
    blank = [message["role"] != "assistant" and message.get("content") is None for message in messages]
    if not any(message.get("content") is not None for message in messages):
        return None
    if any(blank) or span.dropped_events:
        raise IncompleteError("a message is missing, or has no content")
    has_ids = any(
        as_fields(call).get("id") for message in messages for call in as_list(message["tool_calls"])
    )
    if has_ids and any(message["role"] == "tool" and not message["tool_call_id"] for message in messages):
        raise IncompleteError("a tool result was recorded without its call's id")
    return Request(messages)


def reply(span: SpanView) -> Reply | None:
    if whole := _named(span, _COMPLETION):
        messages = as_list(loaded(json_value(whole[-1], "gen_ai.completion")))
        return Reply([[_message("assistant", as_fields(message))] for message in messages])
    bodies = choices(span)
    if not bodies:
        return None
    reasons = tuple(as_text(choice.get("finish_reason")) for choice in bodies)
    if not all(reasons) or "error" in reasons:
        return Reply([], finish_reasons=reasons)
    messages = [{**choice, **optional_fields(_parsed(choice.get("message")))} for choice in bodies]
    return Reply([[_message("assistant", message)] for message in messages], finish_reasons=reasons)


def inputs(span: SpanView) -> list[tuple[str, Fields]]:
    """The role and the body of each message of the request."""
    found = [(_ROLES[event.name], _body(event)) for event in span.events if event.name in _ROLES]
    placeholders.check(span, found)
    return found


def choices(span: SpanView) -> list[Fields]:
    found = [_body(event) for event in _named(span, _CHOICE)]
    placeholders.check(span, found)
    return found


def _named(span: SpanView, name: str) -> list[Event]:
    return [event for event in span.events if event.name == name]


def _body(event: Event) -> Fields:
    if event.body is not None:
        return as_fields(_parsed(event.body))
    check_none_dropped(event)
    if _BODY in event.attributes:
        return as_fields(loaded(json_value(event, _BODY)))
    check_uncut(event.attributes, event.value_limit)
    return dict(event.attributes)


def _message(role: str, body: Fields) -> Fields:
    """The body as a Chat Completions message."""
    message = {"role": role, "content": body.get("content"), "tool_calls": _parsed(body.get("tool_calls"))}
    if role == "tool":
        message["tool_call_id"] = body.get("id") or body.get("tool_call_id")
    else:
        message["name"] = body.get("name")
    return message


def _parsed(value: Any) -> Any:
    return JsonText(value).load() if isinstance(value, str) else value
