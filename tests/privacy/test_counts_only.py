import gc
import json
import sys

import pytest
from opentelemetry.trace import Link, SpanContext, StatusCode

import otel_capture
from otel_capture.privacy import scrub
from otel_capture.processors import fields, span_state
from otel_capture.processors import pipeline as steps
from tests.conversations import CHAT, GENAI, model, user
from tests.tracing import Pipeline

KEPT = {
    "gen_ai.operation.name": "execute_tool",
    "gen_ai.tool.name": "forecast",
    "gen_ai.response.finish_reasons": ("stop",),
    "gen_ai.usage.input_tokens": 7,
    "gen_ai.request.temperature": 0.5,
    "session.id": "s",
    "error.type": "ValueError",
    "retried": True,
}
REMOVED = {
    "gen_ai.tool.call.arguments": "SECRET",
    "gen_ai.request.stop_sequences": ("SECRET",),
    "a.key.of.the.future": "SECRET",
    "otel_capture.note": "SECRET",
    "embedding.vector": (0.1, 0.2),
    "metadata.account": 4321,
    "gen_ai.prompt.variable.pin": 1234,
    "gen_ai.tool.call.arguments.salary": 5678,
}


def foreign(span):
    return {
        key: value for key, value in span.attributes.items() if key != "otel_capture.count.removed_fields"
    }


def test_only_what_is_listed_stays():
    row = Pipeline().span(KEPT | REMOVED)
    assert foreign(row.span) == KEPT
    assert row == {"count.removed_fields": len(REMOVED)}


@pytest.mark.parametrize("value", [b"SECRET", (0.1, 0.2), {"note": "SECRET"}, (("SECRET",),)])
def test_under_a_kept_key_only_names_and_single_numbers_stay(value):
    assert scrub.Scrubber([]).scrub({"gen_ai.tool.name": value}) == ({}, 1)


@pytest.mark.parametrize(
    "key",
    [
        "gen_ai.completion.0.pin",
        "gen_ai.tool.call.result.pin",
        "input.pin",
        "langfuse.trace.metadata.pin",
        "llm.prompt_template.variables.pin",
        "output.pin",
        "retrieval.documents.0.document.metadata.pin",
        "tool.parameters.pin",
        "traceloop.association.properties.pin",
    ],
)
def test_a_number_that_is_flattened_content_goes(key):
    assert foreign(Pipeline().span({"llm.x": 1, key: 1234}).span) == {"llm.x": 1}


def test_events_links_and_the_status_description_lose_their_text():
    pipeline = Pipeline()
    link = Link(SpanContext(1, 2, False), {"why": "SECRET", "rank": 1})
    with (
        pytest.raises(ValueError),
        pipeline.tracer.start_as_current_span("tool", attributes=KEPT, links=[link]) as s,
    ):
        s.add_event("The user said SECRET", {"text": "SECRET", "chunk": 3})
        raise ValueError("SECRET")
    span = pipeline.last().span
    assert "SECRET" not in span.to_json()
    assert [(e.name, dict(e.attributes)) for e in span.events] == [
        ("event", {"chunk": 3}),
        ("exception", {"exception.type": "ValueError"}),
    ]
    assert [(link.context.span_id, dict(link.attributes)) for link in span.links] == [(2, {"rank": 1})]
    assert span.status.status_code is StatusCode.ERROR


@pytest.mark.parametrize(
    "marked",
    [
        {"attributes": {"text": "SECRET"}, "scope": "openinference.instrumentation.new"},
        {"attributes": {"text": "SECRET", "llm.anything": 1}},
        {"attributes": {}, "events": [("gen_ai.user.message", {"content": "SECRET"})]},
        {"attributes": {}, "events": [("note", {"gen_ai.prompt": "SECRET"})]},
    ],
)
def test_a_scope_or_a_prefix_is_enough(marked):
    assert "SECRET" not in Pipeline().span(**marked).span.to_json()


