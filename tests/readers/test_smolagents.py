"""OpenInference on smolagents."""

from tests.readers.spans import ANSWER, QUESTION, assert_incomplete, fingerprints, raw, read

SCOPE = "openinference.instrumentation.smolagents"
MEMORY = [
    ("user", QUESTION["content"]),
    ("assistant", "Let me look."),
    ("tool-call", "Calling tools:\n[]"),
    ("tool-response", "Observation:\nIn the van."),
]
ATTRIBUTES = {"openinference.span.kind": "LLM"} | {
    f"llm.input_messages.{index}.message.{key}": value
    for index, (role, text) in enumerate(MEMORY)
    for key, value in {
        "role": role,
        "contents.0.message_content.type": "text",
        "contents.0.message_content.text": text,
    }.items()
}


def test_the_memory_is_read_as_the_model_gets_it():
    sent = [
        QUESTION,
        {"role": "assistant", "content": "Let me look.\nCalling tools:\n[]"},
        {"role": "user", "content": "Observation:\nIn the van."},
    ]
    row = read(SCOPE, ATTRIBUTES | {"output.value": {**ANSWER, "tool_calls": None, "raw": "..."}})
    assert fingerprints(row) == raw(sent, ANSWER)


def test_a_failed_call_does_not_seem_to_have_dropped_its_tools():
    failed = {"error.type": "Timeout", "input.value": {"tools_to_call_from": ["<Tool>"]}}
    assert_incomplete(read(SCOPE, ATTRIBUTES | failed))
