"""Each kind of rewrite, in every dialect, with no conversation id and each call in its own trace."""

import json
from dataclasses import replace

import pytest

import otel_capture
from tests.conversations import CHAT, DIALECTS, PNG, STORY, TOOLS, model, result, system, tool, user
from tests.tracing import Pipeline

PARENT, REPLY, NEXT = STORY[:9], STORY[9], STORY[10]


def edit(index, **fields):
    return [replace(say, **fields) if n == index else say for n, say in enumerate(PARENT)]


SWAPPED_KEYS = tuple((id, name, dict(reversed(args.items()))) for id, name, args in STORY[2].calls)
REWRITES = {
    "a clock": (edit(0, text="It is noon."), ("instructions_changed",), 0),
    "instructions dropped": (PARENT[1:], ("instructions_changed",), 0),
    "a result trimmed": (edit(4, payload={"trimmed": True}), ("item_edited",), 4),
    "an image removed": (edit(1, image=b""), ("media_removed",), 1),
    "reasoning dropped": (edit(2, reasoning=""), ("reasoning_dropped",), 2),
    "reasoning replaced": (edit(2, reasoning="Other."), ("item_edited",), 2),
    "keys reordered": (edit(2, calls=SWAPPED_KEYS), ("reserialized",), 2),
    "white space": (edit(5, text=STORY[5].text + "\n"), ("reserialized",), 5),
    "a sliding window": (PARENT[:2] + PARENT[5:], ("items_removed",), 2),
    "memory inserted": ([PARENT[0], user("They like fish."), *PARENT[1:]], ("items_inserted",), 1),
    "a summary": ([PARENT[0], user("So far: Friday, Cascais."), *PARENT[5:]], ("compacted",), 1),
    "results swapped": ([*PARENT[:3], PARENT[4], PARENT[3], *PARENT[5:]], ("items_reordered",), 3),
    "several at once": (
        [system("Other."), *edit(8, payload={})[1:2], *edit(8, payload={})[5:]],
        ("instructions_changed", "items_removed", "item_edited"),
        0,
    ),
}


def pair(
    dialect, history, tools=TOOLS, returned=REPLY, pipeline=None, conversation=None, model_name="m", **options
):
    pipeline, writer = pipeline or Pipeline(), DIALECTS[dialect]
    parent = pipeline.call(writer.request(PARENT, TOOLS), writer.reply(REPLY), conversation, "m")
    request = writer.request([*history, returned, NEXT], tools) | options
    child = pipeline.call(request, None, conversation, model_name)
    assert child.parent == parent.id
    return parent, child


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("rewrite", REWRITES)
def test_a_rewrite_is_named_and_placed(rewrite, dialect):
    history, changes, index = REWRITES[rewrite]
    _, child = pair(dialect, history)
    assert (child["lineage.status"], child["lineage.changes"]) == ("rewritten", changes)
    assert (child["lineage.change"], child["lineage.change_index"]) == (changes[0], index)
    assert (child["lineage.change_role"], child["lineage.echo"]) == (PARENT[index].role, "exact")
    intact = Pipeline().call(DIALECTS[dialect].request(PARENT[:index]), None)
    assert child["lineage.reused_chars"] == intact["count.input_chars"]


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize(
    ("change", "arguments"),
    [
        ("model_changed", {"model_name": "n"}),
        ("tools_reordered", {"tools": TOOLS[::-1]}),
        ("tools_changed", {"tools": TOOLS[:1]}),
        ("tools_changed", {"tools": [TOOLS[0], tool("book_table", seats={})]}),
        ("reserialized", {"tools": [(name, dict(reversed(schema.items()))) for name, schema in TOOLS]}),
        ("options_changed", {"reasoning_effort": "high"}),
    ],
)
def test_a_change_ahead_of_the_items_loses_the_whole_prefix(change, arguments, dialect):
    _, child = pair(dialect, PARENT, **arguments)
    assert (child["lineage.changes"], child["lineage.reused_chars"]) == ((change,), 0)
    assert child.get("lineage.lost_tokens") == (
        None if dialect == "genai" else 1000
    )  # its reply has no usage
    assert "lineage.change_index" not in child


