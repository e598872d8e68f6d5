"""Agent, Collector and Prometheus: the metrics, the alerts and the dashboard's queries."""

import json
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass

import pytest

from examples.loopback import serve
from tests.matrix.receiver import Receiver
from tests.stack import agent, servers
from tests.stack.crafted import send_spans, span
from tests.stack.programs import CONFIG
from tests.stack.servers import eventually, get
from tests.stack.traffic import looping_calls, support_calls

pytestmark = pytest.mark.stack

DASHBOARD = json.loads((CONFIG / "grafana/dashboard.json").read_text())
DASHBOARD_QUERIES = {
    f"{panel['title']} {target['refId']}": target["expr"]
    for panel in DASHBOARD["panels"]
    for target in panel["targets"]
    if "gen_ai_request_model" not in target["expr"]  # test_dollars.py has those of the applications' metrics
}
GRAFANA_VARIABLES = {"$service": ".*", "$model": ".*", "$__rate_interval": "1h", "$__range": "1h"}

# A counter needs two scraped values to have a rate.
RUNS = 2


def chars(**counts: int) -> dict[str, int]:
    return {f"otel_capture.count.{name}_chars": count for name, count in counts.items()}


OPENINFERENCE_CALL = {
    "otel_capture.status": "no_content",
    "llm.model_name": "large",
    "llm.token_count.prompt": 500,
    "llm.token_count.prompt_details.cache_read": 400,
    "llm.token_count.completion": 30,
    **chars(input=900, instruction=1, reasoning=20, tool_result=300, model=400, tool_definition=5000),
    "part": 7,  # the application's own
}
FAILED_CALL = {"otel_capture.status": "error"}
# By the older names, and with the counts of an earlier release.
MISSED_CALL = {
    "otel_capture.status": "ok",
    "otel_capture.cache.status": "miss",
    "otel_capture.cache.cause": "expired",
    "otel_capture.cache.missed_tokens": 4000,
    "langfuse.observation.model.name": "cold",
    "gen_ai.usage.prompt_tokens": 4110,
    "gen_ai.usage.cache_read_input_tokens": 100,
    "gen_ai.usage.cache_creation_input_tokens": 4000,
    "gen_ai.usage.completion_tokens": 70,
    "gen_ai.usage.reasoning_tokens": 50,
    **chars(input=1000, instruction=100, reasoning=20, tool_result=300),
}
# Its input leaves out the cached tokens.
BOTOCORE_CALL = {
    "otel_capture.status": "ok",
    "gen_ai.request.model": "hosted",
    "gen_ai.usage.input_tokens": 5000,
    "gen_ai.usage.cache_read.input_tokens": 2000,
    "gen_ai.usage.cache_creation.input_tokens": 300,
}
# Each is a service of its own. Polling twice is no loop, and an older package has only the streak.
REPEATS = {
    "twice": {"tool_call_streak": 2, "tool_cycle_turns": 2},
    "cycle": {"tool_call_streak": 1, "tool_cycle_turns": 4},
    "older": {"tool_call_streak": 3},
}
FRAMEWORK_DUPLICATE = {"otel_capture.count.removed_fields": 2, "llm.token_count.prompt": 500}


@dataclass(frozen=True, slots=True)
class Stack:
    prometheus: str
    backend: Receiver

    def series(self, expression: str) -> list[dict]:
        """Waits for a result: on a busy machine, a scrape that times out hides every series for a moment."""
        return eventually(lambda: get(f"{self.prometheus}/query", query=expression)["data"]["result"])

    def query(self, expression: str, *labels: str) -> dict[str, float]:
        """Each series' value, under the values of `labels`."""
        found = self.series(expression)
        return {" ".join(each["metric"][name] for name in labels): float(each["value"][1]) for each in found}

    def per_run(self, metric: str, *labels: str) -> dict[str, float]:
        return self.query(f"sum by ({', '.join(labels)}) (otel_capture_{metric}) / {RUNS}", *labels)


@pytest.fixture(scope="module")
def stack(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Stack]:
    folder, backend = tmp_path_factory.mktemp("metrics"), Receiver()
    with (
        serve(backend.answer) as endpoint,
        servers.collector(folder, BACKEND_ENDPOINT=endpoint) as collector,
        servers.prometheus(folder, collector) as prometheus,
    ):
        stack = Stack(prometheus, backend)
        for run in range(1, RUNS + 1):
            with agent.running(collector, "support") as make:
                for call in support_calls(f"ticket-{run}") + looping_calls(f"order-{run}"):
                    make(call)
            others = [OPENINFERENCE_CALL, FAILED_CALL, MISSED_CALL, FRAMEWORK_DUPLICATE, {"http.route": "/"}]
            send_spans(collector, [span(values) for values in others], service="other")
            bedrock = [span(BOTOCORE_CALL | {"otel_capture.source": source}) for source in (None, "wire")]
            send_spans(collector, bedrock, "opentelemetry.instrumentation.botocore.x", "other")
            for service, counts in REPEATS.items():
                values = {f"otel_capture.count.{name}": count for name, count in counts.items()}
                send_spans(collector, [span(FAILED_CALL | values)], service=service)
            # The lowest count of the last scrapes, so that none of them caught the run half counted.
            settled = f"sum(min_over_time(otel_capture_calls_total[3s])) >= {14 * run}"
            assert stack.query(settled)
        yield stack


def test_calls_are_counted_by_lineage_and_capture_status(stack: Stack) -> None:
    assert stack.per_run("calls_total", "service_name", "model", "capture_status", "lineage_status") == {
        "support small ok root": 2,
        "support small ok continued": 3,
        "support small ok rewritten": 1,
        "other large no_content none": 1,
        "other unknown error none": 1,
        "other cold ok none": 1,
        "other hosted ok none": 2,
        **{f"{service} unknown error none": 1 for service in REPEATS},
    }


