import pytest
from opentelemetry.sdk.trace import SpanLimits

from tests.readers.spans import ANSWER, HISTORY, assert_incomplete, completion, fingerprints, raw, read

CLIENT, FRAMEWORK = "openinference.instrumentation.openai", "openinference.instrumentation.langchain"
KIND = {"openinference.span.kind": "LLM"}
FLATTENED = {
    **KIND,
    "llm.input_messages.0.message.role": "user",
    "llm.input_messages.0.message.content": "Where is my parcel?",
    "llm.input_messages.1.message.role": "assistant",
    "llm.input_messages.1.message.contents.0.message_content.type": "text",
    "llm.input_messages.1.message.contents.0.message_content.text": "Let me look.",
    "llm.input_messages.1.message.tool_calls.0.tool_call.id": "call_1",
    "llm.input_messages.1.message.tool_calls.0.tool_call.function.name": "find",
    "llm.input_messages.1.message.tool_calls.0.tool_call.function.arguments": '{"number": 7}',
    "llm.input_messages.2.message.role": "tool",
    "llm.input_messages.2.message.tool_call_id": "call_1",
    "llm.input_messages.2.message.content": "In the van.",
    "llm.output_messages.0.message.role": "assistant",
    "llm.output_messages.0.message.content": "On its way.",
}


def test_flattened_messages_give_the_raw_digests():
    assert fingerprints(read(FRAMEWORK, FLATTENED)) == raw(HISTORY, ANSWER)


def test_a_clients_own_bodies_are_read_however_many_other_attributes_were_dropped():
    bodies = {**KIND, "input.value": {"messages": HISTORY}, "output.value": completion(ANSWER)}
    # Some releases of the SDK drop the oldest attributes, and others the newest.
    padding = {f"llm.padding.{number}": number for number in range(5)}
    rows = [
        read(CLIENT, fields, limits=SpanLimits(max_span_attributes=4))
        for fields in (bodies | padding, padding | bodies)
    ]
    assert raw(HISTORY, ANSWER) in map(fingerprints, rows)


@pytest.mark.parametrize(
    "damage",
    [
        {"llm.input_messages.0.message.content": "__REDACTED__"},
        {"llm.input_messages.4.message.role": "user"},
        {"llm.input_messages.1.message.contents.1.message_content.type": "image"},
    ],
    ids=["masked", "a gap", "a hidden image"],
)
def test_damaged_messages_are_incomplete(damage):
    assert_incomplete(read(FRAMEWORK, FLATTENED | damage))


def test_a_flattened_value_at_the_length_limit_is_incomplete():
    assert_incomplete(read(FRAMEWORK, FLATTENED, limits=SpanLimits(max_span_attribute_length=15)))


def test_an_abandoned_stream_has_no_reply():
    bodies = {"input.value": {"messages": HISTORY}, "output.value": {"choices": [{"message": ANSWER}]}}
    assert fingerprints(read(CLIENT, KIND | bodies)) == raw(HISTORY)
    assert fingerprints(read(FRAMEWORK, FLATTENED | {"llm.invocation_parameters": {"stream": True}})) == raw(
        HISTORY
    )


def test_a_text_completion_is_no_error():
    bodies = {"input.value": {"prompt": "parcel"}, "output.value": {"choices": [{"text": "van"}]}}
    assert read(CLIENT, KIND | bodies)["status"] == "no_content"


def test_a_chain_is_no_call():
    assert "status" not in read(FRAMEWORK, FLATTENED | {"openinference.span.kind": "CHAIN"})
