"""Services with three tenants, two versions and a sampler: their dollars in Prometheus, and the alerts."""

import json
import math
import os
import re
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from itertools import count, product

import pytest

from examples.loopback import Answer, serve
from tests.bill.orders import chunk, events
from tests.matrix.receiver import Receiver
from tests.pages import PAGES
from tests.stack import crafted, servers
from tests.stack.programs import CONFIG
from tests.stack.servers import Collector, eventually, get
from tests.stack.test_metrics import DASHBOARD, GRAFANA_VARIABLES, Stack

pytestmark = pytest.mark.stack

TENANTS = ("acme", "bolt", "cog")
# Dollars for a million input and output tokens. The last has no list price.
PRICES = {"gpt-4o-mini": (0.15, 0.6), "gpt-4o": (2.5, 10), "ours": (0, 0)}
# Each service's versions, with the models of their conversations. Only `shop` gets worse.
MODELS = {
    "shop": {"1": ["gpt-4o-mini"] * 8, "2": ["gpt-4o"] * 6 + ["ours"] * 2},
    "steady": {"1": ["gpt-4o-mini"] * 8, "2": ["gpt-4o-mini"] * 12},
}
# The alerts' "6 hours ago" is then before the deployment, for as long as the new version needs to serve.
SETTLING_SECONDS = 45
PERIODS = {"6h": f"{SETTLING_SECONDS}s", "10m": "2s"}
QUERIES = {
    f"{panel['title']} {target['refId']}": target["expr"]
    for panel in DASHBOARD["panels"]
    for target in panel["targets"]
    if "gen_ai_request_model" in target["expr"]
}


@dataclass
class Provider:
    """A stand-in that keeps a ledger, and refuses one request in 50."""

    ledger: Counter = field(default_factory=Counter)
    statuses: Counter = field(default_factory=Counter)

    def answer(self, path: str, body: bytes) -> Answer:
        request = json.loads(body)
        status = 200 if self.statuses.total() % 50 else 429
        self.statuses[str(status)] += 1
        if status == 429:
            return (
                status,
                "application/json",
                b'{"error": {"message": "Wait", "code": "rate_limit_exceeded"}}',
            )
        model = request["model"]
        tenant = request["messages"][0]["content"].split()[-1]
        usage = {"prompt_tokens": 400 * (1 + TENANTS.index(tenant)) + len(body), "completion_tokens": 50}
        self.ledger[tenant] += sum(
            n * price / 1e6 for n, price in zip(usage.values(), PRICES[model], strict=True)
        )
        chunks = chunk(model, "stop"), chunk(model, choices=[], usage=usage)
        named = [each | {"id": f"chatcmpl-{self.statuses.total()}"} for each in chunks]
        return status, "text/event-stream", b"".join(events(*named, "[DONE]"))


@contextmanager
def process(collector: Collector, model_url: str, service: str, version: str) -> Iterator[Callable]:
    environment = {name: value for name, value in os.environ.items() if not name.startswith("OTEL_")} | {
        "OPENAI_BASE_URL": f"{model_url}/v1",
        "OTEL_SERVICE_NAME": service,
        "OTEL_RESOURCE_ATTRIBUTES": f"service.version={version}",
        "OTEL_EXPORTER_OTLP_ENDPOINT": collector.otlp_url,
        "OTEL_METRICS_EXPORTER": "otlp",
        "OTEL_TRACES_SAMPLER": "parentbased_traceidratio",
        "OTEL_TRACES_SAMPLER_ARG": "0.1",
    }
    command = [sys.executable, "-m", "tests.stack.shop"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=environment, cwd=CONFIG.parent, **pipes) as running:

        def hold(conversations: list) -> None:
            print(json.dumps(conversations), file=running.stdin, flush=True)
            assert running.stdout.readline()

        yield hold
    assert running.returncode == 0


@dataclass
class Run:
    stack: Stack
    collector: Collector
    provider: Provider
    conversations: int = 0
    alerts_before: list = field(default_factory=list)
    alerts_after: dict = field(default_factory=dict)

    def panel(self, name: str, *labels: str) -> dict[str, float]:
        variables = GRAFANA_VARIABLES | {"$dimension": "tenant_id"}
        return self.stack.query(re.sub(r"\$\w+", lambda found: variables[found[0]], QUERIES[name]), *labels)


