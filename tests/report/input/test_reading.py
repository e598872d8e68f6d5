import base64
import codecs
import gzip
import io
import json
import multiprocessing
import sys
import tracemalloc
from itertools import islice
from multiprocessing.context import SpawnProcess
from pathlib import Path
from unittest import mock
from unittest.mock import Mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks import report_scale
from otel_capture.report.analysis.summary import report_on
from otel_capture.report.input import loader as loader_module
from otel_capture.report.input import sections, streaming, workers
from otel_capture.report.reading import read_calls
from otel_capture.report.render.json_output import render_json
from tests.report.crafted import call, document, key_values, lines, sample

CLEAN = lines(*sample())
FIRST, SECOND, THIRD = CLEAN.splitlines(keepends=True)
ONE_DOCUMENT = {"resourceSpans": [entry for each in sample() for entry in each["resourceSpans"]]}
PRETTY = json.dumps(ONE_DOCUMENT, indent=2)
BATCHES = lines(
    {
        "resourceSpans": [
            document(*map(call, names), service=names)["resourceSpans"][0] for names in ("abcd", "efg")
        ]
    }
)
SECRET = "s3cr3t"


def rewritten(change):
    """The clean file with `change` applied to each of its objects."""
    return lines(*(json.loads(line, object_hook=change) for line in CLEAN.splitlines()))


def converting(convert, *keys):
    return lambda entry: {key: convert(value) if key in keys else value for key, value in entry.items()}


SAVED_AS = {
    "byte-order mark": codecs.BOM_UTF8 + CLEAN.encode(),
    "NULs from rotation": bytes(300_001) + CLEAN.encode(),
    "NULs, then gzipped": gzip.compress(bytes(4) + CLEAN.encode()),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "blank lines": "\n \n" + CLEAN.replace("\n", "\n\n\t\n"),
    "no last line end": CLEAN.rstrip(),
    "no line ends": CLEAN.replace("\n", ""),
    "UTF-16 from PowerShell": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 big-endian": codecs.BOM_UTF16_BE + CLEAN.encode("utf-16-be"),
    "UTF-16 without a mark": CLEAN.encode("utf-16-le"),
    "UTF-32": CLEAN.encode("utf-32"),
    "one document": lines(ONE_DOCUMENT),
    "one pretty document": PRETTY,
    "pretty documents": "\n".join(json.dumps(each, indent="\t") for each in sample()),
    "pretty without indents": json.dumps(ONE_DOCUMENT, indent=0),
    "a list of documents": json.dumps(sample(), indent=2),
    "a list on one line": json.dumps([{}, *({"later": 1, **each} for each in sample())]),
    "a list with a document a line": "[" + ",\n".join(CLEAN.splitlines()) + "]",
    "a span a line": CLEAN.replace('{"traceId"', '\n{"traceId"'),
    "joined files with marks and no line ends": CLEAN.replace("\n", "\ufeff"),
    "numbers that JSON parsers refuse": rewritten(
        lambda entry: {**entry, "big": 1 << 70, "nan": float("nan"), "low": float("-inf")}
    ),
    "an endless integer": CLEAN.replace('"status":{}', '"n":' + "9" * 5000),
    "gzip": gzip.compress(CLEAN.encode()),
    "gzip of UTF-16": gzip.compress(PRETTY.encode("utf-16")),
    "gzip members, padded": gzip.compress(FIRST.encode())
    + gzip.compress((SECOND + THIRD).encode())
    + bytes(9),
    "joined files with marks": "".join("\ufeff" + line for line in (FIRST, SECOND, THIRD)),
    "among logs and metrics": lines({"resourceLogs": []})
    + FIRST
    + lines({"resourceMetrics": [{}]}, {})
    + SECOND
    + THIRD,
    "keys reversed": rewritten(lambda entry: dict(reversed(entry.items()))),
    "unknown fields": rewritten(lambda entry: {"later": [{}], **entry}),
    "numbers unquoted": rewritten(converting(int, "intValue", "startTimeUnixNano", "endTimeUnixNano")),
    "upper-case ids": rewritten(converting(str.upper, "traceId", "spanId")),
    "base64 ids": rewritten(
        converting(lambda text: base64.b64encode(bytes.fromhex(text)).decode(), "traceId", "spanId")
    ),
}


