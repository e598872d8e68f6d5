"""Services without the package send text through the Collector."""

import re
import subprocess
import sys
from base64 import b64encode
from collections.abc import Callable
from itertools import product
from pathlib import Path

import pytest
from opentelemetry.trace import SpanKind

from examples.loopback import serve
from otel_capture import attributes
from otel_capture.privacy import allowlist, libraries, scrub
from otel_capture.privacy.scrub import Scrubber
from tests.matrix.receiver import Receiver
from tests.privacy.test_hosts import HOSTS
from tests.stack import agent, crafted, programs, servers
from tests.stack.crafted import any_value, send_logs, send_spans, span
from tests.stack.servers import Collector
from tests.stack.traffic import looping_calls

pytestmark = pytest.mark.stack

GENAI = {"gen_ai.operation.name": "chat"}
NAMES_AND_NOT = ["word", "a " * 32, "a " * 33, "é" * 64, "é" * 65, "a" * 1024, "a" * 1025, "a\n", "a\u2028"]


def through(folder: Path, send: Callable[[Collector], None], *overlays: str, **variables: str) -> Receiver:
    """What the backend got."""
    backend = Receiver()
    with serve(backend.answer) as url:
        endpoints = {"BACKEND_ENDPOINT": url, "LOGS_ENDPOINT": url}
        with servers.collector(
            folder, "logs.yaml", "file.yaml", *overlays, **endpoints, **variables
        ) as collector:
            send(collector)
    return backend


def send_text_everywhere(collector: Collector) -> None:
    """Each marker is named for its place."""
    event = {"name": "exception", "attributes": crafted.attributes({"exception.message": "MARKER-event"})}
    link = {
        "traceId": "ab" * 16,
        "spanId": "cd" * 8,
        "attributes": crafted.attributes({"why": "MARKER-link"}),
    }
    values = {
        "gen_ai.input.messages": "MARKER-messages",
        "some.future.key": "MARKER-unknown_key",
        "": "MARKER-empty_key",
        "gen_ai.request.stop_sequences": ["MARKER-list"],
        "gen_ai.usage.input_tokens": "MARKER-string_for_a_number",
        "gen_ai.request.model": {"text": "MARKER-map_under_a_kept_key"},
        "gen_ai.response.finish_reasons": [["MARKER-nested_list"]],
        "gen_ai.response.id.text": "MARKER-longer_key",
        "otel_capture.note": "MARKER-under_our_prefix",
        "langfuse.observation.usage_details": '{"input": 3, "note": "MARKER-usage"}',
        "gen_ai.tool.call.arguments.MARKER-flattened_number": 7,
        "user.id": "MARKER-prose_for_a_name " * 3,
        "MARKER-prose_for_a_key " * 3: 7,
    }
    status = {"code": 2, "message": "MARKER-status"}
    odd = span(GENAI)
    odd["attributes"] += [
        {"key": "raw", "value": {"bytesValue": b64encode(b"MARKER-bytes").decode()}},
        {"key": "unset"},
    ]
    send_spans(
        collector,
        [
            span(values, events=[event, {"name": "said MARKER-event_name"}], links=[link], status=status),
            odd,
            span(GENAI) | {"name": "MARKER-prose_for_a_span_name " * 3},
            span({"note": "MARKER-known_by_name"}) | {"name": "haystack.agent.step.llm"},
            span(
                {"input.value": "x"}, events=[{"attributes": crafted.attributes({"a": "MARKER-late_event"})}]
            ),
            span({"note": "MARKER-known_by_event"}, events=[{"name": "gen_ai.choice"}]),
            span(
                {}, events=[{"attributes": crafted.attributes({"llm.output": "MARKER-known_by_event_key"})}]
            ),
            *(
                span({f"{prefix}x": f"MARKER-key_{n}"})
                for n, prefix in enumerate(libraries.GENAI_KEY_PREFIXES)
            ),
        ],
    )
    for n, prefix in enumerate(libraries.GENAI_SCOPE_PREFIXES):
        send_spans(collector, [span({"text": f"MARKER-scope_{n}"})], scope=f"{prefix}x")
    send_logs(
        collector,
        [
            {"eventName": "gen_ai.user.message", "body": any_value({"content": "MARKER-log_body"})},
            {
                "attributes": crafted.attributes(
                    {"event.name": "gen_ai.choice", "text": "MARKER-log_attribute"}
                )
            },
            {"eventName": "said MARKER-log_name", "attributes": crafted.attributes(GENAI)},
        ],
    )
    send_logs(collector, [{"body": any_value("MARKER-log_scope")}], scope="semantic_kernel")


