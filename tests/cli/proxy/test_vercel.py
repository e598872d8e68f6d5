"""The real Vercel AI SDK, through `run --proxy`."""

import shutil
import subprocess
from pathlib import Path

import pytest

from examples.loopback import serve
from tests.cli.proxy.conftest import rows_in, run_proxied
from tests.matrix.conversation import MARKER, OUTPUT_TOKENS, TURNS, USAGES
from tests.matrix.stand_in import StandIn

PACKAGES = "ai@6.0.347", "@ai-sdk/anthropic@3.0.146", "@ai-sdk/openai@3.0.141", "zod@4.6.7"

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not shutil.which("npm"), reason="needs Node.js and npm")]


@pytest.fixture(scope="module")
def agent(tmp_path_factory):
    folder = tmp_path_factory.mktemp("node")
    quietly = "--no-audit", "--no-fund", "--no-update-notifier", "--ignore-scripts"
    subprocess.run(["npm", "install", "--prefix", folder, *quietly, *PACKAGES], check=True)
    return shutil.copy(Path(__file__).with_name("node_agent.mjs"), folder)


@pytest.mark.parametrize("api", ["chat", "responses", "anthropic"])
def test_a_task_with_tools_is_read_whole_and_linked(agent, api, tmp_path):
    variables = {"HOME": str(tmp_path), "OPENAI_API_KEY": MARKER, "ANTHROPIC_API_KEY": MARKER}
    with serve(StandIn().answer) as url:
        result = run_proxied(tmp_path, f"{url}/play/v1", "node", agent, api, **variables)
    assert result.status == 0 and TURNS[-1][0] in result.err

    rows = rows_in(tmp_path / "spans.jsonl")
    assert [(row["status"], row["lineage.status"], row.get("lineage.parent_span_id")) for row in rows] == [
        ("ok", "root", None),
        ("ok", "continued", rows[0]["spanId"]),
        ("ok", "continued", rows[1]["spanId"]),
    ]
    tokens = [[int(row[f"gen_ai.usage.{kind}_tokens"]) for kind in ("input", "output")] for row in rows]
    assert tokens == [[usage.input, OUTPUT_TOKENS] for usage in USAGES]
    assert len(result.json["conversations"]) == 1 and MARKER not in (tmp_path / "spans.jsonl").read_text()