def read_as_long(patch, length=100):
    patch.setattr(loader_module, "_LONGEST_READ", length)
    patch.setattr(loader_module, "_LONGEST_HELD", length)


@pytest.fixture(params=["short", "long"])
def any_length(request, monkeypatch):
    """Read the small documents of a test as they are, and again as if they were long."""
    if request.param == "long":
        read_as_long(monkeypatch)


@pytest.mark.usefixtures("any_length")
@pytest.mark.parametrize("form", SAVED_AS)
def test_a_file_gives_the_same_report_however_it_was_saved(report, form):
    clean = report(CLEAN, "--json")
    assert len(clean.calls) == 5
    assert report(SAVED_AS[form], "--json") == clean


def test_standard_input_and_files_are_read_together(report, command, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(THIRD.encode()))))
    Path("start.jsonl").write_text(FIRST + SECOND, encoding="utf-8")
    both = command("-", "start.jsonl", "--json")
    assert both.json["files"] == ["<stdin>", "start.jsonl"]
    assert both.json["conversations"] == report(CLEAN, "--json").json["conversations"]


@pytest.mark.usefixtures("any_length")
def test_a_line_cut_anywhere_is_named_and_does_not_hurt_the_next(command):
    extra = lines(document({"name": "GET", "kind": 2, "flags": -1.5e3, "ok": True, "text": '\\"é'}))
    Path("clean").write_text(CLEAN, encoding="utf-8")
    expected = command("clean", "--json").json["conversations"]
    for length in range(1, len(extra) - 1):
        Path("cut").write_text(
            FIRST + extra[:length] + "\n" + SECOND + THIRD + extra[:length], encoding="utf-8"
        )
        result = command("cut", "--json")
        assert result.err == "otel-capture: cut:2: the JSON is cut short (and 1 more like it)\n"
        assert [problem["line"] for problem in result.json["problems"]] == [2, 5]
        assert (result.status, result.json["conversations"]) == (3, expected)


@pytest.mark.parametrize("links", [0, 2, 3])
def test_each_span_of_a_batch_keeps_its_service_and_its_links_are_no_spans(report, links):
    listed = ",".join(['{"traceId":"0"}'] * links)
    result = report(BATCHES.replace('"status":{}', f'"links":[{listed}]'), "--json")
    assert [result[name]["service"] for name in "abcdefg"] == ["abcd"] * 4 + ["efg"] * 3
    assert (result.status, result.json["totals"]["spans"]) == (0, 7)


def test_a_repeated_key_loses_no_spans(report):
    second_list = '"spans":' + json.dumps([call("x")]) + ',"spans":'
    assert len(report(FIRST.replace('"spans":', second_list), "--json").calls) == 3


def test_an_exporter_that_restarts_in_mid_line_loses_only_the_rest_of_that_line(report):
    result = report(FIRST[:-200] + SECOND + THIRD, "--json")
    assert (result.status, len(result.calls)) == (3, 2)
    assert result["a1"]["service"] == "agent"


def test_the_whole_spans_of_a_cut_document_are_reported(report):
    cut = PRETTY[:-300]
    result = report(cut, "--json")
    assert f"spans.jsonl:{len(cut.rstrip().splitlines())}: the JSON is cut short" in result.err
    assert (result.status, len(result.calls)) == (3, 4)


@pytest.mark.parametrize(
    ("damage", "reason"), [(lambda data: data[:-6], "cut short"), (lambda data: data + b"junk", "damaged")]
)
def test_what_precedes_a_fault_in_gzip_data_is_reported(report, damage, reason):
    result = report(damage(gzip.compress(CLEAN.encode())), "--json")
    assert result.err == f"otel-capture: spans.jsonl: the gzip data is {reason}\n"
    assert (result.status, len(result.calls)) == (3, 5)


