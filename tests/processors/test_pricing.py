"""The cost on a span."""

import json

import pytest

from otel_capture.testing import recording
from tests.bill.orders import MESSAGES, ORDERS, Clients, completion
from tests.tracing import Pipeline, Row, run_python
from tests.wire.endpoint import serve_script

COST = "gen_ai.usage.cost"


def cost_of(pipeline, model="gpt-4o", **usage):
    row = pipeline.call({"model": model, "messages": MESSAGES}, completion(model, 1000, 100, usage))
    return row["cost.status"], row.span.attributes.get(COST)


@pytest.mark.parametrize("name", ORDERS)
def test_a_span_has_the_cost_that_the_report_gives_it(name):
    order = ORDERS[name]
    pipeline = Pipeline()
    with serve_script() as endpoint, recording(pipeline.provider) as recorded:
        endpoint.replies += order.replies
        order.send(Clients(endpoint.url))
    spans = {row.id: row for row in map(Row, pipeline.exporter.get_finished_spans())}
    reported = [call for each in recorded.report["conversations"] for call in each["calls"]]
    assert len(reported) == order.calls
    for call in reported:
        row = spans[call["span_id"]]
        is_whole = call["cost_status"] in ("stated", "priced")
        assert row["cost.status"] == call["cost_status"]
        assert (COST in row.span.attributes) == is_whole
    if not order.gap:
        total = sum(row.span.attributes.get(COST, 0) for row in spans.values())
        assert total == pytest.approx(recorded.report["totals"]["total_cost_usd"], abs=1e-8)


def test_a_price_file_comes_before_the_list_and_a_later_install_keeps_it(tmp_path):
    file = tmp_path / "prices.csv"
    file.write_text("model,input,output\nours-*,1,10\n", encoding="utf-16")
    pipeline = Pipeline(prices=file)
    with recording(pipeline.provider):
        assert cost_of(pipeline, "ours-7b") == ("priced", pytest.approx(0.002))
    assert cost_of(pipeline) == ("priced", pytest.approx(0.0035))
    assert cost_of(pipeline, "theirs") == ("unknown", None)


@pytest.mark.parametrize("text", [None, "model,input\ngpt-4o,SECRET"])
def test_a_bad_price_file_raises_as_an_argument_and_warns_as_a_variable(text, tmp_path, monkeypatch, caplog):
    file = tmp_path / "prices.csv"
    if text:
        file.write_text(text)
    with pytest.raises((OSError, ValueError), match=r"prices\.csv"):
        Pipeline(prices=file)
    monkeypatch.setenv("OTEL_CAPTURE_PRICES", str(file))
    assert cost_of(Pipeline())[0] == "priced"
    assert "OTEL_CAPTURE_PRICES" in caplog.text and "secret" not in caplog.text.lower()


SERVICE = """
    import asyncio, json, sys, threading
    from opentelemetry.sdk.metrics import MeterProvider
    from opentelemetry.sdk.metrics.export import InMemoryMetricReader
    from tests.tracing import Pipeline

    reader = InMemoryMetricReader()

    def call(pipeline, **usage):
        choice = {"message": {"role": "assistant", "content": "Hi"}, "finish_reason": "stop"}
        reply = {"choices": [choice], "usage": {"prompt_tokens": 1000, "completion_tokens": 100, **usage}}
        row = pipeline.call({"model": "gpt-4o", "messages": [{"role": "user", "content": "Hi"}]}, reply)
        return row.get("cost.status")

    def serve():
        pipeline = Pipeline(meter_provider=MeterProvider([reader]))
        return [call(pipeline), call(pipeline, cost=0.5)]

    def show(statuses):
        metrics = reader.get_metrics_data().resource_metrics[0].scope_metrics[0].metrics
        ours = {m.name: m.data.data_points[0].value for m in metrics if m.name.endswith(("cost", "calls"))}
        print(json.dumps([statuses, ours]))
"""


def test_without_the_list_a_stated_cost_still_counts():
    done = run_python(SERVICE + "    sys.modules['genai_prices'] = None; show(serve())")
    totals = {"otel_capture.cost": 0.5, "otel_capture.unpriced_calls": 1}
    assert (done.stderr, json.loads(done.stdout)) == ("", [["unknown", "stated"], totals])


def test_an_event_loop_does_not_wait_for_the_list_and_the_dollars_come_later():
    script = """
    from otel_capture.processors import pricing

    gate, load = threading.Event(), pricing.is_listed
    pricing.is_listed = lambda model: gate.wait(60) and load(model)

    async def main():
        return serve()

    statuses = asyncio.run(main())
    gate.set()
    next(each for each in threading.enumerate() if each.name == "otel-capture-prices").join()
    show(statuses)
    """
    done = run_python(SERVICE + script)
    assert done.stderr == ""
    assert json.loads(done.stdout) == [[None, "stated"], {"otel_capture.cost": pytest.approx(0.5035)}]
