"""`run` reports every call once, with its conversation and its agent."""

import json

from examples.loopback import serve
from tests.bill.orders import message
from tests.cli.proxy.conftest import Proxy

ASK = """
from openai import OpenAI

client = OpenAI()
for number in range(10):
    client.chat.completions.create(model="gpt-4o", messages=[{"role": "user", "content": f"Task {number}"}])
"""


def test_a_sampler_hides_no_call(shell):
    sampled = """
    from opentelemetry import trace
    from opentelemetry.sdk.trace import TracerProvider, sampling

    trace.set_tracer_provider(TracerProvider(sampling.TraceIdRatioBased(0.1)))
    """
    totals = shell.agent(sampled, ASK).json["totals"]
    assert (totals["calls"], totals["complete"]) == (10, True)


def test_the_agents_own_metrics_get_dollars(shell):
    metered = """
    from opentelemetry import metrics
    from opentelemetry.sdk.metrics import MeterProvider
    from opentelemetry.sdk.metrics.export import InMemoryMetricReader

    reader = InMemoryMetricReader()
    metrics.set_meter_provider(MeterProvider([reader]))
    """
    saved = "open('metrics.json', 'w').write(reader.get_metrics_data().to_json())"
    assert shell.agent(metered, ASK, saved).status == 0
    assert '"otel_capture.cost"' in shell.read("metrics.json")


def test_a_call_through_a_gateway_that_is_traced_too_counts_once(shell, command):
    upstream = shell.variables["OPENAI_BASE_URL"].removesuffix("/v1")
    with Proxy(upstream, shell.folder / "gateway.jsonl") as gateway:
        shell.variables["OPENAI_BASE_URL"] = f"{gateway.url}/v1"
        direct = shell.agent(ASK).json["totals"]
        gateway.rows(10)
    both = command("spans.jsonl", "gateway.jsonl", "--json").json
    assert (both["totals"]["calls"], both["totals"]["complete"], both["findings"]) == (10, True, [])
    assert both["totals"]["total_cost_usd"] == direct["total_cost_usd"]


def test_claudes_calls_keep_their_conversation_and_agent_without_a_provider(shell):
    agent = """
    from anthropic import Anthropic
    from opentelemetry import trace

    labels = {"gen_ai.conversation.id": "ticket-7", "gen_ai.agent.name": "triage"}
    with trace.get_tracer("shop").start_as_current_span("task", attributes=labels):
        question = {"role": "user", "content": "Where is it?"}
        Anthropic().messages.create(model="claude-haiku-4-5", max_tokens=9, messages=[question])
    """
    reply = json.dumps(message("claude-haiku-4-5", 100, 5)).encode()
    with serve(lambda path, body: (200, "application/json", reply)) as url:
        shell.variables |= {"ANTHROPIC_BASE_URL": url.removesuffix("/v1"), "ANTHROPIC_API_KEY": "dummy"}
        result = shell.agent(agent)
    (conversation,) = result.json["conversations"]
    assert (conversation["id"], conversation["calls"][0]["agent"]) == ("ticket-7", "triage")
