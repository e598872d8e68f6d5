"""Each server's way to count tokens gives the same kind of figures."""

import pytest

from tests.history.cache.agents import CLAUDE, GEMINI, Agent
from tests.tracing import Pipeline

NAMES = ("input_tokens", "output_tokens", "reasoning.output_tokens", "cache_read.input_tokens")
ASKED = {"model": "mine", "messages": [{"role": "user", "content": "Hello."}]}
CHOICE = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": "Hi."}}


def figures(row):
    return tuple(row.span.attributes.get(f"gen_ai.usage.{name}") for name in NAMES)


def chat(prompt, completion, total, cached=None, reasoning=None):
    return {
        "prompt_tokens": prompt,
        "completion_tokens": completion,
        "total_tokens": total,
        "prompt_tokens_details": {"cached_tokens": cached},
        "completion_tokens_details": {"reasoning_tokens": reasoning},
    }


@pytest.mark.parametrize(
    ("usage", "expected"),
    [
        (chat(62, 9, 5639, cached=5568), (5630, 9, None, 5568)),
        (chat(32, 9, 135, cached=6, reasoning=94), (32, 103, 94, 6)),
        (chat(32, 103, 135, cached=6, reasoning=94), (32, 103, 94, 6)),
        (chat(32, 9, 500, cached=6, reasoning=94), (32, 468, 94, 6)),
    ],
    ids=[
        "cached outside the prompt",
        "reasoning outside the completion",
        "both inside",
        "hidden output",
    ],
)
def test_the_total_shows_what_a_server_left_out(usage, expected):
    assert figures(Pipeline().call(ASKED, {"choices": [CHOICE], "usage": usage})) == expected


def test_groq_streams_its_usage_under_its_own_name():
    chunks = [
        {"choices": [{"delta": {"role": "assistant", "content": "Hi."}}], "x_groq": {"id": "req_1"}},
        {"choices": [{"delta": {}, "finish_reason": "stop"}], "x_groq": {"usage": chat(900, 9, 909, 512)}},
    ]
    assert figures(Pipeline().call(ASKED, chunks)) == (900, 9, None, 512)


def test_a_compaction_is_billed_and_is_not_the_requests_size():
    message = {"input_tokens": 23_000, "output_tokens": 1000}
    message |= {"cache_read_input_tokens": 0, "cache_creation_input_tokens": 0}
    compaction = {"type": "compaction", "input_tokens": 180_000, "output_tokens": 3500}
    agent = Agent("anthropic", CLAUDE)
    row = agent.call(usage=message | {"iterations": [compaction, {"type": "message", **message}]})
    assert figures(row) == (203_000, 4500, None, 0)
    assert agent.call(23_000, 0, usage={"input_tokens": 3000})["cache.reusable_tokens"] == 23_000


def test_the_results_of_geminis_own_tools_are_billed_and_are_not_the_requests_size():
    agent = Agent("gemini", GEMINI)
    row, sent = agent.call(usage={"toolUsePromptTokenCount": 40_000}), agent.sent
    assert figures(row)[0] == sent + 40_000
    row = agent.call()
    assert (row["cache.status"], row["cache.reusable_tokens"]) == ("hit", sent)


def test_a_reply_of_thoughts_alone_has_output():
    reply = {"candidates": [{"content": {"role": "model"}, "finishReason": "MAX_TOKENS"}]}
    reply["usageMetadata"] = {"promptTokenCount": 8, "thoughtsTokenCount": 499}
    assert figures(Pipeline().call({"contents": "Hello."}, reply, model=GEMINI)) == (8, 499, 499, None)


def test_litellm_says_which_writes_were_for_an_hour():
    details = {"cached_tokens": 0, "cache_creation_tokens": 5000}
    details["cache_creation_token_details"] = {"ephemeral_1h_input_tokens": 4000}
    assert (
        Agent("chat", CLAUDE).call(usage={"prompt_tokens_details": details})["cache.long_write_tokens"]
        == 4000
    )


@pytest.mark.parametrize(
    ("usage", "billed"),
    [
        ({"cost": 0.25}, 0.25),
        ({"cost": 0}, 0),
        ({"cost": 0.25, "is_byok": True, "cost_details": {"upstream_inference_cost": 5}}, 5.25),
        *[({"cost": junk}, None) for junk in ("0.25", -1, True, float("nan"), 10**400, {})],
    ],
)
@pytest.mark.parametrize("dialect", ["chat", "responses", "anthropic"])
def test_a_reply_may_say_what_it_cost(dialect, usage, billed):
    row = Agent(dialect).call(usage=usage)
    assert (row["status"], row.get("billed_usd")) == ("ok", billed)


def test_a_tier_or_a_backend_that_is_text_is_not_exported():
    row = Agent().call(request={"service_tier": "my secret"}, reply={"provider": "my\nsecret"})
    assert "secret" not in row.span.to_json()
