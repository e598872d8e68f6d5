import json
from itertools import permutations

import pytest
from opentelemetry.sdk.trace import ConcurrentMultiSpanProcessor, SpanLimits, TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor

import otel_capture
from otel_capture import assistant_fingerprint, conversation_digest
from otel_capture.calls.digests import incremental
from tests.conversations import CHAT, DIALECTS, GENAI, STORY, TOOLS, model, result, system, user
from tests.tracing import PROCESSORS, Pipeline, Row

ATTRIBUTES = GENAI.attributes(STORY[:7], STORY[7], TOOLS)


def without_ids(say):
    return model(say.text, *(("", name, args) for _, name, args in say.calls))


@pytest.mark.parametrize("key", [None, "k"])
def test_the_digests_are_those_of_the_pure_functions(key):
    row = Pipeline(key=key or False).span(ATTRIBUTES)
    request = {"model": "m", **GENAI.request(STORY[:7], TOOLS)}
    render = otel_capture.render_options_digest(request, key=key)
    summary = otel_capture.summarize_replay(otel_capture.replay_context(request, render, key=key))
    expected = {
        "status": "ok",
        "fingerprint.version": 1,
        "fingerprint.conversation": conversation_digest(request, key=key),
        "fingerprint.assistant": assistant_fingerprint(request, key=key),
        "fingerprint.history": conversation_digest(CHAT.request(STORY[:6]), key=key),
        "fingerprint.next_assistant": assistant_fingerprint(CHAT.request(STORY[:8]), key=key),
        "fingerprint.next_history": conversation_digest(
            CHAT.request([*STORY[:7], without_ids(STORY[7])]), key=key
        ),
        "replay.item_count": 7,
        "replay.source_digest": summary.source_digest,
        "replay.empty_tool_content_digest": summary.empty_tool_content_digest,
        "replay.render_digest": render,
    }
    assert {name: row[name] for name in expected} == expected
    assert ("fingerprint.key_id" in row) == bool(key)


def test_with_a_key_no_digest_is_the_unkeyed_one():
    unkeyed, keyed = Pipeline(key=False).span(ATTRIBUTES), Pipeline(key="k").span(ATTRIBUTES)
    digests = [value for value in unkeyed.values() if isinstance(value, str) and len(value) == 64]
    assert len(digests) == 11 and not set(digests) & set(keyed.values())


@pytest.mark.parametrize("dialect", DIALECTS)
def test_counts(dialect):
    call = ("f", {"a": 1})
    says = [
        system("12345"),
        user("123", b"png"),
        model("12", ("c1", *call), reasoning="1234"),
        result("c1", {"r": 1}),
    ]
    writer = DIALECTS[dialect]
    row = Pipeline().call(writer.request(says, TOOLS), writer.reply(model("1", ("c2", *call))))
    counts = {name.removeprefix("count."): value for name, value in row.items() if name.startswith("count.")}
    assert counts.pop("sealed_turns", 0) == (dialect in ("anthropic", "gemini"))
    assert counts.pop("tool_definition_chars") == sum(int(e.split("=")[1]) for e in row["tools.definitions"])
    assert counts == {
        "input_items": 4,
        "model_turns": 1,
        "tool_calls": 1,
        "tool_results": 1,
        "media": 1,
        "tool_definitions": 2,
        "input_chars": 5 + 3 + (2 + 7 + 4) + 7,
        "instruction_chars": 5,
        "tool_result_chars": 7,
        "reasoning_chars": 4,
        "model_chars": 2 + 7,
        "largest_item_chars": 2 + 7 + 4,
        "repeated_chars": 0,
        "output_chars": 1 + 7,
        "output_tool_calls": 1,
        "tool_call_streak": 2,
        "tool_cycle_turns": 2,
        "removed_fields": 0,
    }


def test_a_streak_counts_turns_in_a_row_with_the_same_calls():
    pipeline, says, streaks = Pipeline(), [user("go")], []
    for number, argument in enumerate([1, 1, 1, 2, None, 2]):
        reply = model("", (f"c{number}", "f", {"a": argument})) if argument else model("thinking")
        streaks.append(pipeline.call(CHAT.request(says), CHAT.reply(reply))["count.tool_call_streak"])
        says += [reply, result(f"c{number}", {})]
    assert streaks == [1, 2, 3, 1, 0, 1]


def test_what_is_not_there_has_no_attribute():
    row = Pipeline().span(GENAI.attributes([user("a")], model("", ("", "f", {}))))
    assert "fingerprint.next_history" in row
    absent = {"fingerprint.assistant", "fingerprint.history", "fingerprint.next_assistant"}
    assert not row.keys() & {
        *absent,
        "replay.instructions_digest",
        "replay.tools_digest",
        "count.tool_definitions",
    }


