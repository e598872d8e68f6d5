import pytest
from opentelemetry.sdk.trace import SpanLimits

from tests.readers.spans import ANSWER, HISTORY, QUESTION, assert_incomplete, fingerprints, raw, read


def generation(limits=None, **fields):
    attributes = {f"langfuse.observation.{key}": value for key, value in fields.items()}
    return read("langfuse-sdk", {"langfuse.observation.type": "generation", **attributes}, limits=limits)


@pytest.mark.parametrize("request_", [HISTORY, {"tools": [], "messages": HISTORY}])
@pytest.mark.parametrize("reply", [ANSWER, ANSWER["content"]])
def test_each_form_gives_the_raw_digests(request_, reply):
    assert fingerprints(generation(input=request_, output=reply)) == raw(HISTORY, ANSWER)


def test_a_streamed_reply_in_json_is_text():
    text = '{"type": "parcel", "id": 7}'
    row = generation(input=QUESTION["content"], output=text)
    assert fingerprints(row) == raw([QUESTION], {"role": "assistant", "content": text})


def test_a_stream_that_never_ended_has_no_reply():
    assert fingerprints(generation(input=HISTORY, output="On i", completion_start_time="0")) == raw(HISTORY)


def test_uploaded_media_and_cut_text_are_incomplete():
    image = {"type": "image_url", "image_url": {"url": "@@@langfuseMedia:type=image/png|id=1@@@"}}
    assert_incomplete(generation(input=[{"role": "user", "content": [image]}]))
    assert_incomplete(generation(SpanLimits(max_span_attribute_length=18), input=QUESTION["content"]))


def test_an_input_of_the_applications_own_making_is_no_error():
    assert generation(input={"topic": "parcel"}, output="van")["status"] == "no_content"
