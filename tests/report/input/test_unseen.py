"""Traces that otel-capture never saw. tests/matrix has the spans of real libraries."""

import json
from pathlib import Path

import pytest

from tests.report.crafted import EPOCH_SECONDS, as_jaeger, call, document, key_values, lines
from tests.report.day import SCOPE, SECRET, Process, chat, one_day

OWN_TO_A_RUN = ("trace_id", "span_id", "parent_trace_id", "parent_span_id", "dimensions")


@pytest.fixture(scope="module")
def bare():
    process = Process("pod", is_captured=False)
    one_day([process], EPOCH_SECONDS)
    return process.exported()


def unseen(name, at=0, **fields):
    return call(name, at) | {"attributes": key_values(fields)}


def comparable(result):
    calls = sorted(result.calls, key=lambda each: each["start"])
    places = {each["span_id"]: place for place, each in enumerate(calls)}
    return [each | {key: places.get(str(each[key])) for key in OWN_TO_A_RUN} for each in calls]


def test_they_give_the_report_that_we_would_have(report, bare):
    process = Process("pod")
    one_day([process], EPOCH_SECONDS)
    expected = report(process.exported(), "--json", "--by", "tenant.id")
    result = report(bare, "--json", "--by", "tenant.id")
    assert (result.status, result.err) == (0, "")
    assert comparable(result) == comparable(expected)
    for table in ("bill", "splits", "findings", "context", "causes"):
        assert result.json[table] == expected.json[table] != []


def test_the_report_ends_with_what_the_wire_would_add_and_shows_no_text(report, bare, caplog):
    result = report(bare, "--html", "page.html")
    assert "the wire would add" in " ".join(result.out.split())[-400:]
    assert SECRET in bare and not caplog.records
    assert SECRET not in result.out + report(bare, "--json").out + Path("page.html").read_text()


@pytest.mark.parametrize("key", ["gen_ai.input.messages", "input.value", "question", "body"])
def test_their_text_is_no_label(report, key):
    fields = chat("a", 0) | {"input.value": SECRET, "question": f"{SECRET}: what", "body": f'["{SECRET}!"]'}
    result = report(lines(document(unseen("a", **fields), scope=SCOPE)), "--json", "--by", key)
    assert result.json["splits"] and SECRET not in result.out


@pytest.mark.parametrize("form", ["Q: {}", "{:.30}...", "{}"])
@pytest.mark.parametrize("trace", ["a", "outer"])
def test_a_label_that_quotes_their_text_is_not_shown(report, form, trace):
    label = form.format(f"{SECRET}: what the user says in turn 0 of a").upper()
    inner = unseen("a", **chat("a", 0), question=label) | {"traceId": call(trace)["traceId"]}
    inner |= {"parentSpanId": call("outer")["spanId"]} if trace == "outer" else {}
    result = report(lines(document(inner, scope=SCOPE)), "--json", "--by", "question")
    assert [split["name"] for split in result.json["splits"]] == ["(text, not shown)"]


def without(fields, *words):
    return {key: value for key, value in fields.items() if not any(word in key for word in words)}


@pytest.mark.parametrize(
    ("error", "lacks", "gaps"),
    [
        ("openai.RateLimitError", "output.messages", []),
        ("openai.APITimeoutError", "output.messages", ["unread"]),
        ("openai.APIConnectionError", "usage", ["cut_stream"]),
    ],
)
def test_a_call_that_failed_is_free_only_if_it_was_refused(report, error, lacks, gaps):
    failed = unseen("b", **without(chat("b", 0), "usage", lacks), **{"error.type": error})
    result = report(lines(document(unseen("a", **chat("a", 0)), failed, scope=SCOPE)), "--json")
    assert [gap["reason"] for gap in result.json["totals"]["gaps"]] == gaps


