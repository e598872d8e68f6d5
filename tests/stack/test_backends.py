"""Agent, Collector, and a trace backend."""

import json
from pathlib import Path

import pytest

from examples.loopback import Answer, serve
from tests.matrix.receiver import Receiver
from tests.stack import agent, crafted, servers
from tests.stack.servers import Backend, eventually, get
from tests.stack.traffic import SECRET, support_calls

pytestmark = pytest.mark.stack


def send_conversation(folder: Path, backend: Backend) -> list[str]:
    with (
        servers.collector(folder, BACKEND_ENDPOINT=backend.otlp_url) as collector,
        agent.running(collector, "support") as make,
    ):
        return [make(call) for call in support_calls("ticket")]


def test_jaeger_gives_the_attributes_and_the_link_to_the_parent(tmp_path: Path) -> None:
    with servers.jaeger(tmp_path) as jaeger:
        span_ids = send_conversation(tmp_path, jaeger)
        traces = eventually(
            lambda: get(f"{jaeger.api_url}/traces", service="support")["data"], lambda found: len(found) == 3
        )
        rewritten = json.dumps({"otel_capture.lineage.change": "instructions_changed"})
        (searched,) = get(f"{jaeger.api_url}/traces", service="support", tags=rewritten)["data"]

    spans = {span["spanID"]: span for each in traces for span in each["spans"]}
    first, second, third = (spans[span_id] for span_id in span_ids)
    tags = [{tag["key"]: tag["value"] for tag in span["tags"]} for span in (first, second, third)]
    assert [each["otel_capture.lineage.status"] for each in tags] == ["root", "continued", "rewritten"]
    assert [each["otel_capture.count.input_items"] for each in tags] == [2, 4, 6]
    assert tags[1]["otel_capture.fingerprint.history"] == tags[0]["otel_capture.fingerprint.next_history"]
    for parent, child in ((first, second), (second, third)):
        assert [(link["traceID"], link["spanID"]) for link in child["references"]] == [
            (parent["traceID"], parent["spanID"])
        ]
    assert searched["traceID"] == third["traceID"]
    assert SECRET not in json.dumps(traces)


def test_phoenix_shows_the_calls_with_their_token_counts(tmp_path: Path) -> None:
    # The query of Phoenix's own table of spans.
    query = """{ projects { edges { node { spans(first: 10) { edges { node {
        spanId spanKind tokenCountPrompt tokenCountCompletion attributes
    } } } } } } }"""

    def shown() -> dict[str, dict]:
        projects = get(f"{phoenix.api_url}/graphql", query=query)["data"]["projects"]["edges"]
        return {
            span["node"]["spanId"]: span["node"]
            for each in projects
            for span in each["node"]["spans"]["edges"]
        }

    with servers.phoenix(tmp_path) as phoenix:
        span_ids = send_conversation(tmp_path, phoenix)
        spans = eventually(shown, lambda found: len(found) == 3)

    calls = [spans[span_id] for span_id in span_ids]
    assert [(call["spanKind"], call["tokenCountPrompt"], call["tokenCountCompletion"]) for call in calls] == [
        ("llm", 1000, 20),
        ("llm", 1200, 20),
        ("llm", 3000, 20),
    ]
    assert json.loads(calls[2]["attributes"])["otel_capture"]["lineage"]["parent_span_id"] == span_ids[1]
    assert SECRET not in json.dumps(calls)


def test_spans_wait_for_a_backend_that_is_down(tmp_path: Path) -> None:
    backend, refusals, sent = Receiver(), [503, 503], crafted.span({})

    def answer(path: str, body: bytes) -> Answer:
        return (refusals.pop(), "text/plain", b"") if refusals else backend.answer(path, body)

    with serve(answer) as url, servers.collector(tmp_path, BACKEND_ENDPOINT=url) as collector:
        crafted.send_spans(collector, [sent])
        arrived = eventually(lambda: backend.spans)

    assert refusals == []
    assert [each.span_id for each in arrived] == [sent["spanId"]]


def test_phoenix_prices_a_write_to_the_cache_as_we_do(tmp_path: Path) -> None:
    query = """{ projects { edges { node { spans(first: 1) { edges { node {
        attributes costSummary { total { cost } }
    } } } } } } }"""
    model = "claude-sonnet-4-5"
    request = {"model": model, "max_tokens": 500, "messages": [{"role": "user", "content": SECRET}]}
    usage = {"input_tokens": 100, "output_tokens": 200}
    usage |= {"cache_creation_input_tokens": 20_000, "cache_read_input_tokens": 5000}
    reply = {
        "type": "message",
        "role": "assistant",
        "model": model,
        "stop_reason": "end_turn",
        "usage": usage,
    }
    reply["content"] = [{"type": "text", "text": "Done"}]

    def priced() -> list[dict]:
        projects = get(f"{phoenix.api_url}/graphql", query=query)["data"]["projects"]["edges"]
        spans = [span["node"] for each in projects for span in each["node"]["spans"]["edges"]]
        return [span for span in spans if span["costSummary"]]

    with servers.phoenix(tmp_path) as phoenix:
        with (
            servers.collector(tmp_path, BACKEND_ENDPOINT=phoenix.otlp_url) as collector,
            agent.running(collector, "support") as make,
        ):
            make({"request": request, "response": reply, "conversation_id": None})
        (span,) = eventually(priced)

    ours = json.loads(span["attributes"])["gen_ai"]["usage"]["cost"]
    assert ours == pytest.approx((100 * 3 + 20_000 * 3.75 + 5000 * 0.3 + 200 * 15) / 1e6)
    assert span["costSummary"]["total"]["cost"] == pytest.approx(ours)
