"""`OTEL_CAPTURE_FILE`."""

import json
import os

import pytest

from otel_capture.cli.main import main
from tests.tracing import Pipeline, run_python

REQUEST = {"model": "m", "messages": [{"role": "user", "content": "PRIVATE question"}]}
REPLY = {"role": "assistant", "content": "PRIVATE answer"}
RESPONSE = {"choices": [{"message": REPLY, "finish_reason": "stop"}]}


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.setenv("OTEL_CAPTURE_FILE", str(tmp_path / "spans.jsonl"))
    return tmp_path / "spans.jsonl"


def spans_in(file):
    documents = map(json.loads, file.read_text().splitlines())
    return [document["resourceSpans"][0]["scopeSpans"][0]["spans"][0] for document in documents]


def test_it_gets_the_filtered_spans_with_ids_in_hex(file):
    pipeline = Pipeline()
    with pipeline.trace() as run:
        first = pipeline.call(REQUEST, RESPONSE)
        pipeline.call(REQUEST | {"messages": [*REQUEST["messages"], REPLY, *REQUEST["messages"]]}, RESPONSE)
        pipeline.span({"gen_ai.operation.name": "chat", "gen_ai.input.messages": "PRIVATE"})
    _, second, _, outer = spans_in(file)
    assert second["traceId"] == outer["traceId"] == f"{run.context.trace_id:032x}"
    assert second["parentSpanId"] == outer["spanId"] == f"{run.context.span_id:016x}"
    assert (second["links"][0]["spanId"], second["kind"]) == (first.id, 3)
    assert "PRIVATE" not in file.read_text()


def test_forks_and_threads_write_whole_lines_and_lose_none_at_a_hard_exit(file):
    done = run_python("""
        import os, threading, otel_capture

        tracer = otel_capture.install().get_tracer("application")
        tracer.start_span("before the forks").end()
        os.fork(), os.fork()

        def work():
            for _ in range(25):
                tracer.start_span("work", attributes={"ids": list(range(2000))}).end()

        threads = [threading.Thread(target=work) for _ in range(2)]
        [thread.start() for thread in threads], [thread.join() for thread in threads]
        os._exit(0)
    """)
    assert done.stderr == ""
    assert len(spans_in(file)) == 1 + 4 * 2 * 25


def test_a_torn_last_line_does_not_swallow_the_next_span(file, capsys):
    Pipeline().call(REQUEST, RESPONSE)
    file.write_bytes(torn := file.read_bytes()[:-200])
    row = Pipeline().call(REQUEST, RESPONSE)
    assert main(["report", str(file), "--json"]) == 3
    assert row.id in capsys.readouterr().out
    assert file.read_bytes().splitlines()[:-1] == [torn]


def test_a_rotated_file_is_begun_anew(file):
    pipeline = Pipeline()
    pipeline.call(REQUEST, RESPONSE)
    file.rename(file.with_suffix(".1"))
    pipeline.call(REQUEST, RESPONSE)
    assert len(spans_in(file)) == 1


@pytest.mark.parametrize("make", [os.mkdir, os.mkfifo])
def test_a_file_that_cannot_be_written_gets_one_warning(file, make, caplog):
    make(file)
    pipeline = Pipeline()
    assert [pipeline.call(REQUEST, RESPONSE)["status"] for _ in range(3)] == ["ok"] * 3
    assert len(caplog.messages) == 1 and str(file) in caplog.messages[0]
