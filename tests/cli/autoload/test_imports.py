"""Under `otel-capture run`, a program imports what it would import without us."""

import subprocess

import pytest

CALL = """
import os
import urllib3
request = {"model": "m", "messages": [{"role": "user", "content": "Hi"}]}
urllib3.request("POST", os.environ["OPENAI_BASE_URL"] + "/chat/completions", json=request)
"""


def test_a_python_that_imports_nothing_that_we_watch_loads_nothing_more(shell):
    agent = shell.script("import builtins, sys; print(sorted(sys.modules), builtins.__import__)")
    plain = subprocess.run(agent[1:], cwd=shell.folder, env=shell.variables, capture_output=True, text=True)
    assert shell.run(*agent).out.replace(" 'sitecustomize',", "") == plain.stdout.replace(
        " 'sitecustomize',", ""
    )


@pytest.mark.parametrize(
    ("names", "before", "after"),
    [
        (["calendar", "email", "token"], "", ""),
        # urllib3 needs none of these, but we do.
        (["csv", "uuid", "platform"], CALL, ""),
        (["csv", "uuid", "platform"], "", CALL),
    ],
)
def test_a_script_keeps_its_own_modules_of_standard_names(shell, names, before, after):
    for name in names:
        (shell.folder / f"{name}.py").write_text("import sys; print('loaded', file=sys.stderr); mine = True")
    check = "\n".join(f"from {name} import mine" for name in names)
    result = shell.agent(before, check, after, check)
    assert result.err.count("loaded\n") == 3 and "Error" not in result.err
    assert shell.read("spans.jsonl").count("otel_capture.status") == bool(before or after)


def test_a_deprecation_warning_at_import_is_still_shown(shell):
    (shell.folder / "old.py").write_text("import warnings; warnings.warn('Use new', DeprecationWarning, 2)")
    result = shell.agent(CALL, "import old")
    assert "agent.py:7: DeprecationWarning: Use new" in result.err and len(result.calls) == 1


def test_a_call_that_a_library_makes_as_it_is_imported_is_seen(shell):
    (shell.folder / "site-packages").mkdir()
    (shell.folder / "site-packages" / "eager.py").write_text(CALL)
    shell.variables["PYTHONPATH"] = "site-packages"
    assert len(shell.agent("import eager").calls) == 1


@pytest.mark.parametrize("first", ["", "import http.cookiejar"])
def test_a_call_with_only_the_standard_library_is_seen(shell, first):
    call = """
import json, os, urllib.request
body = json.dumps({"model": "m", "messages": [{"role": "user", "content": "Hi"}]}).encode()
urllib.request.urlopen(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body).read()
"""
    assert [call["capture"] for call in shell.agent(first, call).calls] == ["ok"]
