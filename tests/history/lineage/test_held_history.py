"""The server holds the history, and a request has only what is new."""

import json

import pytest

from tests.tracing import Pipeline

LOOK = {"type": "function", "name": "look", "parameters": {"type": "object"}}
ADDED = {"type": "additional_tools", "role": "developer", "tools": [LOOK]}
ASK = {"role": "user", "content": "Count the bolts."}
SEVEN = {"type": "message", "role": "assistant", "content": "Seven."}


def response(number, *output):
    return {"id": f"resp_{number}", "status": "completed", "output": list(output)}


def link(row):
    return row["lineage.status"], row.parent, row.get("lineage.changes")


def test_a_thread_keeps_its_instructions_and_tools():
    def send(number, thread, **fields):
        reply = {
            "id": f"msg_{number}",
            "content": [{"type": "text", "text": "Yes."}],
            "stop_reason": "end_turn",
        }
        return agent.call({"model": "claude-opus-5-5", "messages": [ASK], "thread": thread} | fields, reply)

    def after(number):
        return {"type": "continue", "previous_message_id": f"msg_{number}"}

    agent = Pipeline()
    first = send(0, {"type": "create"}, system="Be brief.", tools=[{"name": "look", "input_schema": {}}])
    second, third, fourth = (
        send(1, after(0)),
        send(2, after(1)),
        send(3, after(2), tool_choice={"type": "any"}),
    )
    assert [link(second), link(third)] == [("continued", first.id, None), ("continued", second.id, None)]
    assert link(fourth) == ("rewritten", third.id, ("options_changed",))


def test_a_response_does_not_keep_them():
    agent = Pipeline()
    agent.call({"instructions": "Be brief.", "tools": [LOOK], "input": [ASK]}, response(0, SEVEN))
    row = agent.call({"previous_response_id": "resp_0", "input": [ASK]}, None)
    assert row["lineage.changes"] == ("tools_changed", "instructions_changed")


def test_additional_tools_that_open_the_input_are_tools_and_later_ones_are_items():
    def counts(row):
        return row["count.input_items"], row["count.tool_definitions"], row["count.instruction_chars"]

    agent = Pipeline()
    usual, opening = (
        agent.call(body, None) for body in ({"tools": [LOOK], "input": [ASK]}, {"input": [ADDED, ASK]})
    )
    assert counts(opening) == (1, 1, 0)
    assert opening["replay.render_digest"] == usual["replay.render_digest"]
    assert counts(agent.call({"input": [ASK, ADDED]}, None)) == (2, 0, 0)
    assert counts(agent.call({"input": [ADDED, ASK], "previous_response_id": "resp_9"}, None))[:2] == (2, 0)


def test_a_library_that_records_the_body_gives_the_same_tools():
    body = {"model": "gpt-5", "input": [ADDED, ASK, SEVEN, ASK, SEVEN, ASK]}
    recorded = {"openinference.span.kind": "LLM", "input.value": json.dumps(body)}
    recorded["input.mime_type"] = "application/json"
    row = Pipeline().span(recorded, "openinference.instrumentation.openai")
    assert row["fingerprint.conversation"] == Pipeline().call(body, None)["fingerprint.conversation"]


def test_the_server_keeps_tools_that_came_as_input():
    agent = Pipeline()
    first = agent.call({"input": [ADDED, ASK]}, response(0, SEVEN))
    assert link(agent.call({"previous_response_id": "resp_0", "input": [ASK]}, None)) == (
        "continued",
        first.id,
        None,
    )


def test_a_message_from_another_agent_is_input():
    message = {"type": "agent_message", "author": "/root", "recipient": "/root/a", "content": "Count them."}
    agent = Pipeline()
    first = agent.call({"input": [message]}, response(0, SEVEN))
    row = agent.call({"input": [message, SEVEN, message]}, None)
    assert (row["status"], link(row)) == ("ok", ("continued", first.id, None))


@pytest.mark.parametrize("empty", [{}, {"input": []}])
def test_a_warm_up_is_no_parent(empty):
    def after_a_warm_up(number, *entries):
        warm_up = agent.call({"instructions": "Be brief.", "generate": False} | empty, response(number))
        assert warm_up["status"] == "ok"
        request = {
            "instructions": "Be brief.",
            "previous_response_id": f"resp_{number}",
            "input": list(entries),
        }
        return agent.call(request, response(number + 1, SEVEN))

    agent = Pipeline()
    first = after_a_warm_up(0, ASK)
    assert link(first) == ("root", None, None)
    assert link(after_a_warm_up(2, ASK, SEVEN, ASK)) == ("continued", first.id, None)


@pytest.mark.parametrize("way", ["previous_response_id", "conversation"])
def test_a_streak_runs_through_the_history_that_the_server_holds(way):
    agent, streaks = Pipeline(), []
    for number, name in enumerate(["look"] * 6 + ["count", "look"]):
        held = "conv_1" if way == "conversation" else number and f"resp_{number - 1}"
        output = {"type": "function_call_output", "call_id": f"c{number - 1}", "output": "None."}
        made = {"type": "function_call", "call_id": f"c{number}", "name": name, "arguments": "{}"}
        row = agent.call({"input": [output if number else ASK], way: held or None}, response(number, made))
        streaks.append(row["count.tool_call_streak"])
    assert streaks == [1, 2, 3, 4, 5, 6, 1, 1]
