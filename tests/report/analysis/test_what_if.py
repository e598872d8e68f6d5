"""Each forecast against a second run on a simulated provider, and what `--what-if` says."""

import json
import lzma
from dataclasses import replace

import pytest
from google.protobuf.json_format import MessageToJson
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans

from benchmarks.hosted_runs import replay
from otel_capture.report.analysis.bill import bill_of
from otel_capture.report.analysis.edits import Edit, Plan
from otel_capture.report.analysis.replay import lifetime_of
from otel_capture.report.analysis.summary import report_on
from otel_capture.report.render.wording import dollars
from tests.report.crafted import call, document, lines
from tests.report.forecasts import CASES, CODER, SLOW, SMALL, run, savings
from tests.report.simulated import CLAUDE, GPT, HAIKU
from tests.tracing import ROOT


def words(result):
    return " ".join(result.out.split())


@pytest.mark.parametrize("case", CASES)
def test_the_forecast_is_within_5_percent_of_the_second_run(case, tmp_path):
    forecast, truth = savings(case, tmp_path)
    assert abs(truth) > 0.005
    assert forecast == pytest.approx(truth, rel=0.05)


def test_curing_all_findings_counts_what_they_share_once(billed):
    faulty = replace(SMALL, has_clock=True, unused=30, sends_twice=True)
    bill, spans = run(faulty)
    result = billed(spans, "--json").json
    assert {row["kind"] for row in result["findings"]} >= {"miss", "unused_tools", "repeated_request"}
    saving = bill - run(SMALL)[0]
    assert sum(row["cost_usd"] for row in result["findings"]) > 1.2 * saving
    assert result["all_cured"]["saving_usd"] == pytest.approx(saving, rel=0.05)
    assert f"cured, the bill would be {dollars(result['all_cured']['total_cost_usd'])}" in words(
        billed(spans)
    )


@pytest.mark.parametrize(
    "agent", [replace(SLOW, unused=30, window=3), replace(CODER, reminds=True, model=GPT)]
)
def test_a_finding_costs_what_its_cure_is_forecast_to_save(billed, agent):
    _, spans = run(agent)
    findings = [row for row in billed(spans, "--json").json["findings"] if row["kind"] != "large_result"]
    assert findings
    for row in findings:
        name = row["change"] or row["name"] or row["kind"]
        forecast = billed(spans, "--json", "--what-if", f"cure={name}").json["what_if"]
        assert forecast["saving_usd"] == pytest.approx(row["cost_usd"])


def test_a_cure_can_be_named_as_the_report_prints_it(billed):
    _, spans = run(SLOW)
    assert "miss (expired)" in billed(spans).out
    printed, short = (
        billed(spans, "--json", "--what-if", f"cure={name}").json["what_if"]
        for name in ("miss (expired)", "expired")
    )
    assert printed == short and short["saving_usd"] > 0


def test_the_forecast_has_a_bill_and_says_what_it_assumes(billed):
    bill, spans = run(SLOW)
    options = ("--what-if", "lifetime=1h", "--what-if", f"model={HAIKU}", "--by", "model")
    forecast = billed(spans, "--json", *options).json["what_if"]
    assert forecast["changes"] == [f"model={HAIKU}", "lifetime=1h"]
    assert sum(row["cost_usd"] for row in forecast["bill"]) == pytest.approx(forecast["total_cost_usd"])
    assert [split["name"] for split in forecast["splits"]] == [HAIKU]
    said = words(billed(spans, *options))
    assert f"total {dollars(bill)} {dollars(forecast['total_cost_usd'])}" in said
    assert "the agent would have acted the same" in said
    assert billed(spans, "--json").json["what_if"] is None


@pytest.mark.parametrize(
    ("change", "note"),
    [
        ("lifetime=30m", "has no lifetime of 30m: it has 5m or 1h"),
        ("cure=unused_tools", "There is no unused_tools"),
    ],
)
def test_a_change_that_cannot_be_made_is_named(billed, change, note):
    forecast = billed(run(SMALL)[1], "--json", "--what-if", change).json["what_if"]
    assert forecast["saving_usd"] == 0 and note in forecast["note"]


def test_without_cache_figures_a_saving_is_an_upper_bound(billed):
    spans = run(replace(CODER, model=GPT))[1]
    for old in ("cache_read.input_tokens", "otel_capture.cache."):
        spans = spans.replace(old, "other.")
    result = billed(spans, "--json", "--what-if", "tool_results=2000").json
    assert result["what_if"]["is_upper_bound"] and "at most" in result["what_if"]["note"]
    assert [row["is_upper_bound"] for row in result["findings"]] == [True, True]


