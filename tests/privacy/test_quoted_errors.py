"""A provider's error quotes the prompt, and passes through the application's spans and logs."""

import json
from contextlib import contextmanager, suppress

import pytest
from opentelemetry.trace import StatusCode

import otel_capture
from otel_capture.privacy import quotes
from tests.privacy.provider_errors import SHORT, UNRELATED, gateway_error, refusal, validation_error
from tests.processors.sdk.records import Logs
from tests.tracing import Pipeline

MESSAGES = [
    "Flagged: SECRET",
    "Error code: 400 - {'error': {'message': \"Invalid prompt: 'SECRET\\nof mine' was flagged\"}}",
    "The prompt\nSECRET\n" + " ".join(map(str, range(3000))),
    "无效的提示 SECRET",
    "Odd escapes: SECRET \\ud800 \\xff \\Uffffffff %zz &#" + "1" * 5000,
]


def by_the_sdk(pipeline):
    return pipeline.provider.get_tracer("openinference.x").start_as_current_span("chat")


def by_type_alone(pipeline):
    return otel_capture.model_call({"input": "Hi"}, tracer_provider=pipeline.provider)


def fail(pipeline, message, recorded=by_the_sdk):
    with recorded(pipeline):
        raise ValueError(message)


@contextmanager
def request(pipeline):
    with suppress(Exception), pipeline.tracer.start_as_current_span("request") as span:
        yield span


def exported(pipeline):
    return "".join(span.to_json() for span in pipeline.exporter.get_finished_spans())


@pytest.mark.parametrize("options", [{}, {"every_span": True, "spare": "application"}])
@pytest.mark.parametrize("recorded", [by_the_sdk, by_type_alone])
@pytest.mark.parametrize("message", MESSAGES, ids=lambda message: message[:10])
def test_it_keeps_only_its_type_on_the_spans_that_it_passes(message, recorded, options):
    pipeline = Pipeline(**options)
    with request(pipeline) as span, pipeline.tracer.start_as_current_span("step"):
        span.set_attribute("order", "A-1042")
        fail(pipeline, message, recorded)
    outer = pipeline.last().span
    assert "SECRET" not in exported(pipeline)
    assert (outer.attributes, outer.status.status_code) == ({"order": "A-1042"}, StatusCode.ERROR)
    assert outer.events[0].attributes["exception.type"] == "ValueError"


@pytest.mark.parametrize("message", MESSAGES, ids=lambda message: message[:10])
@pytest.mark.parametrize("wording", ["The agent failed", "The agent failed: {}", "The agent failed: {!r}"])
def test_also_as_the_cause_of_another_error(message, wording):
    pipeline = Pipeline()
    with request(pipeline):
        try:
            fail(pipeline, message)
        except ValueError as error:
            raise RuntimeError(wording.format(error)) from error
    outer = pipeline.last().span
    assert "SECRET" not in exported(pipeline)
    assert outer.status.description == (None if "{" in wording else f"RuntimeError: {wording}")
    assert outer.events[0].attributes["exception.type"] == "RuntimeError"


def test_also_where_only_the_end_of_a_long_message_is_repeated():
    pipeline, words = Pipeline(), [f"SECRET{number}" for number in range(400)]
    with request(pipeline) as outer:
        with suppress(ValueError):
            fail(pipeline, " ".join(words))
        outer.set_attribute("reason", " ".join(words[-40:]))
    assert "SECRET" not in exported(pipeline)


def test_also_where_only_its_cause_has_words():
    pipeline = Pipeline()
    with request(pipeline), by_the_sdk(pipeline):
        raise TimeoutError from ValueError(MESSAGES[1])
    assert "SECRET" not in exported(pipeline)


@pytest.mark.parametrize("cause", [None, ValueError(MESSAGES[1])])
def test_an_error_without_words_is_not_taken_for_others_of_its_type(cause):
    pipeline = Pipeline()
    with request(pipeline):
        with suppress(TimeoutError), by_the_sdk(pipeline):
            raise TimeoutError from cause
        raise TimeoutError("The database is slow") from OSError("Locked")
    assert pipeline.last().span.events[0].attributes["exception.message"] == "The database is slow"


def test_an_error_that_cannot_be_printed_leaves_the_call_its_row():
    class Unprintable(Exception):
        __str__ = None

    pipeline = Pipeline()
    with suppress(Unprintable), by_type_alone(pipeline):
        raise Unprintable
    assert pipeline.last()["status"] == "ok"


def test_also_where_a_library_records_it_after_it_was_caught():
    pipeline = Pipeline()
    with request(pipeline) as outer:
        with by_the_sdk(pipeline) as span:
            span.set_status(StatusCode.ERROR, MESSAGES[1])
        outer.set_status(StatusCode.ERROR, f"Gave up: {MESSAGES[1]}")
        outer.set_attribute("reason", MESSAGES[1])
        outer.add_event(MESSAGES[1])
    assert "SECRET" not in exported(pipeline)


