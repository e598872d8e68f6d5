import socket
import time
from datetime import datetime, timezone
from pathlib import Path

import pytest

from tests.report.crafted import EPOCH_SECONDS, call, document, lines

HEADER = "model,input,cache_read\n"
COMMA = (
    "`input` is not dollars for a million tokens, such as 3.75; a decimal mark must be a point, not a comma"
)
ONE_CALL = lines(document(call("a", others={"gen_ai.usage.cache_read.input_tokens": 600})))


@pytest.mark.parametrize(
    ("model", "about", "seller", "tokens"),
    [
        ("gpt-4o-2024-08-06", {}, "openai", 10_000),
        ("openai/gpt-4o", {"gen_ai.provider.name": "a gateway"}, "openai", 10_000),
        ("gpt-4o", {"openai.response.service_tier": "priority"}, "openai", 10_000),
        ("claude-sonnet-4-5", {"gen_ai.provider.name": "openai"}, "anthropic", 200_000),
        ("claude-sonnet-4-5", {}, "anthropic", 200_001),
        ("us.anthropic.claude-sonnet-4-5-20250929-v1:0", {"gen_ai.system": "aws.bedrock"}, "aws", 10_000),
        (
            "deepseek-chat",
            {"gen_ai.system": "openai", "server.address": "api.deepseek.com"},
            "deepseek",
            9000,
        ),
        ("gemini-2.5-pro", {"gen_ai.provider.name": "gcp.gen_ai"}, "google", 300_000),
    ],
)
def test_a_call_costs_what_genai_prices_says_offline(linked, monkeypatch, model, about, seller, tokens):
    genai_prices = pytest.importorskip("genai_prices")
    monkeypatch.delattr(socket, "getaddrinfo")
    long = 1000 if "claude" in model else None
    usage = genai_prices.Usage(
        input_tokens=tokens, cache_read_tokens=4000, cache_write_tokens=3000, cache_write_1h_tokens=long
    )
    # Before the day on which the list recorded a tier, it gives the standard prices for it. We do not.
    seconds = time.time() if "openai.response.service_tier" in about else EPOCH_SECONDS
    expected = genai_prices.calc_price(
        usage,
        model.removeprefix("openai/"),
        provider_id=seller,
        genai_request_timestamp=datetime.fromtimestamp(seconds, timezone.utc),
        price_context={"service_tier": about.get("openai.response.service_tier", "")},
    )
    figures = {"gen_ai.usage.cache_read.input_tokens": 4000, "gen_ai.usage.cache_write.input_tokens": 3000}
    others = {"gen_ai.request.model": model} | figures | about
    span = call("a", tokens=tokens, ours={"cache.long_write_tokens": long}, others=others)
    assert linked(span)["a"]["cost_usd"] == pytest.approx(float(expected.input_price))


@pytest.mark.parametrize(("read", "cost", "unpriced"), [(1000, 0.001, 0), (1001, None, 1)])
def test_a_call_that_read_more_tokens_than_its_input_has_is_not_priced(report, read, cost, unpriced):
    Path("prices.csv").write_text(HEADER + "gpt-4o,10,1\n")
    span = call("a", tokens=1000, others={"gen_ai.usage.cache_read.input_tokens": read})
    result = report(lines(document(span)), "--json", "--prices", "prices.csv")
    assert (result["a"]["cost_usd"], result.json["totals"]["unpriced"]) == (cost, unpriced)


def test_a_model_without_a_price_costs_null(linked):
    result = linked(call("a", others={"gen_ai.request.model": "our-own-7b"}))
    assert result["a"]["cost_usd"] is result.json["totals"]["input_cost_usd"] is None


