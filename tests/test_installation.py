import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.trace import NoOpTracerProvider

import otel_capture
from examples.loopback import serve
from examples.receiver import Receiver
from otel_capture.processors.public import MetricsProcessor
from otel_capture.processors.sdk import providers
from tests.conversations import CHAT, GENAI, STORY
from tests.processors.sdk.records import Logs
from tests.tracing import PROCESSORS, Pipeline, run_python

ATTRIBUTES = GENAI.attributes(STORY[:2])


def test_a_second_call_adds_nothing_and_a_processor_of_ones_own_stays():
    provider, own = TracerProvider(shutdown_on_exit=False), otel_capture.FingerprintProcessor(key="k")
    provider.add_span_processor(own)
    assert otel_capture.install(provider) is provider
    installed = providers.span_processors(provider)
    otel_capture.install(provider)
    assert providers.span_processors(provider) == installed
    assert installed[0] is own and len(installed) == 7
    assert set(map(type, installed)) == {*PROCESSORS, MetricsProcessor}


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


def test_a_later_call_applies_what_it_is_given_and_leaves_the_rest():
    logs = Logs()
    pipeline = Pipeline(logger_provider=logs.provider, keep="old")
    options = {"key": "k", "every_span": True, "spare": "shop", "lineage_max_bytes": 1}
    otel_capture.install(pipeline.provider, keep=iter(["new"]), logger_provider=logs.provider, **options)
    otel_capture.install(pipeline.provider)
    with pytest.raises(ValueError, match="key must not be empty"):
        otel_capture.install(pipeline.provider, every_span=False, key="")

    fields = {"old": "a", "new": "b"}
    assert pipeline.span(ATTRIBUTES) == Pipeline(**options).span(ATTRIBUTES)
    assert pipeline.span(fields).span.attributes.keys() & fields.keys() == {"new"}
    assert pipeline.span(fields, "shop").span.attributes == fields
    logs.emit("text", attributes=fields, event_name="gen_ai.choice")
    assert logs.records()[0].attributes.keys() & fields.keys() == {"new"}
    pipeline.call(CHAT.request(STORY[:2]), CHAT.reply(STORY[2]))
    assert pipeline.call(CHAT.request(STORY[:5]), None)["lineage.status"] == "unknown"


ONE_CALL = """
    import otel_capture
    from opentelemetry import metrics
    from tests.processors.sdk.records import api
    otel_capture.install()
    with otel_capture.model_call({"input": "SECRET"}):
        pass
    assert "Proxy" in str(metrics.get_meter_provider()) and "Proxy" in str(api.get_logger_provider())
"""


@pytest.mark.parametrize(
    ("variables", "spans", "warning"),
    [
        ({"OTEL_TRACES_EXPORTER": "otlp_proto_http"}, 1, ""),
        ({"OTEL_TRACES_EXPORTER": "nowhere, otlp"}, 1, "'nowhere' not found"),
        ({"OTEL_EXPORTER_OTLP_PROTOCOL": "http/json"}, 0, "Unsupported OTLP protocol 'http/json'"),
        ({"OTEL_CONFIG_FILE": "absent.yaml"}, 0, "OTEL_CONFIG_FILE cannot be used"),
    ],
)
def test_the_sdk_reads_its_variables_and_a_bad_one_sends_nothing_astray(variables, spans, warning):
    receiver = Receiver()
    with serve(receiver.answer) as url:
        done = run_python(ONE_CALL, OTEL_EXPORTER_OTLP_ENDPOINT=url, **variables)
    assert (done.returncode, len(receiver.spans())) == (0, spans)
    assert warning in done.stderr and len(done.stderr.splitlines()) == bool(warning)


def test_with_a_file_and_no_endpoint_only_the_file_gets_the_filtered_spans(tmp_path):
    code = f"""
        import otel_capture
        from otel_capture.processors.sdk import providers
        provider = otel_capture.install()
        provider.get_tracer("any").start_span("chat", attributes={ATTRIBUTES}).end()
        assert "Batch" not in str(providers.span_processors(otel_capture.install()))
    """
    assert run_python(code, OTEL_CAPTURE_FILE=str(tmp_path / "spans")).stderr == ""
    (line,) = (tmp_path / "spans").read_text().splitlines()
    assert "otel_capture.fingerprint" in line and "gen_ai.input.messages" not in line


def test_a_provider_that_takes_no_processors_is_refused():
    with pytest.raises(TypeError, match="NoOpTracerProvider takes no processors"):
        otel_capture.install(NoOpTracerProvider())


def test_every_option_has_a_variable(monkeypatch):
    by_argument = Pipeline(key="k").span(ATTRIBUTES)
    for name, value in {"KEY": "k", "KEEP": "a.*, b", "EVERY_SPAN": " Yes", "LINEAGE_MAX_BYTES": "1"}.items():
        monkeypatch.setenv(f"OTEL_CAPTURE_{name}", value)
    monkeypatch.setenv("OTEL_CAPTURE_SPARE", "shop")
    pipeline = Pipeline()
    assert pipeline.span(ATTRIBUTES) == by_argument
    assert pipeline.span({"c": "x"}, "shop").span.attributes == {"c": "x"}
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
    [
        ("EVERY_SPAN", "maybe"),
        ("UNKEYED", "maybe"),
        ("LINEAGE_MAX_BYTES", "64MB"),
        ("LINEAGE_MAX_BYTES", "0"),
        ("KEY", ""),
    ],
)
def test_a_bad_variable_gets_one_warning_and_the_default(name, value, monkeypatch, caplog):
    default = Pipeline().span(ATTRIBUTES)
    monkeypatch.setenv(f"OTEL_CAPTURE_{name}", value)
    assert Pipeline().span(ATTRIBUTES) == Pipeline().span(ATTRIBUTES) == default
    assert [f"OTEL_CAPTURE_{name}" in message for message in caplog.messages] == [True]


@pytest.mark.parametrize(
    "option",
    [
        {"key": 7},
        {"key": True},
        {"wire": "no"},
        {"keep": [7]},
        {"spare": [7]},
        {"every_span": "no"},
        {"lineage_max_bytes": 0},
    ],
)
def test_a_bad_argument_raises(option):
    with pytest.raises((TypeError, ValueError), match="must be"):
        Pipeline(**option)
