"""The `rollouts` command, its guards, and the example."""

import json
from contextlib import suppress
from datetime import timedelta

import pytest
from opentelemetry.sdk.trace import TracerProvider

from otel_capture import model_call
from otel_capture.cli.main import main
from otel_capture.processors.span_file import otlp_line
from otel_capture.report.model.calls import EPOCH
from otel_capture.testing import recording
from tests.report.conftest import Result
from tests.rollouts.calls import chat_call, completion_call, counted_call, post
from tests.tracing import Pipeline, run_python

PROMPT = list(range(100, 140))
ROLLOUTS = {
    "clean": [chat_call(0, PROMPT, [1, 2]), chat_call(1, [*PROMPT, 1, 2, 9], [3])],
    "broken": [chat_call(0, PROMPT, [1, 2]), chat_call(1, [*PROMPT, 12, 8, 9], [3, 4, 5])],
    "unverified": [counted_call(0, 40, 1), counted_call(1, 50, 1)],
}


def recorded(*names):
    pipeline = Pipeline()
    for name in names:
        for call in ROLLOUTS[name]:
            pipeline.call(*call, name)
    return pipeline.exporter.get_finished_spans()


@pytest.fixture
def command(tmp_path, capsys):
    def run(spans, *options, name="rollouts"):
        (tmp_path / "spans.jsonl").write_bytes(b"".join(map(otlp_line, spans)))
        return Result(main([name, str(tmp_path / "spans.jsonl"), *options]), *capsys.readouterr())

    return run


def test_the_terminal_has_the_counts_the_share_and_each_cure(command, monkeypatch):
    monkeypatch.setenv("COLUMNS", "300")
    spans = recorded(*ROLLOUTS)
    lines = command(spans).out.splitlines()
    assert lines[:6] == [
        "3 rollouts: 1 clean, 1 broken, 1 unverified.",
        "Clean rollouts hold 30% of the sampled tokens (3 of 10).",
        "",
        "rerendered in 1 rollout: The same messages gave other token ids.",
        "  Fix: Send token ids as the prompt, so that the server does not tokenize a reply again.",
        f"  Example: broken, at span {spans[3].context.span_id:016x}, from about token 32",
    ]
    assert "no token ids" in lines[7] and "return_token_ids" in lines[8]


def test_the_json_has_a_line_for_each_rollout(command):
    spans = recorded("broken", "unverified")
    result = command(spans, "--json")
    broken, unverified = map(json.loads, result.out.splitlines())
    first, second = ({"span_id": f"{span.context.span_id:016x}"} for span in spans[:2])
    call = {"response_id": None, "choice": 0}
    assert broken == {
        "id": "broken",
        "dimensions": {},
        "verdict": "broken",
        "ended_in_error": False,
        "segments": [
            [first | call | {"prompt_tokens": 40, "sampled_tokens": 2}],
            [second | call | {"prompt_tokens": 43, "sampled_tokens": 3}],
        ],
        "breaks": [second | {"token": 32, "cause": "rerendered"}],
    }
    assert (unverified["verdict"], list(map(len, unverified["segments"]))) == ("unverified", [1, 1])
    assert result.status == 0 and "return_token_ids" in result.err


GUARDS = [
    ("clean", "broken_rollout,unverified_rollout", 0),
    ("clean broken", "broken_rollout", 1),
    ("clean broken", "unverified_rollout", 0),
    ("clean unverified", "unverified_rollout", 1),
    ("clean unverified", "broken_rollout", 2),  # it may be broken
    ("broken unverified", "broken_rollout", 1),
]


@pytest.mark.parametrize("name", ["rollouts", "report"])
@pytest.mark.parametrize(("rollouts", "names", "status"), GUARDS)
def test_the_guards(command, name, rollouts, names, status):
    result = command(recorded(*rollouts.split()), "--fail-on", names, name=name)
    assert result.status == status
    assert (f"{names} in 1 rollout" in result.err) == (status == 1)


@pytest.mark.parametrize(("rollouts", "names", "status"), GUARDS)
def test_the_guards_in_a_recording(rollouts, names, status):
    with recording(TracerProvider(shutdown_on_exit=False)) as run:
        for name in rollouts.split():
            for call in ROLLOUTS[name]:
                post(*call, name)
    if status:
        with pytest.raises(AssertionError, match=names if status == 1 else "cannot judge"):
            run.assert_none(names)
    else:
        run.assert_none(names)


def test_a_rollout_whose_last_call_failed_is_clean_but_says_so(command):
    pipeline = Pipeline()
    first, (second, reply) = ROLLOUTS["clean"]
    for name in ("died", "retried"):
        pipeline.call(*first, name)
        with (
            suppress(TimeoutError),
            model_call(second, conversation_id=name, tracer_provider=pipeline.provider),
        ):
            raise TimeoutError
    pipeline.call(second, reply, "retried")
    spans = pipeline.exporter.get_finished_spans()
    rows = map(json.loads, command(spans, "--json").out.splitlines())
    assert [(row["verdict"], row["ended_in_error"]) for row in rows] == [("clean", True), ("clean", False)]
    assert "The last call failed in 1 rollout" in command(spans).out