@pytest.mark.parametrize(
    "content",
    [
        HEADER + "gpt-4o,10,1\n",
        HEADER + "claude*,5\nGPT-*,10,1\n*,99,99",
        '# ours\r\n\r\nCache_Read, Model, Input,\r\n"$1.00", gpt-4o , 10.,\r\n,,,\r\n',
        "model;input;output;cache_read\ngpt-4o;1.00E+01;30;1",
        "sep=;\r\nmodel;input;cache_read\r\ngpt-4o;10;1\r\n",
        'Prices by model, input only;;\n"Q3" 2026;;\n;;\n"Model";"Input";"Cache_Read"\ngpt-4o;10;1\n',
        "Our prices,,\n" + HEADER + "gpt-4o,10,1\n",
        (HEADER + "gpt-4o,10,1\n").replace(",", "\t"),
        (HEADER + "gpt-4o,10,1\n").encode("utf-8-sig"),
        (HEADER + "gpt-4o,10,1\n").encode("utf-16"),
    ],
)
def test_own_prices_go_before_the_bundled_ones(report, content):
    Path("prices.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    assert report(ONE_CALL, "--json", "--prices", "prices.csv")["a"]["cost_usd"] == 0.0046


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("gpt-4o,10,1\n", ":1: the first row must name the columns"),
        ("model,input,cache_raed\n", ":1: the first row must name the columns"),
        ("model;input\ngpt-4o;2,5\n", f":2: {COMMA}"),
        ("sep=;\nOur prices\nmodel;input\ngpt-4o;2,5\n", f":4: {COMMA}"),
        (HEADER + "\ngpt-4o,ten\n", ":3: `input` is not dollars"),
        (HEADER + "gpt-4o,10,-1\n", ":2: `cache_read` is not dollars"),
        (HEADER + "gpt-4o,nan\n", ":2: `input` is not dollars"),
        (HEADER + 'gpt-4o,"2,5"\n', ":2: `input` is not dollars"),
        (HEADER + "gpt-4o,2,5,1\n", ":2: the row has a cell under no column"),
        ('model,input,output\ngpt-4o,2.5,"10,00"\n', f":2: {COMMA.replace('input', 'output')}"),
        ("model;input;output\ngpt-4o;2.5;ten\n", ":2: `output` is not dollars"),
        ("model,input,ouput\n", ":1: the first row must name the columns"),
        ("model,input,Output ($)\n", ":1: the first row must name the columns"),
        ("model,input,output,output\n", ":1: the first row must name the columns"),
        (HEADER + "gpt-4o,2,50\n", ":2: `cache_read` is higher than `input`"),
        (HEADER + "gpt-4o,,1\n", ":2: the row needs"),
        (HEADER + "gpt-4o,1\ngpt-4o,2\n", ":3: this model has other prices"),
        (HEADER + '"gpt-4o,1\n', ":2: unexpected end of data"),
        (HEADER, ": it has no prices"),
        (None, ": cannot be read: No such file"),
    ],
)
def test_a_bad_price_file_is_refused_by_its_line(report, content, message):
    if content:
        Path("prices.csv").write_text(content)
    result = report(ONE_CALL, "--json", "--prices", "prices.csv")
    assert (result.status, result.out) == (2, "")
    assert result.err.startswith(f"otel-capture: prices.csv{message}")


def test_a_row_that_prices_no_call_is_named(report):
    Path("prices.csv").write_text(HEADER + "gpt4o,1,1\ngpt-*,10,1\ngpt-4o,5,1\n")
    warning = "2 rows of the price file priced no call: gpt4o, gpt-4o."
    result = report(ONE_CALL, "--json", "--prices", "prices.csv", "--html", "page.html")
    assert (result.status, result.json["totals"]["unused_prices"]) == (0, ["gpt4o", "gpt-4o"])
    assert warning in result.err and "The models are: gpt-4o." in result.err
    assert warning in Path("page.html").read_text()


def test_a_row_that_only_the_baseline_uses_is_not_named(report):
    Path("prices.csv").write_text(HEADER + "gpt-4o,10,1\nold,5,1\n")
    Path("before").write_text(lines(document(call("a", others={"gen_ai.request.model": "old"}))))
    assert report(ONE_CALL, "--json", "--prices", "prices.csv", "--baseline", "before").err == ""
