"""Which list price a call gets: by its model's names, its server and its tier."""

from importlib.metadata import version

import pytest

from tests.history.cache.agents import Agent
from tests.report.crafted import call, document, lines

pytest.importorskip("genai_prices")

AZURE = {"server.address": "shop.openai.azure.com"}


@pytest.fixture
def cost(linked):
    def of(model, more=None, **ours):
        span = call("a", tokens=100_000, ours=ours, others={"gen_ai.request.model": model} | (more or {}))
        return linked(span)["a"]["cost_usd"]

    return of


@pytest.mark.parametrize(
    ("model", "more", "same_as"),
    [
        ("prod-chat", {"gen_ai.response.model": "gpt-4o-2024-08-06"}, "gpt-4o"),
        ("gpt-4o", AZURE | {"gen_ai.response.model": "gpt-4o-mini-2024-07-18"}, "gpt-4o-mini"),
        ("models/gemini-2.5-flash", {}, "gemini-2.5-flash"),
        ("publishers/google/models/gemini-2.5-flash", {}, "gemini-2.5-flash"),
        ("litellm_proxy/anthropic/claude-sonnet-4-5", {}, "claude-sonnet-4-5"),
        ("global.anthropic.claude-sonnet-4-5-20250929-v1:0", {}, "claude-sonnet-4-5"),
        ("claude-sonnet-4-5", {"server.address": "localhost"}, "claude-sonnet-4-5"),
    ],
)
def test_another_name_for_a_model_has_its_price(cost, model, more, same_as):
    assert cost(model, more) == cost(same_as) > 0


def test_a_regions_price_is_not_lost_to_the_replys_shorter_name(cost):
    about = {"gen_ai.provider.name": "anthropic", "gen_ai.response.model": "claude-sonnet-4-5-20250929"}
    assert cost("us.anthropic.claude-sonnet-4-5-20250929-v1:0", about) == pytest.approx(0.33)


def test_claude_on_openrouter_writes_for_an_hour_at_twice_the_price(cost):
    more = {"server.address": "openrouter.ai", "gen_ai.usage.cache_write.input_tokens": 100_000}
    assert cost("anthropic/claude-sonnet-4.5", more, **{"cache.long_write_tokens": 100_000}) == 0.6


@pytest.mark.parametrize("server", ["localhost", "127.0.0.1", "::1", "10.0.0.7", "vllm"])
@pytest.mark.parametrize("model", ["openai/gpt-oss-120b", "deepseek-r1:8b"])
def test_a_model_on_ones_own_server_has_no_list_price(cost, model, server):
    assert cost(model) > 0
    assert cost(model, {"server.address": server, "gen_ai.provider.name": "openai"}) is None


def test_a_tier_that_the_list_lacks_is_not_priced_as_the_standard_one(cost):
    assert cost("claude-sonnet-4-5", service_tier="fast") is None
    assert cost("claude-sonnet-4-5", service_tier="standard") == 0.3


@pytest.mark.parametrize(
    ("way", "extras", "factor"),
    [
        (("chat", "gpt-5"), {"reply": {"service_tier": "flex"}}, 0.5),
        (("responses", "gpt-5"), {"request": {"service_tier": "priority"}}, 2),
        (
            ("chat", "gpt-5"),
            {"request": {"service_tier": "priority"}, "reply": {"service_tier": "default"}},
            1,
        ),
        pytest.param(
            ("anthropic", "claude-opus-5-6"),
            {"usage": {"speed": "fast", "service_tier": "standard"}},
            2,
            marks=pytest.mark.skipif(
                version("genai-prices").startswith("0.1."), reason="this list has no prices for fast mode"
            ),
        ),
    ],
)
def test_the_tier_in_a_body_reaches_the_price(report, way, extras, factor):
    rows = [Agent(*way).call(0, 0, after=10**8, **more) for more in ({}, extras)]
    standard, other = (report(row.span.to_json(), "--json").calls[0]["cost_usd"] for row in rows)
    assert other == pytest.approx(factor * standard)


def test_a_call_has_what_it_was_billed_and_where_it_was_read(report):
    usage = {"cost": 0.25, "completion_tokens_details": {"reasoning_tokens": 7}}
    row = Agent().call(usage=usage, reply={"provider": "Azure", "service_tier": "flex"})
    (found,) = report(row.span.to_json(), "--json").calls
    names = ("billed_usd", "reasoning_tokens", "backend", "service_tier", "source")
    assert [found[name] for name in names] == [0.25, 7, "Azure", "flex", "direct"]


@pytest.mark.parametrize(
    ("scope", "recorded", "source", "tokens"),
    [
        ("opentelemetry.instrumentation.botocore", "wire", "wire", 1000),
        ("opentelemetry.instrumentation.botocore", "span", "span", 1600),
        ("opentelemetry.instrumentation.botocore", None, "span", 1600),
        ("otel_capture", None, "direct", 1000),
    ],
)
def test_a_call_read_first_hand_has_its_whole_input_in_any_scope(report, scope, recorded, source, tokens):
    span = call("a", ours={"source": recorded}, others={"gen_ai.usage.cache_read.input_tokens": 600})
    found = report(lines(document(span, scope=scope)), "--json")["a"]
    assert (found["source"], found["input_tokens"]) == (source, tokens)
