"""The entry points, when something fails. The matrix runs them with real libraries."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from otel_capture.instrumentor import OtelCaptureInstrumentor
from otel_capture.processors.sdk import probe
from tests.cli.autoload.test_clients import ITERATORS
from tests.conversations import GENAI, STORY
from tests.tracing import Pipeline
from tests.wire.endpoint import serve_script


def test_where_text_would_stay_nothing_is_exported(monkeypatch):
    pipeline = Pipeline(processors=[])
    monkeypatch.setattr(probe, "can_remove_text", lambda: False)
    with pytest.raises(RuntimeError, match="cannot remove text"):
        OtelCaptureInstrumentor().instrument(tracer_provider=pipeline.provider)
    pipeline.tracer.start_span("chat", attributes=GENAI.attributes(STORY)).end()
    assert not pipeline.exporter.get_finished_spans()


def instrumented(folder, code, **variables):
    """What the console exporter prints under the real command, where the first instrumentor raises."""
    metadata = folder / "broken-1.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: broken\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text("[opentelemetry_instrumentor]\nbroken = broken:Broken\n")
    (folder / "broken.py").write_text("raise ValueError")
    exporters = {
        "OTEL_TRACES_EXPORTER": "console",
        "OTEL_METRICS_EXPORTER": "none",
        "OTEL_LOGS_EXPORTER": "none",
    }
    command = [Path(sys.executable).with_name("opentelemetry-instrument"), sys.executable, "-c", code]
    environment = os.environ | exporters | {"PYTHONPATH": str(folder)} | variables
    done = subprocess.run(command, env=environment, cwd=folder, capture_output=True, text=True, check=True)
    assert "Instrumenting of broken failed" in done.stderr
    return done.stdout


def one_span(attributes):
    start = f"trace.get_tracer('a').start_span('b', attributes={attributes})"
    return f"from opentelemetry import trace; {start}.end()"


@pytest.mark.parametrize(("disabled", "leaks"), [("", False), ("flask, otel_capture", True)])
def test_an_instrumentor_that_raises_does_not_keep_us_out(disabled, leaks, tmp_path):
    code = one_span({"gen_ai.prompt": "SECRET", "rank": 1})
    printed = instrumented(tmp_path, code, OTEL_PYTHON_DISABLED_INSTRUMENTATIONS=disabled)
    assert "rank" in printed and ("SECRET" in printed) == leaks


def test_the_applications_own_install_counts(tmp_path):
    install = "import otel_capture; otel_capture.install(key='k', every_span=True)"
    printed = instrumented(
        tmp_path, f"{install}; {one_span({'a': 'SECRET'})}; {one_span(GENAI.attributes(STORY))}"
    )
    assert "fingerprint.key_id" in printed and "SECRET" not in printed


def test_an_application_that_still_names_our_completion_hook_sends_iterators_whole(tmp_path):
    variables = {
        "OTEL_INSTRUMENTATION_GENAI_COMPLETION_HOOK": "otel_capture",
        "OTEL_TRACES_EXPORTER": "console",
        "OTEL_METRICS_EXPORTER": "none",
        "OTEL_LOGS_EXPORTER": "none",
        "OPENAI_API_KEY": "test",
    }
    command = [Path(sys.executable).with_name("opentelemetry-instrument"), sys.executable, "-c", ITERATORS]
    with serve_script() as endpoint:
        environment = os.environ | variables | {"OPENAI_BASE_URL": endpoint.url}
        done = subprocess.run(command, env=environment, cwd=tmp_path, capture_output=True, check=True)
    sent, span = json.loads(endpoint.received[0][2]), json.loads(done.stdout)
    assert (len(sent["messages"]), len(sent["tools"])) == (1, 2)
    assert span["attributes"]["otel_capture.source"] == "wire"
    assert "otel_capture.fingerprint.key_id" in span["attributes"]
