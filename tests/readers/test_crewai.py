import pytest

from tests.readers.spans import ANSWER, CALL, QUESTION, RESULT, assert_incomplete, fingerprints, raw, read

TURN = {"role": "assistant", "content": None, "tool_calls": [CALL]}
# As CrewAI records it.
RECORDED = {**TURN, "tool_calls": [{**CALL, "function": {k: repr(v) for k, v in CALL["function"].items()}}]}


def call(**sides):
    attributes = {"openinference.span.kind": "LLM"}
    for side, value in sides.items():
        mime_type = "text/plain" if isinstance(value, str) else "application/json"
        attributes |= {f"{side}.value": value, f"{side}.mime_type": mime_type}
    return read("openinference.instrumentation.crewai._event_listener", attributes)


@pytest.mark.parametrize("turn", [RECORDED, TURN])
def test_a_tool_call_in_the_history_gives_the_raw_digests(turn):
    row = call(input=[QUESTION, turn, RESULT], output=ANSWER["content"])
    assert fingerprints(row) == raw([QUESTION, TURN, RESULT], ANSWER)


def test_a_reply_of_tool_calls_gives_the_raw_digests():
    assert fingerprints(call(input=QUESTION["content"], output=[CALL])) == raw([QUESTION], TURN)


@pytest.mark.parametrize("output", [{"status": "on its way"}, [{"status": "on its way"}], []])
def test_an_object_that_was_parsed_from_the_reply_is_no_reply(output):
    assert fingerprints(call(input=[QUESTION], output=output)) == raw([QUESTION])


def test_a_hidden_input_is_incomplete():
    assert_incomplete(call(input="__REDACTED__"))
