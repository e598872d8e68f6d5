"""What `otel-capture run` does to an agent's own tracing, and to its clients."""

import pytest

from examples.loopback import serve
from tests.cli.run.conftest import AGENTS, CONVERSE
from tests.matrix.environments import programs
from tests.test_environments import environment, uv

PLAIN = (AGENTS / "plain.py").read_text()
OWN_PROVIDER = """
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, ConsoleSpanExporter

assert isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider)
provider = TracerProvider()
provider.add_span_processor(BatchSpanProcessor(ConsoleSpanExporter(out=open("theirs.json", "w"))))
"""
CLOCK = [[], ["instructions_changed"], ["instructions_changed"]]

pytest.importorskip("opentelemetry.instrumentation.genai.openai")


def check_the_clock_is_named(result):
    assert (result.status, result.err) == (0, "")
    assert [call["changes"] for call in result.calls] == CLOCK


def check_their_exporter_got_the_calls_without_text(shell):
    theirs = shell.read("theirs.json")
    assert theirs.count('"otel_capture.status": "ok"') == 3
    assert "PRIVATE" not in theirs + shell.read("spans.jsonl")


def test_a_global_provider_that_is_set_after_the_clients_import_gets_the_calls(shell):
    shell.variables["OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"] = "SPAN_ONLY"
    result = shell.agent("import openai", OWN_PROVIDER, "trace.set_tracer_provider(provider)", PLAIN)
    check_the_clock_is_named(result)
    check_their_exporter_got_the_calls_without_text(shell)


def test_the_agents_own_instrumentation_keeps_its_provider(shell):
    instrument = """
    from opentelemetry.instrumentation.genai.openai import OpenAIInstrumentor
    OpenAIInstrumentor().instrument(tracer_provider=provider)
    """
    check_the_clock_is_named(shell.agent("import openai", OWN_PROVIDER, instrument, PLAIN))
    check_their_exporter_got_the_calls_without_text(shell)


def test_a_client_is_not_imported_before_the_agent_does(shell):
    result = shell.agent(CONVERSE, "import sys; assert 'openai' not in sys.modules; converse()")
    assert result.status == 0


def test_spans_are_exported_only_where_the_users_variables_say(shell):
    bodies = []
    with serve(lambda _, body: (bodies.append(body), (200, "application/x-protobuf", b""))[1]) as url:
        shell.variables["OTEL_EXPORTER_OTLP_ENDPOINT"] = url
        assert len(shell.agent(CONVERSE, "converse()").calls) == 2
    assert b"instructions_changed" in b"".join(bodies) and b"PRIVATE" not in b"".join(bodies)
    del shell.variables["OTEL_EXPORTER_OTLP_ENDPOINT"]
    no_exporter = "import sys; assert not any(name.endswith('trace_exporter') for name in sys.modules)"
    assert shell.agent(CONVERSE, "converse(); otel_capture.install(); converse('d')", no_exporter).status == 0


@pytest.mark.slow
def test_the_wheel_in_a_new_environment(shell):
    uv("build", "--wheel", "--out-dir", shell.folder / "dist")
    (wheel,) = (shell.folder / "dist").glob("*.whl")
    python = environment(shell.folder, wheel, "openai")
    shell.programs = python.parent

    def run(agent, *options):
        return shell.run(*options, "--output", "spans.jsonl", "--", python, AGENTS / agent)

    assert "`report` extra" in run("plain.py").err

    uv("pip", "install", "--python", python, f"{wheel}[report]")
    check_the_clock_is_named(run("plain.py", "--json"))
    assert "instructions_changed" in run("plain.py", "--details").out

    for packages in (["langchain", "langchain-openai"], ["opentelemetry-instrumentation-genai-langchain"]):
        uv("pip", "install", "--python", python, *packages)
        result = run("summarising.py", "--details", "--fail-on", "compacted", "--html", "page.html")
        assert result.status == 1 and "compacted" in result.out and "compacted" in shell.read("page.html")
        assert "PRIVATE" not in shell.read("spans.jsonl")


@pytest.mark.slow
@pytest.mark.parametrize("family", ["openinference", "opentelemetry"])
def test_the_agents_own_instrumentation_of_another_family(shell, family):
    shell.programs = programs("current")
    instrument = f"""
    from {family}.instrumentation.openai import OpenAIInstrumentor
    OpenAIInstrumentor().instrument(tracer_provider=provider)
    """
    result = shell.agent("import openai", OWN_PROVIDER, instrument, PLAIN)
    check_the_clock_is_named(result)
    check_their_exporter_got_the_calls_without_text(shell)
    assert result.json["totals"]["spans"] == 3


@pytest.mark.slow
def test_a_provider_that_cannot_be_guarded_gets_nothing_from_us(shell):
    foreign = """
    from opentelemetry import trace

    class Foreign(trace.NoOpTracerProvider):
        def get_tracer(self, name, *_, **__):
            raise SystemExit(name)

    trace.set_tracer_provider(Foreign())
    """
    check_the_clock_is_named(shell.agent(foreign, PLAIN))


@pytest.mark.slow
def test_logfires_exporters_get_no_text(shell):
    shell.programs = programs("logfire")
    logfire = """
    import logfire
    from opentelemetry.sdk.trace.export import ConsoleSpanExporter, SimpleSpanProcessor

    theirs = SimpleSpanProcessor(ConsoleSpanExporter(out=open("theirs.json", "w")))
    logfire.configure(send_to_logfire=False, console=False, additional_span_processors=[theirs])
    logfire.instrument_openai()
    """
    check_the_clock_is_named(shell.agent(logfire, PLAIN))
    check_their_exporter_got_the_calls_without_text(shell)


@pytest.mark.slow
def test_pydantic_ai_needs_no_instrumentation(shell):
    shell.programs = programs("logfire")
    agent = """
    from pydantic_ai import Agent

    agent = Agent("openai-chat:gpt-4o")
    agent.run_sync("And PRIVATE-2?", message_history=agent.run_sync("Where is PRIVATE-1?").all_messages())
    """
    result = shell.agent(agent)
    assert [call["status"] for call in result.calls] == ["root", "continued"]
    assert "PRIVATE" not in shell.read("spans.jsonl")