def test_rewrites_and_lost_tokens_are_counted_by_change(stack: Stack) -> None:
    lost = sum(each.attributes.get("otel_capture.lineage.lost_tokens", 0) for each in stack.backend.spans)
    assert lost > 0
    assert stack.per_run("rewrites_total", "change") == {"instructions_changed": 1}
    assert stack.per_run("lost_tokens_total", "change") == {"instructions_changed": lost / RUNS}


def test_usage_is_read_as_the_package_reads_it(stack: Stack) -> None:
    assert stack.per_run("context_tokens_sum", "model") == {
        "small": 1000 + 1200 + 3000 + 3 * 200,
        "large": 500,
        "cold": 4110,
        "hosted": 7300 + 5000,  # the wire's input has the cached tokens already
    }
    small_calls = stack.per_run('context_tokens_bucket{le=~"1000(.0)?"}', "model")
    assert small_calls == {"small": 4, "large": 1, "cold": 0, "hosted": 0}
    read = stack.per_run("cache_read_tokens_total", "model")
    assert read == {"small": 1000, "large": 400, "cold": 100, "hosted": 4000}
    assert stack.per_run("cache_write_tokens_total", "model") == {"cold": 4000, "hosted": 600}
    assert stack.per_run("output_tokens_total", "model") == {"small": 6 * 20, "large": 30, "cold": 70}
    assert stack.per_run("reasoning_tokens_total", "model") == {"cold": 50}


def test_the_context_is_counted_by_part(stack: Stack) -> None:
    def parts(model: str) -> dict[str, float]:
        return stack.per_run(f'context_chars_total{{model="{model}"}}', "part")

    in_both = {"reasoning": 20, "tool_results": 300}
    assert parts("large") == {**in_both, "tools": 5000, "instructions": 1, "model": 400, "user": 179}
    assert parts("cold") == {**in_both, "instructions": 100, "unknown": 580}
    real = [
        each.attributes
        for each in stack.backend.spans
        if each.attributes.get("gen_ai.request.model") == "small"
    ]
    assert set(parts("small")) == {"instructions", "user", "model", "tool_results"}
    assert sum(parts("small").values()) == sum(each["otel_capture.count.input_chars"] for each in real) / RUNS


def test_misses_and_missed_tokens_are_counted_by_cause(stack: Stack) -> None:
    spans = [each.attributes for each in stack.backend.spans]
    by_rewrites = [each for each in spans if each.get("otel_capture.cache.cause") == "rewritten"]
    missed = sum(each["otel_capture.cache.missed_tokens"] for each in by_rewrites) / RUNS
    assert stack.per_run("cache_misses_total", "model", "cause") == {"cold expired": 1, "small rewritten": 1}
    assert stack.per_run("missed_tokens_total", "cause") == {"expired": 4000, "rewritten": missed}


def test_a_tool_loop_is_counted_and_alerts(stack: Stack) -> None:
    looping = {"support": 1, "cycle": 1, "older": 1}
    assert stack.per_run("looping_calls_total", "service_name") == {**looping, "twice": 0, "other": 0}
    firing = stack.query('ALERTS{alertstate="firing"}', "alertname", "service_name")
    assert firing == {f"ToolLoop {service}": 1 for service in looping}


def test_no_label_is_a_digest_or_an_id(stack: Stack) -> None:
    series = get(f"{stack.prometheus}/series", **{"match[]": '{__name__=~"otel_capture_.*"}'})["data"]
    ours = {"service_name", "model", "capture_status", "lineage_status", "change", "cause", "part"}
    from_prometheus = {"__name__", "job", "exported_job", "instance", "le"}
    assert {name for each in series for name in each} - from_prometheus == ours


def test_the_backend_gets_none_of_the_attributes_made_for_metrics(stack: Stack) -> None:
    assert len(stack.backend.spans) == 16 * RUNS
    plain = {pair for each in stack.backend.spans for pair in each.attributes.items() if "." not in pair[0]}
    assert plain == {("part", 7)}


def test_the_alert_rules_read_metrics_that_exist(stack: Stack) -> None:
    from_spans = (CONFIG / "prometheus/alerts.yaml").read_text().partition("name: otel-capture-cost")[0]
    read = set(re.findall(r"otel_capture_\w+", from_spans))
    assert read
    assert read <= set(get(f"{stack.prometheus}/label/__name__/values")["data"])


def test_prometheus_scrapes_the_collectors_own_metrics_too(stack: Stack) -> None:
    assert stack.query("max_over_time(up[1h])", "job") == {"otel-capture": 1, "collector": 1}


@pytest.mark.parametrize("name", DASHBOARD_QUERIES)
def test_dashboard_query_returns_data(stack: Stack, name: str) -> None:
    expression = re.sub(r"\$\w+", lambda variable: GRAFANA_VARIABLES[variable[0]], DASHBOARD_QUERIES[name])
    values = [float(each["value"][1]) for each in stack.series(f"({expression}) > 0")]
    assert values
    assert all(map(math.isfinite, values))


def test_dashboard_variables_have_values(stack: Stack) -> None:
    choices = {}
    for variable in DASHBOARD["templating"]["list"]:
        if match := re.fullmatch(r"label_values\((\w+), (\w+)\)", variable["query"]):
            choices[variable["name"]] = set(stack.query(match[1], match[2]))
    models = {"small", "large", "cold", "hosted", "unknown"}
    assert choices == {"service": {"support", "other", *REPEATS}, "model": models}
