"""The data sets that lie beside a checkout: recorded traffic, and cases with their expected lineage."""

import random
from collections import Counter

import pytest

from otel_capture.calls.dialects import read_entries, read_items, read_reply
from otel_capture.calls.digests.layout import encode, forgive
from tests.tracing import Pipeline, shared_data


@pytest.mark.parametrize("name", ["lineage-cases.jsonl", "rolling-elision.jsonl"])
def test_every_case_gives_its_expected_attributes(name):
    for case in shared_data(name):
        pipeline = Pipeline()
        rows = [pipeline.replay(call) for call in case["calls"]]
        numbers = {row.id: number for number, row in enumerate(rows)}
        for call, row in zip(case["calls"], rows, strict=True):
            found = {key: row.get(f"lineage.{key}") for key in call["expect"]}
            assert found | {"parent": numbers.get(row.parent)} == call["expect"], case["name"]


def recorded_calls():
    """Each call with its row, and the calls that it extends with theirs."""
    for conversation in shared_data("recorded-calls.jsonl"):
        pipeline = Pipeline()
        with pipeline.trace():
            calls = [(call, pipeline.replay(call)) for call in conversation["calls"]]
        yield from ((call, row, [calls[n] for n in call["extends"]]) for call, row in calls)


def only_appended_to(parent, child):
    """Whether the child is the parent, its reply as it was, and then no other model turn."""

    def fields(items):
        return [(item.role, list(map(encode, forgive(item)))) for item in items]

    sent = fields(read_items(child["request"]))
    choices = read_reply(parent["response"])[0].choices
    return any(
        sent[: len(known)] == known and all(role != "assistant" for role, _ in sent[len(known) :])
        for known in (fields(read_entries(entries, [*read_items(parent["request"])])) for entries in choices)
    )


def test_recorded_calls_are_read_and_join_unless_the_harness_changed_something():
    joined = Counter()
    for call, row, earlier in recorded_calls():
        assert row["status"] == "ok"
        if earlier:
            joins = any(row.joins(parent_row) for _, parent_row in earlier)
            assert joins or not any(only_appended_to(parent, call) for parent, _ in earlier)
            joined.update([("all", joins), (call["api"], joins)])
    for group in ("all", "gemini"):
        assert joined[group, True] >= 0.85 * (joined[group, True] + joined[group, False]) > 0


def test_recorded_calls_link_to_the_call_that_they_extend():
    links = [(row.parent, [r.id for _, r in earlier]) for _, row, earlier in recorded_calls() if earlier]
    assert all(parent is None or parent in right for parent, right in links)
    assert sum(parent is not None for parent, _ in links) >= 0.98 * len(links) > 0


@pytest.mark.parametrize(("seed", "withheld"), [(None, 0), (0, 0), (1, 1 / 3), (2, 1 / 3), (3, 1 / 3)])
def test_interleaved_support_conversations_get_no_wrong_link(seed, withheld):
    rng, pipeline, calls = random.Random(seed or 0), Pipeline(), []
    for conversation in shared_data("support-conversations.jsonl"):
        messages, time, before = conversation["messages"], 0, None
        for index, message in enumerate(messages):
            if message["role"] == "assistant":
                time += 1 if seed is None else rng.random()  # in lockstep, or at random
                calls.append((time, messages[: index + 1], before))
                before = messages[: index + 1]
    made, linked = {}, []
    for _, (*request, reply), before in sorted(calls, key=lambda call: call[0]):
        if rng.random() >= withheld:
            row = pipeline.call(
                {"messages": request}, {"choices": [{"message": reply, "finish_reason": "stop"}]}
            )
            made[row.id] = [*request, reply]
            assert row.parent is None or made[row.parent] == before
            linked += [row.parent is not None] if before else []
    assert sum(linked) >= (0.5 if withheld else 0.99) * len(linked) > 0
