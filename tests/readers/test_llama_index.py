"""OpenInference on LlamaIndex."""

import pytest

from tests.readers.spans import ANSWER, QUESTION, assert_incomplete, fingerprints, raw, read, rows
from tests.tracing import Pipeline

SCOPE = "openinference.instrumentation.llama_index"
LLM = {"openinference.span.kind": "LLM"}
CHAT = LLM | {
    "llm.input_messages.0.message.role": "user",
    "llm.input_messages.0.message.content": QUESTION["content"],
    "llm.output_messages.0.message.role": "assistant",
    # The first block was reasoning.
    "llm.output_messages.0.message.contents.1.message_content.type": "text",
    "llm.output_messages.0.message.contents.1.message_content.text": ANSWER["content"],
}
COMPLETION = LLM | {"llm.prompts": (QUESTION["content"],), "output.value": ANSWER["content"]}


@pytest.mark.parametrize("name", ["OpenAI._prepare_chat_with_tools", "OpenAI.predict", "StructuredLLM.chat"])
def test_a_helper_is_no_call(name):
    assert "status" not in read(SCOPE, CHAT, name)


@pytest.mark.parametrize(
    ("name", "attributes"), [("OpenAI.astream_chat", CHAT), ("Ollama.complete", COMPLETION)]
)
def test_a_chat_and_a_completion_are_read(name, attributes):
    assert fingerprints(read(SCOPE, attributes, name)) == raw([QUESTION], ANSWER)


def test_a_method_that_calls_its_base_is_one_row():
    pipeline = Pipeline()
    inside = pipeline.provider.get_tracer(SCOPE).start_as_current_span
    with inside("OpenAILike.chat", attributes=LLM), inside("OpenAI.chat", attributes=CHAT):
        pass
    assert [row["status"] for row in rows(pipeline)] == ["ok"]


def test_a_document_that_the_messages_leave_out_makes_a_call_incomplete():
    printed = {"messages": ["ChatMessage(blocks=[DocumentBlock(block_type='document')])"]}
    assert_incomplete(read(SCOPE, CHAT | {"input.value": printed}, "OpenAI.chat"))
