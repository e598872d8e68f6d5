"""The report on spans from the real processors, written by the real OTLP encoder."""

import json
import random
import subprocess
import sys
from contextlib import ExitStack

import pytest
from google.protobuf.json_format import MessageToJson
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans

from tests.tracing import ROOT, Pipeline, shared_data

INSTRUCTIONS = {"role": "system", "content": "You book flights."}


def exported(*pipelines):
    return "\n".join(
        MessageToJson(encode_spans(each.exporter.get_finished_spans()), indent=None) for each in pipelines
    )


def serve(pipeline, messages, reply, conversation_id=None, **request):
    usage = {"prompt_tokens": 100 * len(messages), "completion_tokens": 10}
    response = {"object": "chat.completion", "choices": [{"message": reply}], "usage": usage}
    return pipeline.call({"model": "gpt-4o", "messages": messages, **request}, response, conversation_id)


def turn(number):
    """The request and the reply of one call in a conversation that only grows."""
    roles = ("user", "assistant") * (number + 1)
    *messages, reply = ({"role": role, "content": f"message {at}"} for at, role in enumerate(roles))
    return [INSTRUCTIONS, *messages], reply


def by_span(result):
    return {call["span_id"]: call for call in result.calls}


SERVE_EVERY_THIRD = """
import sys
from tests.report.test_real_spans import Pipeline, exported, serve, turn

pipeline = Pipeline()
for number in sys.stdin:
    print(serve(pipeline, *turn(int(number)), sys.argv[1] or None).id, flush=True)
print(exported(pipeline))
"""


@pytest.mark.parametrize("conversation_id", ["", "trip-7"])
def test_a_conversation_served_in_turn_by_three_processes_is_linked_whole(report, conversation_id):
    command = [sys.executable, "-c", SERVE_EVERY_THIRD, conversation_id]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with ExitStack() as stack:
        processes = [stack.enter_context(subprocess.Popen(command, cwd=ROOT, **pipes)) for _ in range(3)]
        ids = []
        for number, process in enumerate(processes * 3):
            print(number, file=process.stdin, flush=True)
            ids.append(process.stdout.readline().strip())
        spans = "".join(process.communicate()[0] for process in processes)
    (conversation,) = report(spans, "--json").json["conversations"]
    calls = conversation["calls"]
    assert [(call["span_id"], call["parent_span_id"]) for call in calls] == list(
        zip(ids, [None, *ids], strict=False)
    )
    assert {(call["status"], call["link"], call["echo"]) for call in calls[1:]} == {
        ("continued", "joined", None)
    }


def test_a_change_of_model_is_blamed_on_the_call_that_made_it(report):
    one, other = Pipeline(), Pipeline()
    serve(one, *turn(0), "c")
    serve(other, *turn(1), "c", model="o3")
    last = serve(one, *turn(2), "c", model="o3")
    assert last["lineage.change"] == "model_changed"  # against the only call that its process saw
    calls = report(exported(one, other), "--json").calls
    assert [(call["changes"], call["lost_tokens"]) for call in calls] == [
        ([], None),
        (["model_changed"], 200),
        ([], None),
    ]


def test_a_clock_in_the_instructions_fails_the_guard_across_processes(report):
    pipelines = Pipeline(), Pipeline(), Pipeline()
    for number in range(6):
        (_, *messages), reply = turn(number)
        serve(
            pipelines[number % 3],
            [{"role": "system", "content": f"It is 12:0{number}."}, *messages],
            reply,
            "c",
        )
    result = report(exported(*pipelines), "--json", "--fail-on", "instructions_changed")
    assert (result.status, result.err) == (1, "otel-capture: --fail-on: instructions_changed in 5 calls\n")
    assert [call["parent_span_id"] for call in result.calls[1:]] == [
        call["span_id"] for call in result.calls[:-1]
    ]


@pytest.mark.parametrize("data", ["lineage-cases.jsonl", "rolling-elision.jsonl", "recorded-calls.jsonl"])
def test_the_report_of_one_process_says_what_that_process_said(report, data):
    for case in shared_data(data):
        pipeline = Pipeline()
        rows = [pipeline.replay(call) for call in case["calls"]]
        calls = by_span(report(exported(pipeline), "--json"))
        for row in rows:
            call = calls[row.id]
            assert (call["status"], call["parent_span_id"], tuple(call["changes"]), call["lost_tokens"]) == (
                row["lineage.status"],
                row.parent,
                row.get("lineage.changes", ()),
                row.get("lineage.lost_tokens"),
            ), case["name"]


def support_calls(rng):
    """(conversation, its messages up to a reply), with the conversations interleaved at random."""
    conversations = {each["name"]: each["messages"] for each in shared_data("support-conversations.jsonl")}
    replies = {
        name: [at for at, message in enumerate(messages) if message["role"] == "assistant"]
        for name, messages in conversations.items()
    }
    order = [name for name, places in replies.items() for _ in places]
    rng.shuffle(order)
    return [(name, conversations[name][: replies[name].pop(0) + 1]) for name in order]


@pytest.mark.parametrize("with_ids", [False, True])
def test_real_conversations_spread_over_four_processes_get_no_wrong_link(report, with_ids):
    rng = random.Random(0)
    pipelines = [Pipeline() for _ in range(4)]
    exchanges, true_parents, latest = {}, {}, {}
    for name, messages in support_calls(rng):
        span = serve(rng.choice(pipelines), messages[:-1], messages[-1], name if with_ids else None).id
        exchanges[span] = json.dumps(messages)
        true_parents[span], latest[name] = latest.get(name), span
    calls = by_span(report(exported(*pipelines), "--json"))
    linked = {span: call["parent_span_id"] for span, call in calls.items() if call["parent_span_id"]}
    # A call with the very same request and reply is as good as the true parent.
    assert [
        span for span, parent in linked.items() if exchanges[parent] != exchanges.get(true_parents[span])
    ] == []
    assert not any(call["changes"] for call in calls.values())
    unlinked = [call["status"] for span, call in calls.items() if true_parents[span] and span not in linked]
    assert set(unlinked) <= {"ambiguous"}
    assert len(unlinked) <= (0 if with_ids else len(calls) // 50)
