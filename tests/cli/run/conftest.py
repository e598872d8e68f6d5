import json
import os
import signal
import subprocess
import sys
import textwrap
import uuid
from pathlib import Path

import pytest

from examples.loopback import serve
from tests.report.conftest import Result
from tests.tracing import empty_environment

AGENTS = Path(__file__).parent / "agents"
# Two calls with no client, of which the second has another system prompt.
CONVERSE = """
import otel_capture

def converse(conversation="c", provider=None):
    history = []
    for clock in ("9:00", "9:01"):
        history.append({"role": "user", "content": f"PRIVATE question of {conversation} at {clock}"})
        request = {"model": "m", "messages": [{"role": "system", "content": f"It is {clock}."}, *history]}
        with otel_capture.model_call(request, None, conversation, provider) as call:
            history.append({"role": "assistant", "content": "PRIVATE answer"})
            call.set_response({"choices": [{"message": history[-1], "finish_reason": "stop"}]})
"""


class Model:
    """Chat Completions with a prompt cache. It calls the first tool after each question, if it has one."""

    def __init__(self):
        self.prompts = [""]

    def answer(self, path, body):
        request, serial = json.loads(body), uuid.uuid4().hex
        message = {"role": "assistant", "content": f"PRIVATE answer {serial}"}
        if request.get("tools") and request["messages"][-1]["role"] == "user":
            function = {
                "name": request["tools"][0]["function"]["name"],
                "arguments": f'{{"number":"{serial}"}}',
            }
            message["tool_calls"] = [{"id": f"call_{serial}", "type": "function", "function": function}]
        prompt = "".join(map(json.dumps, request["messages"]))
        cached = max(len(os.path.commonprefix([prompt, earlier])) for earlier in self.prompts)  # noqa: RUF071
        self.prompts.append(prompt)
        usage = {
            "prompt_tokens": len(prompt) // 4,
            "completion_tokens": 9,
            "total_tokens": len(prompt) // 4 + 9,
        }
        reason = "tool_calls" if "tool_calls" in message else "stop"
        completion = {
            "id": f"chatcmpl-{serial}",
            "object": "chat.completion",
            "created": 1_700_000_000,
            "model": request["model"],
            "choices": [{"index": 0, "message": message, "finish_reason": reason}],
            "usage": usage | {"prompt_tokens_details": {"cached_tokens": cached // 4}},
        }
        return 200, "application/json", json.dumps(completion).encode()


class Shell:
    """Runs `otel-capture run` in an empty folder, with none of the developer's settings."""

    def __init__(self, folder, model_url):
        self.folder, self.programs = folder, Path(sys.executable).parent
        self.variables = {
            **empty_environment(),
            "PATH": os.environ["PATH"],
            "OPENAI_BASE_URL": model_url,
            "OPENAI_API_KEY": "test",
            "LANGSMITH_TRACING": "false",
            "OPENAI_AGENTS_DISABLE_TRACING": "true",
        }

    def start(self, *arguments, **options):
        return subprocess.Popen(
            [self.programs / "otel-capture", "run", *arguments],
            cwd=self.folder,
            env=self.variables,
            **{"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options,
            text=True,
        )

    def finish(self, process):
        out, err = process.communicate(timeout=300)
        return Result(process.returncode, out, err)

    def run(self, *arguments):
        return self.finish(self.start(*arguments))

    def script(self, *pieces):
        """The end of a command line that runs this code."""
        (self.folder / "agent.py").write_text("\n".join(map(textwrap.dedent, pieces)))
        return "--", self.programs / "python", "agent.py"

    def agent(self, *pieces):
        return self.run("--json", "--output", "spans.jsonl", *self.script(*pieces))

    def read(self, name):
        return (self.folder / name).read_text()


@pytest.fixture
def shell(tmp_path):
    # A background job ignores Ctrl-C, and its children would too. They inherit no handler.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    with serve(Model().answer) as url:
        yield Shell(tmp_path, url)
    signal.signal(signal.SIGINT, before)
