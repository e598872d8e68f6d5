"""The facts that a span has under other keys, or takes from the spans around it."""

from typing import Any

from ..calls import facts
from .view import SpanView

# Some facts have a key such as `name`, too generic for redaction to let through. For each (scope, span name),
# this maps such keys to the conventions' keys.
_RENAMED = {
    ("logfire.openai_agents", "Function: {name}"): {"name": "gen_ai.tool.name"},
    ("logfire.openai_agents", "Agent run: {name!r}"): {"name": "gen_ai.agent.name"},
    ("logfire.openai_agents", "OpenAI Agents trace: {name}"): {
        "name": "gen_ai.workflow.name",
        "group_id": facts.CONVERSATION_ID,
    },
}


def renamed(span: SpanView) -> dict[str, Any]:
    """Return the span's attributes that ``_RENAMED`` lists, under the conventions' keys."""
    keys = _RENAMED.get((span.scope, span.name), {})
    # Logfire writes a missing value as JSON.
    return {
        new: span.attributes[old] for old, new in keys.items() if span.attributes.get(old, "null") != "null"
    }


def inherited(span: SpanView) -> dict[str, Any]:
    """Return what a call takes from the spans around it, unless it has its own."""
    outer = list(span.ancestors())
    return _conversation_around(span, outer) | _agent_around(span, outer) if outer else {}


def _agent_around(span: SpanView, ancestors: list[SpanView]) -> dict[str, Any]:
    name = next(filter(None, (facts.text(each.attributes, facts.AGENT) for each in ancestors)), "")
    return {facts.AGENT_NAME: name} if name and not facts.text(span.attributes, facts.AGENT) else {}


def _conversation_around(span: SpanView, ancestors: list[SpanView]) -> dict[str, Any]:
    """Return the conversation id of an enclosing agent or ``model_call``, for a call that has none."""
    if facts.CONVERSATION_ID not in span.attributes:
        for outer in ancestors:
            found = outer.attributes.get(facts.CONVERSATION_ID)
            if type(found) is str and not found.startswith(facts.RESPONSE_ID_PREFIX):
                # A framework may make up an id for each run, where the application's session has many.
                is_wanted = outer.scope == "otel_capture" or not facts.text(
                    span.attributes, facts.CONVERSATION
                )
                return {facts.CONVERSATION_ID: found} if is_wanted else {}
    return {}