def test_token_counts_alone_are_priced(report):
    fields = {key: value for key, value in chat("a", 0).items() if "messages" not in key}
    content = lines(document(unseen("a", **fields), unseen("a", **fields), scope="any.library"))
    totals = report(content, "--json").json["totals"]
    assert (totals["calls"], totals["duplicates"], totals["total_cost_usd"]) == (1, 1, 0.0079)
    assert "without messages on their span (1)" in " ".join(report(content).out.split())


@pytest.mark.parametrize(("trace", "at", "is_whole"), [("a", 0, True), ("a", 5, False), ("other", 0, False)])
def test_counts_on_a_span_that_is_no_call_are_a_gap_unless_they_may_be_a_calls(report, trace, at, is_whole):
    other = unseen("other", at, **{"gen_ai.usage.input_tokens": 5}) | {"traceId": call(trace)["traceId"]}
    content = lines(document(unseen("a", **chat("a", 0)), scope=SCOPE), document(other, scope="app"))
    result = report(content, "--max-cost", "1")
    assert result.status == (0 if is_whole else 2)
    assert ("token counts that we did not price: 1" in " ".join(result.out.split())) != is_whole


def test_an_embedding_of_openllmetry_is_priced(report):
    fields = {"gen_ai.request.model": "text-embedding-3-large", "gen_ai.usage.prompt_tokens": 1_000_000}
    span = unseen("a", **fields, **{"llm.request.type": "embedding"})
    content = lines(document(span, scope="opentelemetry.instrumentation.openai.v1"))
    assert report(content, "--json").json["totals"]["total_cost_usd"] == 0.13


@pytest.mark.parametrize(("tokens", "calls"), [((3000, 40), 1), ((9000, 7), 2)])
def test_where_no_service_is_named_the_counts_tell_another_call_from_ours(report, tokens, calls):
    keys = "gen_ai.usage.input_tokens", "gen_ai.usage.output_tokens"
    ours = call("ours", tokens=3000, others={keys[1]: 40})
    other = unseen("other", **chat("a", 0) | dict(zip(keys, tokens, strict=True)))
    content = document(ours, other | {"traceId": ours["traceId"]}, service=None, scope=SCOPE)
    assert report(lines(content), "--json").json["totals"]["calls"] == calls


@pytest.mark.parametrize(("input_tokens", "calls"), [(3000, 1), (3001, 2)])
def test_two_models_at_once_are_two_calls_unless_one_name_is_an_alias(report, input_tokens, calls):
    other = {"gen_ai.request.model": "claude-sonnet-4-5", "gen_ai.usage.input_tokens": input_tokens}
    inner = unseen("inner", 0.1, **chat("b", 0) | other)
    outer = unseen("outer", **chat("a", 0)) | {"endTimeUnixNano": str(int(inner["endTimeUnixNano"]) + 1000)}
    content = lines(document(inner, scope="com.anthropic.sdk.python"), document(outer, scope=SCOPE))
    assert len(report(content, "--json").calls) == calls


def test_a_call_counts_once_beside_the_span_of_ours_for_it(report):
    wrapper = unseen("wrapper", **chat("a", 0)) | {"traceId": call("ours")["traceId"]}
    content = lines(document(call("ours")), document(wrapper, unseen("b", **chat("b", 0)), scope=SCOPE))
    assert report(content, "--json").json["totals"]["calls"] == 2


@pytest.mark.parametrize(("output_tokens", "calls"), [(40, 1), (41, 2)])
def test_a_call_counts_once_if_two_libraries_each_began_a_trace_for_it(report, output_tokens, calls):
    counts = {key: value for key, value in chat("a", 0).items() if "messages" not in key}
    inner = unseen("inner", 0.1, **counts | {"gen_ai.usage.output_tokens": output_tokens})
    outer = unseen("outer", **chat("a", 0))
    outer["endTimeUnixNano"] = str(int(inner["endTimeUnixNano"]) + 1000)
    content = lines(document(inner, scope="com.anthropic.sdk.python"), document(outer, scope=SCOPE))
    result = report(content, "--json")
    assert (len(result.calls), result["outer"]["capture"]) == (calls, "ok")


