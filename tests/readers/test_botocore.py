"""The botocore instrumentation, by its events alone. tests/matrix runs the real library."""

import json

from tests.readers.spans import ANSWER, CALL, HISTORY, QUESTION, fingerprints, raw
from tests.tracing import Pipeline

USE = {"toolUse": {"toolUseId": "call_1", "name": "find", "input": {"number": 7}}}
PAYLOAD = [{"text": "In the van."}]
ASKED = ("user.message", {"content": [{"text": "Where is my parcel?"}]})


def logged(*events):
    events = [(f"gen_ai.{name}", {"gen_ai.event.content": json.dumps(body)}) for name, body in events]
    scope = "opentelemetry.instrumentation.botocore.bedrock-runtime"
    return Pipeline().span({"gen_ai.operation.name": "chat"}, scope, events)


def test_calls_and_results_that_are_logged_twice_count_once():
    row = logged(
        ASKED,
        ("assistant.message", {"content": [{"text": "Let me look."}, USE], "tool_calls": [CALL]}),
        ("tool.message", {"id": "call_1", "content": PAYLOAD}),
        ("user.message", {"content": [{"toolResult": {"toolUseId": "call_1", "content": PAYLOAD}}]}),
        ("choice", {"finish_reason": "end_turn", "message": {"content": [{"text": "On its way."}]}}),
    )
    assert (fingerprints(row), row["count.input_items"]) == (raw(HISTORY, ANSWER), 3)


def test_a_reply_that_may_have_lost_its_text_is_not_digested():
    row = logged(ASKED, ("choice", {"finish_reason": "tool_use", "message": {"tool_calls": [CALL]}}))
    assert fingerprints(row) == raw([QUESTION])


def test_records_without_content_are_no_content():
    row = logged(("user.message", {}), ("assistant.message", {"tool_calls": [CALL]}))
    assert row["status"] == "no_content"
