"""The same spans give the same report from the Collector's file and from the real Jaeger."""

import json
from datetime import datetime, timedelta, timezone
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import urlopen

import pytest

from otel_capture.cli.main import main
from tests.stack import agent, servers
from tests.stack.servers import eventually, get
from tests.stack.traffic import looping_calls, support_calls

pytestmark = pytest.mark.stack


def test_jaegers_exports_give_the_report_of_the_file(tmp_path: Path, capsys) -> None:
    def report(path: Path) -> dict:
        assert main(["report", "--json", str(path)]) == 0
        return json.loads(capsys.readouterr().out) | {"files": None}

    def download(name: str, path: str, parameters: dict[str, str]) -> Path:
        with urlopen(f"{jaeger.api_url}/{path}?{urlencode(parameters)}") as response:
            (tmp_path / name).write_bytes(response.read())
        return tmp_path / name

    now, hour = datetime.now(timezone.utc), timedelta(hours=1)
    with servers.jaeger(tmp_path) as jaeger:
        with (
            servers.collector(tmp_path, "file.yaml", BACKEND_ENDPOINT=jaeger.otlp_url) as collector,
            agent.running(collector, "support") as one,
            agent.running(collector, "support") as other,
        ):
            made = [one(call) for call in (*support_calls("ticket"), *looping_calls("loop"))]
            made += [make(call) for make, call in zip((one, other, one), support_calls("roams"), strict=True)]
        traces = eventually(
            lambda: get(f"{jaeger.api_url}/traces", service="support")["data"],
            lambda found: len(found) == len(made),
        )
        (tmp_path / "traces").mkdir()
        for trace in traces:
            download(f"traces/{trace['traceID']}.json", f"traces/{trace['traceID']}", {"prettyPrint": "true"})
        query = {
            "query.service_name": "support",
            "query.start_time_min": (now - hour).isoformat(),
            "query.start_time_max": (now + hour).isoformat(),
            "query.num_traces": "100",
        }
        exports = (
            download("search.json", "traces", {"service": "support"}),
            download("v3.json", "v3/traces", query),
            tmp_path / "traces",
        )

    expected = report(tmp_path / "traces.jsonl")
    assert expected["totals"]["calls"] == len(made)
    assert expected["totals"]["joined"] and expected["causes"] and expected["troubles"]
    for call in (call for conversation in expected["conversations"] for call in conversation["calls"]):
        # Jaeger keeps a duration in whole microseconds.
        for field in ("duration_seconds", "idle_seconds"):
            call[field] = pytest.approx(call[field], abs=1.5e-6)
    for export in exports:
        assert report(export) == expected, export.name