@pytest.fixture(scope="module")
def run(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Run]:
    folder, backend, provider = tmp_path_factory.mktemp("dollars"), Receiver(), Provider()
    firing = 'ALERTS{alertstate="firing", alertname=~"ConversationCostRising|UnpricedCallsRising"}'
    with (
        serve(backend.answer) as endpoint,
        serve(provider.answer) as model_url,
        servers.collector(folder, BACKEND_ENDPOINT=endpoint) as collector,
        servers.prometheus(folder, collector, PERIODS) as prometheus,
    ):
        run = Run(Stack(prometheus, backend), collector, provider)
        serials = count()
        with ExitStack() as processes:
            places = [*product(["shop"], "1122"), *product(["steady"], "12")]
            started = [(*at, processes.enter_context(process(collector, model_url, *at))) for at in places]

            def serve_on(wanted: str) -> None:
                for service, version, hold in started:
                    if version == wanted:
                        pairs = list(product(TENANTS, MODELS[service][version]))
                        hold([(tenant, model, f"order {next(serials)} {tenant}") for tenant, model in pairs])
                        run.conversations += len(pairs)

            serve_on("1")
            assert run.stack.query(f"sum(otel_capture:conversations:earlier) == {run.conversations}")
            run.alerts_before = get(f"{prometheus}/query", query=firing)["data"]["result"]
            serve_on("2")
            eventually(lambda: run.stack.series(firing), lambda found: len(found) >= 2)
            serve_on("1")  # a histogram needs two values to have a rate
            time.sleep(4)
            run.alerts_after = run.stack.query(f"max_over_time({firing}[1h])", "alertname", "service_name")
        yield run


def test_dollars_by_tenant_equal_the_ledger_though_few_calls_are_sampled(run: Run) -> None:
    assert run.panel("Dollars by $dimension A", "tenant_id") == pytest.approx(dict(run.provider.ledger))
    assert run.panel("Dollars by agent A", "gen_ai_agent_name") == {
        "clerk": pytest.approx(run.provider.ledger.total())
    }
    calls = [each.attributes for each in run.stack.backend.spans if "otel_capture.status" in each.attributes]
    assert 0 < len(calls) < 0.25 * run.provider.statuses.total()
    assert all(call["tenant.id"] in TENANTS and "otel_capture.cost.status" in call for call in calls)


def test_the_manuals_query_gives_the_ledger(run: Run) -> None:
    (query,) = (each.text for each in PAGES["docs/backends.md"].snippets if each.language == "promql")
    assert run.stack.query(query, "tenant_id") == pytest.approx(dict(run.provider.ledger))


def test_conversations_and_retried_429s_are_all_counted(run: Run) -> None:
    assert run.stack.query("sum(otel_capture_conversations_total)") == {"": run.conversations}
    by_status = "sum by (http_response_status_code) (otel_capture_attempts_total)"
    assert run.stack.query(by_status, "http_response_status_code") == run.provider.statuses
    assert run.panel("429s A") == {"": run.provider.statuses["429"]}


@pytest.mark.parametrize("name", QUERIES)
def test_dashboard_query_returns_data(run: Run, name: str) -> None:
    variables = GRAFANA_VARIABLES | {"$dimension": "tenant_id"}
    expression = re.sub(r"\$\w+", lambda found: variables[found[0]], QUERIES[name])
    values = [float(each["value"][1]) for each in run.stack.series(f"({expression}) > 0")]
    assert values
    assert all(map(math.isfinite, values))


def test_the_alerts_fire_only_after_the_deployment_that_made_things_worse(run: Run) -> None:
    assert run.alerts_before == []
    assert run.alerts_after.keys() == {"ConversationCostRising shop", "UnpricedCallsRising shop"}


def test_other_libraries_metrics_lose_their_text_and_do_not_clash(run: Run) -> None:
    labels = {"gen_ai.request.model": "small", "error.type": "a phrase " * 9, "question": "SECRET"}
    point = {"attributes": crafted.attributes(labels), "asInt": 1, "timeUnixNano": str(time.time_ns())}
    metric = {"name": "gen_ai.tries", "sum": {"dataPoints": [point], "aggregationTemporality": 2}}
    scopes = [{"scope": {"name": name}, "metrics": [metric]} for name in ("one", "other")]
    crafted._post(run.collector, "metrics", {"resourceMetrics": [{"scopeMetrics": scopes}]})
    found = run.stack.series("gen_ai_tries")
    assert [each["metric"]["gen_ai_request_model"] for each in found] == ["small"] * 2
    assert not re.search("SECRET|phrase", json.dumps(found))
