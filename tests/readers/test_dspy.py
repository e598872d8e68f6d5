import json

import pytest
from opentelemetry.sdk.trace import SpanLimits

from tests.readers.spans import ANSWER, HISTORY, QUESTION, TURN, assert_incomplete, fingerprints, raw, read


def text(words):
    return f"TextPart(text={words!r}, continuation=(), type='text')"


def message(role, *parts):
    return f"Message(role={role!r}, parts=({', '.join(parts)},), continuation=())"


ASKED = message("user", text("Where is my parcel?"))
CALL = "ToolCallPart(id='call_1', name='find', input={'number': 7}, continuation=(), type='tool_call')"
CALLED = message("assistant", text("Let me look."), CALL)
RESULT = f"ToolResultPart(id='call_1', content=({text('In the van.')},), is_error=False, type='tool_result')"
USAGE = "Usage(input_tokens=1500, output_tokens=9, cache_read_tokens=1024, cache_write_tokens=None)"


def call(messages, reply="text='On its way.'", limits=None, **others):
    prompt = f"Request(model='openai/m', messages=({', '.join(messages)},), system=None, tools=())"
    response = f"Response(\n    {reply},\n    usage={USAGE},\n    provider_data=<dict: 11 keys>,\n)"
    attributes = {
        "openinference.span.kind": "LLM",
        "input.value": {"prompt": prompt, "cache": None},
        "output.value": json.dumps(response),
    }
    return read("openinference.instrumentation.dspy", attributes | others, "LM.__call__", limits)


def test_a_request_and_either_form_of_response_give_the_raw_digests():
    assert fingerprints(call([ASKED, CALLED, message("tool", RESULT)])) == raw(HISTORY, ANSWER)
    assert fingerprints(call([ASKED], f"message={CALLED}")) == raw([QUESTION], TURN)


def test_the_usage_outlives_the_response():
    usage = {key: value for key, value in call([ASKED]).span.attributes.items() if ".usage." in key}
    assert usage == {
        "gen_ai.usage.input_tokens": 1500,
        "gen_ai.usage.output_tokens": 9,
        "gen_ai.usage.cache_read.input_tokens": 1024,
    }


def test_media_and_a_cut_request_are_incomplete():
    assert_incomplete(call([message("user", "ImagePart(media_type='image/png', data='<base64: 9 chars>')")]))
    assert_incomplete(call([ASKED], limits=SpanLimits(max_span_attribute_length=120)))


@pytest.mark.parametrize("output", ["__REDACTED__", "\"Response(\\n    text='On i"])
def test_a_hidden_or_cut_response_leaves_the_requests_digests(output):
    row = call([ASKED], **{"output.value": output})
    assert (row["status"], fingerprints(row)) == ("incomplete", raw([QUESTION]))
