"""One day of traffic gives the same report from the Collector's file, ClickHouse, Jaeger and Phoenix."""

import json
import subprocess
import time
from contextlib import ExitStack, closing
from datetime import datetime, timezone
from pathlib import Path
from types import SimpleNamespace
from urllib.request import Request, urlopen

import pytest
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans

from otel_capture.cli.main import main
from otel_capture.report.input.backends import jaeger, phoenix
from tests.report.conftest import Result
from tests.report.day import HOUR, SECRET, Process, one_day
from tests.stack import programs, servers
from tests.stack.clickhouse import ClickHouse
from tests.stack.servers import eventually

pytestmark = pytest.mark.stack

DAWN = (int(time.time()) // HOUR - 25) * HOUR
PASSWORD = "pa55w0rd-of-the-test"
BACKENDS = ("clickhouse", "jaeger", "phoenix")
SECOND_BACKEND = """
exporters:
  otlp_http/phoenix: {endpoint: "%s"}
service:
  pipelines:
    traces/phoenix: {receivers: [forward/clean], exporters: [otlp_http/phoenix]}
"""
DATA_FRAME = """
import sys, phoenix.client
spans = phoenix.client.Client(base_url=sys.argv[1]).spans.get_spans_dataframe(project_identifier="default")
spans.to_json("frame.json", orient="records", date_format="iso")
"""
# Phoenix keeps no resource, and times are rounded in several ways.
NOT_COMPARED = ("service", "process", "start", "duration_seconds", "idle_seconds")


def at(hours):
    return datetime.fromtimestamp(DAWN + hours * HOUR, timezone.utc).isoformat()


def send(url, spans):
    body = encode_spans(spans).SerializeToString()
    urlopen(Request(f"{url}/v1/traces", body, {"Content-Type": "application/x-protobuf"})).close()


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sources")
    processes = [Process(f"pod-{number}") for number in range(3)]
    calls = one_day(processes, DAWN)
    with ExitStack() as running:
        database = running.enter_context(closing(ClickHouse(folder)))
        in_jaeger = running.enter_context(servers.jaeger(folder))
        in_phoenix = running.enter_context(servers.phoenix(folder))
        (folder / "phoenix.yaml").write_text(SECOND_BACKEND % in_phoenix.otlp_url)
        variables = {"BACKEND_ENDPOINT": in_jaeger.otlp_url}
        overlays = "file.yaml", "clickhouse.yaml", folder / "phoenix.yaml"
        with (
            database.listening() as endpoint,
            servers.collector(folder, *overlays, CLICKHOUSE_ENDPOINT=endpoint, **variables) as collector,
        ):
            for process in processes:
                send(collector.otlp_url, process.spans)
        url = f"{in_phoenix.api_url}/v1/projects/default/spans"
        spans = sum(len(process.spans) for process in processes)
        eventually(lambda: len(servers.get(url, limit="1000")["data"]) == spans)
        yield SimpleNamespace(
            calls=calls,
            database=database,
            servers={"jaeger": in_jaeger, "phoenix": in_phoenix},
            file=str(folder / "traces.jsonl"),
            clickhouse=running.enter_context(database.serving(PASSWORD)),
            jaeger=f"jaeger+{in_jaeger.api_url.removesuffix('/api')}",
            phoenix=f"phoenix+{in_phoenix.api_url}/default",
        )


@pytest.fixture
def report(capsys, monkeypatch):
    monkeypatch.setenv("CLICKHOUSE_PASSWORD", PASSWORD)
    # So that a day of this traffic takes several replies.
    monkeypatch.setattr(jaeger, "_MOST_TRACES", 20)
    monkeypatch.setattr(phoenix, "_PAGE_SPANS", 50)

    def run(*arguments, command="report"):
        result = Result(main([command, *arguments]), *capsys.readouterr())
        assert PASSWORD not in result.out + result.err and SECRET not in result.out + result.err
        return result

    return run


def essence(result):
    assert (result.status, result.err) == (0, "")
    whole = result.json
    calls = {call["span_id"]: call | dict.fromkeys(NOT_COMPARED) for call in result.calls}
    tables = {name: whole[name] for name in ("bill", "splits", "findings", "misses", "causes", "context")}
    return tables | {"calls": calls, "totals": whole["totals"] | {"spans": None}}


SELECTIONS = {
    "everything": ["--by", "tenant.id"],
    "a filter": ["--where", "tenant.id=o'brien \\ & sons", "--by", "model"],
    "a window": ["--since", at(6.1), "--until", at(18.1), "--by", "day"],
    "both": ["--since", at(6.1), "--until", at(18.1), "--where", "tenant.id=acme"],
}


@pytest.mark.parametrize("selection", SELECTIONS)
@pytest.mark.parametrize("backend", BACKENDS)
def test_each_backend_gives_the_report_of_the_file(stack, report, backend, selection):
    expected = essence(report(stack.file, "--json", *SELECTIONS[selection]))
    totals = expected["totals"]
    assert totals["complete"] and totals["joined"] and expected["causes"] and expected["misses"]
    assert (totals["calls"] == stack.calls) == (selection == "everything")
    assert not totals["statuses"]["unknown"]
    assert essence(report(getattr(stack, backend), "--json", *SELECTIONS[selection])) == expected


@pytest.mark.parametrize("backend", ["clickhouse", "jaeger"])
def test_a_parent_that_the_filter_leaves_out_is_still_the_parent(stack, report, backend):
    options = "--json", "--where", "service.instance.id=pod-1", "--by", "service"
    expected = essence(report(stack.file, *options))
    assert expected["totals"]["joined"]
    assert essence(report(getattr(stack, backend), *options)) == expected


@pytest.mark.parametrize("backend", BACKENDS)
def test_rollouts_are_read_from_each_backend(stack, report, backend):
    options = "--json", "--since", at(12), "--where", "tenant.id=acme"
    expected = report(stack.file, *options, command="rollouts")
    assert expected.out and report(getattr(stack, backend), *options, command="rollouts") == expected


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_window_without_spans_is_said_to_be_empty(stack, report, backend):
    result = report(getattr(stack, backend), "--since", "90d", "--until", "80d")
    assert (result.status, result.out, result.err) == (2, "", "otel-capture: found no spans in that window\n")


def test_a_wrong_name_or_password_is_named(stack, report, monkeypatch):
    assert "has no project `other`" in report(stack.phoenix.replace("default", "other")).err
    assert "UNKNOWN_DATABASE. The address must end in" in report(f"{stack.clickhouse}x").err
    monkeypatch.setenv("CLICKHOUSE_PASSWORD", f"not-{PASSWORD}")
    assert "Check CLICKHOUSE_USER and CLICKHOUSE_PASSWORD" in report(stack.clickhouse).err


def test_what_each_backend_saves_gives_the_report_of_the_file(stack, report, tmp_path):
    def rows(format):
        return stack.database.run("SELECT * FROM otel.otel_traces", format)

    url = f"{stack.servers['phoenix'].api_url}/v1/projects/default/spans"
    page = servers.get(url, limit="1000")
    traces = servers.get(f"{stack.servers['jaeger'].api_url}/traces", service="support", limit="1000")["data"]
    otlp = servers.get(f"{url}/otlpv1", limit="1000")["data"]
    subprocess.run(
        [programs.phoenix().with_name("python"), "-c", DATA_FRAME, stack.servers["phoenix"].api_url],
        cwd=tmp_path,
        env={"HOME": str(tmp_path), "PHOENIX_TELEMETRY_ENABLED": "false"},
        check=True,
    )
    saved = {
        "download.json": json.dumps({"resource_spans": [{"scope_spans": [{"spans": otlp}]}]}).encode(),
        "download.jsonl": "\n".join(map(json.dumps, page["data"])).encode(),
        "frame.json": (tmp_path / "frame.json").read_bytes(),
        "rows.jsonl": rows("JSONEachRow"),
        "rows.json": rows("JSON"),
        "page.json": json.dumps(page).encode(),
        "spans.json": json.dumps(page["data"], indent=2).encode(),
        "traces.jsonl": "\n".join(map(json.dumps, traces)).encode(),
    }
    expected = essence(report(stack.file, "--json"))
    for name, content in saved.items():
        (tmp_path / name).write_bytes(content)
        assert essence(report(str(tmp_path / name), "--json")) == expected, name
    for format in ("CSVWithNames", "TabSeparated", "JSONCompact", "Parquet"):
        (tmp_path / format).write_bytes(rows(format))
        result = report(str(tmp_path / format))
        assert result.status == 2 and ("FORMAT JSONEachRow" in result.err or "Parquet file" in result.err)


def test_the_manuals_query_gives_the_dollars_by_tenant(stack, report):
    manual = (Path(__file__).parents[2] / "docs/sources.md").read_text()
    query = manual.partition("```sql\n")[2].partition("```")[0]
    stack.database.run("USE otel")
    found = {row["tenant"]: row["dollars"] for row in stack.database.rows(query.replace("1 DAY", "2 DAY"))}
    splits = report(stack.file, "--json", "--by", "tenant.id").json["splits"]
    assert found == pytest.approx({split["name"]: split["total_cost_usd"] for split in splits})


def test_traces_that_we_never_saw_give_the_same_report_from_each_backend(stack, report, tmp_path):
    """They are sent last, and for an earlier day, straight to the backends: our Collector removes text."""
    bare = Process("before", is_captured=False)
    calls = one_day([bare], DAWN - 72 * HOUR)
    (tmp_path / "bare.jsonl").write_text(bare.exported())
    stack.database.insert(bare.spans)
    for server in stack.servers.values():
        send(server.otlp_url, bare.spans)
    options = "--json", "--since", at(-72), "--until", at(-40), "--by", "tenant.id"
    expected = essence(report(str(tmp_path / "bare.jsonl"), *options))
    assert expected["totals"]["calls"] == calls and expected["causes"]
    for backend in BACKENDS:
        address = getattr(stack, backend)
        eventually(
            lambda address=address: f'"calls":{calls},' in report(address, *options).out.replace(" ", "")
        )
        assert essence(report(address, *options)) == expected, backend