def with_attribute(key, value):
    return lines(document(call("x", ours={key: value})))


BAD_LINES = {
    f"{SECRET} log line\n": "not OTLP JSON",
    f'"{SECRET}"\n': "not OTLP JSON",
    lines({SECRET: 1}): "not OTLP JSON",
    '{"resourceSpans": []} ' + SECRET + "\n": "not OTLP JSON",
    '{"resourceSpans": [], "n": 1e' + "9" * 50 + "}\n": "not valid JSON",
    lines({"resource_spans": [{"scope_spans": [{"spans": [7]}]}]}): "not as Phoenix writes",
    lines({"SpanId": SECRET, "SpanAttributes": {}}): "ClickHouse exporter",
    lines({"context.span_id": {"0": SECRET}}): 'orient="records"',
    lines({"name": SECRET, "context": {}, "start_time": SECRET}): "not as the console exporter writes",
    lines({"SpanId": "", "SpanAttributes": {}, "Timestamp": "28/05/2026"}): "not in ISO's form",
    lines({"data": [{"spans": [{"tags": SECRET}]}]}): "not as Jaeger writes",
    f'{{"resourceSpans": [{{"resource": {SECRET}}}]}}\n': "not valid JSON",
    '{"resourceSpans": [],}\n': "not valid JSON",
    lines({"resourceSpans": SECRET}): "`resourceSpans` is not a list",
    lines({"resourceSpans": [SECRET]}): "is not an object",
    '{"resourceSpans": [{"resource": ' + "[" * 100_000 + "\n": "nested too deeply",
    lines(document(SECRET)): "a span was left out",
    lines(document(call("x") | {"attributes": {SECRET: 1}})): "`attributes`",
    lines(document(call("x") | {"spanId": SECRET})): "span id",
    lines(document(call("x") | {"traceId": "0" * 32})): "trace id",
    lines(document(call("x") | {"endTimeUnixNano": SECRET})): "`endTimeUnixNano`",
    lines(document(call("x") | {"startTimeUnixNano": "9" * 30})): "`startTimeUnixNano`",
    with_attribute("fingerprint.history", SECRET * 9): "`otel_capture.fingerprint.history`",
    with_attribute("lineage.changes", SECRET): "`otel_capture.lineage.changes`",
    with_attribute("lineage.parent_span_id", SECRET): "its parent's",
}


@pytest.mark.parametrize(("line", "reason"), BAD_LINES.items(), ids=list(BAD_LINES.values()))
def test_a_bad_line_is_named_but_not_quoted_and_the_rest_is_reported(report, line, reason):
    result = report(FIRST + "\n" + line + SECOND + THIRD, "--json")
    (problem,) = result.json["problems"]
    assert (problem["file"], problem["line"]) == ("spans.jsonl", 3)
    assert reason in problem["reason"]
    assert result.err == f"otel-capture: spans.jsonl:3: {problem['reason']}\n"
    assert SECRET not in result.out
    assert (result.status, len(result.calls)) == (3, 5)


def test_a_bad_span_in_a_pretty_document_is_named_by_its_own_line(report):
    text = json.dumps(document(call("a"), call("b") | {"traceId": "bad"}, call("c")), indent=1)
    line = text[: text.index('"bad"')].count("\n")
    result = report(text, "--json")
    assert [problem["line"] for problem in result.json["problems"]] == [line]
    assert len(result.calls) == 2


def test_endless_problems_are_counted_rather_than_listed(report):
    result = report(CLEAN + "junk\n" * 250, "--json")
    assert (result.json["problem_count"], len(result.json["problems"])) == (250, 100)
    reason = result.json["problems"][0]["reason"]
    assert result.err == f"otel-capture: spans.jsonl:4: {reason} (and 249 more like it)\n"


