"""Short of memory or of disk, the command says so and exits with 2, never with 1, which means a match."""

import os
import subprocess
import sys

import pytest

from tests.cli.test_command import COMMAND
from tests.report.crafted import call, document, lines, sample

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full and /proc")

WITH_LITTLE_MEMORY = """
import resource, sys
from otel_capture.cli.main import main
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 4_000_000,) * 2)
sys.exit(main())
"""


@pytest.fixture
def spans(tmp_path):
    (path := tmp_path / "spans.jsonl").write_text(lines(*sample()))
    return path


def redirected(redirection, *arguments, unbuffered=""):
    command = ["sh", "-c", f'exec "$@" {redirection}', "sh", *COMMAND, *arguments]
    environment = os.environ | {"PYTHONUNBUFFERED": unbuffered}
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=60)


@pytest.mark.parametrize("unbuffered", ["", "1"])
@pytest.mark.parametrize("options", [[], ["--json"]])
def test_a_full_standard_output(spans, options, unbuffered):
    done = redirected(">/dev/full", spans, *options, unbuffered=unbuffered)
    assert done.stderr == "otel-capture: cannot write to standard output: No space left on device\n"
    assert done.returncode == 2


def test_a_closed_standard_output(spans):
    done = redirected(">&-", spans, "--json")
    assert (done.returncode, done.stderr) == (
        2,
        "otel-capture: cannot write to standard output: it is closed\n",
    )


def test_a_full_standard_error_changes_no_status(spans):
    spans.write_text(spans.read_text() + "junk\n")
    assert redirected("2>/dev/full", spans, "--json").returncode == 3


@pytest.mark.parametrize("command", ["report", "audit"])
def test_too_little_memory(spans, command):
    spans.write_text(lines(document(call("a", others={"note": "x" * 20_000_000}))))
    done = subprocess.run(
        [sys.executable, "-c", WITH_LITTLE_MEMORY, command, spans], capture_output=True, text=True, timeout=60
    )
    assert done.returncode == 2 and done.stderr.startswith("otel-capture: out of memory")


def test_an_error_of_our_own_is_named_without_its_message(report, monkeypatch):
    monkeypatch.setattr("otel_capture.cli.sources.read_calls", lambda *_: int("SECRET"))
    result = report("")
    assert result.status == 2 and "unexpected ValueError" in result.err and "SECRET" not in result.err
