"""Real agents run unchanged under `otel-capture run`, in an environment that has no instrumentation."""

import os
from pathlib import Path

import pytest

from examples.loopback import serve
from tests.cli.run.conftest import Shell
from tests.matrix import conversation
from tests.matrix.conversation import ANTHROPIC_MODEL, MARKER, OPENAI_MODEL, OUTPUT_TOKENS, QUESTION, USAGES
from tests.matrix.environments import programs
from tests.matrix.running import ROOT, SETTINGS
from tests.matrix.stand_in import StandIn
from tests.matrix.stand_in.script import ToolCall, Turn, tool_conversation, turn_number

pytestmark = pytest.mark.slow
AGENTS = Path(__file__).with_name("agents")
LINKED = ["root", "continued", "continued"]


@pytest.fixture
def run(tmp_path):
    """Run a command, check that the report has the endpoint's calls and tokens and no text, and give it."""

    def run_agent(program, *arguments, script=tool_conversation):
        stand_in = StandIn(script)
        with serve(stand_in.answer) as url:
            shell = Shell(tmp_path, f"{url}/agent/v1")
            shell.programs = programs("agents")
            shell.variables |= SETTINGS | {
                "HOME": str(tmp_path),
                "PYTHONPATH": os.pathsep.join(map(str, (ROOT / "tests/matrix/offline", ROOT))),
                "ANTHROPIC_BASE_URL": f"{url}/agent",
                "OLLAMA_HOST": f"{url}/agent",
                "MSWEA_CONFIGURED": "true",
                "MSWEA_COST_TRACKING": "ignore_errors",  # it asks for a module that LiteLLM has moved
            }
            result = shell.run("--json", "--output", "spans", "--", shell.programs / program, *arguments)
        assert result.status == 0, result.err
        usages = [conversation.USAGES[turn_number(sent.request)] for sent in stand_in.exchanges["agent"]]
        assert [(call["capture"], call["input_tokens"], call["output_tokens"]) for call in result.calls] == [
            ("ok", usage.input, OUTPUT_TOKENS) for usage in usages
        ]
        assert MARKER in result.err and MARKER not in shell.read("spans")
        return result

    return run_agent


def statuses(result):
    return [call["status"] for call in result.calls]


def use_the_shell(request):
    """A turn is known by the last tool result, so the commands print those without quoting them whole."""
    lines = f"{MARKER}_'result'", f"{MARKER}_'parcel'", "COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"
    turn = turn_number(request)
    return Turn(f"{MARKER}_aside", (ToolCall(f"call_{turn}", "bash", {"command": f"echo {lines[turn]}"}),))


def test_mini_swe_agent_on_litellm(run):
    """To move its cache marker, it sends a tool result as a list of one block, and next time as a string."""
    options = "--yolo", "--exit-immediately", "--model", f"anthropic/{ANTHROPIC_MODEL}", "--task", QUESTION
    assert statuses(run("mini", *options, script=use_the_shell)) == LINKED


def test_the_llm_command_on_openai(run):
    tools = "from tests.matrix.conversation import find_order"
    assert statuses(run("llm", "--model", OPENAI_MODEL, "--functions", tools, QUESTION)) == LINKED


def test_agno_on_ollama(run):
    assert statuses(run("python", AGENTS / "on_agno.py")) == LINKED


def test_litellms_functions_imported_by_name_plain_and_streamed(run):
    assert statuses(run("python", AGENTS / "on_litellm.py")) == LINKED


def test_a_loop_on_plain_httpx_beside_openai(run):
    result = run("python", "-W", "error", AGENTS / "on_httpx.py")
    assert statuses(result) == [*LINKED, "root"] and result.json["totals"]["cache"]["miss"] == 1


def test_a_cache_write_for_an_hour_costs_twice_as_much_as_plain_input(run, monkeypatch):
    costs = []
    for written in (0, USAGES[0].input):
        monkeypatch.setattr(conversation, "USAGES", [USAGES[0]._replace(written=written)])
        costs.append(run("python", AGENTS / "on_anthropic.py").json["totals"]["input_cost_usd"])
    assert costs[1] == pytest.approx(2 * costs[0]) and costs[0] > 0