def test_a_model_with_no_price_gets_a_forecast_but_no_saving(billed):
    bill, spans = run(SMALL)
    result = billed(spans.replace(CLAUDE, "claude-of-ours"), "--json", "--what-if", f"model={CLAUDE}").json
    assert result["what_if"]["total_cost_usd"] == pytest.approx(bill)
    assert result["what_if"]["saving_usd"] is None


@pytest.mark.parametrize(("model", "tier"), [("gpt-5-mini", "flex"), ("claude-haiku-4-5", None)])
def test_a_call_keeps_its_tier_on_a_model_that_has_it(report, model, tier):
    def spans(model, tier):
        others = {"gen_ai.request.model": model, "gen_ai.usage.output_tokens": 1000}
        return lines(document(call("a", ours={"service_tier": tier}, others=others)))

    forecast = report(spans("gpt-5", "flex"), "--json", "--what-if", f"model={model}").json["what_if"]
    assert forecast["total_cost_usd"] == report(spans(model, tier), "--json").json["totals"]["total_cost_usd"]


def test_single_calls_that_share_a_document_still_read_it_on_a_model_with_markers(report):
    others = {"gen_ai.usage.output_tokens": 10, "gen_ai.usage.cache_read.input_tokens": 19_968}
    calls = [call(str(at), at, tokens=20_050, others=others if at else {}) for at in range(5)]
    result = report(lines(document(*calls)), "--json", "--what-if", "model=claude-haiku-4-5").json
    reads = [row["tokens"] for row in result["what_if"]["bill"] if row["part"] == "cache_read"]
    assert reads == [4 * 19_968]


def test_a_cut_that_leaves_the_dearer_tier_gets_the_lower_price(report):
    def spans(result_chars):
        counts = {"input_chars": 400 + result_chars, "instruction_chars": 0, "model_chars": 0}
        ours = {f"count.{key}": value for key, value in counts.items()}
        ours |= {"count.tool_result_chars": result_chars, "count.tool_definitions": 0}
        ours |= {"tools.results": [f"read={result_chars}"], "tools.large_results": [f"read={result_chars}"]}
        others = {"gen_ai.request.model": "gemini-2.5-pro", "gen_ai.usage.output_tokens": 1000}
        return lines(document(call("a", tokens=100 + result_chars // 4, ours=ours, others=others)))

    result = report(spans(1_000_000), "--json", "--what-if", "tool_results=2000").json
    cheap = report(spans(8000), "--json").json["totals"]["total_cost_usd"]
    assert result["what_if"]["total_cost_usd"] == pytest.approx(cheap)
    assert result["findings"][0]["cost_usd"] == pytest.approx(result["totals"]["total_cost_usd"] - cheap)


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        (["speed=2"], "expected one of model=NAME"),
        (["model="], "expected a model's name"),
        (["lifetime=long"], "expected minutes or hours"),
        (["tool_results=0"], "expected a number of tokens"),
        (["cure=loop"], "'loop' is not one of"),
        (["lifetime=1h", "lifetime=5m"], "given twice"),
        (["model=ours-7b"], "no price is known for ours-7b"),
    ],
)
def test_a_bad_change_is_refused_before_the_input_is_read(command, capsys, changes, complaint):
    try:
        result = command("absent.jsonl", *(f"--what-if={change}" for change in changes))
        status, said = result.status, result.err
    except SystemExit as stop:
        status, said = stop.code, capsys.readouterr().err
    assert status == 2 and complaint in said


@pytest.mark.slow
def test_a_replay_with_no_change_gives_the_bill_of_each_hosted_run(tmp_path):
    path = ROOT.parent / "shared/data/hosted-runs.jsonl.xz"
    if not path.exists():
        pytest.skip("the hosted runs are not beside this checkout")
    with lzma.open(path) as runs:
        for line in runs:
            hosted = json.loads(line)
            (tmp_path / "spans.jsonl").write_text(MessageToJson(encode_spans(list(replay(hosted)))))
            report = report_on([str(tmp_path / "spans.jsonl")])
            calls = list(report.calls())
            # To ask for the lifetime that a call has is no change, but the replay must work that out.
            for plan in (Plan(), Plan({each: Edit(lifetime=lifetime_of(each)) for each in calls})):
                again = bill_of(list(report.evidence.replay.calls(calls, plan)), False)
                assert report.bill.known_cost_usd > 0
                assert again.known_cost_usd == pytest.approx(report.bill.known_cost_usd, rel=0.01)