@pytest.mark.parametrize("junk", [b"{}\n", b"{}", b"junk\n"])
def test_it_gives_up_early_on_a_file_with_no_spans(command, monkeypatch, junk):
    read_as_long(monkeypatch, 10_000)
    monkeypatch.setattr(streaming, "_MOST_JUNK", 1000)
    endless = io.BytesIO(junk * 3_000_000)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(endless))
    result = command("-")
    assert result.status == 2 and "gave up after 1,000 entries" in result.err
    assert endless.tell() < 500_000


def test_after_a_span_it_only_skips_the_junk(report, monkeypatch):
    monkeypatch.setattr(streaming, "_MOST_JUNK", 10)
    result = report(FIRST + "{}\n" * 50 + SECOND + THIRD, "--json")
    assert (result.status, result.json["problem_count"], len(result.calls)) == (3, 1, 5)


def test_a_folder_is_read_with_its_subfolders_but_not_its_pages(report, command):
    Path("logs/old").mkdir(parents=True)
    Path("logs/old/spans.jsonl.1.gz").write_bytes(gzip.compress(FIRST.encode()))
    Path("logs/spans").write_text(SECOND + THIRD, encoding="utf-8")
    Path("logs/report.html").write_text("<html>")
    Path("logs/.DS_Store").write_bytes(b"\0\0\0\1")
    result = command("logs", "--json")
    assert (result.status, len(result.json["files"])) == (0, 2)
    assert result.calls == report(CLEAN, "--json").calls


@pytest.mark.parametrize(
    ("content", "advice"),
    [
        (b"\x28\xb5\x2f\xfd\x00\x00", "zstd -dc"),
        (b"\x00\x00\x01\x2c\x0a\xa9\x02\x0a\x1c\x0a\x1a\x0a\x0cservice.name", "format: json"),
        (b"\x0a\xa9\x02\x0a\x1c\x0a\x1a\x0a\x0cservice.name", "format: json"),
    ],
)
def test_another_format_gets_one_message_with_the_way_out(report, content, advice):
    result = report(content)
    assert advice in result.err.splitlines()[0]
    assert (result.status, len(result.err.splitlines())) == (2, 2)


@pytest.mark.usefixtures("any_length")
def test_lone_surrogates_are_spelled_out_and_pairs_are_kept(report):
    content = json.dumps(document(call("a", conversation="\ud800x \udc00 😀 \\ud800 NaN")))
    assert report(content, "--json").json["conversations"][0]["id"] == r"\ud800x \udc00 😀 \ud800 NaN"


@pytest.mark.usefixtures("any_length")
def test_a_damaged_pretty_document_does_not_hurt_the_next(report):
    result = report(PRETTY[:200] + "\n" + PRETTY, "--json")
    assert (result.json["problem_count"], len(result.calls)) == (1, 5)


def test_names_in_a_legacy_encoding_stay_distinct(report):
    content = lines(document(call("a", conversation="café"), call("b", 1, conversation="cafè"))).encode(
        "cp1252"
    )
    assert len({each["id"] for each in report(content, "--json").json["conversations"]}) == 2


def test_openinference_names_give_model_usage_and_conversation(linked):
    theirs = {
        "gen_ai.request.model": None,
        "llm.model_name": "claude",
        "llm.token_count.prompt": 90,
        "llm.token_count.completion": 8.0,
        "llm.token_count.prompt_details.cache_read": "64",
        "session.id": 17,
    }
    result = linked(call("a", tokens=None, others=theirs))
    assert [result["a"][key] for key in ("model", "input_tokens", "output_tokens", "cached_tokens")] == [
        "claude",
        90,
        8,
        64,
    ]
    assert result.json["conversations"][0]["id"] == "17"


@pytest.mark.parametrize("usage", [None, "n/a", -1, "1e999", ["1"]])
def test_usage_that_is_no_count_is_unknown_rather_than_zero(linked, usage):
    result = linked(call("a", tokens=usage))
    assert (result.status, result["a"]["input_tokens"], result.json["totals"]["input_tokens"]) == (
        0,
        None,
        None,
    )


