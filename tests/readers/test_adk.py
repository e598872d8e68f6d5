"""Google ADK, under both of its schemas."""

import json

import pytest

from tests.readers.spans import assert_incomplete, fingerprints, read, rows, survives_beside
from tests.tracing import Pipeline

SCOPE = "gcp.vertex.agent"
INNER = {"gen_ai.operation.name": "generate_content", "gen_ai.request.model": "gemini"}
QUESTION = {"role": "user", "parts": [{"text": "Where is my parcel?"}]}
TURN = {"role": "model", "parts": [{"text": "Let me look."}, {"function_call": {"name": "find", "args": {}}}]}
RESULT = {"role": "user", "parts": [{"function_response": {"name": "find", "response": {"in": "van"}}}]}


def on_the_wire(contents, reply=None):
    response = reply and {"candidates": [{"content": reply, "finishReason": "STOP"}]}
    return fingerprints(Pipeline().call({"contents": contents}, response))


def bodies(contents, **response):
    request = {"model": "gemini", "config": {}, "contents": contents}
    response.setdefault("usage_metadata", {"prompt_tokens_details": [{"modality": "TEXT"}]})
    return {f"{SCOPE}.llm_request": json.dumps(request), f"{SCOPE}.llm_response": json.dumps(response)}


def nested(outer, inner):
    pipeline = Pipeline()
    tracer = pipeline.provider.get_tracer(SCOPE)
    agent = {"gen_ai.operation.name": "invoke_agent", "gen_ai.conversation.id": "visit"}
    with tracer.start_as_current_span("invoke_agent", attributes=agent):  # noqa: SIM117
        with tracer.start_as_current_span("call_llm") as span:
            if inner:
                elided = tracer.start_span("generate_content", attributes=inner)
                elided.add_event("gen_ai.user.message", {"content": "<elided>"})
                elided.end()
            span.set_attributes(outer)
    return rows(pipeline)


def test_the_outer_span_is_the_row_and_gets_the_agents_conversation():
    (row,) = nested(bodies([QUESTION], content=TURN), INNER)
    assert (row.span.name, row.span.attributes["gen_ai.conversation.id"]) == ("call_llm", "visit")
    assert fingerprints(row) == on_the_wire([QUESTION], TURN)


def test_the_inner_span_is_the_row_where_it_has_the_messages():
    messages = json.dumps([{"role": "user", "parts": [{"type": "text", "content": "Hi"}]}])
    (row,) = nested(bodies([QUESTION], content=TURN), INNER | {"gen_ai.input.messages": messages})
    assert (row.span.name, row["status"]) == ("generate_content", "ok")


def test_an_answer_from_a_callback_is_no_call():
    assert nested({}, None) == []


def test_with_its_switch_off_there_is_one_row_without_content():
    (row,) = nested({f"{SCOPE}.llm_request": "{}", f"{SCOPE}.llm_response": "{}"}, INNER)
    assert row["status"] == "no_content"


def test_ids_that_it_made_up_are_not_digested():
    call = {"type": "tool_call", "id": "find_1", "name": "find", "arguments": None}
    result = {"type": "tool_call_response", "id": "find_0", "response": {"in": "van"}}
    messages = [
        {"role": "user", "parts": [{"type": "text", "content": "Where is my parcel?"}]},
        {"role": "assistant", "parts": [{"type": "text", "content": "Let me look."}, call]},
        {"role": "user", "parts": [result]},
    ]
    row = read(SCOPE, INNER | {"gen_ai.input.messages": messages})
    assert fingerprints(row) == on_the_wire([QUESTION, TURN, RESULT])
    turn = {**TURN, "parts": [TURN["parts"][0], {"function_call": {"id": "adk-7", "name": "find"}}]}
    row = read(SCOPE, bodies([QUESTION], content=turn), "call_llm")
    assert fingerprints(row) == on_the_wire([QUESTION], TURN)


def test_a_piece_of_a_stream_is_no_reply():
    row = read(SCOPE, bodies([QUESTION], content=TURN, partial=True), "call_llm")
    assert fingerprints(row) == on_the_wire([QUESTION])


def test_tool_calls_alone_may_be_the_end_of_a_stream_unless_it_was_joined():
    turn = {**TURN, "parts": TURN["parts"][1:]}
    assert fingerprints(read(SCOPE, bodies([QUESTION], content=turn), "call_llm")) == on_the_wire([QUESTION])
    joined = read(SCOPE, bodies([QUESTION], content=turn, partial=False), "call_llm")
    assert fingerprints(joined) == on_the_wire([QUESTION], turn)


def test_quotes_of_a_call_that_may_have_lost_media_are_still_removed():
    text = "Where is the parcel that I ordered last week?"
    attributes = bodies([{"role": "user", "parts": [{"text": text}]}], usage_metadata={})
    assert not survives_beside(text, SCOPE, attributes, "call_llm")


@pytest.mark.parametrize(
    "attributes",
    [
        bodies([QUESTION, {"role": "user", "parts": []}]),
        bodies([QUESTION], usage_metadata={"prompt_tokens_details": [{"modality": "IMAGE"}]}),
        bodies([QUESTION], usage_metadata={"prompt_token_count": 300}),
        {f"{SCOPE}.llm_request": "<not serializable>"},
    ],
)
def test_what_it_left_out_makes_a_call_incomplete(attributes):
    assert_incomplete(read(SCOPE, attributes, "call_llm"))


def test_cached_tokens_come_from_the_response():
    row = read(SCOPE, bodies([QUESTION], usage_metadata={"cached_content_token_count": 2048}), "call_llm")
    assert row.span.attributes["gen_ai.usage.cache_read.input_tokens"] == 2048


def test_the_tools_beside_the_messages_go_before_the_spans_bare_ones():
    bare = {"type": "function", "name": "find"}
    details = {
        "gen_ai.input.messages": '[{"role": "user", "parts": [{"type": "text", "content": "Hi"}]}]',
        "gen_ai.tool.definitions": json.dumps([bare | {"parameters": {"type": "object"}}]),
    }
    event = ("gen_ai.client.inference.operation.details", details)
    row = Pipeline().span(INNER | {"gen_ai.tool.definitions": json.dumps([bare])}, SCOPE, [event])
    assert row["replay.tools_digest"] == read(SCOPE, INNER | details)["replay.tools_digest"]
