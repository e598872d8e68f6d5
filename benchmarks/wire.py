"""What the wire adds to an HTTP request.

A mock answers each request at once, so no time goes to the network, and our share is as large as it can be.
"""

import random
from collections.abc import Iterator
from time import thread_time

import httpx
from opentelemetry.sdk.trace import SpanProcessor
from opentelemetry.sdk.trace.export import SimpleSpanProcessor

import otel_capture
from benchmarks import contenders, endurance, workloads
from benchmarks.forms import Forms, as_bytes
from benchmarks.workloads import Call
from otel_capture.processors import wire_call

URL = "https://model.test/v1/chat/completions"
MEMORY_CALLS = 50_000


class UnpatchedClient(httpx.Client):
    _send_single_request = httpx.Client._send_single_request  # taken before `install` patches it


class Mock(httpx.BaseTransport):
    pieces = (b"{}",)

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        return httpx.Response(200, content=iter(self.pieces))


class LastSpan(SpanProcessor):
    span = None

    def on_end(self, span) -> None:
        self.span = span

    def take(self):
        span = self.span
        self.span = None
        return span


def added(calls: list[Call]) -> Iterator[float]:
    """Yield the seconds of each call's request with the wire, its span included, less those without."""
    forms = Forms()
    mock = Mock()
    last = LastSpan()
    contenders.provider(True).add_span_processor(last)
    clients = UnpatchedClient(transport=mock), httpx.Client(transport=mock)
    for call in calls:
        request = forms.request_bytes(call)
        mock.pieces = [as_bytes(forms.bodies(call)[1])]
        without, with_us = (_post(client, request, call.conversation) for client in clients)
        contenders.check(last.take(), call)
        yield with_us - without


def _post(client: httpx.Client, request: bytes, session: str) -> float:
    start = thread_time()
    client.post(URL, content=request, headers={"session-id": session})
    return thread_time() - start


def other_request(with_us: bool, count: int = 200) -> float:
    """The microseconds of a POST that is no model call."""
    client = (httpx.Client if with_us else UnpatchedClient)(transport=Mock())
    start = thread_time()
    for _ in range(count):
        client.post("https://shop.test/api/orders", json={"item": "wheel"})
    return (thread_time() - start) / count * 1e6


def memory_growth() -> list[float]:
    """MiB after each fifth of the calls. All are streams, and one in four is abandoned, closed or not."""
    forms, mock, exporter = Forms(), Mock(), endurance.Counting()
    provider = otel_capture.install(
        contenders.provider(False), key="benchmark", wire=True, lineage_max_bytes=2**24
    )
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    client, rng = httpx.Client(transport=mock), random.Random(0)
    before, grown = endurance.resident_mib(), []
    for _ in range(5):
        for _ in range(MEMORY_CALLS // 5000):
            for number, call in enumerate(workloads.interleaved(rng, 100, 10)):
                request, reply = forms.bodies(call)
                mock.pieces = [b"data: %b\n\n" % as_bytes(reply), b"data: [DONE]\n\n"]
                response = client.send(client.build_request("POST", URL, json=request), stream=True)
                if number % 4:
                    response.read()
                elif number % 8:
                    next(response.iter_raw())
                    response.close()
        grown.append(endurance.resident_mib() - before)
    wire_call.abandon_all()
    assert exporter.outcomes.total() == MEMORY_CALLS
    return grown
