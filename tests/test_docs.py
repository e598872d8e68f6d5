"""The documentation's links lead somewhere, its snippets work, and the manual names all that is public.

A snippet is checked by its language, and one in any other language fails:

- `python` is run as a script, against a model on loopback. Its `test_` functions are called.
- `sh` is taken apart, and each command goes to the check for its program. Those that need only an agent
  and span files are also run.
- `text` is the output of the command before it, and `diff` is an edit. Only the tutorial may have these.
- `csv` is read as a price file, and `yaml` as an addition to the Collector's configuration. The README's
  `yaml` is a span, which tests/test_demo.py finds.
- `sql` is run on ClickHouse, and `promql` on Prometheus, by tests/stack.
"""

import inspect
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import suppress
from functools import cache
from importlib.metadata import metadata
from importlib.util import find_spec
from pathlib import Path

import pytest
import yaml
from opentelemetry.sdk import environment_variables

import otel_capture
from examples.loopback import serve
from examples.receiver import Receiver
from otel_capture import attributes, settings
from otel_capture.cli import arguments, main
from otel_capture.report.analysis.conditions import NAMES
from otel_capture.report.pricing import read_prices
from otel_capture.report.render.glossary import CACHE_SWITCHES, GLOSSARY
from tests.pages import MANUAL, PAGES, SNIPPETS, files_of_the_repository
from tests.tracing import ROOT, Pipeline

TUTORIAL = PAGES["docs/tutorial.md"]
CONFIG = ROOT / "collector-config"
COMMANDS = arguments.parser()._subparsers._group_actions[0].choices
PARSERS = [arguments.parser(), *COMMANDS.values()]
OPTIONS = {option for parser in PARSERS for option in parser._option_string_actions}
# A process that we start stays on loopback, and gets none of the developer's settings.
ENVIRONMENT = {
    "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.defpath]),
    "PYTHONPATH": str(ROOT / "tests" / "matrix" / "offline"),
    "XDG_STATE_HOME": os.environ["XDG_STATE_HOME"],
    "PYTHONUTF8": "1",
    "TERM": "dumb",
}


def each_snippet(language):
    chosen = [s for s in SNIPPETS if s.language == language and (s.page, language) != ("README.md", "yaml")]
    return pytest.mark.parametrize("snippet", chosen, ids=str)


def words_in_code(*pages):
    return {word for page in pages for code in page.inline_code for word in re.findall(r"[\w.-]+", code)}


@cache
def words_in_the_source():
    files = {*files_of_the_repository(".py", ".yaml", ".in", ".toml"), environment_variables.__file__}
    files.remove(Path(__file__).resolve())
    return set(re.findall(r"[\w-]+", " ".join(Path(file).read_text(encoding="utf-8") for file in files)))


# Links


@pytest.mark.parametrize("page", PAGES.values(), ids=PAGES)
def test_links_lead_to_files_and_headings(page):
    for link in page.links:
        if not link.startswith("https://"):
            path, _, anchor = link.partition("#")
            target = (page.path.parent / path).resolve() if path else page.path
            assert target.exists(), link
            assert not anchor or anchor in PAGES[target.relative_to(ROOT).as_posix()].anchors, link


def test_every_page_can_be_reached_from_the_readme():
    reached = [ROOT / "README.md"]
    for path in reached:
        links = PAGES[path.relative_to(ROOT).as_posix()].links
        targets = {(path.parent / link.partition("#")[0]).resolve() for link in links if "://" not in link}
        reached += [target for target in targets if target.suffix == ".md" and target not in reached]
    assert set(reached) == {page.path for page in PAGES.values()}


def test_the_manual_needs_no_page_inside_the_package():
    assert [link for page in MANUAL for link in page.links if "otel_capture/" in link] == []
    assert [name for name in PAGES if name.startswith("otel_capture/")] == ["otel_capture/README.md"]


def test_the_pages_that_code_and_messages_name_exist():
    for file in files_of_the_repository(".py", ".yaml", ".sql", ".js", ".html", ".json"):
        if "released" not in file.parts:
            for name in re.findall(r"[\w/-]*\w\.md\b", file.read_text(encoding="utf-8")):
                assert (ROOT / name).exists() or (file.parent / name).exists(), (file, name)


