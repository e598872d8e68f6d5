import pytest

from tests.readers.spans import CALL, HISTORY, QUESTION, TURN, assert_incomplete, fingerprints, raw, read


def recorded(message):
    fields = {key: value for key, value in message.items() if key != "content"}
    return {**fields, "parts": [{"type": "text", "content": message["content"]}]}


def span(messages):
    return {
        "llm.request.type": "acompletion",
        "gen_ai.operation.name": "acompletion",
        "litellm.call_id": "1",
        "gen_ai.input.messages": list(map(recorded, messages)),
        "gen_ai.output.messages": [{**recorded({"content": TURN["content"]}), "finish_reason": "tool_calls"}],
        **{f"gen_ai.completion.0.function_call.{key}": value for key, value in CALL["function"].items()},
    }


def test_a_replys_tool_calls_have_no_ids_and_still_join():
    expected = raw(HISTORY, TURN)
    del expected["fingerprint.next_assistant"]
    assert fingerprints(read("litellm", span(HISTORY))) == expected


def test_on_the_applications_span_tool_calls_may_be_stale():
    row = read("application", span(HISTORY))
    assert (row["status"], fingerprints(row)) == ("incomplete", raw(HISTORY))


@pytest.mark.parametrize("content", ["redacted-by-litellm", ""], ids=["masked", "an item of Responses"])
def test_content_that_it_replaced_is_incomplete(content):
    assert_incomplete(read("litellm", span([QUESTION, {"role": "user", "content": content}])))


def test_the_cache_figures_come_from_the_repr_of_the_usage():
    usage = {"prompt_tokens_details": {"cached_tokens": 1152}, "cache_creation_input_tokens": 0}
    found = read("litellm", {**span([QUESTION]), "metadata.usage_object": repr(usage)}).span.attributes
    assert found["gen_ai.usage.cache_read.input_tokens"] == 1152
    assert found["gen_ai.usage.cache_write.input_tokens"] == 0
