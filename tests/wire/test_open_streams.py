"""A stream that the application uses before its end, leaves early, or drops."""

import gc
import json
import threading

import httpx
import pytest
from opentelemetry.sdk.metrics import ExemplarFilter, MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader

from tests.bill.orders import events
from tests.wire.conftest import WirePipeline
from tests.wire.endpoint import PATH, PATIENCE, REQUEST, streamed
from tests.wire.libraries import TLS

LONG = "The second scan shows that the tumour has grown"


def text(piece):
    return {"content": piece}


def arguments(piece):
    return {"tool_calls": [{"index": 0, "function": {"arguments": piece}}]}


def open_stream(endpoint, deltas):
    """Read these deltas. The stream then stays open."""
    chunks = events(*({"model": "gpt-4o", "choices": [{"index": 0, "delta": each}]} for each in deltas))
    endpoint.replies = [streamed([*chunks, endpoint.gate])]
    client = httpx.Client(verify=TLS)
    response = client.send(client.build_request("POST", endpoint.url + PATH, json=REQUEST), stream=True)
    lines = filter(None, response.iter_lines())
    return response, lines, client


@pytest.mark.parametrize(
    ("as_delta", "sent", "quote"),
    [
        (text, "HIV positive", "HIV positive"),
        (arguments, json.dumps({"patient": "Maria Gonzalez Ruiz"}), "Maria Gonzalez Ruiz"),
        (arguments, json.dumps({"why": "x" * 200, "who": "Мария Гонсалес Руис"}), "Мария Гонсалес Руис"),
    ],
)
def test_a_short_text_is_a_quote_before_the_stream_ends(as_delta, sent, quote, wire, endpoint):
    pieces = [sent[start : start + 5] for start in range(0, len(sent), 5)]
    with wire.trace():
        response, lines, _ = open_stream(endpoint, map(as_delta, pieces))
        for _ in pieces:
            next(lines)
            assert "note" in wire.span({"note": "Nobody has said this"}).span.attributes
        assert "note" not in wire.span({"note": f"Got {quote}."}).span.attributes
        response.close()


def test_no_error_anywhere_quotes_a_stream_that_was_left(wire, endpoint):
    with wire.trace():
        response, lines, _ = open_stream(endpoint, [text(LONG)])
        next(lines)
        response.close()
    with wire.trace() as other:
        other.record_exception(ValueError(LONG))
    assert "tumour" not in wire.exported()


class UnderALock(ExemplarFilter):
    """Stands for the locks of the SDK's metrics, which no test can hold at the moment that it chooses."""

    def __init__(self):
        self.lock = threading.Lock()
        self.has_recorded = threading.Event()

    def should_sample(self, *arguments):
        if self.lock.acquire(timeout=PATIENCE / 4):
            self.lock.release()
            self.has_recorded.set()
        return False


def test_the_garbage_collector_may_end_a_call_while_its_thread_reads_the_metrics(endpoint):
    sdk = UnderALock()
    meters = MeterProvider([InMemoryMetricReader()], exemplar_filter=sdk, shutdown_on_exit=False)
    wire = WirePipeline(meter_provider=meters)
    cycle = list(open_stream(endpoint, [text(LONG)]))
    cycle.append(cycle)
    next(cycle[1])
    with sdk.lock:
        del cycle
        gc.collect()
        assert len(wire.rows()) == 1
    assert sdk.has_recorded.wait(PATIENCE)
