"""The package in new environments: on every SDK release, and installed as its users install it."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from examples.loopback import serve
from examples.receiver import Receiver
from tests.tracing import ROOT

# Those that differ for us: the oldest, the first to ignore writes to a span that is ending, and the newest.
SDK_RELEASES = ["==1.40.*", "==1.43.*", ">=1.46"]
TEST_TOOLS = ["pytest", "hypothesis", "anthropic", "botocore", "cohere", "google-genai", "ollama", "openai"]
HTTP_LIBRARIES = ["aiohttp", "brotli", "httpx", "httpx2", "requests"]
# What touches the SDK, and needs no instrumentation.
SDK_TESTS = [
    "tests/processors",
    "tests/readers",
    "tests/test_endurance.py",
    "tests/calls/digests/test_golden.py",
    "tests/test_installation.py",
    "tests/privacy",
    "tests/test_direct.py",
    "tests/history/lineage/test_changes.py",
]
# Each leaves the release of opentelemetry-instrumentation open, or bounds the SDK's.
LIBRARIES = [
    "google-adk",
    "logfire",
    "openinference-instrumentation-crewai",
    "openinference-instrumentation-dspy",
    "openinference-instrumentation-langchain",
    "openinference-instrumentation-llama-index",
    "openinference-instrumentation-smolagents",
    "openlit",
    "opentelemetry-instrumentation-botocore",
    "opentelemetry-instrumentation-genai-openai",
    "opentelemetry-instrumentation-openai",
    "strands-agents",
]


def run(*command, cwd=ROOT, **variables):
    arguments = list(map(str, command))
    done = subprocess.run(arguments, cwd=cwd, env=os.environ | variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def uv(*arguments):
    return run(Path(sys.executable).with_name("uv"), *arguments)


def environment(folder, *requirements, python=sys.executable):
    uv("venv", "--no-python-downloads", "--python", python, folder / "env")
    uv("pip", "install", "--python", folder / "env", *requirements)
    return folder / "env" / "bin" / "python"


TWO_CALLS = """
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import ConsoleSpanExporter, SimpleSpanProcessor

import otel_capture

provider = TracerProvider()
provider.add_span_processor(SimpleSpanProcessor(ConsoleSpanExporter()))
otel_capture.install(provider)

history = []
for clock, question in (("9:00", "Where is my order?"), ("9:01", "It is A-1042.")):
    history.append({"role": "user", "content": question})
    request = {"model": "any", "messages": [{"role": "system", "content": f"It is {clock}."}, *history]}
    with otel_capture.model_call(request, conversation_id="c1", tracer_provider=provider) as call:
        reply = {"role": "assistant", "content": "Let me look."}
        call.set_response({"choices": [{"message": reply, "finish_reason": "stop"}]})
    history.append(reply)
