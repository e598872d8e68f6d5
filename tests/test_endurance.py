import asyncio
import os
import signal
import socket
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace.export import BatchSpanProcessor

import otel_capture
from otel_capture.calls import guard
from otel_capture.history.lineage.index import Index
from tests.conversations import CHAT, GENAI, STORY, model, user
from tests.tracing import Pipeline, Row


def steps(name, count=12):
    says = [user(f"I am {name}.")]
    for number in range(count):
        reply = model(f"Step {number}.")
        yield CHAT.request(says), CHAT.reply(reply)
        says = [*says, reply, user("Go on.")]


def assert_linked_whole(pipeline, conversations):
    rows = {row.id: row for row in map(Row, pipeline.exporter.get_finished_spans())}
    assert len(rows) == conversations * 12
    for row in rows.values():
        assert row["lineage.depth"] == row["count.model_turns"]
        assert row["lineage.status"] == "root" or row.joins(rows[row.parent])


def test_threads(ring_on):
    pipeline, interval = Pipeline(), sys.getswitchinterval()

    def converse(name):
        for request, reply in steps(name):
            with otel_capture.model_call(request, tracer_provider=pipeline.provider) as call:
                call.set_response(reply)

    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(16) as pool:
            list(pool.map(converse, range(48)))
    finally:
        sys.setswitchinterval(interval)
    assert_linked_whole(pipeline, 48)


def test_asyncio():
    pipeline = Pipeline()

    async def converse(name):
        for request, reply in steps(name):
            with otel_capture.model_call(request, tracer_provider=pipeline.provider) as call:
                await asyncio.sleep(0)
                call.set_response(reply)

    async def main():
        await asyncio.gather(*map(converse, range(48)))

    asyncio.run(main())
    assert_linked_whole(pipeline, 48)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_fork_while_other_threads_hold_our_locks(ring_on):
    pipeline, release = Pipeline(), threading.Event()
    guards = list(guard._guards)
    inside = threading.Barrier(len(guards) + 1)
    holders = [
        threading.Thread(target=g.run, args=(lambda: (inside.wait(), release.wait()),)) for g in guards
    ]
    for holder in holders:
        holder.start()
    inside.wait()
    child = os.fork()
    if child == 0:
        try:
            signal.alarm(30)
            rows = [pipeline.call(*step, conversation_id="c") for step in steps("the child", 2)]
            os._exit(0 if rows[1].parent == rows[0].id and len(otel_capture.get_exchanges("c")) == 2 else 1)
        finally:
            os._exit(2)
    release.set()
    assert os.waitpid(child, 0)[1] == 0


def test_a_span_that_a_finaliser_ends_inside_our_lock(monkeypatch):
    pipeline, add = Pipeline(), Index.add
    abandoned = [pipeline.tracer.start_span("chat", attributes=GENAI.attributes(STORY[:2]))]

    def interrupted(index, *arguments):
        while abandoned:
            abandoned.pop().end()
        add(index, *arguments)

    monkeypatch.setattr(Index, "add", interrupted)
    pipeline.call(*next(steps("a")))
    assert [Row(span)["lineage.status"] for span in pipeline.exporter.get_finished_spans()] == [
        "unknown",
        "root",
    ]


def test_a_span_that_is_open_at_shutdown_still_loses_its_text():
    pipeline = Pipeline()
    span = pipeline.tracer.start_span("chat", attributes=GENAI.attributes(STORY[:2]))
    assert pipeline.provider.force_flush()
    pipeline.provider.shutdown()
    span.end()
    assert Row(span)["status"] == "ok" and "picture" not in span.to_json()


def test_an_exporter_that_is_down(caplog):
    pipeline = Pipeline()
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        exporter = OTLPSpanExporter(f"http://127.0.0.1:{refusing.getsockname()[1]}/v1/traces", timeout=0.2)
        pipeline.provider.add_span_processor(
            BatchSpanProcessor(exporter, max_queue_size=4, max_export_batch_size=4)
        )
        for step in steps("SECRET"):
            pipeline.call(*step)
        assert_linked_whole(pipeline, 1)
        pipeline.provider.shutdown()
    assert caplog.records and "SECRET" not in caplog.text
