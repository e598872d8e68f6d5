"""The bill beside a provider's own ledger: it is right, or it says why it is not whole."""

import json
from collections import Counter
from unittest.mock import patch

import pytest

from otel_capture.calls import framing
from otel_capture.cli.main import main
from otel_capture.processors.span_file import otlp_line
from otel_capture.testing import recording
from tests.bill.orders import ORDERS, TEXT, VECTOR, Clients
from tests.tracing import Pipeline
from tests.wire.endpoint import serve_script


class Run:
    def __init__(self, orders):
        pipeline = Pipeline()
        with serve_script() as endpoint, recording(pipeline.provider) as recorded:
            clients = Clients(endpoint.url)
            for order in orders:
                endpoint.replies += order.replies
                with pipeline.trace():
                    order.send(clients)
                    pipeline.tracer.start_span("lookup", attributes={"query": TEXT}).end()
                assert not endpoint.replies
        self.report = recorded.report
        self.totals = self.report["totals"]
        self.gaps = {gap["reason"]: gap["calls"] for gap in self.totals["gaps"]}
        self.exported = b"".join(map(otlp_line, pipeline.exporter.get_finished_spans()))


@pytest.mark.parametrize("name", ORDERS)
def test_each_kind_of_request_is_priced_or_named_as_a_gap(name):
    order = ORDERS[name]
    run = Run([order])
    assert run.totals["calls"] == order.calls
    assert run.gaps == ({order.gap: 1} if order.gap else {})
    assert run.totals["complete"] == (order.gap is None)
    if order.gap:
        assert (run.totals["total_cost_usd"] or 0) <= order.usd
    else:
        assert run.totals["total_cost_usd"] == pytest.approx(order.usd, rel=0.01)
    assert "error" not in run.totals["capture"] or order.gap == "unread"
    assert b"0.12345" not in run.exported
    assert b"SECRET" not in run.exported or name == "batch"  # whose request names only a file


def guarded(run, tmp_path, capsys, limit):
    spans = tmp_path / "spans.jsonl"
    spans.write_bytes(run.exported)
    return main(["report", str(spans), "--max-cost", f"{limit:f}"]), capsys.readouterr().out


def test_an_agent_that_sends_all_the_priced_kinds_has_the_ledgers_bill(tmp_path, capsys):
    orders = [order for order in ORDERS.values() if not order.gap]
    ledger = sum(order.usd for order in orders)
    run = Run(orders)
    assert run.totals["complete"]
    assert run.totals["total_cost_usd"] == pytest.approx(ledger, rel=0.001)
    assert sum(row["cost_usd"] for row in run.report["bill"]) == pytest.approx(ledger, rel=0.001)
    assert "fees" in [row["part"] for row in run.report["bill"]]
    assert guarded(run, tmp_path, capsys, 1.01 * ledger)[0] == 0
    assert guarded(run, tmp_path, capsys, 0.99 * ledger)[0] == 1


def test_an_agent_that_sends_every_kind_is_told_each_gap_and_passes_no_guard(tmp_path, capsys):
    ledger = sum(order.usd for order in ORDERS.values())
    run = Run(ORDERS.values())
    assert run.gaps == Counter(order.gap for order in ORDERS.values() if order.gap)
    assert guarded(run, tmp_path, capsys, 0.01)[0] == 1
    status, printed = guarded(run, tmp_path, capsys, 2 * ledger)
    assert status == 2
    assert "at least" in printed and "include_usage" in printed and "Nothing was found" not in printed
    assert all(reason in printed for reason in run.gaps)


@pytest.mark.parametrize("name", [name for name in ORDERS if "embeddings" in name])
def test_an_embeddings_vectors_are_never_parsed(name):
    with patch.object(framing, "unframe", wraps=framing.unframe) as parser:
        Run([ORDERS[name]])
    parsed = b"".join(call.args[0] for call in parser.call_args_list)
    assert b"embedding" in parsed and str(VECTOR[0]).encode() not in parsed


@pytest.mark.parametrize(
    ("name", "prices"),
    [
        ("reranking", "model,input,rerank_searches\nrerank-*,0,2"),
        ("cached contents", "model,input,output,cache_storage\ngemini-*,0.30,2.50,1"),
        ("Bedrock's application profile", "model,input,output\n*/a1b2c3d4e5f6,3,15"),
    ],
)
def test_a_row_in_the_price_file_closes_the_gap(name, prices, tmp_path, capsys):
    (tmp_path / "spans.jsonl").write_bytes(Run([ORDERS[name]]).exported)
    (tmp_path / "prices.csv").write_text(prices)
    main(["report", str(tmp_path / "spans.jsonl"), "--json", "--prices", str(tmp_path / "prices.csv")])
    totals = json.loads(capsys.readouterr().out)["totals"]
    assert (totals["complete"], totals["total_cost_usd"]) == (True, pytest.approx(ORDERS[name].usd))
