"""Bedrock's InvokeModel, and text completions, through the real clients."""

import base64
import io
import json

import openai
import pytest

from otel_capture import conversation_digest, render_options_digest, replay_context
from otel_capture.errors import UnsupportedItemError
from tests.calls.dialects.clients import answering, bedrock_client, has_reply, outcome, usage
from tests.conversations import CHAT, DIALECTS, STORY, TOOLS, model, user
from tests.matrix.conversation import USAGES
from tests.matrix.stand_in import anthropic, bedrock
from tests.matrix.stand_in.script import ToolCall, Turn
from tests.tracing import Pipeline

TURN = Turn("I will look it up. ", (ToolCall("a", "f", {"n": 1}),))
CLAUDE = anthropic.reply({"model": "m"}, 1, TURN, USAGES[0])
NOVA = bedrock.reply({}, 1, Turn("Hello"), USAGES[0])
METRICS = {"amazon-bedrock-invocationMetrics": {"inputTokenCount": 5, "outputTokenCount": 2}}
PROMPT = {"prompt": "Hi"}
# A model's request, its reply, and that reply as a stream.
MODELS = {
    "claude": (
        {"anthropic_version": "bedrock-2023-05-31", **DIALECTS["anthropic"].request([user("Hi")])},
        CLAUDE,
        list(anthropic.stream(CLAUDE)),
    ),
    "nova": (
        DIALECTS["bedrock"].request([user("Hi")]),
        NOVA,
        [
            {"messageStart": {"role": "assistant"}},
            {"contentBlockDelta": {"delta": {"text": "Hel"}, "contentBlockIndex": 0}},
            {"contentBlockDelta": {"delta": {"text": "lo"}, "contentBlockIndex": 1}},
            {"messageStop": {"stopReason": "end_turn"}},
            {"metadata": {"usage": NOVA["usage"]}, **METRICS},
        ],
    ),
    "llama": (
        PROMPT,
        {"generation": "Hello", "prompt_token_count": 5, "generation_token_count": 2, "stop_reason": "stop"},
        [{"generation": "Hel", "stop_reason": None}, {"generation": "lo", "stop_reason": "stop", **METRICS}],
    ),
    "titan": (
        {"inputText": "Hi"},
        {
            "inputTextTokenCount": 5,
            "results": [{"tokenCount": 2, "outputText": "Hello", "completionReason": "FINISH"}],
        },
        [{"outputText": "Hel", "index": 0}, {"outputText": "lo", "completionReason": "FINISH", **METRICS}],
    ),
    "mistral": (
        PROMPT,
        {"outputs": [{"text": "Hello", "stop_reason": "stop"}]},
        [{"outputs": [{"text": t, "stop_reason": r}]} for t, r in (("Hel", None), ("lo", "stop"))],
    ),
    "deepseek": (
        PROMPT,
        {"choices": [{"text": "Hello", "stop_reason": "stop"}]},
        [{"choices": [{"text": t, "stop_reason": r}]} for t, r in (("Hel", None), ("lo", "stop"))],
    ),
}


def invoke_stream(chunks):
    encoded = (base64.b64encode(json.dumps(chunk).encode()).decode() for chunk in chunks)
    return bedrock.event_stream({"chunk": {"bytes": chunk}} for chunk in encoded)


@pytest.mark.parametrize("name", MODELS)
def test_a_models_own_body_and_its_stream(name):
    body, reply, chunks = MODELS[name]
    request = {"modelId": name, "body": json.dumps(body)}
    with answering(reply) as (url, _):
        response = bedrock_client(url).invoke_model(**request)
        assert Pipeline().call(request, response)["status"] == "error"
        data = response["body"].read()  # which we have left for the application
    with answering(chunks, invoke_stream) as (url, _):
        events = list(bedrock_client(url).invoke_model_with_response_stream(**request)["body"])

    found = outcome(request, json.loads(data))
    assert found == outcome(request, data) == outcome(request, {**response, "body": io.BytesIO(data)})
    assert found == outcome(request, events)
    assert not has_reply(outcome(request, events[:1]))
    assert (found["gen_ai.provider.name"], found["gen_ai.request.model"]) == ("aws.bedrock", name)
    said = model(TURN.text, *TURN.calls) if name == "claude" else model("Hello")
    as_chat = outcome(CHAT.request([user("Hi")]), CHAT.reply(said))
    for digest in ("otel_capture.fingerprint.conversation", "otel_capture.fingerprint.next_assistant"):
        assert found[digest] == as_chat[digest]


@pytest.mark.parametrize("form", [str, str.encode, lambda text: io.BytesIO(text.encode())])
def test_the_pure_functions_read_the_body_inside(form):
    body = DIALECTS["anthropic"].request(STORY, TOOLS)
    request = {"modelId": "m", "body": form(json.dumps(body))}
    assert replay_context(request) == replay_context(body)
    assert render_options_digest(request) == render_options_digest({**body, "model": "m"})


def test_novas_cached_tokens():
    counts = {"inputTokens": 1, "cacheReadInputTokenCount": 7, "cacheWriteInputTokenCount": 2}
    found = usage(outcome(MODELS["nova"][0], {**NOVA, "usage": counts}))
    writes = {"cache_write.input_tokens": 2, "cache_creation.input_tokens": 2}
    assert found == {"input_tokens": 10, "cache_read.input_tokens": 7, **writes}


@pytest.mark.parametrize(
    ("body", "status"), [('{"messages": [', "incomplete"), (b"\xff", "error"), ("{}", "error")]
)
def test_a_bad_body_is_a_status(body, status):
    assert Pipeline().call({"modelId": "m", "body": body}, None)["status"] == status


@pytest.mark.filterwarnings("ignore:deprecated")
def test_openais_legacy_completions():
    def completion(text, reason):
        choice = {"index": 0, "text": text, "finish_reason": reason}
        return {"object": "text_completion", "choices": [choice], "usage": {"prompt_tokens": 3}}

    request, found = {"model": "m", **PROMPT}, []
    for reply in (completion("Hello", "stop"), [completion("Hel", None), completion("lo", "stop"), "[DONE]"]):
        with answering(reply) as (url, _):
            client, stream = openai.OpenAI(base_url=url, api_key="test"), isinstance(reply, list)
            answer = client.completions.create(**request, stream=stream)
            found.append(outcome(request, list(answer) if stream else answer))
    assert found[0] == found[1]
    assert found[0]["gen_ai.operation.name"] == "text_completion"
    assert (found[0]["otel_capture.count.output_chars"], usage(found[0])) == (5, {"input_tokens": 3})


def test_a_prompt_is_content_and_no_render_option():
    prompts = [
        {"prompt": "a"},
        {"prompt": "b"},
        {"prompt": "a", "suffix": "z"},
        {"prompt": [1]},
        {"prompt": [1, 2]},
    ]
    assert len(set(map(conversation_digest, prompts))) == len(prompts)
    assert set(map(render_options_digest, prompts)) == {render_options_digest({"messages": []})}
    for prompt in ("a", [1, 2]):
        assert conversation_digest({"prompt": [prompt]}) == conversation_digest({"prompt": prompt})


def test_a_batch_of_prompts_is_no_conversation():
    assert Pipeline().call({"prompt": ["a", "b"]}, None)["status"] == "unsupported"
    with pytest.raises(UnsupportedItemError):
        replay_context({"prompt": [[1], [2]]})
