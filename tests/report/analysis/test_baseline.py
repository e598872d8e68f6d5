"""A comparison claims only what both runs show."""

import io
import json
import random
import re
from dataclasses import replace
from pathlib import Path

import pytest

from tests.report.crafted import call, document, edited, key_values, lines, recorded
from tests.report.forecasts import CODER, SLOW, SMALL, run
from tests.report.simulated import CLAUDE, GPT

FAULTY = replace(SLOW, conversations=2, turns=5, unused=12, reminds=True, results=CODER.results)
CLOCKED = replace(SMALL, conversations=2, turns=5, model=GPT, has_clock=True, seed=1)
CLAIM = re.compile(
    r"(\$[\d.]+|tokens?) (less|more)\b|\b(up|down) [<\d]|No longer found|not found before|  none\b"
)
REMOVALS = {
    "the cache's verdict and figures": r"otel_capture\.cache\.|usage\.cache_",
    "the cache figures": r"usage\.cache_",
    "the reads": r"usage\.cache_read",
    "the writes": r"usage\.cache_(write|creation)",
    "all usage": r"gen_ai\.usage\.",
    "the input tokens": r"usage\.input_tokens",
    "the output tokens": r"usage\.output_tokens",
    "the counts": r"otel_capture\.(count|tools)\.",
    "the lists of tools": r"otel_capture\.tools\.definitions",
    "the price": None,
}


@pytest.fixture
def compare(billed):
    def run_both(before, after, *options):
        Path("before.jsonl").write_text(before)
        return billed(after, "--baseline", "before.jsonl", *options)

    return run_both


def each_span(spans, change):
    documents = [json.loads(line) for line in spans.splitlines()]
    for each in documents:
        for span in each["resourceSpans"][0]["scopeSpans"][0]["spans"]:
            change(span)
    return lines(*documents)


def without(spans, what, is_chosen=lambda: True):
    def remove(span):
        if not is_chosen():
            return
        if REMOVALS[what]:
            span["attributes"] = [
                each for each in span["attributes"] if not re.search(REMOVALS[what], each["key"])
            ]
        else:  # a tier with no price leaves the model, and so the lineage, as it was
            span["attributes"] += key_values({"otel_capture.service_tier": "unheard_of"})

    return each_span(spans, remove)


def labelled(spans, **labels):
    return each_span(spans, lambda span: span["attributes"].extend(key_values(labels)))


def differences(comparison):
    rows = [comparison[per] for per in ("total", "conversation", "call")]
    return rows + [row for table in ("bill", "context", "splits", "findings") for row in comparison[table]]


def comparing_part(out):
    """The terminal's comparisons, without the findings' own savings."""
    return re.sub(r"What to fix first.*?(?=\n\n)", "", out, flags=re.DOTALL)


@pytest.mark.parametrize("what", REMOVALS)
def test_what_one_side_lacks_is_never_a_saving_a_rise_or_a_cure(report, what):
    rng = random.Random(what)
    whole = f"{run(FAULTY)[1]}\n{run(CLOCKED)[1]}"
    for share in (1, 0.5, 0.15):
        lacking = without(whole, what, lambda share=share: rng.random() < share)
        for before, after in ((whole, lacking), (lacking, whole)):
            Path("before.jsonl").write_text(before)
            options = ["--baseline", "before.jsonl", "--by", "model"]
            options += rng.choice([[], ["--per", "conversation"], ["--per", "call"]])
            comparison = report(after, *options, "--json").json["comparison"]
            assert {row["difference_usd"] for row in differences(comparison)} <= {None, 0}
            assert {row["difference_tokens"] for row in differences(comparison)} <= {None, 0}
            assert {row["status"] for row in comparison["findings"]} <= {"remains", "unknown"}
            result = report(after, *options, "--html", "page.html", "--max-cost", "100%")
            assert result.status != 1
            assert not CLAIM.search(comparing_part(result.out))
            page = re.sub(
                r'<script.*|<p class="all-cured">.*?</p>', "", Path("page.html").read_text(), flags=re.S
            )
            assert not CLAIM.search(page)


def test_a_real_fix_is_claimed_in_every_output(compare):
    before, after = run(CLOCKED), run(replace(CLOCKED, has_clock=False))
    result = compare(before[1], after[1], "--html", "page.html")
    assert (
        len(CLAIM.findall(comparing_part(result.out))) > 3
        and "No longer found" in Path("page.html").read_text()
    )
    comparison = compare(before[1], after[1], "--json").json["comparison"]
    assert comparison["total"]["difference_usd"] == pytest.approx(after[0] - before[0])


def test_a_run_is_the_same_as_itself_also_for_each_tool_and_split(compare):
    spans = run(FAULTY)[1]
    comparison = compare(spans, spans, "--json", "--by", "model").json["comparison"]
    assert {row["difference_usd"] for row in differences(comparison)} == {0}
    assert {"read", "search", "idle_0"} <= {row["tool"] for row in comparison["context"]}
    assert [row["name"] for row in comparison["splits"]] == [CLAUDE]


def test_a_finding_that_fell_under_1_percent_is_unchanged(compare):
    before = run(replace(SMALL, conversations=1, turns=3, unused=2, model=GPT, seed=2))[1]
    result = compare(before, f"{before}\n{run(SLOW)[1]}", "--json", "--html", "page.html").json
    assert "unused_tools" not in [row["kind"] for row in result["findings"]]
    (row,) = (row for row in result["comparison"]["findings"] if row["kind"] == "unused_tools")
    assert (row["status"], row["difference_usd"]) == ("remains", 0)
    assert "No longer found" not in Path("page.html").read_text()


