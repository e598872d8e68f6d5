"""OpenInference on smolagents. It records the agent's memory, from which we rebuild the sent messages.

It sends the model's tool calls back as prose, so the echo is rightly altered.
"""

from typing import Any

from ..calls.items import ASSISTANT, USER, Reply, Request
from ..calls.items.values import Fields, as_fields
from ..errors import IncompleteError
from . import openinference
from .view import Reader, SpanView

# The model gets its own tool calls back as prose, and their results as the user's words.
_ROLES = {"tool-call": ASSISTANT, "tool-response": USER}


def _request(span: SpanView) -> Request | None:
    request = openinference.request(span)
    if request is None:
        return None
    if span.failed and '"tools_to_call_from": ["' in span.attributes.get(openinference.INPUT, ""):
        raise IncompleteError("the tools are recorded only with a reply")
    request.messages = _as_sent(request.messages)
    return request


def _as_sent(messages: list[Fields]) -> list[Fields]:
    """Merge neighbouring messages of one role and join their neighbouring texts, as smolagents does."""
    sent: list[Fields] = []
    for message in messages:
        role, content = _ROLES.get(message["role"], message["role"]), message["content"]
        if content is None:  # an empty text is not recorded
            content = [{"type": "text", "text": ""}]
        if sent and sent[-1]["role"] == role and type(content) is type(sent[-1]["content"]) is list:
            for block in content:
                _append(sent[-1]["content"], block)
        else:
            sent.append({"role": role, "content": content})
    return sent


def _append(blocks: list[Any], block: Fields) -> None:
    if block["type"] == blocks[-1]["type"] == "text":
        blocks[-1]["text"] += "\n" + block["text"]
    else:
        blocks.append(block)


def _reply(span: SpanView) -> Reply | None:
    """Read the raw output. The flattened one has reasoning as text, and drops arguments given as objects."""
    output = openinference.whole(span, openinference.OUTPUT)
    if output is None:
        return None
    message = as_fields(output.load())
    return Reply([[{"role": ASSISTANT, **{key: message.get(key) for key in ("content", "tool_calls")}}]])


READER = Reader(
    openinference.is_call,
    _request,
    _reply,
    scopes=(openinference.SCOPE + "smolagents",),
    cure=openinference.CURE,
)
