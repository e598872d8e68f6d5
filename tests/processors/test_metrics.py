"""The metrics that the process counts."""

import os
from collections import Counter
from contextlib import contextmanager, suppress

import anthropic
import openai
import pytest
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from opentelemetry.sdk.trace.sampling import ALWAYS_OFF, ALWAYS_ON

import otel_capture
from otel_capture.processors import metrics
from tests.bill.orders import MESSAGES, Clients, chunk, completion, events
from tests.processors.test_dimensions import carrying
from tests.tracing import Pipeline, run_python
from tests.wire.endpoint import serve_script, streamed, whole
from tests.wire.test_endpoints import CLAUDE_REPLY

REQUEST = {"model": "gpt-4o", "messages": MESSAGES}
USD = 0.0035  # of 1,000 input and 100 output tokens
SLOW_DOWN = whole({"error": {"message": "Slow down", "code": "rate_limit_exceeded"}}, 429, retry_after_ms="1")
each_sampler = pytest.mark.parametrize("sampler", [ALWAYS_ON, ALWAYS_OFF], ids=["sampled", "unsampled"])


def official(client):
    """These instrumentors need a newer SDK than we do."""
    module = pytest.importorskip(f"opentelemetry.instrumentation.genai.{client.lower()}")
    return getattr(module, f"{client}Instrumentor")()


def reply(model="gpt-4o"):
    return completion(model, 1000, 100)


class Metered(Pipeline):
    def __init__(self, **options):
        self.reader = InMemoryMetricReader()
        self.meters = MeterProvider([self.reader], shutdown_on_exit=False)
        super().__init__(wire=True, meter_provider=self.meters, dimensions="tenant.id,feature", **options)

    def points(self):
        data = self.reader.get_metrics_data()
        scopes = data.resource_metrics[0].scope_metrics if data else ()
        return [
            (each, point) for scope in scopes for each in scope.metrics for point in each.data.data_points
        ]

    def totals(self, name, *keys):
        found = Counter()
        for metric, point in self.points():
            if metric.name == f"otel_capture.{name}":
                found[tuple(map(point.attributes.get, keys))] += point.value
        return dict(found)

    @contextmanager
    def instrumented(self, *instrumentors):
        for each in instrumentors:
            each.instrument(tracer_provider=self.provider, meter_provider=self.meters)
        try:
            yield
        finally:
            for each in instrumentors:
                each.uninstrument()

    def model_call(self, request, response):
        with otel_capture.model_call(request, tracer_provider=self.provider) as call:
            call.set_response(response)


@pytest.fixture
def endpoint():
    with serve_script() as served:
        yield served


def client_of(endpoint):
    return Clients(endpoint.url).openai_at("api.openai.com")  # the stand-in is its HTTP proxy


@each_sampler
@pytest.mark.parametrize("clients", [(), ("OpenAI",)], ids=["alone", "instrumented"])
def test_our_counters_have_every_call_with_its_labels(sampler, clients, endpoint):
    instrumentors = map(official, clients)
    service = Metered(sampler=sampler)
    endpoint.replies += [SLOW_DOWN, whole(reply()), whole(reply()), whole(reply("ours"))]
    answered = [*MESSAGES, {"role": "assistant", "content": "Sorry."}, {"role": "user", "content": "Well?"}]
    around = {"gen_ai.agent.name": "clerk", "feature": "chat"}
    with service.instrumented(*instrumentors):
        create = client_of(endpoint).chat.completions.create
        with carrying("acme"), service.tracer.start_as_current_span("task", attributes=around):
            create(**REQUEST)
            create(model="gpt-4o", messages=answered)
        create(model="ours", messages=MESSAGES)
    labels = ("gen_ai.provider.name", "gen_ai.request.model", "gen_ai.agent.name", "tenant.id", "feature")
    assert service.totals("cost", *labels) == {
        ("openai", "gpt-4o", "clerk", "acme", "chat"): pytest.approx(2 * USD)
    }
    assert service.totals("unpriced_calls", *labels) == {("openai", "ours", None, None, None): 1}
    assert service.totals("conversations", "tenant.id") == {("acme",): 1, (None,): 1}
    assert service.totals("attempts", "tenant.id", "http.response.status_code", "error.type") == {
        ("acme", 429, "rate_limit_exceeded"): 1,
        ("acme", 200, None): 2,
        (None, 200, None): 1,
    }
    assert bool(service.exporter.get_finished_spans()) == (sampler is ALWAYS_ON)