@pytest.mark.parametrize("dialect", DIALECTS)
def test_an_append_loses_nothing_and_is_linked(dialect):
    parent, child = pair(dialect, PARENT, temperature=0)
    assert {name: value for name, value in child.items() if name.startswith("lineage.")} == {
        "lineage.status": "continued",
        "lineage.parent_span_id": parent.id,
        "lineage.parent_trace_id": f"{parent.span.context.trace_id:032x}",
        "lineage.idle_seconds": (child.span.start_time - parent.span.end_time) / 1e9,
        "lineage.echo": "exact",
        "lineage.reused_chars": parent["count.input_chars"],
        "lineage.lost_tokens": 0,
    }
    (link,) = child.span.links
    assert (link.context.trace_id, link.context.span_id) == (parent.span.context.trace_id, int(parent.id, 16))


def test_a_moved_cache_marker_and_an_appended_system_message_are_no_change():
    pipeline, writer = Pipeline(), DIALECTS["anthropic"]
    for says in (STORY[:2], STORY[:5], [*STORY[:7], system("Be quick.")]):
        request = writer.request(says, TOOLS)
        request["messages"][-1]["content"][-1]["cache_control"] = {"type": "ephemeral"}
        request["tools"][len(says) % 2]["cache_control"] = {"type": "ephemeral"}
        row = pipeline.call(request, writer.reply(STORY[len(says)]))
    assert (row["lineage.status"], row["lineage.depth"]) == ("continued", 2)


def test_a_screenshot_in_a_tool_result_replaced_by_a_marker():
    pipeline, writer = Pipeline(), DIALECTS["anthropic"]
    first, second = writer.request(PARENT), writer.request([*PARENT, REPLY, NEXT])
    first["messages"][2]["content"][0]["content"] += writer.blocks(user("", PNG))
    second["messages"][2]["content"][0]["content"] += writer.blocks(user("[image removed]"))
    pipeline.call(first, writer.reply(REPLY))
    row = pipeline.call(second, None)
    assert (row["lineage.changes"], row["lineage.change_index"]) == (("media_removed",), 3)


CALLING = model("", ("c9", "forecast", {"a": 1}))


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize(
    ("reply", "returned", "echo"),
    [
        (model("", ("", "forecast", {"a": 1})), CALLING, "exact"),
        (replace(CALLING, reasoning="Hm."), CALLING, "reasoning_dropped"),
        (model("<think>Hm.</think>\nYes."), model("Yes."), "reasoning_dropped"),
        (model("Yes.\n"), model("Yes."), "altered"),
        (model("Yes."), model("No."), "altered"),
        (CALLING, model("", ("other", "forecast", {"a": 1})), "altered"),
        (None, CALLING, "unverified"),
    ],
)
def test_echo(reply, returned, echo, dialect):
    pipeline, writer = Pipeline(), DIALECTS[dialect]
    parent = pipeline.call(writer.request(PARENT), reply and writer.reply(reply), "c")
    child = pipeline.call(writer.request([*PARENT, returned, NEXT]), None, "c")
    assert (child["lineage.status"], child.parent, child["lineage.echo"]) == ("continued", parent.id, echo)


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_reply_that_comes_back_with_its_keys_sorted_is_reserialized(dialect):
    pipeline, writer = Pipeline(), DIALECTS[dialect]
    pipeline.call(writer.request(STORY[:2]), writer.reply(STORY[2]))
    row = pipeline.call(writer.request(edit(2, calls=SWAPPED_KEYS)[:5]), None)
    assert (row["lineage.status"], row["lineage.echo"]) == ("continued", "reserialized")


@pytest.mark.parametrize(
    ("sent", "returned", "echo"),
    [
        ('{"b": 1, "a": 2}', '{"b":1,"a":2}', "exact"),
        ('{"b": 1, "a": 2}', {"b": 1, "a": 2}, "exact"),
        ('{"b": 1, "a": 2}', {"a": 2, "b": 1}, "unverified"),
        ({"b": 1, "a": 2}, {"a": 2, "b": 1}, "reserialized"),
    ],
)
def test_what_an_instrumentation_may_have_done_to_arguments_is_not_blamed_on_the_agent(sent, returned, echo):
    def turn(arguments):
        return {
            "role": "assistant",
            "parts": [{"type": "tool_call", "id": "c", "name": "f", "arguments": arguments}],
        }

    pipeline, task = Pipeline(), {"role": "user", "parts": [{"type": "text", "content": "Go."}]}
    for request, reply in (([task], turn(sent)), ([task, turn(returned), task], turn({}))):
        messages = {"input": request, "output": [reply | {"finish_reason": "stop"}]}
        fields = {f"gen_ai.{side}.messages": json.dumps(value) for side, value in messages.items()}
        row = pipeline.span({"gen_ai.operation.name": "chat", **fields})
    assert row["lineage.echo"] == echo