def test_the_applications_own_spans_are_untouched_unless_asked():
    attributes, events = {"order": "SECRET", "session.id": "s"}, [("paid by SECRET", {"card": "SECRET"})]
    span = Pipeline().span(attributes, events=events).span
    assert dict(span.attributes) == attributes
    assert [(event.name, dict(event.attributes)) for event in span.events] == events
    assert "SECRET" not in Pipeline(every_span=True).span(attributes, events=events).span.to_json()


def test_a_scope_that_has_only_made_ordinary_spans_gets_no_pass():
    pipeline, strict = Pipeline(), Pipeline(every_span=True)
    for _ in range(2):
        assert dict(pipeline.span({"text": "a"}).span.attributes) == {"text": "a"}
        assert "text" not in strict.span({"text": "a"}).span.attributes
    assert "text" not in pipeline.span({"text": "a", "llm.x": 1}).span.attributes
    assert "text" not in pipeline.span({"text": "a"}, events=[("gen_ai.choice", {})]).span.attributes


def test_keep_takes_globs():
    span = Pipeline(keep=["app.*", "tier"]).span({"llm.x": "a", "app.x": "b", "tier": "c", "tiers": "d"}).span
    assert foreign(span) == {"app.x": "b", "tier": "c"}


def test_usage_as_json_keeps_its_numbers():
    usage = {"input": 7, "note": "SECRET", "details": {"cached": 2, "the SECRET": 1}, "vector": [1]}
    key = "langfuse.observation.usage_details"
    assert json.loads(Pipeline().span({key: json.dumps(usage)}).span.attributes[key]) == {
        "input": 7,
        "details": {"cached": 2},
    }
    assert key not in Pipeline().span({key: "SECRET"}).span.attributes


@pytest.mark.parametrize(
    ("owner", "name"),
    [
        (span_state, "is_genai_span"),
        (steps, "view_of"),
        (fields, "lineage"),
        (scrub.Scrubber, "scrub"),
    ],
)
def test_a_fault_of_our_own_neither_raises_nor_leaks(owner, name, monkeypatch, caplog):
    def fail(*_):
        raise RuntimeError("SECRET")

    pipeline = Pipeline()
    monkeypatch.setattr(owner, name, fail)
    row = pipeline.span(GENAI.attributes([user("SECRET")]), events=[("e", {"a": "SECRET"})])
    assert row["status"] == ("ok" if name == "is_genai_span" else "error")
    assert "SECRET" not in row.span.to_json() + caplog.text


def test_with_the_ring_off_nothing_holds_the_text_of_an_ended_span():
    def reachable_text():
        gc.collect()
        seen, found = set(), 0
        pending = [vars(m) for name, m in sys.modules.items() if name.startswith("otel_capture")] + [
            pipeline,
            spans,
        ]
        while pending:
            value = pending.pop()
            if id(value) not in seen and type(value).__name__ not in (
                "module",
                "function",
                "type",
                "frame",
                "Logger",
            ):
                seen.add(id(value))
                found += isinstance(value, (str, bytes)) and "TERCES"[::-1] * 2 in str(value)
                pending += gc.get_referents(value)
        return found

    pipeline, text = Pipeline(), "TERCES"[::-1] * 2 + str(id(object()))
    says, reply = [user(text), model(text)], model(text, ("c", "f", {"a": text}))
    spans = [pipeline.tracer.start_span("chat", attributes=GENAI.attributes(says, reply))]
    with otel_capture.model_call(CHAT.request(says), tracer_provider=pipeline.provider) as call:
        call.set_response(CHAT.reply(reply))
    spans.append(call.span)
    assert reachable_text() > 0
    spans[0].end()
    assert reachable_text() == 0


def test_an_event_without_attributes_has_what_it_has_without_us():
    with_us, without = (p.span(KEPT, events=[("tick", None)]).span for p in (Pipeline(), Pipeline([])))
    assert with_us.events[0].attributes == without.events[0].attributes == {}
