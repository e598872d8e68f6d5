"""`otel_capture.testing`."""

import json
import re
import subprocess
import sys

import httpx
import pytest
import vcr

from examples.loopback import serve
from otel_capture.testing import recording
from tests.cli.run.conftest import Model
from tests.report.simulated import GPT, Provider
from tests.report.simulated import converse as run_agent
from tests.tracing import ROOT, Pipeline, empty_environment, run_python
from tests.wire.endpoint import PATH, serve_script, whole
from tests.wire.libraries import post

STOCK_REPLY = {
    "choices": [{"message": {"role": "assistant", "content": "No."}, "finish_reason": "stop"}],
    "usage": {"prompt_tokens": 20, "completion_tokens": 2},
}
AGENT = """
from openai import OpenAI

def agent(question):
    history = []
    for clock in {clocks}:
        history.append(dict(role="user", content=question))
        system = dict(role="system", content=f"It is {{clock}}.")
        reply = OpenAI().chat.completions.create(model="gpt-4o", messages=[system, *history])
        history.append(dict(role="assistant", content=reply.choices[0].message.content))
"""


def converse(pipeline, *clocks):
    history, rows = [], []
    for clock in clocks:
        history.append({"role": "user", "content": "PRIVATE question"})
        request = {"model": "m", "messages": [{"role": "system", "content": f"It is {clock}."}, *history]}
        history.append({"role": "assistant", "content": "PRIVATE answer"})
        rows.append(pipeline.call(request, {"choices": [{"message": history[-1]}]}, "chat-1"))
    return rows


@pytest.fixture
def pipeline():
    return Pipeline(processors=())


def test_a_failure_says_which_call_and_why_and_quotes_nothing(pipeline):
    with recording(pipeline.provider) as run:
        rows = converse(pipeline, "9:00", "9:00", "9:01")
    run.assert_none("loop,failed", "items_removed")
    with pytest.raises(AssertionError) as failure:
        run.assert_none("rewritten", "loop")
    message = str(failure.value)
    assert message.startswith(f"rewritten in 1 call\ncall 3 of chat-1 (span {rows[2].id})")
    assert (
        "instructions_changed: The system prompt changed between calls" in message
        and "PRIVATE" not in message
    )


def test_a_finding_fails_with_its_cure():
    provider = Provider(GPT)
    with recording(provider.pipelines[0].provider) as run:
        run_agent(provider, turns=4, tools=("read", "search", "idle"))
    run.assert_none("repeated_text", "large_result", "repeated_request")
    with pytest.raises(AssertionError, match=r"(?s)unused_tools: .*4 calls. Never used: idle. Remove"):
        run.assert_none("unused_tools")


def test_a_guard_that_passes_warns_of_unlinked_calls(pipeline):
    with recording(pipeline.provider) as run:
        pipeline.call({"messages": [STOCK_REPLY["choices"][0]["message"], {"role": "user"}]}, STOCK_REPLY)
    with pytest.warns(UserWarning, match="1 of 1 call could not be linked"):
        run.assert_none("rewritten")


def test_a_recording_knows_only_its_own_block(pipeline):
    for clock in ("9:00", "9:01", "9:01"):
        with recording(pipeline.provider) as run:
            converse(pipeline, clock, clock)
        converse(pipeline, "10:00")
        assert [call["status"] for call in run.report["conversations"][0]["calls"]] == ["root", "continued"]


def test_a_guard_that_could_see_nothing_fails(pipeline):
    with recording(pipeline.provider) as run:
        with pytest.raises(AssertionError, match="no model call was recorded"):
            run.assert_none("rewritten")
        converse(pipeline, "9:00")
    with pytest.raises(AssertionError, match=r"cannot judge.*cache figure"):
        run.assert_none("miss")


@pytest.mark.parametrize("names", [(), ("rewriten",)])
def test_a_misspelt_name_is_refused(pipeline, names):
    with recording(pipeline.provider) as run, pytest.raises(ValueError, match="rewritten"):
        run.assert_none(*names)


def test_it_needs_no_extra_and_makes_a_provider_that_exports_nothing():
    done = run_python("""
        import sys
        sys.modules.update(dict.fromkeys(["rich", "jinja2", "genai_prices", "opentelemetry.instrumentation"]))
        import otel_capture.testing

        with otel_capture.testing.recording() as run:
            with otel_capture.model_call({"messages": [{"role": "user", "content": "Hi"}]}):
                pass
        run.assert_none("rewritten")
        print(run.report["totals"]["calls"], any(name.endswith("trace_exporter") for name in sys.modules))
    """)
    assert (done.stdout, done.stderr) == ("1 False\n", "")


def ask_twice(post, clocks):
    """No span, no conversation id and a stock reply: only the process ties the two calls together."""
    history = []
    for clock in clocks:
        history.append({"role": "user", "content": "Is it late?"})
        post({"model": "m", "messages": [{"role": "system", "content": f"It is {clock}."}, *history]})
        history.append(STOCK_REPLY["choices"][0]["message"])


def test_the_wire_with_a_mock_transport_finds_a_clock_and_is_off_afterwards(pipeline):
    client = httpx.Client(transport=httpx.MockTransport(lambda _: httpx.Response(200, json=STOCK_REPLY)))
    for clocks in ([9, 9], [9, 10]):
        with recording(pipeline.provider) as run:
            ask_twice(lambda body: client.post(f"https://model.test{PATH}", json=body), clocks)
        run.assert_none("rewritten" if clocks == [9, 9] else "loop")
    with pytest.raises(AssertionError, match="instructions_changed"):
        run.assert_none("rewritten")
    client.post(f"https://model.test{PATH}", json={"messages": []})
    assert len(pipeline.exporter.get_finished_spans()) == 4


@pytest.mark.parametrize("library", ["httpx", "httpx2-async", "requests", "aiohttp"])
def test_the_wire_with_a_recorded_and_a_replayed_cassette(library, pipeline, tmp_path):
    def play(url, mode):
        cassette = vcr.use_cassette(tmp_path / "cassette.yaml", record_mode=mode)
        with recording(pipeline.provider) as run, cassette:
            ask_twice(lambda body: post(library, url + PATH, json.dumps(body).encode()), [9, 10])
        return [(call["status"], call["input_tokens"]) for call in run.report["conversations"][0]["calls"]]

    with serve_script() as endpoint:
        endpoint.replies = [whole(STOCK_REPLY)] * 2
        recorded = play(endpoint.url, "once")
    assert play(endpoint.url, "none") == recorded == [("root", 20), ("rewritten", 20)]


@pytest.mark.parametrize(("clocks", "outcome"), [([9, 9], "1 passed"), ([9, 10], "instructions_changed")])
def test_the_recipe_in_the_docs(tmp_path, clocks, outcome):
    recipe = re.search(r"```python\n(.*?)```", (ROOT / "docs/guards.md").read_text(), re.DOTALL)[1]
    (tmp_path / "test_agent.py").write_text(recipe)
    (tmp_path / "my_agent.py").write_text(AGENT.format(clocks=clocks))
    with serve(Model().answer) as url:
        variables = {"OPENAI_BASE_URL": url, "OPENAI_API_KEY": "test", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        command = [sys.executable, "-m", "pytest", "-q"]
        done = subprocess.run(
            command, cwd=tmp_path, env=empty_environment(**variables), capture_output=True, text=True
        )
    assert outcome in done.stdout, done.stdout
