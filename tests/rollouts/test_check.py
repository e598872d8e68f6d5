"""What the check of token ids puts on a span."""

import json
import random

import httpx
import pytest
from openai import OpenAI
from opentelemetry.sdk.trace import TracerProvider

import otel_capture
from otel_capture.calls import framing, token_ids
from otel_capture.calls.dialects import read_entries
from otel_capture.calls.dialects.dialect import opaque
from otel_capture.testing import recording
from tests.rollouts import stand_in
from tests.rollouts.agents import common_length
from tests.rollouts.calls import chat, chat_call, completion_call, events, post
from tests.tracing import Pipeline

PROMPT = list(range(100, 140))
SAMPLED = list(range(200, 220))


def edited(ids, rng):
    place = rng.choice([0, len(ids) - 1, *(rng.randrange(len(ids)) for _ in range(6))])
    head = ids[:place]
    digits = str(ids[place])
    return rng.choice(
        [
            [*head, ids[place] + 1, *ids[place + 1 :]],
            [*head, 7, *ids[place:]],
            [*head, *ids[place + rng.choice([1, 16, 32]) :]],
            [*head, *ids[place : place + 2][::-1], *ids[place + 2 :]],
            [*head, *ids[place + 16 : place + 32], *ids[place : place + 16], *ids[place + 32 :]],
            [*head, *map(int, digits), *ids[place + 1 :]],  # the same digits, as other ids
            [*head, int(digits + "0"), *ids[place + 1 :]],
        ]
    )


@pytest.mark.parametrize("make_call", [chat_call, completion_call])
def test_an_edit_at_any_place_is_found(make_call):
    rng = random.Random(0)
    pipeline = Pipeline()
    broken = 0
    for number in range(400):
        vocabulary = rng.choice([2, 150_000])
        lengths = (rng.choice([1, 15, 16, 17, 32, rng.randrange(1, 400)]) for _ in range(3))
        prompt, sampled, news = ([rng.randrange(vocabulary) for _ in range(length)] for length in lengths)
        whole = prompt + sampled
        following = (edited(whole, rng) if number % 5 else whole) + news
        if make_call is completion_call and following == prompt:  # that is a second attempt
            continue
        first = pipeline.call(*make_call(0, prompt, sampled), f"r{number}")
        second = pipeline.call(*make_call(1, following, [1]), f"r{number}")
        shared = common_length(whole, following)
        assert (first["tokens.status"], second.parent) == ("start", first.id)
        if shared == len(whole):
            assert second["tokens.status"] == "extends" and "tokens.shared" not in second
        else:
            assert second["tokens.status"] == "diverges" and 0 <= shared - second["tokens.shared"] < 16
            broken += 1
    assert broken > 200


def test_ids_alone_find_their_parent_among_rollouts_of_one_task():
    pipeline = Pipeline()
    firsts = [pipeline.call(*completion_call(0, PROMPT, [number, 2])) for number in range(32)]
    seconds = [pipeline.call(*completion_call(1, [*PROMPT, number, 2, 9], [1])) for number in range(32)]
    assert {row["tokens.status"] for row in firsts} == {"start"}
    assert [(row.parent, row["lineage.status"], row["tokens.status"]) for row in seconds] == [
        (row.id, "continued", "extends") for row in firsts
    ]


@pytest.mark.parametrize("junk", ["1,2", [], [1.5], [True], [[1]], [None], [2**70], {"1": 2}, 7, ["1"]])
def test_what_is_no_list_of_ids_verifies_nothing(junk):
    pipeline = Pipeline()
    assert "tokens.status" not in pipeline.call(*chat_call(0, junk, SAMPLED), "a")
    pipeline.call(*chat_call(0, PROMPT, junk), "b")
    row = pipeline.call(*chat_call(1, PROMPT + SAMPLED, [1]), "b")
    assert (row["status"], row["tokens.status"]) == ("ok", "unverified")


def test_sampled_ids_that_the_usage_contradicts_verify_nothing():
    pipeline = Pipeline()
    request, reply = chat_call(0, PROMPT, SAMPLED[:5])
    pipeline.call(request, reply | {"usage": {"prompt_tokens": 40, "completion_tokens": 20}}, "a")
    assert pipeline.call(*chat_call(1, [*PROMPT, *SAMPLED[:5], 1], [1]), "a")["tokens.status"] == "unverified"


def test_a_stream_with_text_that_has_no_ids_verifies_nothing():
    pipeline = Pipeline()
    request, message = chat(0)
    chunks = stand_in.vllm_chat_stream("a", PROMPT, [(message, SAMPLED)])
    del chunks[-1]["choices"][0]["token_ids"]
    pipeline.call(request, chunks, "a")
    assert (
        pipeline.call(*chat_call(1, [*PROMPT, *SAMPLED[:14], 1], [1]), "a")["tokens.status"] == "unverified"
    )


def test_the_ids_that_were_sent_count_only_if_the_usage_agrees():
    request, reply = completion_call(0, PROMPT, SAMPLED)
    assert "tokens.status" not in Pipeline().call(request, reply | {"usage": {"prompt_tokens": 30}})


def test_a_batch_of_prompts_is_never_clean():
    with recording(TracerProvider(shutdown_on_exit=False)) as run:
        request, reply = completion_call(0, [PROMPT, SAMPLED], [1], [2])
        for choice, prompt in zip(reply["choices"], request["prompt"], strict=True):
            choice["prompt_token_ids"] = prompt
        post(request, reply)
    assert [row["verdict"] for row in run.rollouts] == ["unverified"]


