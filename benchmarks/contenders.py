"""What is timed. One of our paths yields the seconds of each call, and the rest give mean microseconds."""

import hashlib
import json
import random
from collections.abc import Callable, Iterator
from time import thread_time

from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import SpanLimits, TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExporter, SpanExportResult

import otel_capture
from benchmarks.forms import Forms
from benchmarks.workloads import Call, agent_run

SCOPE = "opentelemetry.instrumentation.genai.openai"


def provider(with_us: bool, every_span: bool = False) -> TracerProvider:
    limits = SpanLimits(max_span_attributes=1_000_000)
    made = TracerProvider(resource=Resource.get_empty(), span_limits=limits, shutdown_on_exit=False)
    return otel_capture.install(made, key="benchmark", every_span=every_span) if with_us else made


def stateless(
    work: Callable, calls: list[Call], prepare: Callable = lambda messages: messages, samples: int = 50
) -> float:
    """No call helps the next here, so a few, evenly spread, give the mean."""
    step = max(len(calls) // samples, 1)
    sample, seconds = calls[step // 2 :: step], 0.0
    for call in sample:
        argument = prepare(call.messages)
        start = thread_time()
        work(argument)
        seconds += thread_time() - start
    return seconds / len(sample) * 1e6


def peer_per_call(peer, calls: list[Call], samples: int) -> float:
    """Both digests of the request to find the parent, and both again to record the call."""

    def digests(messages: list) -> None:
        for _ in range(2):
            peer.assistant_fingerprint(messages)
            peer.conversation_digest(messages)

    return stateless(digests, calls, samples=samples)


def json_dumps(calls: list[Call]) -> float:
    return stateless(json.dumps, calls)


def one_sha256(calls: list[Call]) -> float:
    return stateless(lambda data: hashlib.sha256(data).digest(), calls, lambda m: json.dumps(m).encode())


def _added(calls: list[Call], attributes_of: Callable, scope: str = SCOPE) -> Iterator[float]:
    """The time of a span with all our processors, less that of the same span without them."""
    plain = provider(False).get_tracer(scope)
    ours = provider(True).get_tracer(scope)
    for call in calls:
        attributes = attributes_of(call)
        start = thread_time()
        bare = plain.start_span("chat", attributes=attributes)
        bare.end()
        middle = thread_time()
        span = ours.start_span("chat", attributes=attributes)
        span.end()
        end = thread_time()
        check(span, call)
        yield (end - middle) - (middle - start)


def check(span, call: Call) -> None:
    """A path that gave up early would look fast."""
    found = span.attributes
    assert found["otel_capture.status"] == "ok" and "otel_capture.fingerprint.next_history" in found
    assert found["otel_capture.count.input_items"] == len(call.messages)
    assert ("otel_capture.lineage.parent_span_id" in found) == (len(call.messages) > 2)
    assert (found["otel_capture.lineage.status"] == "rewritten") == call.is_rewrite
    assert found["otel_capture.cache.status"] != "unreported"


def json_attributes(calls: list[Call]) -> Iterator[float]:
    return _added(calls, Forms().json_attributes)


def flattened_attributes(calls: list[Call]) -> Iterator[float]:
    return _added(calls, Forms().flattened_attributes, scope="openinference.instrumentation.langchain")


def model_call(calls: list[Call]) -> Iterator[float]:
    """The whole block, its span included."""
    forms = Forms()
    ours = provider(True)
    for call in calls:
        request, response = forms.bodies(call)
        start = thread_time()
        with otel_capture.model_call(
            request, conversation_id=call.conversation, tracer_provider=ours
        ) as traced:
            traced.set_response(response)
        seconds = thread_time() - start
        check(traced.span, call)
        yield seconds


def span_beside_a_call(with_us: bool, count: int = 2000) -> float:
    """A span with a URL and a line of SQL, in a trace that has 20 calls. Each is searched for quotes."""
    made = provider(with_us)
    tracer = made.get_tracer("shop")
    forms = Forms()
    with tracer.start_as_current_span("task"):
        for call in agent_run(random.Random(0), 20) if with_us else ():
            request, response = forms.bodies(call)
            with otel_capture.model_call(request, tracer_provider=made) as traced:
                traced.set_response(response)
        start = thread_time()
        for number in range(count):
            attributes = {
                "url.full": f"https://stock.shop.test/v2/items/{number}?fields=price%2Ccount&region=eu",
                "db.query.text": f"SELECT id, status, created_at FROM orders WHERE customer_id = {number}",
            }
            with tracer.start_as_current_span("look up", attributes=attributes) as span:
                pass
        seconds = thread_time() - start
    assert span.attributes == attributes
    return seconds / count * 1e6


class _Discarding(SpanExporter):
    def export(self, spans) -> SpanExportResult:
        return SpanExportResult.SUCCESS


def ordinary_span(with_us: bool, exported: bool, every_span: bool, count: int = 2000) -> float:
    """An HTTP server's span. The exporter runs on another thread, so only the queueing counts."""
    made = provider(with_us, every_span)
    if exported:
        made.add_span_processor(BatchSpanProcessor(_Discarding()))
    tracer = made.get_tracer("opentelemetry.instrumentation.flask")
    attributes = {
        "http.request.method": "GET",
        "url.path": "/orders",
        "server.address": "shop",
        "server.port": 80,
    }
    start = thread_time()
    for _ in range(count):
        with tracer.start_as_current_span("GET /orders", attributes=attributes) as span:
            span.set_attribute("http.response.status_code", 200)
    seconds = thread_time() - start
    made.shutdown()
    return seconds / count * 1e6
