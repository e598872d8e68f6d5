"""The report says of calls from two processes what one process would have said."""

import json

import pytest

from tests.conversations import model, user
from tests.history.cache.agents import CLAUDE, GPT, Agent, verdict
from tests.history.cache.test_causes import WITH_A_SERVER_TOOL, for_an_hour
from tests.history.cache.test_usage import OFFICIAL, READ, WRITTEN
from tests.report.crafted import call, document, lines
from tests.tracing import Pipeline

SHORT = {"answer": [model("Seven."), user("And the nuts?")]}
CASES = {
    "a default spelled out": (("chat", GPT), {}, {"request": {"tool_choice": "auto"}}, "continued", "hit"),
    "another option": (
        ("chat", GPT),
        {},
        {"read": 0, "request": {"verbosity": "low"}},
        "rewritten",
        "rewritten",
    ),
    "another backend": (
        ("chat", "mine"),
        {"reply": {"provider": "A"}},
        {"read": 0, "written": 0, "reply": {"provider": "B"}, "usage": {"prompt_tokens": 5900}},
        "continued",
        "server_changed",
    ),
    "a smaller input": (
        ("chat", "mine"),
        SHORT,
        {"read": 0, "written": 0, "usage": {"prompt_tokens": 4000}},
        "continued",
        "server_rewrote",
    ),
    "a smaller input on another tier": (
        ("chat", "mine"),
        SHORT | {"reply": {"service_tier": "default"}},
        {"read": 0, "written": 0, "reply": {"service_tier": "flex"}, "usage": {"prompt_tokens": 4000}},
        "continued",
        "server_changed",
    ),
    "a smaller input from a backend that is not named": (
        ("chat", "mine"),
        SHORT | {"reply": {"provider": "A"}},
        {"read": 0, "written": 0, "usage": {"prompt_tokens": 4000}},
        "continued",
        "unexplained",
    ),
    "a parent that read more than its input": (
        ("gemini", "gemini-3-pro"),
        {"read": 9000},
        {"read": 5000},
        "continued",
        "hit",
    ),
    "less than the parent read": (
        ("gemini", "gemini-3-pro"),
        {"read": 5000},
        {"read": 3000},
        "continued",
        "unexplained",
    ),
    "a sum over a server's tool": (
        ("gemini", "gemini-2.5-pro"),
        {"usage": {"toolUsePromptTokenCount": 40_000}},
        {},
        "continued",
        "hit",
    ),
    "an hour beside short writes": (
        ("anthropic", CLAUDE),
        {"request": for_an_hour, "usage": {"cache_creation": WITH_A_SERVER_TOOL}},
        {"read": 0, "after": 900},
        "continued",
        "unexplained",
    ),
    "a marker at the end": (
        ("anthropic", CLAUDE),
        {"written": 4500, "request": for_an_hour},
        {"read": 4500},
        "continued",
        "unexplained",
    ),
}


def two_calls(way, first, second, processes):
    agent = Agent(*way)
    rows = [agent.call(**first)]
    if processes == 2:
        agent.pipeline = Pipeline()
    return [*rows, agent.call(**second)]


def as_file(rows):
    return "\n".join(json.dumps(json.loads(row.span.to_json())) for row in rows)


@pytest.mark.parametrize("name", CASES)
def test_the_status_the_cause_and_the_dropped_tokens_agree(report, name):
    *scene, status, cause = CASES[name]
    row = two_calls(*scene, processes=1)[1]
    assert (row["lineage.status"], verdict(row)) == (status, cause)
    joined = report(as_file(two_calls(*scene, processes=2)), "--json").calls[1]
    assert (joined["link"], joined["status"]) == ("joined", status)
    assert (joined["cache_cause"] or joined["cache_status"]) == cause
    assert joined["dropped_tokens"] == row.get("lineage.dropped_tokens")


@pytest.mark.parametrize("processes", [1, 2])
def test_the_usage_of_another_model_explains_no_miss(report, processes):
    agent = Agent("anthropic", CLAUDE)
    first = agent.call(read=0, written=0)
    agent.model = "claude-opus-4-1"
    if processes == 2:
        agent.pipeline = Pipeline()
    second = report(as_file([first, agent.call(read=0)]), "--json").calls[1]
    assert (second["changes"], second["cache_cause"]) == (["model_changed"], "rewritten")


@pytest.mark.parametrize("processes", [1, 2])
@pytest.mark.parametrize(
    ("name", "status"),
    [
        ("a smaller input", 1),
        ("a smaller input on another tier", 1),
        ("another backend", 0),
        ("a smaller input from a backend that is not named", 0),
    ],
)
def test_a_guard_can_forbid_dropped_tokens(report, processes, name, status):
    result = report(as_file(two_calls(*CASES[name][:3], processes)), "--fail-on", "dropped_tokens")
    assert (result.status, "dropped_tokens in 1 call" in result.out) == (status, bool(status))


@pytest.mark.parametrize(("source", "changes"), [("wire", ["tools_changed"]), ("span", [])])
def test_calls_read_first_hand_are_compared_whichever_span_they_are_on(report, source, changes):
    child = call("b", 1, after="a", ours={"source": source, "replay.tools_digest": "f" * 64})
    assert (
        report(lines(document(call("a")), document(child, scope=OFFICIAL)), "--json")["b"]["changes"]
        == changes
    )


@pytest.mark.parametrize(
    ("more", "last_read", "assumed"),
    [({}, None, 3), ({"server.address": "api.openai.com"}, None, 0), ({}, 6000, 0)],
    ids=["a gateway", "the provider itself", "a gateway that has shown a figure"],
)
def test_the_headline_says_when_no_figure_was_taken_for_zero(report, more, last_read, assumed):
    agent = Agent("genai", GPT)
    reads = (None, None, last_read)
    rows = [agent.call(scope=OFFICIAL, attributes={READ: read, WRITTEN: None} | more) for read in reads]
    assert report(as_file(rows), "--json").json["totals"]["assumed_zeros"] == assumed
    assert ("This assumes that 3 calls" in report(as_file(rows)).out) == bool(assumed)
