"""The GenAI conventions: messages as attributes of the span, or in its events or log records."""

from typing import Any

from ..calls.dialects.genai import output_messages
from ..calls.facts import FINISH_REASONS as FINISH_REASONS
from ..calls.facts import OPERATION as OPERATION
from ..calls.facts import PREVIOUS_RESPONSE_ID as PREVIOUS_RESPONSE_ID
from ..calls.items import Reply, Request
from ..calls.items.json_text import JsonText, loaded
from ..calls.items.values import Fields, as_fields, as_list, as_text, optional_fields
from ..errors import IncompleteError
from . import placeholders
from .view import Event, Reader, SpanView, check_none_dropped, check_uncut, json_value

INPUT = "gen_ai.input.messages"
OUTPUT = "gen_ai.output.messages"
INSTRUCTIONS = "gen_ai.system_instructions"
TOOLS = "gen_ai.tool.definitions"

CALL_OPERATIONS = ("chat", "generate_content", "text_completion")
_OFFICIAL_SCOPES = (
    "opentelemetry.instrumentation.genai.*",
    "opentelemetry.instrumentation.google_genai*",
    "opentelemetry.instrumentation.openai_v2*",
    "opentelemetry.util.genai*",
)
_OPTIONS = {"gen_ai.request.reasoning.level": "reasoning_effort", "gen_ai.output.type": "output_type"}
_LISTS = ("[{", '["', "[]")  # how a list of parts begins

_ROLES = {f"gen_ai.{role}.message": role for role in ("system", "developer", "user", "assistant", "tool")}
_CHOICE = "gen_ai.choice"
_PROMPT, _COMPLETION = "gen_ai.content.prompt", "gen_ai.content.completion"
_MESSAGE_EVENTS = frozenset({*_ROLES, _CHOICE, _PROMPT, _COMPLETION})
_BODY = "gen_ai.event.content"  # a span event has no body, so some put it here as JSON


def is_call(span: SpanView) -> bool | None:
    """Agents and embeddings have messages too, so the operation decides wherever there is one."""
    operation = span.attributes.get(OPERATION)
    if operation is not None:
        return operation in CALL_OPERATIONS
    has_events = any(event.name in _MESSAGE_EVENTS for event in span.events)
    return True if has_events or _holder(span, INPUT) or _holder(span, OUTPUT) else None


def request(span: SpanView) -> Request | None:
    holder = _holder(span, INPUT)
    if holder is None:
        found = _request_from_events(span)
        if found is None:
            check_none_dropped(span)
            if OUTPUT in span.attributes:  # content capture is on, so the instrumentation failed on it
                raise IncompleteError("only the reply was recorded")
            return None
        found.tools = json_value(span, TOOLS)
        return with_settings(found, span)
    check_none_dropped(holder)
    instructions = _instructions(_holder(span, INSTRUCTIONS) or span)
    # Where the messages are on a log record, the span may have the tools without their schemas.
    tools = json_value(holder if TOOLS in holder.attributes else _holder(span, TOOLS) or span, TOOLS)
    messages = json_value(holder, INPUT)
    if span.marks:
        placeholders.check(span, (messages, instructions))
    return with_settings(Request(messages, instructions, tools), span)


def with_settings(request: Request, span: SpanView) -> Request:
    """Add what the conventions record of a request beside its content."""
    attributes = span.attributes
    request.options = {name: attributes[key] for key, name in _OPTIONS.items() if key in attributes}
    request.previous_response_id = str(attributes.get(PREVIOUS_RESPONSE_ID) or "")
    return request


def _instructions(holder: SpanView | Event) -> Any:
    """Read the instructions. The conventions ask for a list of parts, but some libraries write bare text."""
    value = json_value(holder, INSTRUCTIONS)
    if type(value) is JsonText and not value.text[:64].replace(" ", "").replace("\n", "").startswith(_LISTS):
        check_uncut(value.text, holder.value_limit)
        return value.text
    return value


def reply(span: SpanView) -> Reply | None:
    holder = _holder(span, OUTPUT)
    if holder is None:
        return _reply_from_events(span)
    messages = json_value(holder, OUTPUT)
    if span.marks:
        placeholders.check(span, messages)
    return finished_reply(loaded(messages), span)


def finished_reply(messages: Any, span: SpanView) -> Reply:
    """Read output messages. Give no choices for an abandoned stream, which has text but no finish reason."""
    found = output_messages(messages)
    if not any(found.finish_reasons) and not span.attributes.get(FINISH_REASONS):
        has_empty_reason = any("finish_reason" in as_fields(message) for message in as_list(messages))
        if has_empty_reason or span.attributes.get("gen_ai.request.stream"):
            found.choices = []
    return found


def has_messages(span: SpanView) -> bool:
    return _holder(span, INPUT) is not None


def _holder(span: SpanView, key: str) -> SpanView | Event | None:
    """Return the span if it has the attribute, or else its last event that does."""
    if key in span.attributes:
        return span
    return next((event for event in reversed(span.events) if key in event.attributes), None)


# The older forms: an event or a log record for each message, or one for all of them.


def _request_from_events(span: SpanView) -> Request | None:
    whole = _named(span, _PROMPT)
    if whole:
        prompt = json_value(whole[-1], "gen_ai.prompt")
        placeholders.check(span, prompt)
        return None if prompt is None else Request(prompt)
    messages = [_message(role, body) for role, body in input_events(span)]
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


def _reply_from_events(span: SpanView) -> Reply | None:
    whole = _named(span, _COMPLETION)
    if whole:
        messages = as_list(loaded(json_value(whole[-1], "gen_ai.completion")))
        return Reply([[_message("assistant", as_fields(message))] for message in messages])
    bodies = choice_events(span)
    if not bodies:
        return None
    reasons = tuple(as_text(choice.get("finish_reason")) for choice in bodies)
    if not all(reasons) or "error" in reasons:
        return Reply([], finish_reasons=reasons)
    messages = [{**choice, **optional_fields(_parsed(choice.get("message")))} for choice in bodies]
    return Reply([[_message("assistant", message)] for message in messages], finish_reasons=reasons)


def input_events(span: SpanView) -> list[tuple[str, Fields]]:
    """The role and the body of each message of the request."""
    found = [(_ROLES[event.name], _body(event)) for event in span.events if event.name in _ROLES]
    placeholders.check(span, found)
    return found


def choice_events(span: SpanView) -> list[Fields]:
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


READER = Reader(is_call, request, reply, scopes=_OFFICIAL_SCOPES)