def test_an_unrelated_error_stays_whole_beside_it():
    pipeline, statement = Pipeline(), {"db.statement": "SELECT id FROM orders"}
    with request(pipeline) as span:
        span.set_attributes(statement)
        try:
            fail(pipeline, MESSAGES[1])
        except ValueError as error:
            span.record_exception(error)
        orders = ValueError("The database is down")
        raise orders
    outer = pipeline.last().span
    passed, own = (event.attributes for event in outer.events)
    assert "exception.message" not in passed and outer.attributes == statement
    assert own["exception.message"] == "The database is down" and "Traceback" in own["exception.stacktrace"]
    assert outer.status.description == "ValueError: The database is down"


@pytest.mark.parametrize(("message", "stays"), [("SECRET", True), ("Flagged: SECRET", False)])
def test_another_trace_keeps_the_same_message_only_if_it_is_one_word(message, stays):
    pipeline = Pipeline()
    with request(pipeline):
        fail(pipeline, message)
    with request(pipeline):
        raise ValueError(message)
    assert pipeline.last().span.status.description == (f"ValueError: {message}" if stays else None)


@pytest.mark.parametrize("place", ["attribute", "status", "link"])
def test_a_string_that_was_harmless_goes_once_an_error_has_it(place):
    pipeline = Pipeline()

    def span_after(error):
        with suppress(ValueError):
            fail(pipeline, error)
        with pipeline.trace() as span:
            if place == "attribute":
                span.set_attribute("reason", "Flagged: SECRET")
            if place == "status":
                span.set_status(StatusCode.ERROR, "Flagged: SECRET")
            if place == "link":
                span.add_link(span.get_span_context(), {"reason": "Flagged: SECRET"})
        return pipeline.last().span.to_json()

    assert "SECRET" in span_after("Flagged: other")
    assert "SECRET" not in span_after("Flagged: SECRET")


def test_a_span_that_is_named_after_it_gets_its_kind_for_a_name():
    pipeline = Pipeline()
    with suppress(ValueError):
        fail(pipeline, "Flagged: SECRET")
    pipeline.tracer.start_span("retry after Flagged: SECRET").end()
    assert pipeline.last().span.name == "internal"


@pytest.mark.parametrize("trace_id", [0, 7])
@pytest.mark.parametrize("reply", [refusal, gateway_error, validation_error, "Bad input: {}".format])
@pytest.mark.parametrize("said", [*SHORT, "Diabetes"])
def test_a_failed_reply_is_enough_to_know_it_by(said, reply, trace_id):
    logs, body = Logs(), reply(said)
    Pipeline(logger_provider=logs.provider)
    quotes.CallReach(trace_id, True).see_error(body if type(body) is str else json.dumps(body))
    for text in (f"Error code: 400 - {body}", json.dumps(body, indent=2), *UNRELATED):
        logs.emit(text)
    assert [record.body for record in logs.records()] == [None, None, *UNRELATED]


def test_log_records_lose_it_too():
    logs = Logs()
    pipeline = Pipeline(logger_provider=logs.provider)
    with request(pipeline):
        with by_the_sdk(pipeline) as span:
            span.record_exception(first := ValueError("The SECRET of a call that goes on"))
            logs.error("Trying again", first)
        try:
            fail(pipeline, MESSAGES[1])
        except ValueError as error:
            logs.emit(f"It said {error}")
            logs.error("The agent failed", caught := error)
        logs.error("The order failed", KeyError("A-1042"))
    logs.error("After the last span", caught)
    assert "SECRET" not in logs.text()
    assert [(r.body, r.attributes.get("exception.type")) for r in logs.records()] == [
        ("Trying again", "ValueError"),
        (None, None),
        ("The agent failed", "ValueError"),
        ("The order failed", "KeyError"),
        ("After the last span", "ValueError"),
    ]
    assert logs.records()[3].attributes["exception.message"] == "'A-1042'"


@pytest.mark.parametrize(
    ("scope", "attributes"),
    [
        ("application", {"gen_ai.conversation.id": "c", "gen_ai.agent.name": "Shop"}),
        ("application", {"llm.rank": 1}),
        ("openinference.x", {"openinference.span.kind": "TOOL"}),
        ("pydantic-ai", {"gen_ai.operation.name": "execute_tool"}),
    ],
)
def test_the_error_of_a_tool_or_of_the_application_is_no_providers(scope, attributes):
    pipeline, message = Pipeline(), "UNIQUE constraint failed: orders.number"
    with (
        request(pipeline),
        pipeline.provider.get_tracer(scope).start_as_current_span("a", attributes=attributes),
    ):
        raise ValueError(message)
    assert pipeline.last().span.status.description == f"ValueError: {message}"
