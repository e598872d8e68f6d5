"""The GenAI conventions: messages as attributes of the span, or of its details event or log record."""

from typing import Any

from ..calls.dialects.genai import output_messages
from ..calls.facts import FINISH_REASONS as FINISH_REASONS
from ..calls.facts import OPERATION as OPERATION
from ..calls.facts import PREVIOUS_RESPONSE_ID as PREVIOUS_RESPONSE_ID
from ..calls.items import Reply, Request
from ..calls.items.json_text import JsonText, loaded
from ..calls.items.values import as_fields, as_list
from ..errors import IncompleteError
from . import message_events, placeholders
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


def is_call(span: SpanView) -> bool | None:
    """Agents and embeddings have messages too, so the operation decides wherever there is one."""
    operation = span.attributes.get(OPERATION)
    if operation is not None:
        return operation in CALL_OPERATIONS
    return True if _holder(span, INPUT) or _holder(span, OUTPUT) or message_events.has_any(span) else None


def request(span: SpanView) -> Request | None:
    holder = _holder(span, INPUT)
    if holder is None:
        found = message_events.request(span)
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


def agent_of(span: SpanView) -> SpanView | None:
    """The span of the agent whose turn this call is. A call that a tool makes is no agent's turn."""
    for outer in span.ancestors():
        if (operation := outer.attributes.get(OPERATION)) in ("invoke_agent", "execute_tool"):
            return outer if operation == "invoke_agent" and outer.scope == span.scope else None
    return None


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


_LISTS = ("[{", '["', "[]")


def reply(span: SpanView) -> Reply | None:
    holder = _holder(span, OUTPUT)
    if holder is None:
        return message_events.reply(span)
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


READER = Reader(is_call, request, reply, scopes=_OFFICIAL_SCOPES)
