"""Microsoft Agent Framework. It follows the conventions, but its conversation id names server-side state.

On the Responses API that id is the previous response's, so we move it to the attribute for that. If a
protocol adapter has overwritten it, we take it for a conversation that the server keeps.
"""

from typing import Any

from ..calls import facts
from ..calls.items import Reply, Request
from . import semconv
from .view import Reader, SpanView

_NO_SERVER_STATE = "agent_framework_local_history_persistence"
_CURE = "Set ENABLE_SENSITIVE_DATA=true."


def _request(span: SpanView) -> Request | None:
    request = semconv.request(span)
    if request is None:
        return None
    state = _server_state(span)
    if state.startswith(facts.RESPONSE_ID_PREFIX):
        request.previous_response_id = state
    else:
        request.server_conversation = state
    return request


def _server_state(span: SpanView) -> str:
    """Return the id of the response or conversation that the server keeps for this call, or ``""``."""
    state = span.attributes.get(facts.CONVERSATION_ID)
    return "" if state in (None, _NO_SERVER_STATE) else str(state)


def _facts(span: SpanView) -> dict[str, Any]:
    found: dict[str, Any] = {}
    state = _server_state(span)
    if state.startswith(facts.RESPONSE_ID_PREFIX):
        found[semconv.PREVIOUS_RESPONSE_ID] = state
    if span.attributes.get(facts.CONVERSATION_ID) in (*found.values(), _NO_SERVER_STATE):
        found[facts.CONVERSATION_ID] = None
    return found


def _reply(span: SpanView) -> Reply | None:
    reply = semconv.reply(span)
    if reply is not None and reply.choices:  # all the output messages belong to one choice
        reply.choices = [[message for choice in reply.choices for message in choice]]
    return reply


READER = Reader(semconv.is_call, _request, _reply, scopes=("agent_framework",), facts=_facts, cure=_CURE)