# Names


def test_the_manual_names_the_whole_public_surface():
    variables = [value for value in vars(settings).values() if str(value).startswith("OTEL_CAPTURE_")]
    names = [name.removeprefix("otel_capture.") for name in attributes.ALL]
    public = {*otel_capture.__all__, *inspect.signature(otel_capture.install).parameters, *variables, *names}
    assert {*public, *COMMANDS, *OPTIONS, *NAMES} - words_in_code(*MANUAL) == {"-h", "--help"}


@pytest.mark.parametrize(
    ("page", "kind"),
    [
        ("docs/bill.md", "a finding"),
        ("docs/bill.md", "a gap in the bill"),
        ("docs/cache-misses.md", "a cause of a cache miss"),
        ("docs/cache-misses.md", "a change to what had been sent"),
        ("docs/rollouts.md", "a cause of a break in a rollout"),
    ],
)
def test_the_manual_has_the_same_meanings_and_cures_as_the_report(page, kind):
    rows = {f"| `{name}` | {meaning}. | {cure} |" for name, (meaning, cure) in GLOSSARY[kind].items()}
    assert rows - set(PAGES[page].text.splitlines()) == set()


def test_the_manual_has_the_same_switches_for_the_cache_as_explain():
    rows = {f"| {library} | {switch} |" for library, switch in CACHE_SWITCHES.items()}
    assert rows - set(PAGES["docs/cache-misses.md"].text.splitlines()) == set()


def test_each_field_of_the_json_is_described(capsys):
    def fields(value):
        if isinstance(value, dict):
            return set(value).union(*map(fields, value.values()))
        return set().union(*map(fields, value)) if isinstance(value, list) else set()

    spans = str(ROOT / "tests" / "report" / "released" / "spans-0.1.0.jsonl")
    options = ["--by", "day", "--baseline", spans, "--what-if", "lifetime=1h"]
    assert main.main(["report", spans, "--json", *options]) == 0
    described = words_in_code(*MANUAL)
    assert fields(json.loads(capsys.readouterr().out)) - described == set()


def test_the_names_in_the_manual_exist():
    words = words_in_code(*MANUAL)
    assert {word for word in words if re.match(r"--\w", word)} - OPTIONS == {"--config"}  # the Collector's
    ours = r"(otel_capture\.)?(cache|count|fingerprint|lineage|replay|tools)\.(?!sql)\w+"
    named = {
        f"otel_capture.{word.removeprefix('otel_capture.')}" for word in words if re.fullmatch(ours, word)
    }
    assert named <= attributes.ALL
    variable_or_package = r"[A-Z]+(_[A-Z]+)+|open(telemetry|inference)-[\w-]+"
    named = {word for word in words if re.fullmatch(variable_or_package, word)}
    assert named - words_in_the_source() == set()


def test_commands_and_calls_in_running_text():
    for code in (code for page in PAGES.values() for code in page.inline_code):
        if code.startswith(("pip ", "make ")):
            check_command(shlex.split(code))
        elif code.startswith("otel-capture "):
            assert code.split()[1] in [*COMMANDS, "--version"]
        elif (name := code.partition("(")[0]) in otel_capture.__all__ and "=" in code:
            assert (
                set(re.findall(r"(\w+)=", code))
                <= inspect.signature(getattr(otel_capture, name)).parameters.keys()
            )


def test_the_manual_stays_short():
    assert sum(len(page.text.split()) for page in MANUAL if page.name != "README.md") <= 15_000


# Snippets


def test_no_snippet_goes_unchecked():
    others = [snippet for snippet in SNIPPETS if snippet.language not in ("python", "sh", "csv", "yaml")]
    unchecked = [s for s in others if s.page != TUTORIAL.name]
    # tests/stack runs these, in test_dollars.py, test_three_processes.py, test_sql.py and test_sources.py.
    assert [(s.page, s.language) for s in unchecked] == [
        ("docs/backends.md", "promql"),
        ("docs/backends.md", "sql"),
        ("docs/backends.md", "sql"),
        ("docs/sources.md", "sql"),
    ]
    assert {snippet.language for snippet in TUTORIAL.snippets} == {"sh", "text", "diff"}