def test_sglang_repeats_the_last_id_when_it_aborts_a_stream():
    chunks = stand_in.generate_deltas_stream("a", PROMPT, [(chat(0)[1], SAMPLED)])
    meta = chunks[-1]["meta_info"]
    chunks.append(
        {"text": "", "output_ids": SAMPLED[-1:], "meta_info": meta | {"finish_reason": {"type": "abort"}}}
    )
    meta["finish_reason"] = None
    pipeline = Pipeline()
    pipeline.call({"input_ids": PROMPT}, events(*chunks), "a")
    reply = stand_in.generate("b", PROMPT + SAMPLED, [(chat(1)[1], [1])])
    assert pipeline.call({"input_ids": PROMPT + SAMPLED}, reply, "a")["tokens.status"] == "extends"


def test_sglang_may_send_its_ids_as_a_named_event():
    request, message = chat(0)
    *chunks, ids, usage = stand_in.sglext_stream("a", PROMPT, [(message, SAMPLED)])
    body = events(*chunks).removesuffix(b"data: [DONE]\n\n") + b"event: sglext_ids\n" + events(ids, usage)
    row = Pipeline().call(request, body)
    assert (row["tokens.prompt"], row["tokens.sampled"]) == (40, ("20",))


@pytest.mark.parametrize("is_stream", [False, True])
def test_model_call_takes_the_objects_of_openais_client(is_stream):
    pipeline = Pipeline(wire=False)
    for step, prompt in enumerate([PROMPT, [*PROMPT, *SAMPLED, 1]]):
        request, message = chat(step)
        reply = (stand_in.vllm_chat_stream if is_stream else stand_in.vllm_chat)(
            "a", prompt, [(message, SAMPLED)]
        )
        response = (
            httpx.Response(200, content=events(*reply)) if is_stream else httpx.Response(200, json=reply)
        )
        mock = httpx.Client(transport=httpx.MockTransport(lambda sent, response=response: response))
        client = OpenAI(base_url="http://127.0.0.1/v1", api_key="none", http_client=mock)
        with otel_capture.model_call(request, tracer_provider=pipeline.provider) as call:
            result = client.chat.completions.create(**request, stream=is_stream)
            call.set_response(list(result) if is_stream else result)
    assert pipeline.last()["tokens.status"] == "extends"


def with_ids_parsed(value):
    if type(value) is dict:
        return {key: with_ids_parsed(inner) for key, inner in value.items()}
    if type(value) is list:
        return list(map(with_ids_parsed, value))
    text = token_ids.as_written(value)
    return json.loads(b"[%b]" % text[:-1]) if text else value


@pytest.mark.parametrize("api", stand_in.WRITERS)
@pytest.mark.parametrize("layout", [{}, {"separators": (",", ":")}, {"indent": 1}])
def test_leaving_the_ids_unparsed_changes_nothing(api, layout):
    message = {"role": "assistant", "content": json.dumps({"prompt_token_ids": PROMPT})}
    reply = stand_in.WRITERS[api]("a", PROMPT, [(message, SAMPLED)] * (1 if api == "nemo_responses" else 2))
    body = events(*reply) if api.endswith("stream") else json.dumps(reply, **layout).encode()
    assert with_ids_parsed(token_ids.unframe(body)) == framing.unframe(body)


def test_ids_in_a_tools_arguments_stay_what_they_are():
    reply = {"content": [{"type": "tool_use", "input": {"input_ids": PROMPT}}], "input_ids": PROMPT}
    assert token_ids.unframe(json.dumps(reply).encode()) == reply


@pytest.mark.parametrize(
    "fields", [{}, {"more": 1}, {"tokens": [1, -2, 2**62]}, {"tokens": [1, "a"]}, {"tokens": []}]
)
def test_a_prompt_of_ids_is_digested_like_any_unknown_block(fields):
    block = {"type": "tokens", "tokens": PROMPT} | fields
    (item,) = read_entries([{"role": "user", "content": [block]}], [])
    assert item.parts == opaque(block)


@pytest.mark.parametrize(
    ("seal", "echo"), [("as streamed", "exact"), ("sealed again", "exact"), ("something else", "altered")]
)
def test_either_seal_of_a_streams_reasoning_is_a_faithful_echo(seal, echo):
    def output(seal):
        call = {"type": "function_call", "call_id": "call_4f9c2b7e11d0", "name": "read", "arguments": "{}"}
        return [{"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": seal}, call]

    done = [{"type": "response.output_item.done", "item": item} for item in output("as streamed")]
    response = {"id": "resp_1", "status": "completed", "output": output("sealed again")}
    question = {"role": "user", "content": "What is in the file?"}
    result = {"type": "function_call_output", "call_id": "call_4f9c2b7e11d0", "output": "Nothing."}
    pipeline = Pipeline()
    stream = events(*done, {"type": "response.completed", "response": response})
    post({"model": "gpt-5", "input": [question]}, stream, path="/v1/responses")
    post({"model": "gpt-5", "input": [question, *output(seal), result]}, response, path="/v1/responses")
    assert (pipeline.last()["lineage.status"], pipeline.last()["lineage.echo"]) == ("continued", echo)
