"""Gemini's Interactions API, through the real client."""

import base64
import json
import typing

import pytest
from google.genai import interactions

from otel_capture import conversation_digest, render_options_digest, replay_context
from tests.calls.dialects.clients import answering, gemini_client, has_reply, outcome, usage
from tests.conversations import CHAT, STORY, TOOLS
from tests.matrix.stand_in.pieces import pieces
from tests.tracing import Pipeline

USAGE = {
    "total_input_tokens": 9,
    "total_output_tokens": 2,
    "total_thought_tokens": 3,
    "total_cached_tokens": 4,
}


def steps(say):
    if say.role == "tool":
        return [{"type": "function_result", "call_id": say.call_id, "name": "any", "result": say.payload}]
    content = [{"type": "text", "text": say.text}]
    if say.image:
        content.append(
            {"type": "image", "mime_type": "image/png", "data": base64.b64encode(say.image).decode()}
        )
    thought = {"type": "thought", "summary": [{"type": "text", "text": say.reasoning}], "signature": "c2ln"}
    return [
        *([thought] if say.reasoning else []),
        {"type": "user_input" if say.role == "user" else "model_output", "content": content},
        *(
            {"type": "function_call", "id": id, "name": name, "arguments": args}
            for id, name, args in say.calls
        ),
    ]


def request(says):
    return {
        "model": "m",
        "system_instruction": says[0].text,
        "input": [step for say in says[1:] for step in steps(say)],
        "tools": [{"type": "function", "name": name, "parameters": schema} for name, schema in TOOLS],
    }


def reply(say):
    return {"id": "i1", "model": "m", "status": "requires_action", "steps": steps(say), "usage": USAGE}


def stream(whole):
    head = {key: whole[key] for key in ("id", "model")}
    yield {"event_type": "interaction.created", "interaction": {**head, "status": "in_progress"}}
    for index, step in enumerate(whole["steps"]):
        start = {"type": step["type"]}
        if step["type"] == "function_call":
            start = {**step, "arguments": {}}
            deltas = [
                {"type": "arguments_delta", "arguments": p} for p in pieces(json.dumps(step["arguments"]))
            ]
        elif step["type"] == "thought":
            texts = [{"type": "text", "text": p} for p in pieces(step["summary"][0]["text"])]
            deltas = [{"type": "thought_summary", "content": text} for text in texts]
            deltas.append({"type": "thought_signature", "signature": step["signature"]})
        else:
            deltas = [{"type": "text", "text": p} for p in pieces(step["content"][0]["text"])]
        yield {"event_type": "step.start", "index": index, "step": start}
        yield from ({"event_type": "step.delta", "index": index, "delta": delta} for delta in deltas)
        yield {"event_type": "step.stop", "index": index}
    ending = {**head, "status": whole["status"], "usage": USAGE}
    yield {"event_type": "interaction.completed", "interaction": ending}


def test_a_conversation_has_the_digests_that_it_has_in_chat():
    assert conversation_digest(request(STORY)) == conversation_digest(CHAT.request(STORY))
    assert render_options_digest(request(STORY)) == render_options_digest(
        {"model": "m", **CHAT.request(STORY, TOOLS)}
    )


def test_the_clients_object_and_its_stream_equal_the_body():
    first, body = request(STORY[:2]), reply(STORY[2])
    with answering(body) as (url, _), gemini_client(url) as client:
        whole = client.interactions.create(**first)
    with answering(list(stream(body))) as (url, _), gemini_client(url) as client:
        events = list(client.interactions.create(**first, stream=True))
    found = outcome(first, body)
    assert found == outcome(first, whole) == outcome(first, events)
    assert not has_reply(outcome(first, events[:-1]))
    assert found["gen_ai.provider.name"] == "gcp.gen_ai"
    assert list(usage(found).values()) == [9, 5, 3, 4]

    pipeline, results = Pipeline(), [*steps(STORY[3]), *steps(STORY[4])]
    parent = pipeline.call(first, events)
    child = pipeline.call({**first, "input": [*first["input"], *whole.steps, *results]}, None)
    assert (child.parent, child["lineage.status"], child["lineage.echo"]) == (parent.id, "continued", "exact")


@pytest.mark.parametrize(
    ("instructions", "status"), [(STORY[0].text, "continued"), ("It is 9:01.", "rewritten")]
)
def test_a_call_follows_its_previous_interaction(instructions, status):
    pipeline, first = Pipeline(), request(STORY[:2])
    parent = pipeline.call(first, reply(STORY[2]))
    changed = {"previous_interaction_id": "i1", "input": steps(STORY[3]), "system_instruction": instructions}
    child = pipeline.call(first | changed, None)
    assert (child.parent, child["lineage.status"]) == (parent.id, status)


@pytest.mark.parametrize(
    "content", ["Hi", {"type": "text", "text": "Hi"}, [{"text": "Hi"}], [interactions.TextContent(text="Hi")]]
)
def test_bare_content_is_one_user_item(content):
    assert conversation_digest({"input": content}) == conversation_digest([{"role": "user", "content": "Hi"}])


@pytest.mark.parametrize(
    "more", [{"agent": {"name": "a"}}, {"system_instruction": None}, {"instructions": "x", "agent": "a"}]
)
def test_a_responses_request_with_a_gateways_field_stays_one(more):
    span = Pipeline().call({"input": "Hi", "extra_body": more}, None).span
    assert span.attributes["gen_ai.provider.name"] == "openai"


def test_the_thinking_level_shapes_the_prompt_and_a_seed_does_not():
    low, high, seeded = (
        render_options_digest({"input": "Hi", "generation_config": config})
        for config in (
            {"thinking_level": "low"},
            {"thinking_level": "high"},
            {"thinking_level": "low", "seed": 1},
        )
    )
    assert seeded == low != high


def test_every_kind_of_step_is_known():
    union = typing.get_args(interactions.Step)[0]
    kinds = {step.model_fields["type"].default for step in typing.get_args(union)} - {"UNKNOWN"}
    assert len(kinds) > 20
    for kind in kinds:
        assert len(replay_context([{"type": kind}]).roles) == 1
