"""What `run --output` does to a file that holds earlier spans."""

import signal

import pytest

from tests.cli.run.conftest import CONVERSE
from tests.report.crafted import call, document, lines

EARLIER = lines(document(call("earlier")))
FAILURES = [
    ((), "raise SystemExit(7)", 7),
    (("--fail-on", "rewritten"), "", 1),
    (("--max-cost", "1"), "", 2),  # the model has no price
]


@pytest.fixture
def earlier(shell):
    (shell.folder / "b").write_text(EARLIER)
    return shell.folder / "b"


def names(folder):
    return sorted(path.name for path in folder.iterdir())


@pytest.mark.parametrize(("guard", "ending", "status"), FAILURES)
def test_a_failed_run_does_not_replace_its_baseline(shell, earlier, guard, ending, status):
    agent = shell.script(CONVERSE, "converse()", ending)
    result = shell.run("--json", "--baseline", "b", "--output", "./b", *guard, *agent)
    assert (result.status, earlier.read_text()) == (status, EARLIER)
    assert "b is unchanged, because this run did not succeed; its spans are in .b.failed" in result.err
    assert shell.read(".b.failed").count("\n") == 2
    assert names(shell.folder) == [".b.failed", "agent.py", "b"]


def test_a_failed_run_does_not_join_a_folder_that_is_its_baseline(shell, command):
    (shell.folder / "runs").mkdir()
    (shell.folder / "runs" / "old").write_text(EARLIER)
    agent = shell.script(CONVERSE, "converse()")
    assert shell.run("--baseline", "runs", "--output", "runs/new", "--min-calls", "3", *agent).status == 1
    assert len(command("runs", "--json").calls) == 1


@pytest.mark.parametrize("baseline", [(), ("--baseline", "b")])
def test_a_run_with_no_call_replaces_nothing(shell, earlier, baseline):
    result = shell.run(*baseline, "--output", "b", "--", shell.programs / "python", "typo.py")
    assert (result.status, earlier.read_text(), names(shell.folder)) == (2, EARLIER, ["b"])
    assert "b is unchanged" in result.err


def test_a_failed_run_replaces_a_file_that_is_no_baseline(shell):
    shell.agent(CONVERSE, "converse('first')")
    result = shell.agent(CONVERSE, "converse('second'); raise SystemExit(7)")
    assert (result.status, result.json["files"]) == (7, ["spans.jsonl"])
    assert "second" in shell.read("spans.jsonl") and "first" not in shell.read("spans.jsonl")


def test_a_run_that_passes_becomes_the_baseline_behind_its_link_and_with_its_mode(shell, earlier):
    earlier.chmod(0o640)
    (shell.folder / "link").symlink_to("b")
    result = shell.run("--json", "--baseline", "b", "--output", "link", *shell.script(CONVERSE, "converse()"))
    assert (result.status, result.err, result.json["baseline"]["totals"]["calls"]) == (0, "", 1)
    assert (earlier.read_text().count("\n"), earlier.stat().st_mode & 0o777) == (2, 0o640)
    assert (shell.folder / "link").is_symlink() and names(shell.folder) == ["agent.py", "b", "link"]


def test_the_file_is_whole_while_the_agent_runs_and_after_a_signal(shell, earlier):
    wait = "import sys, time; converse(); print('ready', file=sys.stderr, flush=True); time.sleep(100)"
    process = shell.start("--baseline", "b", "--output", "b", *shell.script(CONVERSE, wait))
    assert (process.stderr.readline(), earlier.read_text()) == ("ready\n", EARLIER)
    process.terminate()
    assert (shell.finish(process).status, earlier.read_text()) == (128 + signal.SIGTERM, EARLIER)


def test_what_the_agent_itself_wrote_there_is_kept_and_so_are_the_spans(shell, earlier):
    result = shell.run(
        "--output", "b", *shell.script(CONVERSE, "converse(); open('b', 'w').write('results')")
    )
    assert (result.status, earlier.read_text()) == (2, "results")
    assert shell.read(result.err.split()[-1]).count("\n") == 2
