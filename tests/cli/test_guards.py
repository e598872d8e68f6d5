"""`--baseline`, the budget guards, and `--fail-on` with a kind of finding."""

import io
import sys
from functools import cache
from pathlib import Path

import pytest

from otel_capture.report.render.wording import dollars
from tests.report.crafted import call, document, lines
from tests.report.simulated import CLAUDE, GPT, Provider, converse

READ, OUTPUT = "gen_ai.usage.cache_read.input_tokens", "gen_ai.usage.output_tokens"


@cache
def agent(idle_tools):
    tools = ("read", "search", *(f"idle_{number}" for number in range(idle_tools)))
    return converse(Provider(CLAUDE), turns=6, tools=tools).spans


@pytest.fixture
def before(command):
    Path("before.jsonl").write_text(agent(30))
    return "--baseline", "before.jsonl"


def priced(name, **others):
    """It costs $0.0025, and reads 80% from the cache."""
    return call(name, ours={"cache.status": "hit"}, others={READ: 800, OUTPUT: 100} | others)


def spans(*calls):
    return lines(document(*calls))


def test_the_baseline_stands_beside_the_run(billed, before):
    earlier, result = billed(agent(30), "--json").json, billed(agent(0), "--json", *before).json
    for field in ("totals", "bill", "context", "findings"):
        assert result["baseline"][field] == earlier[field]
    out = billed(agent(0), *before).out
    old, new = (run["totals"]["total_cost_usd"] for run in (earlier, result))
    assert out.startswith(f"The bill is {dollars(new)} for 6 calls. It was {dollars(old)} for 6 calls: down ")
    saved = dollars(earlier["findings"][0]["cost_usd"])
    assert ["unused_tools", saved, "none", saved, "less"] in map(str.split, out.splitlines())


def test_the_first_screen_fits_80_columns_and_leads_with_the_bill(billed):
    first_screen = billed(agent(30), "--by", "model").out.partition("Input cost")[0]
    assert max(map(len, first_screen.splitlines())) <= 80
    places = [
        first_screen.index(words) for words in ("The bill is", "1. unused_tools", "What fills the context")
    ]
    assert places[0] == 0 and places == sorted(places)


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (("--max-cost", "0.0025"), 0, ""),
        (("--max-cost", "$0.0024"), 1, "--max-cost: the bill is $0.0025, over $0.0024"),
        (("--max-cost", "0"), 1, "over $0.00"),
        (("--max-cost", "110%"), 2, "needs --baseline"),
        (("--min-cached", "80"), 0, ""),
        (("--min-cached", "80.5%"), 1, "--min-cached: 80% of the input was read from the cache, under 80.5%"),
        (("--min-calls", "1"), 0, ""),
        (("--min-calls", "2", "--fail-on", "repeated_text"), 1, "--min-calls: 1 call, fewer than 2"),
        *(
            ((option, bad), 2, "expected")
            for option in ("--max-cost", "--min-cached", "--min-calls")
            for bad in ("nan", "1,5", "")
        ),
        (("--min-cached", "101"), 2, "from 0 to 100"),
    ],
)
def test_budgets(billed, options, status, message):
    result = billed(spans(priced("a")), *options)
    assert result.status == status and message in result.err and bool(result.err) == bool(message)


def test_a_share_of_the_baseline(billed, before):
    assert billed(agent(30), *before, "--max-cost", "100%").status == 0
    assert billed(agent(0), *before, "--max-cost", "90%").status == 0
    result = billed(agent(40), *before, "--max-cost", "105%")
    assert result.status == 1 and "105% of the baseline's $" in result.err


@pytest.mark.parametrize(
    ("others", "reason"),
    [
        ({"gen_ai.request.model": "mine"}, "a price is missing for mine"),
        ({OUTPUT: None}, "a count of tokens is missing"),
    ],
)
def test_a_cost_that_is_not_known_cannot_pass(billed, others, reason):
    partly = spans(priced("a"), priced("b", **others))
    result = billed(partly, "--max-cost", "100")
    assert result.status == 2 and reason in result.err
    assert billed(partly, "--max-cost", "0.001").status == 1
    Path("partly.jsonl").write_text(partly)
    assert billed(spans(priced("a")), "--baseline", "partly.jsonl", "--max-cost", "500%").status == 2