def test_a_baseline_without_cache_figures_gives_no_trend_and_no_verdict(compare):
    spans = run(CLOCKED)[1]
    result = compare(without(spans, "the cache's verdict and figures"), spans, "--max-cost", "110%")
    assert re.search(r"cache reads +unknown +\$[\d.]+ +unknown", result.out)
    assert "In the baseline, there is no cache figure on 10 calls" in result.out
    assert result.status == 2 and "no cache figure" in result.err


def test_findings_are_matched_by_their_change(compare):
    def spans(change, tokens):
        verdict = {"cache.status": "miss", "cache.cause": "rewritten", "cache.missed_tokens": tokens}
        counts = {"count.input_chars": 9000, "count.instruction_chars": 9000, "count.model_chars": 0}
        usage = {"gen_ai.usage.cache_read.input_tokens": 0, "gen_ai.usage.output_tokens": 5}
        ours = recorded("a", change) | edited("a") | verdict | counts
        first = call("a", tokens=tokens, ours=counts, others=usage)
        return lines(document(first, call("b", 1, after="a", tokens=tokens, ours=ours, others=usage)))

    result = compare(spans("instructions_changed", 9000), spans("options_changed", 5000), "--json").json
    rows = result["comparison"]["findings"]
    assert {row["change"]: row["status"] for row in rows} == {
        "instructions_changed": "gone",
        "options_changed": "new",
    }


@pytest.mark.parametrize(
    ("options", "status"),
    [((), 2), (("--per", "total"), 0), (("--per", "conversation"), 1), (("--per", "call"), 1)],
)
def test_fewer_but_dearer_conversations_do_not_pass(compare, options, status):
    before, after = run(SMALL), run(replace(SMALL, conversations=1, unused=30))
    assert after[0] < before[0] < 3 * after[0] / 1.1
    result = compare(before[1], after[1], "--max-cost", "110%", *options)
    assert result.status == status
    if not options:
        assert "--per" in result.err and "down" not in result.out.split("\nPart")[0]
        assert re.match(
            rf"A conversation costs \S+ It cost \S+ up {3 * after[0] / before[0] - 1:.0%}", result.out
        )


def test_a_limit_in_dollars_can_be_for_a_conversation(billed):
    bill, spans = run(SMALL)
    limits = [f"{bill / 3 * factor:.6f}" for factor in (1.01, 0.99)]
    assert [billed(spans, "--per", "conversation", "--max-cost", each).status for each in limits] == [0, 1]


@pytest.mark.parametrize("per", ["call", "conversation"])
def test_refused_attempts_do_not_lower_a_mean(compare, per):
    def answered(tokens):
        return call("a", tokens=tokens, others={"gen_ai.usage.output_tokens": 10})

    refused = [call(name, 9, reply=None, tokens=None, others={"error.type": "429"}) for name in "bcd"]
    before = lines(document(answered(500)))
    guard = ("--per", per, "--max-cost", "110%")
    assert compare(before, lines(document(answered(500), *refused)), *guard).status == 0
    assert compare(before, lines(document(answered(900), *refused)), *guard).status == 1


@pytest.mark.parametrize("per", ["call", "conversation"])
def test_an_attempt_that_timed_out_counts_in_a_mean_because_it_may_have_been_billed(compare, per):
    answered = call("a", tokens=4000, others={"gen_ai.usage.output_tokens": 0})  # $0.01
    failure = {"error.type": "ReadTimeout", "otel_capture.cost.gap": "unread"}
    timed_out = [call(name, 9, reply=None, tokens=None, others=failure) for name in "bcd"]
    result = compare(lines(document(answered)), lines(document(answered, *timed_out)), "--per", per)
    assert f"A {per} costs about $0.0025." in result.out


def test_the_page_says_that_the_baseline_was_cut_short(compare):
    spans = f"{run(FAULTY)[1]}\n{run(CLOCKED)[1]}"
    result = compare(spans[:-5000], spans, "--html", "page.html")
    assert result.status == 3 and not CLAIM.search(comparing_part(result.out))
    assert "In the baseline, 1 part of the input could not be read" in Path("page.html").read_text()


@pytest.mark.parametrize("where", [(), ("--where", "release=new")])
def test_the_baseline_can_come_from_the_same_standard_input(command, monkeypatch, where):
    before, after, other = run(CLOCKED), run(replace(CLOCKED, has_clock=False, seed=3)), run(SMALL)
    spans = labelled(before[1], release="old") + labelled(after[1], release="new") + other[1] * bool(where)
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(spans.encode())))
    result = command("-", "--baseline-where", "release=old", "--json", "--max-cost", "100%", *where)
    bills = [each["totals"]["total_cost_usd"] for each in (result.json["baseline"], result.json)]
    assert (result.status, bills) == (0, pytest.approx([before[0], after[0]]))


@pytest.mark.parametrize(
    ("value", "complaint"), [("none", "no call has release=none"), ("old", "no call is left")]
)
def test_each_side_of_baseline_where_needs_a_call(billed, value, complaint):
    result = billed(labelled(run(CLOCKED)[1], release="old"), "--baseline-where", f"release={value}")
    assert result.status == 2 and complaint in result.err
