"""One call, one row."""

import contextvars

import pytest

import otel_capture
from tests.conversations import GENAI, STORY
from tests.tracing import Pipeline, Row

FRAMEWORK, CLIENT = "pydantic-ai", "opentelemetry.instrumentation.genai.openai"
FULL = GENAI.attributes(STORY[:2], STORY[2])
BARE = {"gen_ai.operation.name": "chat", "gen_ai.request.model": "m"}


def rows(pipeline):
    spans = pipeline.exporter.get_finished_spans()
    assert not any("Lisbon" in span.to_json() for span in spans)
    return [row for row in map(Row, spans) if "status" in row]


def start(pipeline, scope, attributes, current=False):
    tracer = pipeline.provider.get_tracer(scope)
    return (tracer.start_as_current_span if current else tracer.start_span)("chat", attributes=attributes)


@pytest.mark.parametrize("inner_ends_last", [False, True])
@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize(("outer", "inner"), [(FULL, FULL), (FULL, BARE), (BARE, BARE)])
def test_two_spans_of_one_request_are_one_row(outer, inner, nested, inner_ends_last):
    pipeline = Pipeline()
    with start(pipeline, FRAMEWORK, outer, current=nested):
        span = start(pipeline, CLIENT, inner)
        if not inner_ends_last:
            span.end()
    if inner_ends_last:
        span.end()
    assert [row["status"] for row in rows(pipeline)] == ["ok" if outer is FULL else "no_content"]


def test_the_span_with_the_messages_is_the_row_and_the_next_call_links_to_it():
    pipeline = Pipeline()
    for attributes in (FULL, GENAI.attributes(STORY[:5], STORY[5])):
        with start(pipeline, FRAMEWORK, BARE, current=True):
            start(pipeline, CLIENT, attributes).end()
    first, second = rows(pipeline)
    assert (second["lineage.status"], second.parent) == ("continued", first.id)


def test_parallel_samples_of_one_prompt_are_a_row_each():
    pipeline = Pipeline()
    spans = [start(pipeline, scope, FULL) for scope in (FRAMEWORK, CLIENT) * 3]
    for span in reversed(spans):
        span.end()
    assert len(rows(pipeline)) == 3


def test_another_call_inside_a_call_is_a_row():
    pipeline = Pipeline()
    with start(pipeline, FRAMEWORK, FULL | {"gen_ai.response.id": "a"}, current=True):
        start(pipeline, CLIENT, GENAI.attributes(STORY[6:7]) | {"gen_ai.response.id": "b"}).end()
    assert len(rows(pipeline)) == 2


def test_one_request_sent_twice_in_turn_by_two_libraries_is_two_rows():
    pipeline = Pipeline()
    with pipeline.trace(True):
        for scope in (FRAMEWORK, CLIENT):
            start(pipeline, scope, FULL).end()
    assert len(rows(pipeline)) == 2


def test_a_busy_provider_does_not_make_another_forget_its_calls():
    one, busy = Pipeline(), Pipeline()
    with start(one, FRAMEWORK, FULL, current=True):
        start(one, CLIENT, FULL).end()
        for _ in range(1100):
            start(busy, CLIENT, BARE).end()
    assert len(rows(one)) == 1


def test_each_provider_gets_its_own_row():
    one, other = Pipeline(), Pipeline()
    with start(one, FRAMEWORK, FULL, current=True):
        start(other, CLIENT, FULL).end()
    assert len(rows(one)) == len(rows(other)) == 1


@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize("key", ["gen_ai.conversation.id", "session.id"])
def test_one_request_in_two_conversations_is_two_rows(key, nested):
    pipeline = Pipeline()
    with start(pipeline, FRAMEWORK, FULL | {key: "a"}, current=nested):
        start(pipeline, CLIENT, FULL | {key: "b"}).end()
    assert len(rows(pipeline)) == 2


@pytest.mark.parametrize("has_parents", [False, True])
def test_one_request_from_two_threads_is_two_rows(has_parents):
    pipeline = Pipeline()

    def begin(scope):
        with pipeline.trace(has_parents):
            return start(pipeline, scope, FULL)

    for span in [contextvars.Context().run(begin, scope) for scope in (FRAMEWORK, CLIENT)]:
        span.end()
    assert len(rows(pipeline)) == 2


def test_one_response_is_one_row_whatever_its_conversation_is_called():
    pipeline, call = Pipeline(), FULL | {"gen_ai.response.id": "r"}
    with start(pipeline, FRAMEWORK, call | {"gen_ai.conversation.id": "a"}, current=True):
        start(pipeline, CLIENT, call | {"gen_ai.conversation.id": "b"}).end()
    assert len(rows(pipeline)) == 1


@pytest.mark.parametrize("scope", [CLIENT, "unheard-of"])
def test_the_row_has_the_conversation_of_the_model_call_around_it(scope):
    pipeline = Pipeline()
    request = {"messages": [{"role": "user", "content": "Hi"}]}
    with otel_capture.model_call(request, conversation_id="visit", tracer_provider=pipeline.provider):
        pipeline.span(FULL | {"session.id": "day"}, scope)
    (row,) = rows(pipeline)
    assert row.span.attributes["gen_ai.conversation.id"] == "visit"


def test_an_agents_conversation_does_not_replace_a_calls_session():
    pipeline = Pipeline()
    agent = {"gen_ai.operation.name": "invoke_agent", "gen_ai.conversation.id": "run"}
    with start(pipeline, FRAMEWORK, agent, current=True):
        pipeline.span(FULL, CLIENT)
        pipeline.span(FULL | {"session.id": "day"}, CLIENT)
    assert [row.span.attributes.get("gen_ai.conversation.id") for row in rows(pipeline)] == ["run", None]
