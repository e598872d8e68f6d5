import json

import pytest

from tests.readers.spans import ANSWER, HISTORY, QUESTION, TURN, assert_incomplete, fingerprints, raw, read

SCOPE = "opentelemetry.instrumentation.openai.v1"
FLATTENED = {
    "llm.request.type": "chat",
    "gen_ai.prompt.0.role": "user",
    "gen_ai.prompt.0.content": [{"type": "text", "text": "Where is my parcel?"}],
    "gen_ai.prompt.1.role": "assistant",
    "gen_ai.prompt.1.content": "Let me look.",
    "gen_ai.prompt.1.tool_calls.0.id": "call_1",
    "gen_ai.prompt.1.tool_calls.0.name": "find",
    "gen_ai.prompt.1.tool_calls.0.arguments": {"number": 7},
    "gen_ai.prompt.2.role": "tool",
    "gen_ai.prompt.2.tool_call_id": "call_1",
    "gen_ai.prompt.2.content": "In the van.",
    "gen_ai.completion.0.role": "assistant",
    "gen_ai.completion.0.content": "On its way.",
    "gen_ai.completion.0.finish_reason": "stop",
}


def conventional(*turn_parts):
    result = {"type": "tool_call_response", "id": "call_1", "response": "In the van."}
    return [
        {"role": "user", "parts": [{"type": "text", "content": QUESTION["content"]}]},
        {"role": "assistant", "parts": [{"type": "text", "content": TURN["content"]}, *turn_parts]},
        {"role": "tool", "parts": [result]},
    ]


def call(call_id):
    return {"type": "tool_call", "id": call_id, "name": "find", "arguments": {"number": 7}}


def test_flattened_messages_give_the_raw_digests():
    assert fingerprints(read(SCOPE, FLATTENED)) == raw(HISTORY, ANSWER)


def test_json_that_a_user_wrote_stays_text():
    text = '[{"type":"text","text":"parcel"}]'
    row = read(SCOPE, {"gen_ai.prompt.0.role": "user", "gen_ai.prompt.0.content": text})
    assert fingerprints(row) == raw([{"role": "user", "content": text}])


@pytest.mark.parametrize(
    "damage",
    [{"gen_ai.prompt.3.role": "user"}, {"gen_ai.prompt.2.content": [{"type": "text", "text": "van"}]}],
    ids=["no content", "blocks or their text"],
)
def test_a_message_in_doubt_is_incomplete(damage):
    assert_incomplete(read(SCOPE, FLATTENED | damage))


def test_a_call_recorded_under_its_items_id_gets_the_id_of_its_result():
    attributes = {"gen_ai.operation.name": "chat", "gen_ai.input.messages": conventional(call("fc_9"))}
    assert fingerprints(read(SCOPE, attributes, "openai.response")) == raw(HISTORY)
    attributes["gen_ai.input.messages"].pop()
    assert_incomplete(read(SCOPE, attributes, "openai.response"))


def test_a_block_that_langchains_instrumentation_dumped_is_no_text():
    dumped = {"type": "text", "content": json.dumps({"type": "tool_use", "id": "call_1"})}
    attributes = {
        "gen_ai.operation.name": "chat",
        "gen_ai.input.messages": conventional(dumped, call("call_1")),
    }
    assert fingerprints(read("opentelemetry.instrumentation.langchain", attributes)) == raw(HISTORY)


def test_a_reply_without_its_request_is_incomplete():
    assert_incomplete(read(SCOPE, {"gen_ai.operation.name": "chat", "gen_ai.output.messages": []}))