def test_a_call_that_failed_without_usage_costs_nothing(billed):
    failed = call("b", tokens=None, others={"error.type": "429"})
    assert billed(spans(priced("a"), failed), "--max-cost", "1", "--min-cached", "80").status == 0


@pytest.mark.parametrize(("least", "status"), [("40", 0), ("60", 2), ("95", 1)])
def test_calls_without_a_cache_figure_may_have_read_all_or_nothing(billed, least, status):
    assert billed(spans(priced("a"), call("b")), "--min-cached", least).status == status


@pytest.mark.parametrize("content", [None, "", '{"version": 1, "totals": {}}'])
def test_a_baseline_without_spans_is_refused(billed, content):
    if content is not None:
        Path("before.json").write_text(content)
    result = billed(agent(0), "--baseline", "before.json")
    assert (result.status, result.out) == (2, "") and "--baseline needs the spans" in result.err


def test_a_baseline_that_was_read_in_part_is_no_clean_result(billed, before):
    Path("before.jsonl").write_text(agent(30) + '{"resourceSpans": [{"scopeSp')
    assert billed(agent(0), *before).status == 3
    assert billed(agent(0), *before, "--max-cost", "110%").status == 2


def test_the_baseline_may_be_standard_input_but_is_never_overwritten(billed, command, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(agent(30).encode())))
    assert command("-", "--baseline", "-").status == 2
    assert billed(agent(0), "--baseline", "-", "--max-cost", "90%").status == 0
    Path("before").write_text(agent(30))
    assert billed(agent(0), "--baseline", "before", "--html", "before").status == 2


def test_fail_on_takes_the_kind_of_a_finding(billed):
    result = billed(agent(30), "--fail-on", "unused_tools,large_result")
    assert result.status == 1 and "--fail-on: unused_tools in 6 calls ($" in result.err
    kinds = "unused_tools,repeated_text,large_result,unread_writes,lifetime_too_long,repeated_request"
    assert billed(agent(0), "--fail-on", kinds).status == 0


def test_a_guard_that_passes_says_if_many_calls_were_unlinked(billed):
    unlinked = spans(call("a"), call("b", after="lost"))
    result = billed(unlinked, "--fail-on", "rewritten")
    assert result.status == 0 and "1 of 2 calls" in result.err
    assert "parent span" in result.err and "conversation id" in result.err
    assert (
        billed(unlinked).err == billed(converse(Provider(GPT), turns=3).spans, "--min-calls", "3").err == ""
    )


def test_a_filter_narrows_the_baseline_too(billed):
    cheap = {"gen_ai.request.model": "gpt-4o-mini"}
    Path("before.jsonl").write_text(spans(priced("a"), priced("b", **cheap)))
    after = spans(priced("a"), priced("b", **cheap, **{OUTPUT: 500}))
    options = "--baseline", "before.jsonl", "--max-cost", "110%"
    assert billed(after, *options).status == 0
    assert billed(after, *options, "--where", "model=gpt-4o-mini").status == 1


def test_refused_attempts_are_not_enough_calls(billed):
    refused = [call(name, tokens=None, reply=None, others={"error.type": "429"}) for name in "bc"]
    result = billed(spans(priced("a"), *refused), "--min-calls", "2")
    assert result.status == 1 and "1 call (2 more failed), fewer than 2" in result.err
    assert billed(spans(*refused)).out.startswith(
        "There is no bill, because every call was refused (2 in all).\n"
    )


def test_a_half_is_rounded_up():
    assert list(map(dollars, (0.00775, 0.00765, 1.005, 0.00001))) == [
        "$0.0078",
        "$0.0077",
        "$1.01",
        "under $0.0001",
    ]