"""


def check_two_calls(python, folder):
    printed = run(python, "-W", "error", "-c", TWO_CALLS, cwd=folder)
    spans = json.loads("[" + printed.replace("}\n{", "},{") + "]")
    assert [span["attributes"].get("otel_capture.lineage.change") for span in spans] == [
        None,
        "instructions_changed",
    ]
    assert not any(text in printed for text in ("my order", "A-1042", "Let me look", "It is"))


def test_it_prints_a_rewrite_to_the_console_without_text(tmp_path):
    check_two_calls(sys.executable, tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_it_installs_and_runs_on_its_core_dependencies(source, tmp_path):
    if source == "wheel":
        uv("build", "--wheel", "--out-dir", tmp_path / "dist")
        (requirement,) = (tmp_path / "dist").glob("*.whl")
    elif (ROOT / ".git").exists():
        requirement = f"otel-capture @ git+{ROOT.as_uri()}"
    else:
        pytest.skip("this is no Git checkout")
    python = environment(tmp_path, requirement)
    check_two_calls(python, tmp_path)
    package = Path(
        run(python, "-c", "import otel_capture; print(otel_capture.__path__[0])", cwd=tmp_path).strip()
    )
    assert (package / "py.typed").exists() and (package / "report" / "render" / "page" / "page.html").exists()


@pytest.mark.slow
@pytest.mark.parametrize("release", SDK_RELEASES)
def test_each_sdk_release_that_differs(release, tmp_path):
    python = environment(tmp_path, f"{ROOT}[prices]", f"opentelemetry-sdk{release}", *TEST_TOOLS)
    # Also a patch that the instrumentations have not caught up with.
    uv("pip", "install", "--python", python, "--upgrade", f"opentelemetry-sdk{release}")
    run(python, "-m", "pytest", "-q", "-p", "no:cacheprovider", *SDK_TESTS)


@pytest.mark.slow
def test_the_oldest_python_with_the_oldest_dependencies(tmp_path):
    candidates = [shutil.which("python3.10"), *Path.home().glob(".pyenv/versions/3.10.*/bin/python")]
    works = [c for c in candidates if c and subprocess.run([c, "-V"], capture_output=True).returncode == 0]
    if not works:
        pytest.skip("Python 3.10 is not installed")
    oldest = (
        "opentelemetry-sdk==1.40.0",
        "orjson==3.10.0",
        "ijson==3.3.0",
        "blake3==1.0.0",
        "wrapt==1.14.1",
    )
    python = environment(
        tmp_path, f"{ROOT}[proxy,report]", *oldest, *TEST_TOOLS, *HTTP_LIBRARIES, python=works[0]
    )
    calls = "tests/calls/items", "tests/calls/digests", "tests/calls/prices"
    commands = "tests/cli", "--ignore=tests/cli/autoload"
    more = *calls, "tests/report", *commands, "tests/wire/test_library_features.py"
    run(python, "-m", "pytest", "-q", "-p", "no:cacheprovider", *SDK_TESTS, *more)


@pytest.mark.slow
def test_an_sdk_that_is_too_old_is_refused(tmp_path):
    python = environment(tmp_path, "opentelemetry-sdk==1.38.*", "blake3", "ijson", "orjson", "wrapt")
    done = subprocess.run(
        [python, "-c", "import otel_capture; otel_capture.install()"], cwd=ROOT, capture_output=True
    )
    assert b"RuntimeError: otel-capture cannot remove text" in done.stderr


@pytest.mark.slow
def test_pip_installs_it_beside_an_instrumentation_without_a_bound(tmp_path):
    python = environment(tmp_path, "pip")
    run(python, "-m", "pip", "install", "--no-compile", ROOT, "openinference-instrumentation-openai")
    code = "import openinference.instrumentation.openai, otel_capture; otel_capture.install()"
    run(python, "-c", code, cwd=tmp_path, OTEL_TRACES_EXPORTER="none")


@pytest.mark.slow
@pytest.mark.parametrize("library", LIBRARIES)
def test_beside_any_library_the_sdk_and_the_instrumentations_are_of_one_release(library, tmp_path):
    (tmp_path / "wanted.in").write_text(library)
    pins = uv("pip", "compile", "--no-annotate", "--no-header", "pyproject.toml", tmp_path / "wanted.in")
    minor = dict(re.findall(r"^opentelemetry-(sdk|instrumentation)==\d\.(\d+)", pins, re.MULTILINE))
    sdk = int(minor["sdk"])
    assert sdk >= 40 and int(minor["instrumentation"]) == sdk + 21  # 0.61 goes with 1.40


@pytest.mark.slow
def test_a_web_application_under_every_span_still_shows_what_it_did(tmp_path):
    instrumentations = [f"opentelemetry-instrumentation-{name}" for name in ("fastapi", "httpx", "sqlite3")]
    python = environment(tmp_path, "--prerelease=allow", ROOT, "fastapi", "httpx<1", *instrumentations)
    conventions = {
        "": ("http.method", "http.status_code", "db.system"),
        "http,database": ("http.request.method", "http.response.status_code", "db.system.name"),
    }
    assert "SECRET" in run(python, "-c", "from tests.web_shop import main; main(every_span=False)")
    for opt_in, (method, status, system) in conventions.items():
        code = "from tests.web_shop import main; main(every_span=True)"
        printed = run(python, "-c", code, OTEL_SEMCONV_STABILITY_OPT_IN=opt_in)
        spans = {span["name"]: span["attributes"] for span in map(json.loads, printed.splitlines())}
        server, client, query = spans["GET /orders/{order}"], spans["POST"], spans["SELECT"]
        assert (server["http.route"], server[method], server[status]) == ("/orders/{order}", "GET", 200)
        assert (client[method], client[status], query[system]) == ("POST", 404, "sqlite")
        assert "SECRET" not in printed


@pytest.mark.slow
def test_a_service_under_plain_install_exports_its_own_telemetry_and_no_quote(tmp_path):
    names = ("fastapi", "httpx", "logging", "sqlite3")
    instrumentations = [f"opentelemetry-instrumentation-{name}" for name in names]
    libraries = ("botocore", "fastapi", "httpx<1", "openai", "uvicorn")
    python = environment(tmp_path, "--prerelease=allow", ROOT, *libraries, *instrumentations)
    without, printed = (
        run(python, "-c", f"from tests.support_desk import main; main({is_installed})")
        for is_installed in (False, True)
    )
    for leak in ("SECRET question", "SECRET answer", "SECRET+lung", "SECRET filter", "Making request for"):
        assert leak in without
    assert "SECRET" not in printed
    records = list(map(json.loads, printed.splitlines()))
    fields = [record["attributes"] or {} for record in records]
    answers = [record for record in records if record.get("name") == "answer"]
    assert [answer["attributes"]["tenant.id"] for answer in answers] == ["acme"] * 4
    assert answers[-1]["status"]["description"] == "OperationalError: no such table: closed_tickets"
    assert "closed_tickets" in answers[-1]["events"][0]["attributes"]["exception.stacktrace"]
    assert [each["gen_ai.conversation.id"] for each in fields if "otel_capture.status" in each] == [
        "ticket-7"
    ] * 4
    assert len({each["http.route"] for each in fields if "http.route" in each}) == 4
    assert "FROM sqlite_master" in printed and "/stock?item=wheel" in printed
    assert "The ticket has been answered" in [record.get("body") for record in records]


@pytest.mark.slow
def test_without_a_provider_it_follows_the_sdks_configuration_file(tmp_path):
    python = environment(tmp_path, "--prerelease=allow", ROOT, "opentelemetry-configuration")
    console = {"processors": [{"simple": {"exporter": {"console": {}}}}]}
    (tmp_path / "otel.json").write_text(json.dumps({"file_format": "1.0", "tracer_provider": console}))
    code = """import otel_capture