def test_a_span_that_lost_attributes_is_not_trusted(report):
    span = unseen("a", **chat("a", 0)) | {"droppedAttributesCount": 3}
    assert report(lines(document(span, scope=SCOPE)), "--json")["a"]["capture"] == "incomplete"


def test_what_logfire_scrubbed_is_neither_a_message_nor_an_id(report):
    scrubbed = {"logfire.scrubbed": "[]", "session.id": "[Scrubbed due to 'session']"}
    masked = chat("a", 0, clock="[Scrubbed due to 'password']")
    spans = unseen("a", **masked, **scrubbed), unseen("b", **chat("b", 0), **scrubbed)
    result = report(lines(document(*spans, scope=SCOPE)), "--json")
    assert [result[name]["capture"] for name in "ab"] == ["incomplete", "ok"]
    assert [each["id"] for each in result.json["conversations"]] == [None, None]


def test_a_damaged_one_is_named_and_the_rest_is_reported(report):
    damaged = unseen("a", **chat("a", 0), **{"otel_capture.fingerprint.history": "x"})
    result = report(lines(document(damaged, unseen("b", **chat("b", 0)), scope=SCOPE)), "--json")
    assert (result.status, len(result.calls)) == (3, 1) and "a span was left out" in result.err


def test_parents_that_form_a_loop_or_start_late_do_no_harm(report):
    one = unseen("a", 5, **chat("a", 0))
    other = unseen("b", 0, **chat("b", 0)) | {"traceId": one["traceId"], "parentSpanId": one["spanId"]}
    one |= {"parentSpanId": other["spanId"], "endTimeUnixNano": "0"}
    assert len(report(lines(document(one, other, scope=SCOPE)), "--json").calls) == 2


def test_the_readers_own_variables_change_nothing(report, bare, monkeypatch):
    expected = report(bare, "--json")
    variables = {"SDK_DISABLED": "true", "ATTRIBUTE_VALUE_LENGTH_LIMIT": "9", "TRACES_SAMPLER": "always_off"}
    for name, value in (variables | {"CAPTURE_KEEP": "*", "SPAN_ATTRIBUTE_COUNT_LIMIT": "2"}).items():
        monkeypatch.setenv(f"OTEL_{name}", value)
    assert report(bare, "--json") == expected


def test_the_counts_of_a_data_frame_are_floats(report):
    fields = {f"attributes.{key}": value for key, value in chat("a", 0, cached=2944).items()}
    row = {key: float(value) if type(value) is int else value for key, value in fields.items()}
    row |= {"context.trace_id": "a" * 32, "context.span_id": "b" * 16, "attributes.other": None}
    row |= {"start_time": EPOCH_SECONDS * 1000, "end_time": EPOCH_SECONDS * 1000 + 1500}
    (found,) = report(json.dumps([row]), "--json").calls
    assert (found["cache_status"], found["duration_seconds"]) == ("hit", 1.5)


def test_jaegers_download_gives_the_same(report):
    spans = document(*(unseen(str(turn), turn, **chat("a", turn)) for turn in range(3)), scope=SCOPE)
    (trace,) = as_jaeger(spans)["data"]
    assert report(json.dumps(trace, indent=2), "--json") == report(lines(spans), "--json")


@pytest.mark.parametrize(
    ("download", "name"),
    [
        ({"trace": {"id": "a", "input": SECRET}, "observations": []}, "Langfuse"),
        ({"id": "a", "htmlPath": "/project", "input": SECRET}, "Langfuse"),
        ({"data": [{"traceId": "a", "type": "GENERATION", "startTime": "", "input": SECRET}]}, "Langfuse"),
        ([{"run_type": "llm", "inputs": SECRET}], "LangSmith"),
        ([{"traceId": "a", "localEndpoint": {}}], "Zipkin"),
    ],
)
def test_a_format_that_we_do_not_read_is_named(report, download, name):
    result = report(json.dumps(download, indent=2))
    assert (
        result.status == 2 and name in result.err and "Collector" in result.err and SECRET not in result.err
    )
