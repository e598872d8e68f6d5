"""When the wire is on, and which provider gets its spans."""

import httpx
import pytest
from opentelemetry import trace

from otel_capture import install
from otel_capture.testing import recording
from tests.tracing import Pipeline
from tests.wire.endpoint import PATH

REPLY = {"choices": [{"message": {"role": "assistant", "content": "No."}, "finish_reason": "stop"}]}


def spans_of_a_call(*pipelines):
    """Make one call, and count the spans that each pipeline gets for it."""
    for pipeline in pipelines:
        pipeline.exporter.clear()
    with httpx.Client(transport=httpx.MockTransport(lambda _: httpx.Response(200, json=REPLY))) as client:
        request = {"model": "m", "messages": [{"role": "user", "content": "Is it late?"}]}
        client.post(f"http://127.0.0.1{PATH}", json=request)
    return [len(pipeline.exporter.get_finished_spans()) for pipeline in pipelines]


@pytest.mark.parametrize(("value", "spans"), [(None, 1), ("", 1), ("maybe", 1), ("true", 1), ("false", 0)])
def test_it_is_on_unless_the_variable_says_false(value, spans, monkeypatch):
    if value is not None:
        monkeypatch.setenv("OTEL_CAPTURE_WIRE", value)
    pipeline = Pipeline(processors=())
    with recording(pipeline.provider):
        assert spans_of_a_call(pipeline) == [spans]
    assert spans_of_a_call(Pipeline()) == [spans]
    assert spans_of_a_call(Pipeline(wire=True)) == [1]


def test_only_an_argument_undoes_wire_false():
    first = Pipeline()
    install(first.provider, wire=False)
    install(first.provider)
    second = Pipeline()
    with recording(second.provider):
        assert spans_of_a_call(first, second) == [0, 0]
    with recording(second.provider, wire=True):
        assert spans_of_a_call(first, second) == [0, 1]
    install(first.provider)
    assert spans_of_a_call(first, second) == [0, 0]
    install(first.provider, wire=True)
    assert spans_of_a_call(first, second) == [1, 0]


def test_of_several_providers_the_last_gets_the_calls_unless_one_is_global_or_chosen(monkeypatch):
    first, second = Pipeline(), Pipeline()
    assert spans_of_a_call(first, second) == [0, 1]
    monkeypatch.setattr(trace, "_TRACER_PROVIDER", first.provider)
    install()
    install(second.provider)
    assert spans_of_a_call(first, second) == [1, 0]
    install(second.provider, wire=True)
    install()
    assert spans_of_a_call(first, second) == [0, 1]


def test_a_recording_borrows_the_wire_from_the_application_and_gives_it_back():
    application, test = Pipeline(), Pipeline(processors=())
    with recording(test.provider) as run:
        install(application.provider)
        assert spans_of_a_call(application, test) == [0, 1]
    assert run.report["totals"]["calls"] == 1
    with recording(application.provider, wire=False):
        assert spans_of_a_call(application, test) == [0, 0]
    assert spans_of_a_call(application, test) == [1, 0]
