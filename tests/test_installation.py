import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.trace import NoOpTracerProvider

import otel_capture
from examples.loopback import serve
from examples.receiver import Receiver
from otel_capture.sdk import providers
from tests.conversations import CHAT, GENAI, STORY
from tests.tracing import PROCESSORS, Pipeline, run_python

ATTRIBUTES = GENAI.attributes(STORY[:2])


def test_a_second_call_adds_nothing_and_a_processor_of_ones_own_stays():
    provider, own = TracerProvider(shutdown_on_exit=False), otel_capture.FingerprintProcessor(key="k")
    provider.add_span_processor(own)
    assert otel_capture.install(provider) is provider
    installed = providers.span_processors(provider)
    otel_capture.install(provider)
    assert providers.span_processors(provider) == installed
    assert installed[0] is own and len(installed) == 6 and set(map(type, installed)) == set(PROCESSORS)


def test_without_a_provider_it_makes_one_that_exports_over_otlp():
    receiver = Receiver()
    code = """
        import otel_capture
        otel_capture.install()
        otel_capture.install()
        with otel_capture.model_call({"input": "SECRET"}):
            pass
    """
    with serve(receiver.answer) as url:
        assert run_python(code, OTEL_EXPORTER_OTLP_ENDPOINT=url, OTEL_SERVICE_NAME="shop").stderr == ""
    assert [span["otel_capture.lineage.status"] for span in receiver.spans()] == ["root"]
    assert b"shop" in receiver.bodies[0] and b"SECRET" not in receiver.bodies[0]


def test_a_logger_provider_that_is_set_later_is_guarded_too():
    code = """
        import otel_capture
        from opentelemetry import _logs
        from opentelemetry.sdk._logs import LoggerProvider, export
        provider = otel_capture.install()
        logs = LoggerProvider()
        logs.add_log_record_processor(export.SimpleLogRecordProcessor(export.ConsoleLogRecordExporter()))
        _logs.set_logger_provider(logs)
        with provider.get_tracer("opentelemetry.instrumentation.genai.openai").start_as_current_span("chat"):
            logs.get_logger("any").emit(_logs.LogRecord(event_name="gen_ai.user.message", body="SECRET"))
    """
    printed = run_python(code, OTEL_TRACES_EXPORTER="none").stdout
    assert "gen_ai.user.message" in printed and "SECRET" not in printed


def test_a_provider_that_takes_no_processors_is_refused():
    with pytest.raises(TypeError, match="NoOpTracerProvider takes no processors"):
        otel_capture.install(NoOpTracerProvider())


def test_every_option_has_a_variable(monkeypatch):
    by_argument = Pipeline(key="k").span(ATTRIBUTES)
    for name, value in {"KEY": "k", "KEEP": "a.*, b", "EVERY_SPAN": " Yes", "LINEAGE_MAX_BYTES": "1"}.items():
        monkeypatch.setenv(f"OTEL_CAPTURE_{name}", value)
    pipeline = Pipeline()
    assert pipeline.span(ATTRIBUTES) == by_argument
    assert pipeline.span({"a.1": "x", "b": "x", "c": "x"}).span.attributes.keys() & {"a.1", "b", "c"} == {
        "a.1",
        "b",
    }
    pipeline.call(CHAT.request(STORY[:2]), CHAT.reply(STORY[2]))
    assert pipeline.call(CHAT.request(STORY[:5]), None)["lineage.status"] == "unknown"


def test_an_argument_overrides_its_variable(monkeypatch):
    monkeypatch.setenv("OTEL_CAPTURE_EVERY_SPAN", "true")
    assert dict(Pipeline(every_span=False).span({"a": "b"}).span.attributes) == {"a": "b"}


@pytest.mark.parametrize(
    ("name", "value"),
    [("EVERY_SPAN", "maybe"), ("LINEAGE_MAX_BYTES", "64MB"), ("LINEAGE_MAX_BYTES", "0"), ("KEY", "")],
)
def test_a_bad_variable_gets_one_warning_and_the_default(name, value, monkeypatch, caplog):
    default = Pipeline().span(ATTRIBUTES)
    monkeypatch.setenv(f"OTEL_CAPTURE_{name}", value)
    assert Pipeline().span(ATTRIBUTES) == Pipeline().span(ATTRIBUTES) == default
    assert [f"OTEL_CAPTURE_{name}" in message for message in caplog.messages] == [True]


@pytest.mark.parametrize(
    "option", [{"key": 7}, {"keep": [7]}, {"every_span": "no"}, {"lineage_max_bytes": 0}]
)
def test_a_bad_argument_raises(option):
    with pytest.raises((TypeError, ValueError), match="must be"):
        Pipeline(**option)
