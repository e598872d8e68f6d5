"""A report knows when spans are missing, and a sampler changes only what is exported."""

import json
import random

import pytest
from opentelemetry.sdk.trace.sampling import ParentBased, TraceIdRatioBased

import otel_capture
from otel_capture.cli.main import main
from otel_capture.processors.span_file import otlp_line
from otel_capture.testing import recording
from tests.bill.orders import completion
from tests.tracing import Pipeline, run_python

CALL_USD = (1000 * 2.5 + 10 * 10) / 1e6


def ask(pipeline, number):
    request = {"model": "gpt-4o", "messages": [{"role": "user", "content": f"question {number}"}]}
    with otel_capture.model_call(request, None, None, pipeline.provider) as call:
        call.set_response(completion("gpt-4o", 1000, 10))


def lines_of(pipeline):
    return list(map(otlp_line, pipeline.exporter.get_finished_spans()))


def process(calls, sampler=None):
    pipeline = Pipeline(sampler=sampler)
    for number in range(calls):
        ask(pipeline, number)
    return lines_of(pipeline)


@pytest.fixture
def totals(tmp_path, capsys):
    """The totals of a report on files with these lines."""

    def report(*files):
        paths = [tmp_path / f"spans.jsonl.{number}" for number in range(len(files))]
        for path, lines in zip(paths, files, strict=True):
            path.write_bytes(b"".join(lines))
        assert main(["report", *map(str, paths), "--json"]) == 0
        return json.loads(capsys.readouterr().out)["totals"]

    return report


def test_a_call_that_is_missing_between_two_others_is_always_counted(totals):
    processes = [process(12) for _ in range(3)]
    rng = random.Random(29)
    for _ in range(60):
        kept = [sorted(rng.sample(range(12), rng.choice((2, 9, 11, 12, 12)))) for _ in processes]
        holes = sum(places[-1] - places[0] + 1 - len(places) for places in kept)
        lines = [spans[place] for spans, places in zip(processes, kept, strict=True) for place in places]
        rng.shuffle(lines)
        found = totals(lines)
        assert found["complete"] == (holes == 0)
        assert [(gap["reason"], gap["calls"]) for gap in found["gaps"]] == [("missing_spans", holes)] * bool(
            holes
        )


def test_whole_files_are_complete_however_they_were_rotated_or_repeated(totals):
    lines = [line for turn in zip(process(10), process(10), strict=True) for line in turn]
    assert totals(lines[14:], lines[:7], lines[5:14])["complete"]
    assert totals(lines[7:])["complete"]
    assert not totals(lines[:7], lines[14:])["complete"]


def test_forks_count_on_their_own(totals, tmp_path):
    code = """
    import concurrent.futures.thread  # or the SDK's own hook for forks can wait on its lock for ever
    import os
    from tests.bill.test_missing_spans import Pipeline, ask

    pipeline = Pipeline()
    for number in range(3):
        ask(pipeline, number)
        if os.fork():
            os.wait()
    ask(pipeline, 3)
    """
    assert run_python(code, OTEL_CAPTURE_FILE=str(tmp_path / "forks")).returncode == 0
    found = totals([(tmp_path / "forks").read_bytes()])
    assert (found["calls"], found["complete"]) == (15, True)


def test_a_sampled_file_says_what_the_bill_would_be(totals):
    random.seed(29)
    lines = process(100, ParentBased(TraceIdRatioBased(0.1)))
    found = totals(lines)
    (gap,) = found["gaps"]
    assert not found["complete"] and gap["reason"] == "missing_spans"
    last = json.loads(lines[-1])["resourceSpans"][0]["scopeSpans"][0]["spans"][0]["attributes"]
    (number,) = (int(pair["value"]["intValue"]) for pair in last if pair["key"].endswith("call_number"))
    assert gap["calls"] + len(lines) == number  # no span tells of the calls after the last sampled one
    assert gap["estimated_total_usd"] == pytest.approx((gap["calls"] + len(lines)) * CALL_USD)


def test_a_recording_has_every_call_and_the_exporter_only_the_sampled_ones():
    pipeline = Pipeline(sampler=TraceIdRatioBased(0))
    with recording(pipeline.provider) as run:
        for number in range(20):
            ask(pipeline, number)
    found = run.report["totals"]
    assert (found["complete"], found["total_cost_usd"]) == (True, pytest.approx(20 * CALL_USD))
    assert not lines_of(pipeline)


def test_a_sampled_call_names_the_cause_that_its_unsampled_parent_shows():
    sampler = TraceIdRatioBased(0)
    pipeline = Pipeline(sampler=sampler)
    history = [{"role": "user", "content": "question"}]
    for clock in ("9:00", "9:01"):
        system = {"role": "system", "content": f"It is {clock}. " + "Follow the handbook. " * 900}
        reply = completion("gpt-4o", 5000, 10, {"prompt_tokens_details": {"cached_tokens": 0}})
        request = {"model": "gpt-4o", "messages": [system, *history]}
        with otel_capture.model_call(request, None, "c", pipeline.provider) as call:
            call.set_response(reply)
        history += [reply["choices"][0]["message"], {"role": "user", "content": "more"}]
        sampler._bound = TraceIdRatioBased.get_bound_for_rate(1)
    row = pipeline.last()
    assert len(lines_of(pipeline)) == 1
    assert (row.number, row["cache.cause"]) == (2, "rewritten")
    assert row["lineage.change"] == "instructions_changed"
