"""Under `run`, the agent's process shows which text a rewrite changed."""

import os
import re
from contextlib import suppress

import pytest

pty = pytest.importorskip("pty")

# The clock changes in three calls, and the last call only shortens a tool's result.
AGENT = r"""
import otel_capture

tools = [{"type": "function", "function": {"name": "find_order", "parameters": {}}}]
function = {"name": "find_order", "arguments": "{}"}
history = [
    {"role": "user", "content": "Where is it?"},
    {"role": "assistant", "tool_calls": [{"id": "a", "type": "function", "function": function}]},
    {"role": "tool", "tool_call_id": "a", "content": "PRIVATE long result"},
]
for turn, clock in enumerate(("9:00", "9:01\x1b[2J\x9b\r\u202e", "9:02", "9:03", "9:03")):
    if turn == 4:
        history[2] = {**history[2], "content": "PRIVATE cut"}
    messages = [{"role": "system", "content": f"PRIVATE {clock}"}, *history]
    with otel_capture.model_call({"model": "m", "messages": messages, "tools": tools}, None, "c") as call:
        reply = {"role": "assistant", "content": f"Answer {turn}"}
        call.set_response({"choices": [{"message": reply, "finish_reason": "stop"}]})
    history += [reply, {"role": "user", "content": f"Question {turn}"}]
"""
TEE = """
import sys

class Tee:
    log = open("tee.log", "w")
    write, flush, isatty = log.write, log.flush, sys.stderr.isatty

sys.stderr = Tee()
"""


def run_in_a_terminal(shell, *pieces):
    """The result, with what the terminal showed as its `err`."""
    screen, terminal = pty.openpty()
    arguments = "--json", "--output", "spans.jsonl", "--html", "page.html", *shell.script(*pieces)
    result = shell.finish(shell.start(*arguments, stderr=terminal))
    os.close(terminal)
    shown = b""
    with open(screen, "rb", buffering=0) as pieces, suppress(OSError):  # Linux ends a terminal with an error
        while piece := pieces.read(4096):
            shown += piece
    result.err = shown.decode().replace("\r\n", "\n")
    return result


@pytest.fixture
def debugging(shell):
    shell.variables |= {"OTEL_CAPTURE_DEBUG_EXCHANGES": "1", "TERM": "dumb"}
    return shell


def test_a_terminal_gets_a_harmless_diff_of_the_first_rewrite_of_each_kind(debugging):
    result = run_in_a_terminal(debugging, AGENT)
    spans = [call["span_id"] for call in result.calls]
    assert result.err.strip().split("\n") == [
        f"otel-capture: span {spans[1]} rewrote its history: instructions_changed",
        "  item 0 (system):",
        r"  - [system]\nPRIVATE 9:00",
        r"  + [system]\nPRIVATE 9:01\x1b[2J\x9b\r\u202e",
        f"otel-capture: span {spans[4]} rewrote its history: item_edited",
        "  item 3 (tool find_order):",
        r"  - [tool]\n[result of a]\nPRIVATE long result",
        r"  + [tool]\n[result of a]\nPRIVATE cut",
    ]
    assert "PRIVATE" not in result.out + debugging.read("spans.jsonl") + debugging.read("page.html")


def test_a_pipe_gets_no_diff(debugging):
    result = debugging.agent(AGENT)
    assert result.json["totals"]["statuses"]["rewritten"] == 4
    notice = (
        r"otel-capture: span \w{16} rewrote its history: [a-z_]+\. The diff is shown only on a terminal\n"
    )
    assert re.fullmatch(f"({notice})+", result.err)


def test_no_diff_is_shown_unless_the_ring_is_on(shell):
    result = run_in_a_terminal(shell, AGENT)
    assert result.status == 0 and "PRIVATE" not in result.err


def test_a_log_that_poses_as_the_terminal_gets_no_diff(debugging):
    assert "PRIVATE" in run_in_a_terminal(debugging, TEE, AGENT).err
    assert debugging.read("tee.log") == ""


def test_a_closed_standard_error_harms_no_call(debugging):
    result = run_in_a_terminal(debugging, "import sys; sys.stderr.close()", AGENT)
    assert result.json["totals"]["capture"] == {"ok": 5}