MY_AGENT = """
from openai import OpenAI

def agent(question):
    OpenAI().chat.completions.create(model="gpt-4o", messages=[{"role": "user", "content": question}])
"""
CALL_THE_TESTS = "\n[test() for name, test in list(globals().items()) if name.startswith('test_')]"


def model(path, body):
    choice = {"index": 0, "message": {"role": "assistant", "content": "Good day"}, "finish_reason": "stop"}
    return 200, "application/json", json.dumps({"object": "chat.completion", "choices": [choice]}).encode()


@each_snippet("python")
def test_python(snippet, tmp_path):
    (tmp_path / "my_agent.py").write_text(MY_AGENT)
    backend = Receiver()
    with serve(model) as model_url, serve(backend.answer) as backend_url:
        addresses = {"OPENAI_BASE_URL": model_url, "OTEL_EXPORTER_OTLP_ENDPOINT": backend_url}
        done = subprocess.run(
            [sys.executable, "-c", snippet.text + CALL_THE_TESTS],
            cwd=tmp_path,
            env=ENVIRONMENT | addresses | {"OPENAI_API_KEY": "none"},
            capture_output=True,
            text=True,
        )
    assert (done.returncode, done.stderr) == (0, "")
    calls = [span for span in backend.spans() if attributes.STATUS in span]
    assert len(calls) == snippet.text.count("completions.create")
    for call in calls:
        assert (call[attributes.STATUS], call["gen_ai.conversation.id"]) == ("ok", "ticket-1042")
    assert not re.search(b"Hello|Good day", b"".join(backend.bodies))


@each_snippet("csv")
def test_price_files(snippet, tmp_path):
    (tmp_path / "prices.csv").write_text(snippet.text)
    assert len(read_prices(str(tmp_path / "prices.csv"))) == len(snippet.text.splitlines()) - 1


@each_snippet("yaml")
def test_additions_to_the_collectors_configuration(snippet):
    configuration = yaml.safe_load((CONFIG / "collector.yaml").read_text())
    for section, components in yaml.safe_load(snippet.text).items():
        assert components.keys() <= configuration[section].keys()


def commands_of(snippet):
    return snippet.text.replace("\\\n", " ").splitlines()


@each_snippet("sh")
def test_shell_commands(snippet):
    for command in commands_of(snippet):
        check_command(shlex.split(command, comments=True))


def check_command(words):
    words = words[words[0] == "export" :]
    while words and "=" in words[0]:
        assert words.pop(0).partition("=")[0] in words_in_the_source()
    match words:
        case [] | ["python" | "node", "agent.py" | "agent.js"]:
            pass  # the reader's own agent
        case ["otel-capture", *rest]:
            arguments.parser().parse_args(rest)
        case ["opentelemetry-instrument", *rest]:
            check_command(rest)
        case ["pip", "install", ours, *others]:
            extras = re.fullmatch(r"(?:\.|/path/to/otel-capture)\[(.+)\]", ours)[1].split(",")
            assert set(extras) <= set(metadata("otel-capture").get_all("Provides-Extra"))
            assert all(map(metadata, others))
        case ["make", target, *variables]:
            makefile = (ROOT / "Makefile").read_text()
            assert f"\n{target}:" in makefile
            assert all(f"$({variable.partition('=')[0]})" in makefile for variable in variables)
        case [".venv/bin/python", "-m", module, *_]:
            assert find_spec(module)
        case [".venv/bin/python" | "cd" | "cp", path, *_] | ["clickhouse-client", *_, "--queries-file", path]:
            assert (ROOT / path).exists()
        case ["docker", "compose", "up", "-d"]:
            assert (CONFIG / "compose.yaml").exists()
        case ["otelcol-contrib", gate, *configs]:
            assert gate in (CONFIG / "compose.yaml").read_text()
            assert set(configs[::2]) == {"--config"} and all(
                (CONFIG / name).exists() for name in configs[1::2]
            )
        case _:
            pytest.fail(f"there is no check for this command: {shlex.join(words)}")


# The pages that show results


