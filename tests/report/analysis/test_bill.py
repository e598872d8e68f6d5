"""The bill and the context, against a simulated provider's own books."""

import json
import lzma
import random
import sys
from pathlib import Path

import pytest

from benchmarks.hosted_runs import replay
from otel_capture.processors.span_file import otlp_line
from tests.conversations import DIALECTS, PNG, model, result, system, tool, user
from tests.report.crafted import call, document, lines, recorded
from tests.report.simulated import CLAUDE, GPT, Provider, converse, dense, prose, window
from tests.report.test_real_spans import exported
from tests.report.test_released import SPANS
from tests.tracing import ROOT, Pipeline, clock

RESPONSES = DIALECTS["responses"]
READ, WRITTEN = "gen_ai.usage.cache_read.input_tokens", "gen_ai.usage.cache_write.input_tokens"
USAGE = {"gen_ai.request.model": CLAUDE, READ: 600, WRITTEN: 300, "gen_ai.usage.output_tokens": 100}


def rows(result, table, field):
    return {(row["part"], row["tool"]) if "tool" in row else row["part"]: row[field] for row in result[table]}


def assert_adds_up(result):
    totals = result["totals"]
    for table, whole in (("bill", "total_cost_usd"), ("context", "input_cost_usd")):
        assert round(sum(row["cost_usd"] or 0 for row in result[table]), 9) == totals[whole]
    assert sum(row["tokens"] for row in result["context"]) == totals["input_tokens"]


def test_the_bill_has_each_kind_of_token_at_its_price(billed):
    span = call("a", others=USAGE | {"gen_ai.usage.reasoning.output_tokens": 40})
    result = billed(lines(document(span)), "--json")
    assert [tuple(row.values()) for row in result.json["bill"]] == [
        ("input", 100, 0.0003),
        ("cache_read", 600, 0.00018),
        ("cache_write", 300, 0.001125),
        ("output", 100, 0.0015),
    ]
    for record in (result.json["totals"], result.json["conversations"][0], result["a"]):
        assert (record["total_cost_usd"], record["output_cost_usd"]) == (0.003105, 0.0015)
    assert (result["a"]["cost_usd"], result.json["totals"]["reasoning_cost_usd"]) == (0.001605, 0.0006)


def test_what_a_reply_says_it_cost_goes_before_the_list(billed):
    unlisted = USAGE | {"gen_ai.request.model": "mine"}
    spans = (
        call("a", ours={"billed_usd": 0.003}, others=USAGE),
        call("b", ours={"billed_usd": 1}, others=unlisted),
    )
    result = billed(lines(document(*spans)), "--json").json
    assert (result["totals"]["total_cost_usd"], rows(result, "bill", "cost_usd")["other"]) == (
        1.003,
        0.999895,
    )
    assert_adds_up(result)


def test_without_a_price_the_tokens_are_still_shown(report, monkeypatch):
    monkeypatch.setitem(sys.modules, "genai_prices", None)
    spans = converse(Provider(GPT), tools=("read", "search", "idle")).spans
    result = report(spans, "--json").json
    assert {row["cost_usd"] for table in ("bill", "context", "findings") for row in result[table]} == {None}
    assert (result["totals"]["total_cost_usd"], result["findings"][0]["tools"]) == (None, ["idle"])
    assert f"a price is missing for {GPT}" in report(spans).out


@pytest.mark.parametrize("model", [CLAUDE, GPT])
@pytest.mark.parametrize(
    "habit",
    [
        {},
        {"twice": True},
        {"trim": window},
        {"pauses": (5, 5, 5, 400, 5, 400)},
        {"instructions": lambda turn: prose(6000, turn)},
    ],
    ids=["appending", "twice", "window", "pauses", "clock"],
)
def test_each_part_costs_what_it_was_billed_although_one_tool_returns_base64(billed, model, habit):
    def output(turn, seed):
        return (dense if turn % 2 else prose)(3000, turn)

    provider = converse(Provider(model), output=output, **habit)
    result = billed(provider.spans, "--json").json
    assert result["totals"]["total_cost_usd"] == pytest.approx(provider.bill)
    assert rows(result, "context", "cost_usd") == pytest.approx(
        provider.by_part, rel=0.1, abs=provider.bill / 100
    )
    assert_adds_up(result)


def test_sampled_spans_find_their_tools_by_the_digest_or_leave_them_unnamed(billed):
    (whole,) = map(
        json.loads, converse(Provider(GPT), tools=("read", "search", "idle")).spans.splitlines()[:1]
    )
    spans = [s for r in whole["resourceSpans"] for each in r["scopeSpans"] for s in each["spans"]]
    sampled = billed(lines(document(*spans[::-2], spans[0])), "--json").json
    assert ("tools", "idle") in rows(sampled, "context", "tokens")
    cut = billed(lines(document(*spans[1:])), "--json", "--fail-on", "unused_tools")
    assert (cut.status, cut.json["findings"], cut.json["totals"]["unlisted_tools"]) == (2, [], 11)
    assert ("tools", None) in rows(cut.json, "context", "tokens")
    assert_adds_up(sampled)
    assert_adds_up(cut.json)


def test_what_the_spans_of_an_earlier_release_do_not_say_is_unknown(report):
    result = report(SPANS, "--json", "--fail-on", "repeated_text")
    parts = {row["part"] for row in result.json["context"]}
    assert (result.status, "unknown" in parts, parts & {"tools", "user", "model"}) == (2, True, set())
    assert_adds_up(result.json)


@pytest.mark.parametrize("chars", [-5, "many", 10**15, 1.5e300, ["1"], 3])
def test_counts_that_cannot_be_true_leave_the_context_unknown(billed, chars):
    span = call("a", ours={"count.input_chars": chars, "count.instruction_chars": 10}, others=USAGE)
    assert rows(billed(lines(document(span)), "--json").json, "context", "tokens") == {
        ("unknown", None): 1000
    }


