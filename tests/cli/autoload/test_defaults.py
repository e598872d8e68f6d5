"""Under `otel-capture run`, the wire and the key follow the same settings as in `install`."""

import re

import pytest

from tests.cli.autoload.test_clients import POST

IN_TWO_PYTHONS = """
import subprocess, sys

post()
if not sys.argv[1:]:
    subprocess.run([sys.executable, __file__, "child"], check=True)
"""


def key_ids(shell):
    return re.findall(r'key_id", ?"value": ?\{"stringValue": ?"(\w+)"', shell.read("spans.jsonl"))


@pytest.mark.parametrize("has_a_file", [True, False])
def test_all_the_pythons_of_a_run_share_a_key(has_a_file, shell):
    shell.variables["XDG_STATE_HOME"] = str(shell.folder / ("state" if has_a_file else "agent.py"))
    result = shell.agent(POST, IN_TWO_PYTHONS)
    first, second = key_ids(shell)
    assert first == second
    assert result.err.count("has no key file") == (not has_a_file)


def test_the_variable_switches_the_wire_off(shell):
    shell.variables["OTEL_CAPTURE_WIRE"] = "false"
    assert "no model call was seen" in shell.agent(POST, "post()").err


def test_the_applications_own_install_can_switch_the_wire_off(shell):
    code = "import otel_capture; otel_capture.install(); post(); otel_capture.install(wire=False); post()"
    assert len(shell.agent(POST, code, "otel_capture.install(); post()").calls) == 1
