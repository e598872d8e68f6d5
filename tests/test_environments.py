"""The package in new environments: on every SDK release, and installed as its users install it."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.tracing import ROOT

SDK_RELEASES = ["==1.40.*", "==1.41.*", "==1.42.*", "==1.43.*", "==1.44.*", "==1.45.*", ">=1.46.2"]
TEST_TOOLS = ["pytest", "hypothesis"]
# What touches the SDK, and needs no client library.
SDK_TESTS = [
    "tests/processors",
    "tests/readers",
    "tests/test_endurance.py",
    "tests/digests/test_golden.py",
    "tests/test_installation.py",
    "tests/redaction",
    "tests/sdk",
    "tests/test_direct.py",
    "tests/lineage/test_changes.py",
]


def run(*command, cwd=ROOT):
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def uv(*arguments):
    return run(Path(sys.executable).with_name("uv"), *arguments)


def environment(folder, *requirements, python=sys.executable):
    uv("venv", "--no-python-downloads", "--python", python, folder / "env")
    uv("pip", "install", "--python", folder / "env", *requirements)
    return folder / "env" / "bin" / "python"


def check_readme_snippet(python, folder):
    snippet = re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1]
    printed = run(python, "-W", "error", "-c", snippet, cwd=folder)
    spans = json.loads("[" + printed.replace("}\n{", "},{") + "]")
    assert [span["attributes"].get("otel_capture.lineage.change") for span in spans] == [
        None,
        "instructions_changed",
    ]
    assert not any(text in printed for text in ("my order", "A-1042", "Let me look", "It is"))


def test_the_readme_snippet(tmp_path):
    check_readme_snippet(sys.executable, tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_it_installs_and_runs_the_snippet_on_its_core_dependencies(source, tmp_path):
    if source == "wheel":
        uv("build", "--wheel", "--out-dir", tmp_path / "dist")
        (requirement,) = (tmp_path / "dist").glob("*.whl")
    elif (ROOT / ".git").exists():
        requirement = f"otel-capture @ git+{ROOT.as_uri()}"
    else:
        pytest.skip("this is no Git checkout")
    python = environment(tmp_path, requirement)
    check_readme_snippet(python, tmp_path)
    package = Path(
        run(python, "-c", "import otel_capture; print(otel_capture.__path__[0])", cwd=tmp_path).strip()
    )
    assert (package / "py.typed").exists() and (package / "report" / "page" / "page.html").exists()


@pytest.mark.slow
@pytest.mark.parametrize("release", SDK_RELEASES)
def test_every_sdk_release(release, tmp_path):
    python = environment(tmp_path, ROOT, f"opentelemetry-sdk{release}", *TEST_TOOLS)
    run(python, "-m", "pytest", "-q", "-p", "no:cacheprovider", *SDK_TESTS)


@pytest.mark.slow
def test_the_oldest_python_with_the_oldest_dependencies(tmp_path):
    candidates = [shutil.which("python3.10"), *Path.home().glob(".pyenv/versions/3.10.*/bin/python")]
    works = [c for c in candidates if c and subprocess.run([c, "-V"], capture_output=True).returncode == 0]
    if not works:
        pytest.skip("Python 3.10 is not installed")
    oldest = "opentelemetry-sdk==1.40.0", "orjson==3.10.0", "xxhash==3.4.1"
    python = environment(tmp_path, f"{ROOT}[report]", *oldest, *TEST_TOOLS, python=works[0])
    more = "tests/items", "tests/digests", "tests/report"
    run(python, "-m", "pytest", "-q", "-p", "no:cacheprovider", *SDK_TESTS, *more)


@pytest.mark.slow
def test_an_sdk_that_is_too_old_is_refused(tmp_path):
    python = environment(tmp_path, "opentelemetry-sdk==1.38.*", "orjson", "xxhash")
    done = subprocess.run(
        [python, "-c", "import otel_capture; otel_capture.install()"], cwd=ROOT, capture_output=True
    )
    assert b"RuntimeError: otel-capture cannot remove text" in done.stderr
