"""Calls with prices and metrics. To measure the memory of many tenants: python -m benchmarks.dashboard"""

from collections.abc import Iterator
from contextlib import contextmanager
from time import thread_time

import httpx
from opentelemetry import baggage, context
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader

import otel_capture
from benchmarks import contenders, endurance, wire
from benchmarks.forms import Forms, as_bytes
from benchmarks.workloads import Call

MODEL = "gpt-4o"
TENANTS = 100_000


class Service:
    """Our processors, with metrics and one dimension."""

    def __init__(self, **options) -> None:
        self.reader = InMemoryMetricReader()
        options |= {"meter_provider": MeterProvider([self.reader]), "dimensions": "tenant.id"}
        self.provider = otel_capture.install(contenders.provider(False), key="benchmark", **options)
        self.last = wire.LastSpan()
        self.provider.add_span_processor(self.last)

    def dollars(self) -> dict[str, float]:
        (scope,) = self.reader.get_metrics_data().resource_metrics[0].scope_metrics
        (cost,) = (metric for metric in scope.metrics if metric.name == "otel_capture.cost")
        return {point.attributes["tenant.id"]: point.value for point in cost.data.data_points}


@contextmanager
def tenant(name: str) -> Iterator[None]:
    token = context.attach(baggage.set_baggage("tenant.id", name))
    try:
        yield
    finally:
        context.detach(token)


def on_the_wire(calls: list[Call]) -> Iterator[float]:
    """Like ``wire.added``, for a model that has a price, and with a tenant and metrics."""
    forms = Forms()
    mock = wire.Mock()
    service = Service()
    clients = wire.UnpatchedClient(transport=mock), httpx.Client(transport=mock)
    spent = 0.0
    for call in calls:
        request = forms.request_bytes(call).replace(b'"model":"model"', f'"model":"{MODEL}"'.encode())
        mock.pieces = [as_bytes(forms.bodies(call)[1] | {"model": MODEL})]
        with tenant("acme"):
            without, with_us = (wire._post(client, request, call.conversation) for client in clients)
        span = service.last.take()
        contenders.check(span, call)
        spent += span.attributes["gen_ai.usage.cost"]
        yield with_us - without
    assert service.dollars() == {"acme": spent}


def many_tenants(count: int = TENANTS) -> list[float]:
    """MiB after each fifth of the calls, each of which is for a new tenant. The dollars must add up."""
    service = Service(lineage_max_bytes=2**20)
    request = {"model": MODEL, "messages": [{"role": "user", "content": "Hello"}]}
    choice = {"message": {"role": "assistant", "content": "Good day"}, "finish_reason": "stop"}
    reply = {"choices": [choice], "usage": {"prompt_tokens": 1000, "completion_tokens": 100}}
    before = endurance.resident_mib()
    grown = []
    spent = 0.0
    for number in range(1, count + 1):
        with tenant(f"t{number}"), otel_capture.model_call(request, tracer_provider=service.provider) as call:
            call.set_response(reply)
        spent += service.last.take().attributes["gen_ai.usage.cost"]
        if number % (count // 5) == 0:
            dollars = service.dollars()
            grown.append(endurance.resident_mib() - before)
    assert len(dollars) == 1001 and abs(sum(dollars.values()) - spent) < 1e-6
    return grown


def main() -> None:
    start = thread_time()
    grown = ", ".join(f"{mib:.1f}" for mib in many_tenants())
    print(f"{TENANTS:,} tenants in {thread_time() - start:.0f} s; MiB after each fifth: {grown}")


if __name__ == "__main__":
    main()
