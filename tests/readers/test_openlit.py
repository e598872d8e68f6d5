"""OpenLIT, by its spans alone. tests/matrix runs the real library."""

import pytest

from tests.readers.spans import ANSWER, QUESTION, assert_incomplete, fingerprints, raw, read

SYSTEM = {"role": "system", "content": "Be brief."}


def parts(message):
    return {"role": message["role"], "parts": [{"type": "text", "content": message["content"]}]}


def result(response):
    return {"role": "tool", "parts": [{"type": "tool_call_response", "id": "call_1", "response": response}]}


def recorded(*later, **more):
    attributes = {
        "gen_ai.operation.name": "chat",
        "gen_ai.system_instructions": parts(SYSTEM)["parts"],
        "gen_ai.input.messages": [parts(SYSTEM), parts(QUESTION), *later],
        "gen_ai.output.messages": [{**parts(ANSWER), "finish_reason": "stop"}],
        "gen_ai.response.finish_reasons": ("stop",),
    }
    return read("openlit.instrumentation.groq", attributes | more)


def test_the_system_prompt_counts_once():
    assert fingerprints(recorded()) == raw([SYSTEM, QUESTION], ANSWER)


@pytest.mark.parametrize(
    "more", [{"gen_ai.response.finish_reasons": ("",)}, {"gen_ai.request.choice.count": 2}]
)
def test_an_unfinished_or_joined_reply_is_not_digested(more):
    assert fingerprints(recorded(**more)) == raw([SYSTEM, QUESTION])


def test_what_it_left_out_makes_a_call_incomplete():
    call = {"role": "assistant", "parts": [{"type": "tool_call", "id": "call_1", "name": "find"}]}
    assert recorded(call, result("In the van."))["status"] == "ok"
    assert_incomplete(recorded(result("In the van.")))
    assert_incomplete(recorded(call, result(str([{"type": "text", "text": "In the van."}]))))
    assert_incomplete(recorded(**{"openai.api.type": "responses"}))
