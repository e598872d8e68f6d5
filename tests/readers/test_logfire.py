from tests.readers.spans import HISTORY, QUESTION, TURN, fingerprints, raw, read

REQUEST = {
    "gen_ai.operation.name": "chat",
    "gen_ai.input.messages": [{"role": "user", "parts": [{"type": "text", "content": QUESTION["content"]}]}],
}
ITEMS = [
    {"role": "assistant", "parts": [{"type": "text", "content": TURN["content"]}]},
    {
        "role": "assistant",
        "parts": [{"type": "tool_call", "id": "call_1", "name": "find", "arguments": {"number": 7}}],
    },
]


def test_the_span_that_opens_a_stream_loses_its_text_and_gets_no_row():
    row = read("logfire.openai", {**REQUEST, "logfire.span_type": "span"})
    assert "status" not in row
    assert "parcel" not in row.span.to_json()


def test_the_items_of_a_response_are_one_turn_once_it_has_finished():
    log = {**REQUEST, "logfire.span_type": "log", "gen_ai.output.messages": ITEMS}
    assert fingerprints(read("logfire.openai", log)) == raw([QUESTION])
    log["gen_ai.response.finish_reasons"] = ["tool_calls"]
    assert fingerprints(read("logfire.openai", log)) == raw([QUESTION], TURN)


def test_an_agents_call_is_read_from_the_sdks_span_data():
    name = "Chat completion with {gen_ai.request.model!r}"
    row = read("logfire.openai_agents", {"input": HISTORY, "output": [TURN], "tools": "null"}, name)
    assert fingerprints(row) == raw(HISTORY, TURN)


def test_a_name_stays_only_where_it_is_a_tools():
    tool = read("logfire.openai_agents", {"name": "find"}, "Function: {name}")
    other = read("logfire.openai_agents", {"name": "find"}, "Custom span: {name}")
    assert tool.span.attributes["gen_ai.tool.name"] == "find"
    assert "find" not in other.span.to_json()
