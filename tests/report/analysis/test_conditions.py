"""The report shows problems other than rewrites, such as loops, and `--fail-on` can match them."""

import pytest

from otel_capture.history import cache
from tests.conversations import DIALECTS, model, result, user
from tests.report.crafted import call, document, lines, recorded, span_id
from tests.report.test_real_spans import exported
from tests.tracing import Pipeline

HEALTHY = {"count.tool_call_streak": 2, "count.tool_cycle_turns": 2, "cache.status": "hit"}
TROUBLES = [
    ("loop", {"count.tool_call_streak": 3}, {}),
    ("loop", {"count.tool_call_streak": 1, "count.tool_cycle_turns": 4}, {}),
    ("altered", {"lineage.echo": "altered"}, {}),
    ("reserialized", {"lineage.echo": "reserialized"}, {}),
    ("echo_reasoning_dropped", {"lineage.echo": "reasoning_dropped"}, {}),
    ("unverified", {"lineage.echo": "unverified"}, {}),
    ("failed", {}, {"error.type": "Timeout"}),
    *(
        (name, {"status": name}, {})
        for name in ("no_content", "incomplete", "unsupported", "too_large", "error")
    ),
]


def conversation(ours=None, others=None, calls=40):
    step = HEALTHY | recorded("a", echo="exact") | (ours or {})
    later = (call(f"b{number}", 1 + number, after="a", ours=step, others=others) for number in range(calls))
    return lines(document(call("a", ours=HEALTHY), *later))


@pytest.mark.parametrize(("name", "ours", "others"), TROUBLES)
def test_a_trouble_is_counted_once_and_fails_its_guard(report, name, ours, others):
    spans = conversation(ours, others)
    found = report(spans, "--json", "--fail-on", name)
    assert (found.status, found.err) == (1, f"otel-capture: --fail-on: {name} in 40 calls\n")
    assert found.json["troubles"] == [
        {"name": name, "calls": 40, "conversations": 1, "example": span_id("b0")}
    ]
    out = report(spans).out
    assert f"Also found: {name} in 40 calls." in out and len(out.splitlines()) < 35


def test_a_healthy_run_passes_all_those_guards(report):
    names = ",".join([*(name for name, *_ in TROUBLES), "miss", *cache.CAUSES])
    found = report(conversation(), "--json", "--fail-on", names)
    assert (found.status, found.json["troubles"]) == (0, [])


@pytest.mark.parametrize("cause", cache.CAUSES)
def test_a_miss_fails_by_that_name_and_by_its_cause(report, cause):
    spans = conversation({"cache.status": "miss", "cache.cause": cause, "cache.missed_tokens": 2000}, calls=1)
    found = report(spans, "--fail-on", f"miss,{cause}")
    assert (found.status, found.err) == (1, f"otel-capture: --fail-on: miss in 1 call, {cause} in 1 call\n")


def test_the_change_reasoning_dropped_does_not_match_the_echo(report):
    spans = conversation({"lineage.echo": "reasoning_dropped"})
    assert report(spans, "--json", "--fail-on", "reasoning_dropped").status == 0


def test_a_joined_call_is_unverified(report):
    spans = lines(document(call("a"), call("b", 1, after="a")))
    assert report(spans, "--json", "--fail-on", "unverified").status == 1


@pytest.mark.parametrize("name", ["miss", "expired", "loop"])
def test_a_guard_on_what_no_span_records_does_not_pass(report, name):
    found = report(lines(document(call("a"))), "--json", "--fail-on", f"rewritten,{name}")
    assert found.status == 2 and "cannot judge" in found.err


def test_a_real_cycle_of_two_tools_is_a_loop(report):
    pipeline, chat, history = Pipeline(), DIALECTS["chat"], [user("Find it.")]
    for turn in range(4):
        said = model("", (f"id{turn}", "search" if turn % 2 else "open", {"page": 1}))
        pipeline.call(chat.request(history, ()), chat.reply(said), "c", "gpt-4o")
        history += [said, result(f"id{turn}", {"found": False})]
    assert [each["loop"] for each in report(exported(pipeline), "--json").calls] == [False] * 3 + [True]
