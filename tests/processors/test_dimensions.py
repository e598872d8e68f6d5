"""A tenant, or any other dimension, on a call's span."""

from contextlib import contextmanager

import pytest
from opentelemetry import baggage, context

import otel_capture
from otel_capture.testing import recording
from tests.tracing import Pipeline
from tests.wire.endpoint import REPLY, REQUEST

KEYS = "tenant.id,reward"
PROSE = "Please wire the SECRET money to the account that I gave you yesterday, thanks"


@contextmanager
def carrying(value, key="tenant.id"):
    token = context.attach(baggage.set_baggage(key, value))
    try:
        yield
    finally:
        context.detach(token)


def dimensions_of(row):
    return {key: row.span.attributes[key] for key in row.get("dimensions", ())}


def test_the_nearest_span_comes_before_farther_ones_and_baggage():
    pipeline = Pipeline(dimensions=KEYS)
    inside = pipeline.tracer.start_as_current_span
    with carrying("carried"):
        assert dimensions_of(pipeline.call(REQUEST, REPLY)) == {"tenant.id": "carried"}
        with inside("far", attributes={"tenant.id": "far", "reward": 0.5}):
            with inside("near", attributes={"tenant.id": "Acme Corp"}), inside("plain"):
                row = pipeline.call(REQUEST, REPLY)
            own = pipeline.call(REQUEST, REPLY, attributes={"tenant.id": "own", "reward": 0})
    assert dimensions_of(row) == {"tenant.id": "Acme Corp", "reward": 0.5}
    assert dimensions_of(own) == {"tenant.id": "own", "reward": 0}
    assert "dimensions" not in pipeline.call(REQUEST, REPLY)


def test_a_span_that_ends_elsewhere_keeps_the_baggage_of_its_start(monkeypatch):
    monkeypatch.setenv("OTEL_CAPTURE_DIMENSIONS", KEYS)
    pipeline = Pipeline()
    with carrying("first"):
        span = pipeline.provider.get_tracer("opentelemetry.util.genai").start_span("chat")
    with carrying("second"):
        span.set_attribute("gen_ai.operation.name", "chat")
        span.end()
    assert dimensions_of(pipeline.last()) == {"tenant.id": "first"}


@pytest.mark.parametrize("is_copied", [False, True], ids=["in baggage", "also on the spans"])
@pytest.mark.parametrize("value", ["my SECRET word", "SECRET@example.com", "SECRET" * 30, "SECRET\n", PROSE])
def test_a_strangers_text_is_never_exported(value, is_copied, caplog):
    pipeline = Pipeline(dimensions=KEYS)
    copied = {"tenant.id": value} if is_copied else {}
    agent = {"gen_ai.operation.name": "invoke_agent"} | copied
    with carrying(value), pipeline.tracer.start_as_current_span("agent", attributes=agent):
        assert "dimensions" not in pipeline.call(REQUEST, REPLY, attributes=copied)
    assert "SECRET" not in "".join(span.to_json() for span in pipeline.exporter.get_finished_spans())
    assert "tenant.id" in caplog.text and "SECRET" not in caplog.text


@pytest.mark.parametrize("value", [PROSE, ["a"], float("nan")])
def test_the_applications_own_value_must_be_a_name_or_a_number(value):
    row = Pipeline(dimensions=KEYS).call(REQUEST, REPLY, attributes={"tenant.id": value})
    assert "dimensions" not in row and "SECRET" not in row.span.to_json()


def test_a_dimension_stays_though_the_prompt_quotes_it_and_the_report_has_it():
    tenant = "The Northern Bicycle Company"
    pipeline = Pipeline(dimensions=KEYS)
    otel_capture.install(pipeline.provider, keep="other")
    request = REQUEST | {"messages": [{"role": "user", "content": f"You work for {tenant}."}]}
    around = {"tenant.id": tenant, "note": tenant}
    with (
        recording(pipeline.provider) as run,
        pipeline.tracer.start_as_current_span("task", attributes=around),
    ):
        pipeline.call(request, REPLY)
    assert pipeline.last().span.attributes == {"tenant.id": tenant}
    assert run.report["conversations"][0]["calls"][0]["dimensions"] == {"tenant.id": tenant}


def test_a_glob_is_no_dimension(monkeypatch, caplog):
    with pytest.raises(ValueError, match="whole attribute keys"):
        Pipeline(dimensions="tenant.*")
    monkeypatch.setenv("OTEL_CAPTURE_DIMENSIONS", "app.*,tenant.id")
    with carrying("acme"):
        assert dimensions_of(Pipeline().call(REQUEST, REPLY)) == {"tenant.id": "acme"}
    assert "OTEL_CAPTURE_DIMENSIONS" in caplog.text
