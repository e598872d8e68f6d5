"""`otel-capture run` as a command: statuses, signals, files and child processes."""

import fcntl
import os
import signal
import subprocess
import sys
import termios

import pytest

from otel_capture.cli.main import main
from tests.cli.run.conftest import CONVERSE

WAIT = """
import sys, time
converse()
try:
    print("ready", file=sys.stderr, flush=True)
    time.sleep(100)
finally:
    time.sleep(0.2)
    converse("clean-up")
"""


def changes(result):
    return [call["changes"] for call in result.calls]


def test_it_reports_on_an_agent_with_no_set_up_and_keeps_no_text(shell):
    own_span = "from opentelemetry import trace\nwith trace.get_tracer('app').start_as_current_span('job', "
    result = shell.agent(CONVERSE, own_span + "attributes={'question': 'PRIVATE'}): converse()")
    assert (result.status, result.err) == (0, "")
    assert changes(result) == [[], ["instructions_changed"]]
    assert result.json["totals"]["spans"] == 3 and "PRIVATE" not in shell.read("spans.jsonl")


@pytest.mark.parametrize(
    ("ending", "status"), [("", 1), ("sys.exit(7)", 7), ("os.kill(os.getpid(), 9)", 137)]
)
def test_the_agents_failure_goes_before_the_reports_verdict(shell, ending, status):
    agent = shell.script(CONVERSE, "import os, sys; converse()", ending)
    result = shell.run("--json", "--fail-on", "rewritten", *agent)
    assert (result.status, len(result.calls)) == (status, 2)
    assert [path.name for path in shell.folder.iterdir()] == ["agent.py"]


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["--"], 2, "needs a command"),
        (["--", "no-such-program"], 127, "no-such-program: command not found"),
        (["--", "agent.py"], 126, "try `otel-capture run -- python agent.py`"),
        (["--output", "agent.py", "--", "true"], 2, "holds something other than spans"),
        (["--output", "missing/spans.jsonl", "--", "true"], 2, "No such file or directory"),
        (["--", "true"], 2, "started no Python"),
        (["--", "false"], 1, "no model call was seen"),
    ],
)
def test_what_cannot_be_run_is_named(command, tmp_path, capsys, arguments, status, message):
    (tmp_path / "agent.py").write_text("pass")
    assert main(["run", "--json", *arguments]) == status
    assert message in capsys.readouterr().err
    assert (tmp_path / "agent.py").read_text() == "pass"


@pytest.fixture
def bare(shell):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", shell.folder / "bare"], check=True)


def test_a_python_without_the_package_is_refused_before_the_agent_starts(shell, bare):
    result = shell.run("--json", "--", "bare/bin/python", "-c", "print('agent ran')")
    assert (result.status, result.out) == (2, "") and "agent ran" not in result.err
    assert "not installed in bare/bin/python" in result.err and "--proxy" in result.err


def test_behind_a_launcher_it_runs_on_and_says_so_as_soon_as_it_imports_a_client(shell, bare):
    (shell.folder / "openai.py").write_text("")
    code = "import sys; print('before', file=sys.stderr); import openai; print('after', file=sys.stderr)"
    result = shell.run("--json", "--", "env", "bare/bin/python", "-c", code)
    before, warning, after, *_ = result.err.splitlines()
    assert (result.status, before, after) == (2, "before", "after")
    assert "not installed" in warning and "--proxy" in warning
    assert "bare/bin/python could not start otel-capture" in result.err


@pytest.mark.parametrize("send", [os.killpg, os.kill])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_one_signal_reaches_the_agent_once_and_it_has_time_to_clean_up(shell, send, number):
    handler = "import signal; signal.signal(signal.SIGTERM, signal.default_int_handler)"
    agent = shell.script(CONVERSE, handler, WAIT.replace("0.2", "3" if send is os.killpg else "0.2"))
    process = shell.start("--json", *agent, start_new_session=True)
    assert process.stderr.readline() == "ready\n"
    send(process.pid, number)
    result = shell.finish(process)
    assert (result.status, len(result.calls)) == (130, 4)


def test_ctrl_c_at_a_terminal_reaches_the_agent_once(shell):
    keyboard, terminal = os.openpty()
    process = shell.start(
        "--json",
        *shell.script(CONVERSE, WAIT.replace("0.2", "2.5")),
        stdin=terminal,
        start_new_session=True,
        preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY),
    )
    assert process.stderr.readline() == "ready\n"
    os.write(keyboard, b"\x03")
    result = shell.finish(process)
    os.close(keyboard), os.close(terminal)
    assert (result.status, len(result.calls)) == (130, 4)


def test_a_python_that_makes_no_call_is_told_what_we_cannot_read(shell):
    result = shell.agent("import otel_capture")
    assert result.status == 2 and "gRPC" in result.err and "otel_capture.model_call" in result.err


def test_children_and_forks_are_covered_wherever_they_work(shell):
    family = """
    import multiprocessing, os, subprocess, sys
    if sys.argv[1:]:
        converse("subprocess")
    elif __name__ == "__main__":
        converse("parent")
        os.chdir("/")
        for method in ("fork", "spawn"):
            child = multiprocessing.get_context(method).Process(target=converse, args=[method])
            child.start(), child.join()
        subprocess.run([sys.executable, __file__, "child"])
    """
    result = shell.agent(CONVERSE, family)
    sizes = {each["id"]: len(each["calls"]) for each in result.json["conversations"]}
    assert sizes == {"parent": 2, "fork": 2, "spawn": 2, "subprocess": 2}
    assert result.json["totals"]["duplicates"] == 0


def test_the_users_path_sitecustomize_and_span_file_keep_working(shell):
    (shell.folder / "site").mkdir()
    (shell.folder / "site" / "sitecustomize.py").write_text("theirs = True")
    (shell.folder / "site" / "helper.py").write_text(CONVERSE)
    shell.variables |= {"PYTHONPATH": "site", "OTEL_CAPTURE_FILE": "all.jsonl"}
    for _ in range(2):
        result = shell.agent("import helper, sitecustomize; assert sitecustomize.theirs; helper.converse()")
        assert (result.status, result.err, len(result.calls)) == (0, "", 2)
    assert shell.read("all.jsonl").count("\n") == 4
