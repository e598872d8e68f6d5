import pytest
from opentelemetry.sdk.trace import SpanLimits

from tests.readers.spans import ANSWER, HISTORY, QUESTION, TURN, assert_incomplete, fingerprints, raw, read


def message(role, *content, **meta):
    return {"role": role, "meta": meta, "name": None, "content": list(content)}


CALL = {"tool_name": "find", "arguments": {"number": 7}, "id": "call_1", "extra": None}
ASKED = message("user", {"text": "Where is my parcel?"})
CALLED = message("assistant", {"text": "Let me look."}, {"tool_call": CALL}, model="m")
RESULT = message("tool", {"tool_call_result": {"result": "In the van.", "origin": CALL, "error": False}})
ANSWERED = message("assistant", {"text": "On its way."}, model="m")
TOOL = {"type": "haystack.tools.tool.Tool", "data": {"name": "find", "parameters": {}, "function": "a.b"}}


def step(messages, reply=None, limits=None, **others):
    attributes = {"haystack.agent.step.llm.input": {"messages": messages, **others}}
    if reply:
        attributes["haystack.agent.step.llm.output"] = {"replies": [reply]}
    return read("my_application", attributes, "haystack.agent.step.llm", limits)


def component(kind):
    attributes = {
        "haystack.component.type": kind,
        "haystack.component.input": {"messages": [ASKED, CALLED, RESULT]},
        "haystack.component.output": {"replies": [ANSWERED]},
    }
    return read("haystack", attributes, "haystack.component.run")


def test_an_agents_step_and_a_chat_generator_give_the_raw_digests():
    assert fingerprints(step([ASKED, CALLED, RESULT], ANSWERED)) == raw(HISTORY, ANSWER)
    assert fingerprints(component("OpenAIChatGenerator")) == raw(HISTORY, ANSWER)


def test_with_a_streams_callback_the_input_is_read_from_its_repr():
    asked = "ChatMessage(_role=<ChatRole.USER: 'user'>, _content=[TextContent(text='Where is my parcel?')])"
    given = f"{{'messages': [{asked}], 'streaming_callback': <function run.<locals>.<lambda> at 0x7f13>}}"
    row = read("haystack", {"haystack.agent.step.llm.input": given}, "haystack.agent.step.llm")
    assert fingerprints(row) == raw([QUESTION])


def test_an_agent_in_a_pipeline_is_no_call():
    assert "status" not in component("Agent")


def test_under_responses_a_call_has_its_own_id_and_not_its_items():
    call = {**CALL, "id": "item_1", "extra": {"call_id": "call_1"}}
    reply = message("assistant", {"text": "Let me look."}, {"tool_call": call})
    assert fingerprints(step([ASKED], reply)) == raw([QUESTION], TURN)


def test_tools_count_alike_in_a_toolset_and_whatever_function_runs_them():
    moved = {**TOOL, "data": {**TOOL["data"], "function": "c.d"}}
    toolset = {"type": "haystack.tools.toolset.Toolset", "data": {"tools": [moved]}}
    assert (
        len({step([ASKED], tools=tools)["replay.tools_digest"] for tools in ([TOOL], toolset, [toolset])})
        == 1
    )


def test_a_call_without_a_reply_has_not_changed_its_model():
    history = [ASKED, CALLED, RESULT]
    assert step(history)["replay.render_digest"] == step(history, ANSWERED)["replay.render_digest"]


@pytest.mark.parametrize(
    "usage",
    [
        {"prompt_tokens": 1500, "prompt_tokens_details": {"cached_tokens": 1024}},
        {"input_tokens": 1500, "input_tokens_details": {"cached_tokens": 1024}},
        {"prompt_tokens": 76, "cache_read_input_tokens": 1024, "cache_creation_input_tokens": 400},
    ],
)
def test_the_usage_outlives_the_reply(usage):
    found = step([ASKED], message("assistant", {"text": "On its way."}, usage=usage)).span.attributes
    assert (found["gen_ai.usage.input_tokens"], found["gen_ai.usage.cache_read.input_tokens"]) == (1500, 1024)


def test_an_image_and_cut_messages_are_incomplete():
    assert_incomplete(step([message("user", {"image": {"base64_image": "Base64 string (9 characters)"}})]))
    assert_incomplete(step([ASKED], limits=SpanLimits(max_span_attribute_length=60)))


def test_without_content_tracing_the_warning_names_its_switch(caplog):
    assert read("haystack", {}, "haystack.agent.step.llm")["status"] == "no_content"
    assert "HAYSTACK_CONTENT_TRACING_ENABLED" in caplog.text
