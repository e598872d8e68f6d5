"""Under `otel-capture run`, a client sends what it would send without us, and its calls are seen."""

import json
import subprocess

from tests.matrix.conversation import USAGES
from tests.matrix.stand_in import anthropic
from tests.matrix.stand_in.script import Turn
from tests.wire.endpoint import serve_script, whole

ITERATORS = """
from openai import OpenAI

messages = filter(None, [{"role": "user", "content": "Hi"}])
tools = ({"type": "function", "function": {"name": name}} for name in "ab")
OpenAI().chat.completions.create(model="m", messages=messages, tools=tools)
"""
CLAUDE = """
from anthropic import Anthropic

client = Anthropic(api_key="test")
client.messages.create(model="m", max_tokens=9, messages=[{"role": "user", "content": "Hi"}])
"""
POST = """
import os, requests

def post(**options):
    request = {"model": "m", "messages": [{"role": "user", "content": "Hi"}]}
    return requests.post(os.environ["OPENAI_BASE_URL"] + "/chat/completions", json=request, **options)
"""
# A client that sends no HTTP, and an instrumentation of it that imports a library which imports the client.
OFF_THE_WIRE = {
    "rpc_model.py": "def ask(question):\n    return 'PRIVATE answer'",
    "framework.py": "import rpc_model\nis_whole = True",
    "openlit/instrumentation.py": """
import json
import rpc_model
from framework import is_whole
from opentelemetry.instrumentation.instrumentor import BaseInstrumentor

class Instrumentor(BaseInstrumentor):
    instrumentation_dependencies = _uninstrument = lambda self: ()

    def _instrument(self, tracer_provider, **_):
        def ask(question):
            messages = json.dumps([{"role": "user", "parts": [{"type": "text", "content": question}]}])
            fields = {"gen_ai.operation.name": "chat", "gen_ai.input.messages": messages}
            tracer_provider.get_tracer("theirs").start_span("chat", attributes=fields).end()

        rpc_model.ask = ask
""",
    "theirs-1.dist-info/METADATA": "Name: theirs\nVersion: 1",
    "theirs-1.dist-info/entry_points.txt": (
        "[opentelemetry_instrumentor]\nrpc_model = openlit.instrumentation:Instrumentor"
    ),
}


def test_messages_and_tools_that_are_iterators_are_sent_whole(shell):
    with serve_script() as endpoint:
        shell.variables["OPENAI_BASE_URL"] = endpoint.url
        result = shell.agent(ITERATORS)
    sent = json.loads(endpoint.received[0][2])
    assert (len(sent["messages"]), len(sent["tools"]), len(result.calls)) == (1, 2, 1)


def test_anthropics_client_gains_no_header(shell):
    with serve_script() as endpoint:
        endpoint.replies = [whole(anthropic.reply({"model": "m"}, 1, Turn("Hello"), USAGES[0]))] * 2
        shell.variables["ANTHROPIC_BASE_URL"] = endpoint.url
        assert len(shell.agent(CLAUDE).calls) == 1
        subprocess.run(shell.script(CLAUDE)[1:], cwd=shell.folder, env=shell.variables, check=True)
    assert endpoint.received[0] == endpoint.received[1]


def test_a_first_call_whose_stream_is_still_open_at_exit_is_seen(shell):
    assert len(shell.agent(POST, "reply = post(stream=True)").calls) == 1


def test_a_first_call_that_a_thread_makes_after_the_main_one_has_ended_is_seen(shell):
    late = "threading.Thread(target=lambda: threading.main_thread().join() or post()).start()"
    assert len(shell.agent(POST, "import threading", late).calls) == 1


def test_the_instrumentation_of_a_client_that_the_wire_cannot_see_is_switched_on(shell):
    for name, text in OFF_THE_WIRE.items():
        (shell.folder / "site-packages" / name).parent.mkdir(parents=True, exist_ok=True)
        (shell.folder / "site-packages" / name).write_text(text)
    shell.variables["PYTHONPATH"] = str(shell.folder / "site-packages")
    result = shell.agent("import framework; framework.rpc_model.ask('PRIVATE question')")
    assert [call["capture"] for call in result.calls] == ["ok"] and "PRIVATE" not in shell.read("spans.jsonl")