MARKERS = 27 + len(libraries.GENAI_KEY_PREFIXES) + len(libraries.GENAI_SCOPE_PREFIXES)


def markers(*outputs: bytes) -> set[bytes]:
    return set(re.findall(rb"MARKER-[a-z_]+\d*", b" ".join(outputs)))


@pytest.fixture
def without_the_second_line(tmp_path: Path) -> str:
    overlay = tmp_path / "unfiltered.yaml"
    overlay.write_text("service: {pipelines: {traces: {processors: []}, logs: {processors: []}}}")
    return str(overlay)


def test_no_marker_comes_out(tmp_path: Path, without_the_second_line: str) -> None:
    filtered = through(tmp_path, send_text_everywhere)
    written = [
        (tmp_path / name).read_bytes() for name in ("traces.jsonl", f"{programs.collector().name}.log")
    ]
    unfiltered = through(tmp_path, send_text_everywhere, without_the_second_line)

    assert len(markers(*unfiltered.bodies)) == MARKERS
    assert markers(*filtered.bodies, *written) == set()
    assert (len(filtered.spans), len(filtered.logs)) == (len(unfiltered.spans), len(unfiltered.logs))


def test_a_real_instrumentation_loses_its_text_and_keeps_its_usage(
    tmp_path: Path, without_the_second_line: str
) -> None:
    def send(collector: Collector) -> None:
        environment = {
            "OTEL_EXPORTER_OTLP_ENDPOINT": collector.otlp_url,
            "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT": "SPAN_AND_EVENT",
        }
        command = [sys.executable, "-m", "tests.stack.plain_service"]
        subprocess.run(command, env=environment, cwd=programs.CONFIG.parent, check=True)

    filtered, unfiltered = through(tmp_path, send), through(tmp_path, send, without_the_second_line)

    assert markers(*unfiltered.bodies) == {b"MARKER-prompt", b"MARKER-reply"}
    assert markers(*filtered.bodies) == set()
    (call,), (record,) = filtered.spans, filtered.logs
    assert (
        call.attributes["gen_ai.usage.input_tokens"] == record.attributes["gen_ai.usage.input_tokens"] == 1000
    )


def test_it_keeps_just_what_the_package_keeps(tmp_path: Path) -> None:
    keys = [
        *allowlist.KEPT_STRING_KEYS,
        *attributes.ALL,
        *allowlist.JSON_NUMBER_KEYS,
        *(f"{prefix}0" for prefix in allowlist.CONTENT_KEY_PREFIXES),
        "gen_ai.usage.input_tokens",
        "session-id",
        *NAMES_AND_NOT,
    ]
    values = [
        *NAMES_AND_NOT,
        ["a"] * 128,
        ["a"] * 129,
        ["a"] * 512,
        ["a"] * 513,
        ["a", "b\n"],
        3,
        0.5,
        False,
        ["a", "b"],
        [0.1, 0.2],
        {"a": 1},
        '{"input": 3, "cached": {"5m": 1.5e-06}}',
    ]
    sent = [dict.fromkeys(keys, value) for value in values]

    backend = through(tmp_path, lambda collector: send_spans(collector, [span(each) for each in sent]))

    assert [each.attributes for each in backend.spans] == [Scrubber([]).scrub(each)[0] for each in sent]


