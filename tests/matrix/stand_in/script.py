"""What the model says, in no API's form."""

import json
from collections.abc import Callable
from typing import Any, NamedTuple

from tests.matrix.conversation import MARKER, TOOL_NAME, TURNS


class ToolCall(NamedTuple):
    id: str
    name: str
    arguments: dict[str, Any]


class Turn(NamedTuple):
    text: str
    calls: tuple[ToolCall, ...] = ()


Script = Callable[[dict[str, Any]], Turn]


def tool_conversation(request: dict[str, Any]) -> Turn:
    """Play the three turns if the request offers tools, else only the last."""
    return next_turn(request) if request.get("tools") or request.get("toolConfig") else Turn(TURNS[-1][0])


def turn_number(request: dict[str, Any]) -> int:
    """Count by the latest tool result in the request, in whatever form it is there."""
    sent = json.dumps(request)
    return 2 if f"{MARKER}_parcel" in sent else 1 if f"{MARKER}_result" in sent else 0


def next_turn(request: dict[str, Any]) -> Turn:
    text, calls = TURNS[turn_number(request)]
    return Turn(text, tuple(ToolCall(call_id, TOOL_NAME, arguments) for call_id, arguments in calls.items()))