def respond(pipeline, second, request, say, tokens, output=10, reasoning=0):
    usage = {
        "input_tokens": tokens,
        "output_tokens": output,
        "output_tokens_details": {"reasoning_tokens": reasoning},
    }
    with clock(second):
        pipeline.call(
            request | {"model": GPT}, RESPONSES.reply(say) | {"id": f"resp_{second}", "usage": usage}, "c"
        )


def test_media_gets_the_tokens_that_the_text_does_not_explain(billed):
    pipeline = Pipeline()
    respond(pipeline, 0, RESPONSES.request([system("x" * 4000), user("x" * 400, PNG)]), model("A cat."), 2600)
    tokens = rows(billed(exported(pipeline), "--json").json, "context", "tokens")
    assert tokens == {("instructions", None): 1000, ("user", None): 100, ("media", None): 1500}


def test_a_history_that_the_server_holds_is_sized_from_the_calls_before(billed):
    pipeline, tools = Pipeline(), [tool("read")]
    respond(
        pipeline,
        0,
        RESPONSES.request([user("x" * 4000)], tools),
        model("", ("a", "read", {})),
        1030,
        520,
        500,
    )
    held = RESPONSES.request([result("a", {"r": "x" * 8000})], tools) | {"previous_response_id": "resp_0"}
    respond(pipeline, 5, held, model("Done."), 1030 + 520 + 2000)
    tokens = rows(billed(exported(pipeline), "--json").json, "context", "tokens")
    expected = {"user": 2020, "reasoning": 500, "model": 20, "tool_results": 2000, "tools": 40}
    assert {part: count for (part, _), count in tokens.items()} == pytest.approx(expected, abs=15)
    assert ("tool_results", "read") in tokens


@pytest.mark.parametrize(
    ("by", "names"),
    [
        ("model", [CLAUDE, GPT]),
        ("service", ["agent", "worker"]),
        ("agent", ["Triage", None]),
        ("day", ["2026-05-28", "2026-05-29"]),
    ],
)
def test_the_bill_is_split(billed, by, names):
    first = call("a", others=USAGE | {"gen_ai.agent.name": "Triage"})
    second = call("b", 86_400, tokens=100, others={"gen_ai.usage.output_tokens": 10})
    spans = lines(document(first), document(second, service="worker"))
    splits = billed(spans, "--json", "--by", by).json["splits"]
    assert [(split["name"], split["total_cost_usd"]) for split in splits] == list(
        zip(names, (0.003105, 0.00035), strict=True)
    )
    assert names[0] in billed(spans, "--by", by).out.partition(f"The bill by {by}")[2]


def test_list_prices_give_the_recorded_cost_of_real_runs_within_one_percent(command):
    path = ROOT.parent / "shared" / "data" / "hosted-runs.jsonl.xz"
    if not path.exists():
        pytest.skip("the hosted runs are not beside this checkout")
    with lzma.open(path) as file:
        runs = [json.loads(line) for line in file if b'"cost"' in line]
    assert {run["name"].partition("/")[0] for run in runs} == {"pi", "mini-swe"}
    for run in runs:
        costs = [each["response"]["usage"].pop("cost", 0) for each in run["calls"] if each["response"]]
        Path("spans.jsonl").write_bytes(b"".join(map(otlp_line, replay(run))))
        result = command("spans.jsonl", "--json").json
        assert result["totals"]["total_cost_usd"] == pytest.approx(sum(costs), rel=0.01), run["name"]
        assert_adds_up(result)


def test_a_call_belongs_to_the_agent_whose_span_is_around_it(billed):
    provider = Provider(GPT)
    with provider.pipelines[0].tracer.start_as_current_span(
        "run", attributes={"gen_ai.agent.name": "Triage"}
    ):
        converse(provider, turns=2)
    assert [split["name"] for split in billed(provider.spans, "--json", "--by", "agent").json["splits"]] == [
        "Triage"
    ]


@pytest.mark.parametrize("seed", range(30))
def test_whatever_the_spans_say_no_part_is_negative_and_all_add_up(billed, seed):
    rng, spans = random.Random(seed), []

    def size():
        return rng.choice([0, 0, 3, 400, 12_000, 90_000])

    for number in range(25):
        parts = {name: size() for name in ("instruction", "model", "reasoning", "tool_result")}
        read, tokens = parts["tool_result"] // rng.choice([1, 2]), size() + 1
        ours = {f"count.{name}_chars": chars for name, chars in parts.items()} | {
            "count.input_chars": sum(parts.values()) + size(),
            "count.tool_definition_chars": rng.choice([None, size()]),
            "count.repeated_chars": size(),
            "count.media": rng.randrange(2),
            "cache.request_tokens": rng.choice([None, None, size()]),
            "tools.results": [f"read={read}"],
            "tools.large_results": [f"{rng.choice(['read', ''])}={size()}"],
        }
        ours |= recorded(f"{rng.randrange(number)}", *["item_edited"] * rng.randrange(2)) if number else {}
        usage = {READ: rng.randint(0, tokens), WRITTEN: size(), "gen_ai.usage.output_tokens": size()}
        usage["gen_ai.request.model"] = rng.choice([CLAUDE, CLAUDE, CLAUDE, "mine"])
        spans.append(
            call(f"{number}", number, after=rng.choice([None, "?"]), tokens=tokens, ours=ours, others=usage)
        )
    result = billed(lines(document(*spans)), "--json").json
    assert all(
        row["tokens"] > 0 and (row["cost_usd"] or 0) >= 0 for row in result["context"] + result["findings"]
    )
    assert_adds_up(result)