def test_instruction_and_tool_digests_group_calls():
    pipeline = Pipeline()
    rows = [
        pipeline.span(GENAI.attributes([system(prompt), user(question)], tools=tools))
        for prompt, question, tools in (("a", "1", TOOLS), ("a", "2", TOOLS[:1]), ("b", "3", TOOLS))
    ]
    instructions, tools = (
        [row[f"replay.{name}_digest"] for row in rows] for name in ("instructions", "tools")
    )
    assert instructions[0] == instructions[1] != instructions[2]
    assert tools[0] == tools[2] != tools[1]


def test_an_unknown_item_gives_fingerprints_only():
    messages = [{"role": "user", "content": "a"}, {"type": "from_the_future"}]
    row = Pipeline(key=False).call({"input": messages}, None)
    assert (row["status"], row["lineage.status"]) == ("unsupported", "unknown")
    assert row["fingerprint.conversation"] == conversation_digest(messages)
    assert not row.keys() & {"replay.source_digest", "count.input_items"}


def conversation_through(pipeline):
    pipeline.span(GENAI.attributes(STORY[:5], STORY[5], TOOLS))
    row = pipeline.span(
        ATTRIBUTES | {"gen_ai.prompt.variable.city": "Lisbon"}, events=[("note", {"a": "Lisbon"})]
    )
    varying = ("_seconds", "parent_span_id", "parent_trace_id", "process_id", "call_number")
    return {k: v for k, v in row.span.attributes.items() if not k.endswith(varying)}, len(row.span.links)


def test_any_order_gives_the_same_span_and_the_same_ring(ring_on):
    expected = conversation_through(Pipeline())
    assert expected[0]["otel_capture.lineage.status"] == "continued"
    for order in list(permutations(PROCESSORS))[::7]:
        pipeline = Pipeline([processor() for processor in order])
        assert conversation_through(pipeline) == expected
        (entry,) = otel_capture.get_exchanges(f"{pipeline.last().span.context.trace_id:032x}")
        assert "Cascais" in entry["prompt"]


def test_so_does_running_all_at_once():
    pipeline = Pipeline()
    expected = conversation_through(pipeline)
    for _ in range(20):
        pipeline.provider = TracerProvider(
            active_span_processor=ConcurrentMultiSpanProcessor(5), shutdown_on_exit=False
        )
        pipeline.provider.add_span_processor(SimpleSpanProcessor(pipeline.exporter))
        otel_capture.install(pipeline.provider)
        assert conversation_through(pipeline) == expected


@pytest.mark.parametrize(
    ("processor", "group"),
    list(zip(PROCESSORS, ["fingerprint", "replay", "lineage", "count", "status", "cache"], strict=True)),
)
def test_each_works_alone(processor, group):
    row, together = Pipeline([processor()]).span(ATTRIBUTES), Pipeline().span(ATTRIBUTES)
    lists = {
        "lineage": ("tools.definitions",),
        "count": ("tools.called", "tools.results"),
        "cache": ("cost",),
    }.get(group, ())
    own = (group, "status", "source", *lists)
    assert row == {name: value for name, value in together.items() if name.startswith(own)}
    assert ("gen_ai.input.messages" in row.span.attributes) == (group != "count")


def test_a_span_is_read_once(monkeypatch):
    requests, real = [], incremental.history
    monkeypatch.setattr(incremental, "history", lambda *given: requests.append(given) or real(*given))
    Pipeline().span(ATTRIBUTES)
    assert len(requests) == 1


def test_our_attributes_survive_the_sdks_limits():
    limits = SpanLimits(max_span_attributes=4, max_span_attribute_length=20, max_links=0)
    pipeline = Pipeline(limits=limits, key=False)
    pipeline.call(CHAT.request(STORY[:2]), CHAT.reply(STORY[2]))
    row = pipeline.call(CHAT.request(STORY[:5]), None)
    assert row["fingerprint.conversation"] == conversation_digest(CHAT.request(STORY[:5]))
    assert row["lineage.status"] == "continued"


def test_behind_a_wrapper_that_hides_the_ending_hook_they_work_at_on_end():
    class Wrapper(SimpleSpanProcessor):
        def on_end(self, span):
            for processor in inner:
                processor.on_end(span)
            super().on_end(span)

    pipeline, inner = Pipeline([]), [processor() for processor in PROCESSORS]
    provider = TracerProvider(shutdown_on_exit=False)
    provider.add_span_processor(Wrapper(pipeline.exporter))
    provider.get_tracer("any").start_span("chat", attributes=ATTRIBUTES).end()
    (span,) = pipeline.exporter.get_finished_spans()
    assert Row(span) == Pipeline().span(ATTRIBUTES)
    assert "Lisbon" not in json.dumps(dict(span.attributes))