def standard_metrics(endpoint, sampler, *instrumentors):
    service = Metered(sampler=sampler)
    usage = {"choices": [], "usage": reply()["usage"]}
    vectors = {
        "object": "list",
        "model": "embed",
        "data": [{"embedding": [0.5]}],
        "usage": {"prompt_tokens": 7},
    }
    endpoint.replies += [
        whole(reply()),
        streamed(events(chunk("gpt-4o"), chunk("gpt-4o", "stop"), chunk("gpt-4o", **usage), "[DONE]")),
        whole(vectors),
        whole({"error": {"message": "Too long", "code": "context_length_exceeded"}}, 400),
        whole(CLAUDE_REPLY),
    ]
    with service.instrumented(*instrumentors):
        client = client_of(endpoint)
        client.chat.completions.create(**REQUEST)
        list(client.chat.completions.create(**REQUEST, stream=True))
        client.embeddings.create(model="embed", input="Hi")
        with suppress(openai.BadRequestError):
            client.chat.completions.create(**REQUEST)
        claude = anthropic.Anthropic(base_url=endpoint.url, api_key="dummy")
        claude.messages.create(model="claude", messages=MESSAGES, max_tokens=9)
    found = Counter()
    for metric, point in service.points():
        if metric.name in (metrics.TOKEN_USAGE, metrics.DURATION, metrics.TIME_TO_FIRST_CHUNK):
            # An instrumentation names an error by the client's class, and has labels of its provider's.
            labels = {
                key: value for key, value in point.attributes.items() if key.startswith(("gen_ai", "ser"))
            }
            series = metric.name, metric.unit, metric.description, tuple(point.explicit_bounds)
            series += "error.type" in point.attributes, *sorted(labels.items())
            found[series, "count"] += point.count
            found[series, "sum"] += point.sum if metric.name == metrics.TOKEN_USAGE else 0
    return dict(found)


@each_sampler
def test_the_standard_metrics_are_the_same_with_an_official_instrumentation_and_without(sampler, endpoint):
    ours = standard_metrics(endpoint, sampler)
    assert len({series[0] for series, _ in ours}) == 3
    assert standard_metrics(endpoint, sampler, official("OpenAI"), official("Anthropic")) == ours
    assert standard_metrics(endpoint, sampler, official("OpenAI")) == ours


def test_model_call_around_an_instrumented_client_counts_once(endpoint):
    service = Metered()
    endpoint.replies += [SLOW_DOWN, whole(reply())]
    with (
        service.instrumented(official("OpenAI")),
        otel_capture.model_call(REQUEST, tracer_provider=service.provider) as call,
    ):
        call.set_response(client_of(endpoint).chat.completions.create(**REQUEST))
    assert sum(point.count for each, point in service.points() if each.name == metrics.DURATION) == 1
    assert service.totals("attempts", "http.response.status_code") == {(429,): 1, (200,): 1}
    assert service.totals("cost") == {(): pytest.approx(USD)}


def test_no_label_holds_text():
    service = Metered()
    prose = "SECRET words, and more of them than any name of a model or an agent would have"
    with service.tracer.start_as_current_span("task", attributes={"gen_ai.agent.name": prose}):
        service.model_call(REQUEST | {"model": prose}, reply(prose))
    assert service.points() and "SECRET" not in service.reader.get_metrics_data().to_json()


def test_values_and_series_past_the_limits_count_as_other(monkeypatch):
    monkeypatch.setattr(metrics, "_MAX_VALUES", 5)
    monkeypatch.setattr(metrics, "_MAX_SERIES", 20)
    service = Metered()
    for number in range(100):
        with carrying(f"t{number % 10}"), carrying(f"f{number // 10}", "feature"):
            service.model_call(REQUEST, reply())
    by_series = service.totals("cost", "tenant.id", "feature", "gen_ai.request.model")
    assert {tenant for tenant, *_ in by_series} == {"t0", "t1", "t2", "t3", "t4", "other"}
    assert len(by_series) == 21 and sum(by_series.values()) == pytest.approx(100 * USD)


def test_two_tracer_providers_count_on_one_meter_provider():
    service = Metered()
    service.model_call(REQUEST, reply())
    Pipeline(meter_provider=service.meters).call(REQUEST, reply())
    assert service.totals("cost") == {(): pytest.approx(2 * USD)}


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_fork_does_not_report_its_parents_dollars_again():
    service = Metered()
    service.model_call(REQUEST, reply())
    if os.fork() == 0:
        status = 1
        try:
            service.model_call(REQUEST, reply())
            status = int(service.totals("cost") != {(): pytest.approx(USD)})
        finally:
            os._exit(status)
    assert os.wait()[1] == 0


CALL = """
    import otel_capture
    from opentelemetry import metrics
    otel_capture.install()
    {}
    with otel_capture.model_call({{"model": "m", "messages": [{{"role": "user", "content": "Hi"}}]}}):
        pass
    print(type(metrics.get_meter_provider()).__name__)
"""
LATER = (
    "from opentelemetry.sdk.metrics import MeterProvider, export; metrics.set_meter_provider("
    "MeterProvider([export.PeriodicExportingMetricReader(export.ConsoleMetricExporter())]))"
)


@pytest.mark.parametrize(
    ("exporter", "code", "is_counted"),
    [("", "", False), ("console", "", True), ("none", LATER, True), ("missing", "", False)],
)
def test_the_global_meter_provider_is_made_only_on_request_and_may_come_later(exporter, code, is_counted):
    done = run_python(CALL.format(code), OTEL_METRICS_EXPORTER=exporter, OTEL_TRACES_EXPORTER="none")
    assert done.returncode == 0
    assert ("otel_capture.unpriced_calls" in done.stdout) == ("Proxy" not in done.stdout) == is_counted
    assert ("no metric is exported" in done.stderr) == (exporter == "missing")


def test_a_meter_provider_must_be_one():
    with pytest.raises(TypeError, match="meter_provider"):
        Pipeline(meter_provider="otlp")