def test_only_spans_with_a_capture_status_are_calls(linked):
    framework = call("wrapper") | {"attributes": key_values({"gen_ai.usage.input_tokens": 1000})}
    totals = linked(framework, call("a"), {"name": "GET /"}).json["totals"]
    assert (totals["spans"], totals["calls"], totals["input_tokens"]) == (3, 1, 1000)


def test_a_failed_span_without_an_error_type_is_still_marked(linked):
    result = linked(
        call("a") | {"status": {"code": 2}}, call("b", others={"error.type": "Timeout"}), call("c")
    )
    assert [result[name]["error"] for name in "abc"] == ["error", "Timeout", None]


def test_a_long_document_is_never_in_memory_whole(monkeypatch, tmp_path):
    read_as_long(monkeypatch, 100_000)
    span = json.dumps(call("a", others={"padding": "x" * 10_000})).encode()
    opening, closing = lines(document(0)).encode().split(b"0")
    (tmp_path / "spans").write_bytes(opening + b",".join([span] * 1000) + closing)
    monkeypatch.setitem(sys.modules, "genai_prices", None)
    tracemalloc.start()
    found = report_on([str(tmp_path / "spans")])
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert (found.totals.spans, found.problems.count) == (1000, 0)
    assert peak < 1000 * len(span) / 4


@pytest.mark.parametrize("spans", [2048, 8192], ids=["our Collector's batch", "the Collector's default"])
def test_a_full_batch_of_calls_takes_the_fast_parser(monkeypatch, tmp_path, spans):
    calls = islice(report_scale.traffic(), spans)
    batch = [report_scale.otlp_span(call, report_scale.FIRST_SECOND * 10**9) for call in calls]
    (tmp_path / "spans").write_bytes(report_scale.otlp_line(("agent", 0), batch))
    monkeypatch.setattr(sections, "parse_stream", Mock(side_effect=AssertionError))
    assert len(read_calls([str(tmp_path / "spans")]).calls) == spans


def killed(process, start=SpawnProcess.start):
    start(process)
    process.kill()


@pytest.mark.parametrize(
    "start", [SpawnProcess.start, killed, PermissionError], ids=["working", "killed", "forbidden"]
)
def test_worker_processes_change_nothing_in_the_report_and_need_no_thread(report, monkeypatch, start):
    content = CLEAN + "junk\n" + FIRST + SECOND[:-9]
    alone = report(content, "--json")
    monkeypatch.setattr(loader_module, "_BATCH_LENGTH", 1)
    monkeypatch.setattr(workers, "_TASKS_BEFORE_START", 1)
    monkeypatch.setattr(workers, "_TASKS_BEFORE_USE", 1)
    monkeypatch.setattr(workers, "_cores", lambda: 2)
    monkeypatch.setattr("threading.Thread.start", Mock(side_effect=RuntimeError("can't start new thread")))
    with mock.patch.object(SpawnProcess, "start", autospec=True, side_effect=start) as started:
        assert report(content, "--json") == alone
    assert started.called and multiprocessing.active_children() == []


def read(content):
    with mock.patch.object(sys, "stdin", io.TextIOWrapper(io.BytesIO(content))):
        return "".join(render_json(report_on(["-"])))


@given(
    text=st.sampled_from([CLEAN, BATCHES, PRETTY, json.dumps(sample())]),
    edits=st.lists(
        st.tuples(st.floats(0, 1), st.integers(0, 30), st.text('{}[],:"\\\n 1e', max_size=3)), max_size=2
    ),
    chunk_size=st.integers(100, 3000),
)
@settings(max_examples=150, deadline=None, derandomize=True)
def test_the_fast_paths_and_the_chunk_size_change_nothing(text, edits, chunk_size):
    for place, removed, inserted in edits:
        at = int(place * len(text))
        text = text[:at] + inserted + text[at + removed :]
    fast = read(text.encode())
    with pytest.MonkeyPatch.context() as patch:
        read_as_long(patch, chunk_size)
        assert read(text.encode()) == fast
