import re

from examples.loopback import serve
from examples.receiver import Receiver
from examples.stand_in import StandIn
from tests.tracing import run_python


def demo(*arguments, before="", **variables):
    code = f"import sys, otel_capture, examples.demo as d\n{before}\nsys.exit(d.main({list(arguments)}))"
    return run_python(code, **variables)


def test_it_names_each_cause_finds_no_text_and_ends_with_the_report(tmp_path):
    ran = demo("--out", str(tmp_path))
    assert (ran.returncode, ran.stderr) == (0, "")
    runs = "clock-in-the-prompt|old-result-trimmed|two-servers"
    healthy, clock, trimmed, spread = re.split(runs, ran.stdout.split("Searched")[0])
    assert len(re.findall(r"continued +\d{4} +hit", healthy)) == 5 and "miss" not in healthy
    assert len(re.findall(r"instructions_changed +\d+ +miss +\d{4} +rewritten", clock)) == 5
    assert len(re.findall(r"item_edited +\d+ +miss +\d{4} +rewritten", trimmed)) == 1
    assert len(re.findall(r"continued +\d+ +miss +\d{4} +server_changed", spread)) >= 3
    assert "said: 0 found" in ran.stdout
    assert ran.stdout.endswith(f"{tmp_path / 'report.html'}\n") and (tmp_path / "report.html").exists()


def test_with_an_instrumentation_in_our_place_its_search_finds_the_text(tmp_path):
    instrument = (
        "from opentelemetry.instrumentation.genai.openai import OpenAIInstrumentor\n"
        "import os; os.environ['OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT'] = 'SPAN_ONLY'\n"
        "otel_capture.install = lambda provider, wire: OpenAIInstrumentor().instrument()"
    )
    ran = demo("--out", str(tmp_path), before=instrument)
    searched, found = re.search(r"for (\d+) phrases that were said: (\d+) found", ran.stdout).groups()
    assert ran.returncode == 1 and int(found) > 0.9 * int(searched)


def test_it_takes_another_model_and_another_backend(tmp_path):
    backend = Receiver()
    with serve(StandIn().answer) as model_url, serve(backend.answer) as backend_url:
        arguments = "--out", str(tmp_path), "--base-url", model_url, "--model", "mine"
        assert (
            demo(*arguments, OTEL_EXPORTER_OTLP_ENDPOINT=backend_url, OPENAI_API_KEY="test").returncode == 0
        )
    assert [s["gen_ai.request.model"] for s in backend.spans() if "otel_capture.status" in s] == ["mine"] * 18