otel_capture.install().get_tracer("a").start_span("b", attributes={"llm.rank": 1, "c": "SECRET"}).end()"""
    printed = run(python, "-c", code, cwd=tmp_path, OTEL_CONFIG_FILE="otel.json")
    assert "llm.rank" in printed and "SECRET" not in printed


@pytest.fixture(scope="module")
def with_providers_of_their_own(tmp_path_factory):
    return environment(tmp_path_factory.mktemp("libraries"), ROOT, "logfire", "mlflow-tracing")


@pytest.mark.slow
@pytest.mark.parametrize("steps", ["set_up", "install set_up", "set_up install", "set_up install set_up"])
def test_logfires_logger_providers_are_guarded(steps, with_providers_of_their_own):
    code = f"""import logfire
from otel_capture import install
from tests.processors.sdk.records import api, export
def set_up():
    printing = export.SimpleLogRecordProcessor(export.ConsoleLogRecordExporter())
    advanced = logfire.AdvancedOptions(log_record_processors=[printing])
    logfire.configure(send_to_logfire=False, console=False, advanced=advanced)
{"(); ".join(steps.split())}()
api.get_logger("any").emit(body="SECRET", event_name="gen_ai.choice")"""
    printed = run(with_providers_of_their_own, "-c", code, OTEL_TRACES_EXPORTER="none")
    assert "gen_ai.choice" in printed and ("SECRET" in printed) == ("install" not in steps)


@pytest.mark.slow
@pytest.mark.parametrize("steps", ["set_up", "install set_up", "set_up install", "set_up install set_up"])
def test_mlflows_tracer_providers_are_guarded(steps, with_providers_of_their_own):
    code = f"""from otel_capture import install
def set_up():
    import mlflow
    mlflow.tracing.disable()
    mlflow.tracing.enable()
{"(); ".join(steps.split())}()
import mlflow
mlflow.trace(lambda question: "SECRET")("SECRET")"""
    receiver = Receiver()
    with serve(receiver.answer) as url:
        variables = {
            "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": f"{url}/v1/traces",
            "MLFLOW_DISABLE_TELEMETRY": "true",
            "MLFLOW_TRACKING_URI": url,
        }
        run(with_providers_of_their_own, "-c", code, OTEL_EXPORTER_OTLP_PROTOCOL="http/protobuf", **variables)
    assert len(receiver.spans()) == 1 and (b"SECRET" in receiver.bodies[0]) == ("install" not in steps)