def run_in_a_terminal(command, folder):
    """Return the exit status, and what the terminal showed."""
    screen, terminal = pytest.importorskip("pty").openpty()
    streams = {"stdin": subprocess.DEVNULL, "stdout": terminal, "stderr": terminal}
    with subprocess.Popen(command, shell=True, cwd=folder, env=ENVIRONMENT, **streams) as process:
        os.close(terminal)
        shown = b""
        with suppress(OSError):  # how Linux says that the other side has closed
            while piece := os.read(screen, 65536):
                shown += piece
    os.close(screen)
    return process.returncode, shown.decode()


def shows(shown, expected):
    """Compare the two, apart from line breaks and the time of day. `...` stands for any text."""
    shown, expected = (
        re.sub(r"\d\d:\d\d:\d\d\.\d+", "TIME", " ".join(text.split())) for text in (shown, expected)
    )
    return re.fullmatch(".*".join(re.escape(piece.strip()) for piece in expected.split("...")), shown)


def apply_diff(diff, file):
    lines, text = diff.splitlines(keepends=True), file.read_text()
    old, new = ("".join(line[1:] for line in lines if line[0] != left_out) for left_out in "+-")
    assert text.count(old) == 1, old
    file.write_text(text.replace(old, new))


def test_the_tutorial(tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    shown = ""
    for snippet in TUTORIAL.snippets:
        if snippet.language == "text":
            assert shows(shown, snippet.text), f"{snippet} is not what was shown:\n{shown}"
        elif snippet.language == "diff":
            apply_diff(snippet.text, tmp_path / "my_agent.py")
        else:
            for command in commands_of(snippet):
                if not command.startswith("pip install"):  # the tests' own environment has all that
                    status, shown = run_in_a_terminal(command, tmp_path)
                    assert status == int(command.partition("# exits with ")[2] or 0), shown
    assert "unused_tools" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.slow
def test_the_commands_that_need_only_an_agent_and_span_files(tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    shutil.copy(ROOT / "examples" / "support_agent.py", tmp_path / "agent.py")
    for name, version in (("before", "1.4"), ("after", "1.5")):
        resource = f"OTEL_RESOURCE_ATTRIBUTES=service.version={version},tenant.id=acme"
        run_in_a_terminal(f"{resource} otel-capture run --output {name}.jsonl -- python agent.py", tmp_path)
    run_in_a_terminal("cat before.jsonl after.jsonl > spans.jsonl", tmp_path)

    snippets = [each for each in SNIPPETS if each.language == "sh" and each.page != TUTORIAL.name]
    commands = [command for snippet in snippets for command in commands_of(snippet)]
    ours = [command for command in commands if re.match(r"(\w+=\w+ )?otel-capture ", command)]
    local = [command for command in ours if not re.search("http://|--proxy", command)]
    assert local
    for command in local:
        status, shown = run_in_a_terminal(command, tmp_path)
        # The example has faults, and its server returns no token ids, so each guard objects.
        assert status == int("--fail-on" in command) and shown, f"{command}\n{shown}"


def test_the_conversation_in_the_concepts():
    pipeline, history = Pipeline(), []
    lookup = {"tool_calls": [{"id": "a", "function": {"name": "find_order", "arguments": "{}"}}]}
    result = {"role": "tool", "tool_call_id": "a", "content": "Packed. " * 1500}
    for clock, news, reply, tokens, read in [
        ("9:00", {"role": "user", "content": "Where is my order?"}, lookup, 2000, 0),
        ("9:00", result, {"content": "It is packed."}, 5000, 2000),
        ("9:01", {"role": "user", "content": "When will it come?"}, {"content": "On Friday."}, 5100, 0),
    ]:
        messages = [{"role": "system", "content": f"It is {clock}. " + "Be kind." * 1000}, *history, news]
        history += [news, {"role": "assistant", **reply}]
        usage = {"prompt_tokens": tokens, "prompt_tokens_details": {"cached_tokens": read}}
        response = {"choices": [{"message": history[-1], "finish_reason": "stop"}], "usage": usage}
        pipeline.call({"model": "gpt-4o", "messages": messages}, response, "c")
    rows = re.findall(r"^\| `([\w.]+)` \|(.*)\|$", PAGES["docs/concepts.md"].text, re.MULTILINE)
    assert rows
    for name, cells in rows:
        actual = [str(span.attributes.get(name, "")) for span in pipeline.exporter.get_finished_spans()]
        assert [cell.strip() for cell in cells.split("|")] == actual, name
