import re

import pytest
import yaml

from examples.loopback import serve
from examples.receiver import Receiver
from examples.stand_in import StandIn
from tests.pages import PAGES
from tests.tracing import run_python


def demo(*arguments, before="", **variables):
    code = f"import sys, otel_capture, examples.demo as d\n{before}\nsys.exit(d.main({list(arguments)}))"
    return run_python(code, **variables)


def test_it_names_each_fault_finds_no_text_and_shows_what_the_fixes_saved(tmp_path):
    ran = demo("--out", str(tmp_path))
    assert (ran.returncode, ran.stderr) == (0, "")
    calls, before, after = ran.stdout.split("$ otel-capture report")
    assert len(re.findall(r"continued +\d{4} +hit", calls)) == 4
    assert len(re.findall(r"item_edited +\d+ +miss +\d{4} +rewritten", calls)) == 1
    assert "said: 0 found" in calls
    fixes = re.findall(r"^\d\. ([^:]+):", before, re.MULTILINE)
    assert fixes[:3] == ["unused_tools", "miss (rewritten)", "miss (server_changed)"]
    assert re.search(r"It was \$0\.\d+ for 18 calls: down \d\d%", after) and "Nothing was found" in after
    (forecast,) = re.findall(r"cured, the bill would be \$([\d.]+):", before)
    assert float(forecast) == pytest.approx(float(re.findall(r"The bill is \$([\d.]+)", after)[0]), rel=0.02)
    assert re.search(r"What if tool_results=500\nThe bill would be .* less", before)
    assert after.endswith(f"{tmp_path}\n")
    assert {page.name for page in tmp_path.glob("*.html")} == {"before.html", "after.html"}


def test_with_an_instrumentation_in_our_place_its_search_finds_the_text(tmp_path):
    instrument = (
        "from opentelemetry.instrumentation.genai.openai import OpenAIInstrumentor\n"
        "import os; os.environ['OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT'] = 'SPAN_ONLY'\n"
        "otel_capture.install = lambda provider, key: OpenAIInstrumentor().instrument()"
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
    assert [s["gen_ai.request.model"] for s in backend.spans() if "otel_capture.status" in s] == ["mine"] * 24


def test_the_span_in_the_readme_is_the_demos(tmp_path):
    backend = Receiver()
    with serve(backend.answer) as url:
        assert demo("--out", str(tmp_path), OTEL_EXPORTER_OTLP_ENDPOINT=url).returncode == 0
    (span,) = (s for s in backend.spans() if s.get("otel_capture.lineage.change") == "item_edited")
    (snippet,) = (each for each in PAGES["README.md"].snippets if each.language == "yaml")
    for key, value in yaml.safe_load(snippet.text).items():
        if str(value).endswith("..."):  # a digest, under a key that is new on each run
            assert re.fullmatch("[0-9a-f]{64}", span[key])
        else:
            assert span[key] == pytest.approx(value)
