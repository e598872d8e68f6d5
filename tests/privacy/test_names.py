import pytest
from opentelemetry.trace import SpanKind

from tests.tracing import Pipeline

PROSE = "SECRET words " * 800
CREW = "openinference.instrumentation.crewai._event_listener"


@pytest.mark.parametrize(
    ("text", "stays"),
    [
        ("a " * 32, True),
        ("a " * 32 + "a", False),
        ("é" * 64, True),
        ("é" * 65, False),
        ("a" * 1024, True),
        ("a" * 1025, False),
        ("a\tb", True),
        *((f"a{line_break}", False) for line_break in "\n\r\x85\u2028"),
    ],
)
def test_a_string_or_key_stays_only_if_it_is_shaped_like_a_name(text, stays):
    fields = {"gen_ai.tool.name": text, "gen_ai.response.finish_reasons": ("stop", text), text: 1}
    span = Pipeline().span(fields, events=[("note", fields)]).span
    for holder in (span, span.events[0]):
        assert holder.attributes.keys() & fields.keys() == (fields.keys() if stays else set())


def test_prose_does_not_pass_as_a_list_of_its_words():
    assert "SECRET" not in Pipeline().span({"gen_ai.response.finish_reasons": PROSE.split()}).span.to_json()


def test_what_the_user_keeps_may_be_long():
    assert Pipeline(keep="note").span({"llm.x": 1, "note": PROSE}).span.attributes["note"] == PROSE


def exported_name(name, fields, scope="openinference.x"):
    pipeline = Pipeline(every_span=True)
    pipeline.provider.get_tracer(scope).start_span(name, kind=SpanKind.CLIENT, attributes=fields).end()
    return pipeline.last().span.name


@pytest.mark.parametrize(
    ("name", "fields"),
    [
        ("execute_tool " + "a " * 32, {"gen_ai.operation.name": "execute_tool"}),
        ("chat arn:aws:bedrock:" + "a" * 100, {"gen_ai.operation.name": "chat"}),
        ("GET /" + "orders/{id}/" * 9, {"http.method": "GET"}),
        ("resources/list", {"mcp.method.name": "resources/list"}),
        ("Planner.execute", {}),
    ],
)
def test_a_span_keeps_a_name_with_its_operation_on_top(name, fields):
    assert exported_name(name, fields) == name


@pytest.mark.parametrize(
    ("name", "fields", "scope", "expected"),
    [
        (PROSE, {"gen_ai.operation.name": "chat"}, "any", "chat"),
        (PROSE, {"gen_ai.operation.name": PROSE}, "any", "client"),
        ("chat " + "a " * 33, {"gen_ai.operation.name": "chat"}, "any", "chat"),
        ("one\ntwo", {"openinference.span.kind": "CHAIN"}, "any", "CHAIN"),
        ("Clerk.Find SECRET.execute", {"openinference.span.kind": "AGENT"}, CREW, "AGENT"),
        ("Find SECRET.task", {"traceloop.span.kind": "task"}, "opentelemetry.instrumentation.crewai", "task"),
        ("resources/read file:SECRET", {"mcp.method.name": "resources/read"}, "any", "resources/read"),
        ("delegate notes:/SECRET", {}, "fastmcp", "client"),
        ("scrape https://shop/SECRET", {}, "any", "client"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_any_other_becomes_its_operation_or_kind(name, fields, scope, expected):
    assert exported_name(name, fields, scope) == expected


def test_a_span_that_is_not_filtered_keeps_any_name():
    pipeline = Pipeline()
    pipeline.tracer.start_span(PROSE).end()
    assert pipeline.last().span.name == PROSE