def test_it_passes_the_lists_of_an_agent_with_many_tools(tmp_path: Path) -> None:
    names = ["find", *(f"tool_{number}" for number in range(299))]
    tools = [{"type": "function", "function": {"name": name}} for name in names]

    def send(collector: Collector) -> None:
        with agent.running(collector, "support") as make:
            for call in looping_calls("A-1")[:2]:
                make(call | {"request": call["request"] | {"tools": tools}})

    first, second = (each.attributes for each in through(tmp_path, send).spans)
    assert [entry.split("=")[0] for entry in first[attributes.TOOLS_DEFINITIONS]] == names
    assert list(first[attributes.TOOLS_CALLED]) == ["find"]
    assert list(second[attributes.TOOLS_RESULTS]) == [f"find={len('not found')}"]


def test_it_keeps_the_host_of_a_url(tmp_path: Path) -> None:
    sent = [span(GENAI | {"http.url": url}) for url in HOSTS]

    backend = through(tmp_path, lambda collector: send_spans(collector, sent))

    assert [each.attributes.get("server.address") for each in backend.spans] == list(HOSTS.values())


def test_it_names_spans_just_as_the_package_does(tmp_path: Path) -> None:
    with_content = ["a.Find it.execute", "Find it.task", "resources/read a", "delegate a:b", "GET http://a"]
    names = [*NAMES_AND_NOT, *(f"chat {name}" for name in NAMES_AND_NOT), *with_content]
    operations = [{"llm.x": 1}, GENAI, {"openinference.span.kind": "AGENT", "mcp.method.name": ""}]
    sent = list(product([scope or "any" for scope in scrub.CONTENT_IN_NAME], names, operations))

    def send(collector: Collector) -> None:
        for number, (scope, name, fields) in enumerate(sent):
            send_spans(collector, [span(fields | {"n": number}) | {"name": name, "kind": 3}], scope=scope)

    got = {each.attributes["n"]: each.name for each in through(tmp_path, send).spans}

    assert [got[number] for number in range(len(sent))] == [
        scrub.span_name(name, scope, fields, SpanKind.CLIENT) for scope, name, fields in sent
    ]


def test_the_applications_own_spans_and_logs_are_untouched(tmp_path: Path) -> None:
    values = {"db.query.text": "SELECT 1", "retries": [1, 2]}
    link = {"traceId": "ab" * 16, "spanId": "cd" * 8, "attributes": crafted.attributes(values)}
    event = {"name": "cache miss", "attributes": crafted.attributes(values)}

    def send(collector: Collector) -> None:
        send_spans(
            collector, [span(values, events=[event], links=[link], status={"code": 2, "message": "slow"})]
        )
        send_logs(collector, [{"body": any_value("started"), "attributes": crafted.attributes(values)}])

    backend = through(tmp_path, send)

    (own,), (record,) = backend.spans, backend.logs
    assert (own.attributes, own.events, own.links) == (values, [("cache miss", values)], [values])
    assert (own.description, record.body, record.attributes) == ("slow", "started", values)


def test_an_operator_can_keep_more(tmp_path: Path) -> None:
    sent = span({**GENAI, "app.tenant": "acme", "app.region": "eu", "my.app.note": "text"})

    backend = through(
        tmp_path, lambda collector: send_spans(collector, [sent]), COLLECTOR_KEEP_PATTERN="app[.].*"
    )

    assert backend.spans[0].attributes == {**GENAI, "app.tenant": "acme", "app.region": "eu"}


def test_a_dimension_passes_only_on_the_span_that_lists_it_and_only_as_a_name(tmp_path: Path) -> None:
    values = GENAI | {"tenant.id": "acme", "note": "a phrase " * 9, "unlisted": "word"}
    sent = [
        span(values | {attributes.DIMENSIONS: listed}) for listed in (["tenant.id", "note"], None, "note")
    ]
    backend = through(tmp_path, lambda collector: send_spans(collector, sent))
    kept = [each.attributes.keys() & {"tenant.id", "note", "unlisted"} for each in backend.spans]
    assert kept == [{"tenant.id"}, set(), set()]