def test_an_aborted_call_leaves_a_rollout_unfinished_until_another_continues_it(command):
    pipeline = Pipeline()
    request, reply = chat_call(0, PROMPT, [1, 2])
    reply["choices"][0]["finish_reason"] = "abort"
    for name in ("left", "resumed"):
        pipeline.call(request, reply, name)
    pipeline.call(*ROLLOUTS["clean"][1], "resumed")
    rows = map(json.loads, command(pipeline.exporter.get_finished_spans(), "--json").out.splitlines())
    assert [(row["verdict"], row["ended_in_error"]) for row in rows] == [("clean", True), ("clean", False)]


@pytest.mark.parametrize("option", ["--since", "--until"])
@pytest.mark.parametrize("second", [ROLLOUTS["broken"][1], chat_call(0, PROMPT[:9], [4])])
def test_a_rollout_that_a_window_cuts_is_never_clean(command, option, second):
    pipeline = Pipeline()
    pipeline.call(*ROLLOUTS["clean"][0], "a")
    moment = EPOCH + timedelta(microseconds=pipeline.call(*second, "a").span.start_time // 1000)
    spans = pipeline.exporter.get_finished_spans()
    result = command(spans, option, moment.isoformat(), "--fail-on", "broken_rollout,unverified_rollout")
    assert result.status == 1 and "0 clean" in result.out and "outside the window" in result.out


def test_a_filter_may_leave_out_a_judge_that_shares_the_id(command):
    pipeline = Pipeline()
    for call in ROLLOUTS["clean"]:
        pipeline.call(*call, "a")
    request, reply = chat_call(0, PROMPT[:9], [4])
    pipeline.call(
        request | {"messages": [{"role": "user", "content": "Grade it"}]}, reply, "a", model="judge"
    )
    spans = pipeline.exporter.get_finished_spans()
    assert "1 broken" in command(spans).out
    assert "1 clean" in command(spans, "--where", f"model={request['model']}").out


def test_failed_calls_alone_pass_no_guard(command):
    pipeline = Pipeline()
    pipeline.call(ROLLOUTS["clean"][0][0], None, "a")
    for name in ("rollouts", "report"):
        assert (
            command(pipeline.exporter.get_finished_spans(), "--fail-on", "broken_rollout", name=name).status
            == 2
        )


@pytest.mark.parametrize(("reasoning_tokens", "cause"), [(1536, "reasoning_dropped"), (0, "rerendered")])
def test_the_counts_alone_can_prove_a_loss(reasoning_tokens, cause):
    with recording(TracerProvider(shutdown_on_exit=False)) as run:
        post(*counted_call(0, 201, 1614, reasoning_tokens))
        post(*counted_call(1, 287, 10))
    (row,) = run.rollouts
    assert row["verdict"] == "broken"
    assert [(found["token"], found["cause"]) for found in row["breaks"]] == [(None, cause)]


def test_an_embedding_is_no_part_of_a_rollout():
    embedding = {"model": "e", "input": "parser"}, {"data": [], "model": "e", "usage": {"prompt_tokens": 2}}
    with recording(TracerProvider(shutdown_on_exit=False)) as run:
        post(*embedding, None, "/v1/embeddings")
        for call in ROLLOUTS["clean"]:
            post(*call)
            post(*embedding, path="/v1/embeddings")
    assert run.report["totals"]["calls"] == 5
    assert [(row["verdict"], len(row["segments"][0])) for row in run.rollouts] == [("clean", 2)]


def four_calls(make_call):
    return [make_call(step, PROMPT + [1, 2, 9] * step, [1, 2]) for step in range(4)]


@pytest.mark.parametrize("make_call", [chat_call, completion_call])
@pytest.mark.parametrize("servers", ["0101", "0011", "0110", "0001", "0111"])
def test_a_sequence_that_two_processes_served_is_unverified(command, make_call, servers):
    pipelines = {"0": Pipeline(), "1": Pipeline()}
    spans = [
        pipelines[one].call(*call, "a").span for one, call in zip(servers, four_calls(make_call), strict=True)
    ]
    assert command(spans, "--json").json["verdict"] == "unverified"
    assert "one process" in command(spans).out


@pytest.mark.parametrize("make_call", [chat_call, completion_call])
@pytest.mark.parametrize("lost", [0, 1, 2])
def test_a_sequence_that_has_lost_a_span_is_unverified(command, make_call, lost):
    pipeline = Pipeline()
    spans = [pipeline.call(*call, "a").span for call in four_calls(make_call)]
    del spans[lost]
    assert command(spans, "--json").json["verdict"] == "unverified"


@pytest.mark.parametrize("make_call", [chat_call, completion_call])
def test_rollouts_that_are_alike_and_have_no_id_are_no_branches(make_call):
    with recording(TracerProvider(shutdown_on_exit=False)) as run:
        for call in four_calls(make_call):
            for _ in range(3):
                post(*call, conversation=None)
    assert [(row["verdict"], len(row["segments"][0])) for row in run.rollouts] == [("clean", 4)] * 3


def test_the_example():
    done = run_python("import runpy; runpy.run_module('examples.rollouts', run_name='__main__')")
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.splitlines() == [
        *("first: clean", "  train on 24 of 64 tokens", "second: clean", "  train on 24 of 64 tokens"),
        *("trims: broken client_rewrote", "  train on 16 of 44 tokens", "  train on 8 of 61 tokens"),
        *("splits: broken rerendered", "  train on 9 of 24 tokens", "  train on 16 of 64 tokens"),
    ]