def test_other_spacing_is_reserialized_where_we_were_given_the_bodies():
    pipeline, request = Pipeline(), CHAT.request([*PARENT, CALLING, result("c9", {})])
    request["messages"][-2]["tool_calls"][0]["function"]["arguments"] = '{ "a":1 }'
    pipeline.call(CHAT.request(PARENT), CHAT.reply(CALLING))
    assert pipeline.call(request, None)["lineage.echo"] == "reserialized"


def test_an_option_spelled_out_with_its_default_is_no_change_though_the_digest_differs():
    parent, child = pair("chat", PARENT, tool_choice="auto", parallel_tool_calls=True)
    assert child["lineage.status"] == "continued"
    assert child["replay.render_digest"] != parent["replay.render_digest"]


def test_null_that_comes_back_empty_is_an_exact_echo():
    pipeline, request = Pipeline(), CHAT.request([*PARENT, CALLING, result("c9", {})])
    request["messages"][-2]["content"] = ""
    pipeline.call(CHAT.request(PARENT), CHAT.reply(CALLING))
    assert pipeline.call(request, None)["lineage.echo"] == "exact"


def test_lost_tokens_rest_on_what_earlier_calls_measured():
    pipeline = Pipeline()
    for length, tokens in ((2, 900), (5, 950), (7, 990), (9, 1000)):
        pipeline.call(CHAT.request(STORY[:length]), CHAT.reply(STORY[length], tokens))
    at_a_measured_end = pipeline.call(CHAT.request([*edit(5, text=f" {STORY[5].text}"), REPLY, NEXT]), None)
    between_two = pipeline.call(CHAT.request([*edit(4, payload={}), REPLY, NEXT]), None)
    assert at_a_measured_end["lineage.lost_tokens"] == 1000 - 950
    assert 1000 - 950 < between_two["lineage.lost_tokens"] < 1000 - 900


def test_explain_rewrite_shows_what_changed_while_both_calls_are_in_the_ring(ring_on, monkeypatch):
    def explained(history, **arguments):
        return otel_capture.explain_rewrite("c", pair("chat", history, conversation="c", **arguments)[1].id)

    assert explained(edit(0, text="You plan days out. It is noon.")) == (
        "instructions_changed\nitem 0 (system):\n"
        "- [system]\\nYou plan days out. Check the weather first.\n"
        "+ [system]\\nYou plan days out. It is noon."
    )
    assert explained(PARENT, model_name="n") == "model_changed\nmodel:\n- m\n+ n"
    assert explained(PARENT) is None

    child = pair("chat", edit(4, payload={}), conversation="c")[1]
    assert "sun" in otel_capture.explain_rewrite("c", child.id)
    assert otel_capture.explain_rewrite("another run", child.id) is None
    with monkeypatch.context() as patch:
        patch.delenv("OTEL_CAPTURE_DEBUG_EXCHANGES")
        assert otel_capture.explain_rewrite("c", child.id) is None
    monkeypatch.setattr("otel_capture.history.ring.store.MAX_ENTRIES", 1)
    assert explained(edit(4, payload={})) is None


@pytest.mark.parametrize("call_id", ["call_0", "call_1f3a9c07"])
@pytest.mark.parametrize("conversation", ["c", None])
def test_a_task_that_is_edited_right_after_a_first_tool_call(call_id, conversation):
    pipeline = Pipeline()
    function = {"name": "read_log", "arguments": '{"lines": 20}'}
    reply = {"role": "assistant", "tool_calls": [{"id": call_id, "type": "function", "function": function}]}
    request = {"messages": [{"role": "user", "content": "Why is it down? Steps left: 10"}]}
    parent = pipeline.call(request, {"choices": [{"message": reply, "finish_reason": "stop"}]}, conversation)
    edited = {"role": "user", "content": "Why is it down? Steps left: 9"}
    answer = {"role": "tool", "tool_call_id": call_id, "content": "No space left"}
    child = pipeline.call({"messages": [edited, reply, answer]}, None, conversation)
    if conversation:
        assert (child.parent, child["lineage.changes"]) == (parent.id, ("item_edited",))
    else:  # it may be a stranger with another task
        assert child["lineage.status"] == "unknown"
