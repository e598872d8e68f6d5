"""Microsoft Agent Framework, by its spans alone. tests/matrix runs the real library."""

import json

from tests.readers.spans import QUESTION, TURN, fingerprints, raw, read, rows
from tests.tracing import Pipeline

SCOPE = "agent_framework"
CALL = {"type": "tool_call", "id": "call_1", "name": "find", "arguments": '{"number": 7}'}
FIRST = {
    "gen_ai.operation.name": "chat",
    "gen_ai.response.id": "resp_1",
    "gen_ai.input.messages": json.dumps(
        [{"role": "user", "parts": [{"type": "text", "content": "Where is my parcel?"}]}]
    ),
    "gen_ai.output.messages": json.dumps(
        [
            {"role": "assistant", "parts": [{"type": "text", "content": "Let me look."}]},
            {"role": "assistant", "parts": [CALL], "finish_reason": "tool_call"},
        ]
    ),
}
RESULT = [{"role": "tool", "parts": [{"type": "tool_call_response", "id": "call_1", "response": "Here."}]}]


def following(conversation_id):
    return {
        "gen_ai.operation.name": "chat",
        "gen_ai.conversation.id": conversation_id,
        "gen_ai.input.messages": json.dumps(RESULT),
    }


def test_its_output_messages_are_one_choice():
    assert fingerprints(read(SCOPE, FIRST)) == raw([QUESTION], TURN)


def test_a_response_id_is_not_taken_for_a_conversation():
    pipeline = Pipeline()
    pipeline.span(FIRST, SCOPE)
    agent = {"gen_ai.operation.name": "invoke_agent", "gen_ai.conversation.id": "resp_1"}
    with pipeline.provider.get_tracer(SCOPE).start_as_current_span("agent", attributes=agent):
        pipeline.span(following("resp_1"), SCOPE)
    first, second = rows(pipeline)
    assert (second["lineage.status"], second.parent) == ("continued", first.id)
    assert second.span.attributes["gen_ai.request.previous_response.id"] == "resp_1"
    assert "gen_ai.conversation.id" not in second.span.attributes


def test_a_call_in_a_conversation_that_the_server_keeps_is_no_root():
    row = read(SCOPE, following("conv_1"))
    assert (row["lineage.status"], row.span.attributes["gen_ai.conversation.id"]) == ("unknown", "conv_1")
