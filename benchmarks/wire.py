"""What the wire adds to an HTTP request. Each function gives microseconds for one request.

A mock answers each request at once, so no time goes to the network, and our share is as large as it can be.
"""

import random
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
    def on_end(self, span) -> None:
        self.span = span


def added(calls: list[Call]) -> float:
    """The time of a model call's request with the wire, its span included, less its time without."""
    forms, mock, last, seconds = Forms(), Mock(), LastSpan(), 0.0
    provider = otel_capture.install(contenders.provider(False), key="benchmark", wire=True)
    provider.add_span_processor(last)
    clients = {-1: UnpatchedClient(transport=mock), 1: httpx.Client(transport=mock)}
    for call in calls:
        request, mock.pieces = forms.request_bytes(call), [as_bytes(forms.bodies(call)[1])]
        for sign, client in clients.items():
            start = thread_time()
            client.post(URL, content=request, headers={"session-id": call.conversation})
            seconds += (thread_time() - start) * sign
        contenders.check(last.span, call)
    return seconds / len(calls) * 1e6


def other_request(with_us: bool, count: int = 200) -> float:
    """A POST that is no model call."""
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
