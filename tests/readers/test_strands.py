"""Strands Agents, by its spans alone. tests/matrix runs the real library."""

import json

import pytest
from opentelemetry.sdk.trace import SpanLimits

from tests.readers.spans import ANSWER, HISTORY, assert_incomplete, fingerprints, raw, rows
from tests.tracing import Pipeline

SCOPE = "strands.telemetry.tracer"
CHAT = {"gen_ai.operation.name": "chat"}
USE = {"toolUse": {"toolUseId": "call_1", "name": "find", "input": {"number": 7}}}
RESULT = {"toolResult": {"toolUseId": "call_1", "status": "success", "content": [{"text": "In the van."}]}}


def message(role, *blocks):
    return f"gen_ai.{role}.message", {"content": json.dumps(blocks)}


def choice(*blocks):
    return "gen_ai.choice", {"finish_reason": "end_turn", "message": json.dumps(blocks)}


EVENTS = [
    message("user", {"text": "Where is my parcel?"}),
    message("assistant", {"text": "Let me look."}, USE),
    message("tool", RESULT),
    choice({"type": "reasoning", "text": "So."}, {"text": "On its way."}),
]


def test_its_events_hold_bedrocks_blocks():
    assert fingerprints(Pipeline().span(CHAT, SCOPE, EVENTS)) == raw(HISTORY, ANSWER)


def test_so_do_its_parts():
    call = {"type": "tool_call", "id": "call_1", "name": "find", "arguments": {"number": 7}}
    marker = {"type": "cachePoint", "content": {"type": "default"}}
    result = {"type": "tool_call_response", "id": "call_1", "response": [{"text": "In the van."}]}
    messages = [
        {"role": "user", "parts": [{"type": "text", "content": "Where is my parcel?"}, marker]},
        {"role": "assistant", "parts": [{"type": "text", "content": "Let me look."}, call]},
        {"role": "user", "parts": [result]},
    ]
    row = Pipeline().span(CHAT | {"gen_ai.input.messages": json.dumps(messages)}, SCOPE)
    assert fingerprints(row) == raw(HISTORY)


@pytest.mark.parametrize("content", ["[REDACTED]", '[{"image": {"source": {"bytes": "<replaced>"}}}]'])
def test_a_placeholder_is_not_content(content):
    assert_incomplete(Pipeline().span(CHAT, SCOPE, [("gen_ai.user.message", {"content": content})]))


def test_prose_that_mentions_a_placeholder_is_content():
    row = Pipeline().span(CHAT, SCOPE, [message("user", {"text": 'Why "[REDACTED]" and <replaced>?'})])
    assert row["status"] == "ok"


def test_dropped_events_make_a_call_incomplete():
    assert_incomplete(Pipeline(limits=SpanLimits(max_events=3)).span(CHAT, SCOPE, EVENTS))


@pytest.mark.parametrize("key", ["gen_ai.agent.tools", "gen_ai.tool.definitions"])
def test_the_tools_that_the_agent_began_with_are_not_taken_for_those_of_a_call(key):
    pipeline = Pipeline()
    tools = ["find"] if key == "gen_ai.agent.tools" else [{"name": "find"}]
    agent = {"gen_ai.operation.name": "invoke_agent", key: json.dumps(tools)}
    with pipeline.provider.get_tracer(SCOPE).start_as_current_span("agent", attributes=agent):
        pipeline.span(CHAT, SCOPE, EVENTS)
    (row,) = rows(pipeline)
    assert row["status"] == "ok"
    assert "count.tool_definitions" not in row and "replay.tools_digest" not in row
