"""The rule on wrong links, in lineage.sql and in the report, on spans that the real exporters wrote."""

import random
from collections import Counter
from typing import Any

import pytest

from otel_capture.calls import facts
from tests.stack.calls import cache, call, child, reply
from tests.stack.crafted import Json, send_spans, span
from tests.stack.fleet import Calls, Fleet
from tests.stack.programs import CONFIG

pytestmark = pytest.mark.stack

TRACE = "ab" * 16


def cases() -> dict[str, tuple[list[Json], Json, int | None, str]]:
    """Earlier calls, a child, which of them is its parent, and its status."""
    ancestor = reply("long ago", conversation="k")
    return {
        "the only candidate": ([reply("a")], child("a"), 0, "continued"),
        "two strangers": ([reply("b"), reply("b", 1)], child("b"), None, "ambiguous"),
        "another conversation": (
            [reply("c", conversation="x")],
            child("c", conversation="y"),
            None,
            "unknown",
        ),
        "the latest of its conversation, in a crowd": (
            [
                *(reply("d", at, conversation=str(at % 3)) for at in range(9)),
                reply("d", 11, conversation="1"),
            ],
            child("d", conversation="1"),
            7,
            "continued",
        ),
        "its own trace": ([reply("e", trace=TRACE), reply("e", 1)], child("e", trace=TRACE), 0, "continued"),
        "call ids tell samples apart": (
            [reply("f"), reply("f", 1, next_assistant="other ids")],
            child("f"),
            0,
            "continued",
        ),
        "a reply without call ids": ([reply("g", next_assistant=None)], child("g"), 0, "continued"),
        "equal model turns alone": ([reply("h")], child("h", history="other words"), None, "unknown"),
        "another key": ([reply("i", key_id="old")], child("i", key_id="new"), None, "unknown"),
        "a reply from the future": ([reply("j", 71)], child("j"), None, "unknown"),
        "the process knew only an ancestor": (
            [ancestor, reply("k", 1, conversation="k")],
            child("k", conversation="k", recorded=ancestor, status="continued"),
            1,
            "continued",
        ),
        "an edited history in one conversation": (
            [reply("l", conversation="l")],
            child("l", conversation="l", history="edited"),
            0,
            "rewritten",
        ),
        "an edited history in one trace": (
            [reply("n", trace="cd" * 16)],
            child("n", trace="cd" * 16, history="edited"),
            None,
            "unknown",
        ),
        "an option spelled out with its default": (
            [reply("o", render_digest="plain", options_digest="none")],
            child("o", render_digest="tool_choice auto", options_digest="none"),
            0,
            "continued",
        ),
        "no digests at all": ([call(at=0, conversation="m")], call(at=1, conversation="m"), None, "unknown"),
    }


def test_links_follow_the_rule(fleet: Fleet) -> None:
    known = cases()
    with fleet.collecting() as collector:
        for earlier, last, _, _ in known.values():
            send_spans(collector, [last, *earlier])

    expected = {
        name: (None if parent is None else earlier[parent]["spanId"], status)
        for name, (earlier, _, parent, status) in known.items()
    }
    for calls in (fleet.by_sql(), fleet.by_report()):
        found = {name: calls[last["spanId"]] for name, (_, last, _, _) in known.items()}
        assert {name: (each["parent_span_id"], each["status"]) for name, each in found.items()} == expected


def test_every_name_of_a_conversation_keeps_two_users_apart(fleet: Fleet) -> None:
    pairs = [(reply(key, more={key: "Ann"}), child(key, more={key: "Bob"})) for key in facts.CONVERSATION]
    with fleet.collecting() as collector:
        send_spans(collector, [each for pair in pairs for each in pair])

    for calls in (fleet.by_sql(), fleet.by_report()):
        found = [calls[last["spanId"]] for _, last in pairs]
        assert [each["parent_span_id"] for each in found] == [None] * len(pairs)


def test_usage_and_model_are_read_as_the_package_reads_them(fleet: Fleet) -> None:
    rng = random.Random(0)
    tables = (facts.INPUT_TOKENS, facts.OUTPUT_TOKENS, facts.CACHE_READ_TOKENS, facts.CACHE_WRITE_TOKENS)
    expected = {}
    with fleet.collecting() as collector:
        for scope in ("app", *facts.INPUT_WITHOUT_CACHE):
            spans = []
            for _ in range(100):
                values = {key: rng.randrange(-5, 50) for keys in tables for key in keys if rng.random() < 0.3}
                values |= {key: rng.choice([key, ""]) for key in facts.MODEL}
                source = rng.choice([None, "span", "wire"])
                spans.append(span({"otel_capture.status": "ok", "otel_capture.source": source, **values}))
                tokens = facts.input_tokens("otel_capture" if source == "wire" else scope, values)
                counts = [tokens, *(facts.count(values, t) for t in tables[1:3])]
                expected[spans[-1]["spanId"]] = (facts.text(values, facts.MODEL), *counts)
            send_spans(collector, spans, scope)

    columns = ("model", "input_tokens", "output_tokens", "cached_tokens")
    assert {id: tuple(row[name] for name in columns) for id, row in fleet.by_sql().items()} == expected


def test_the_documented_query_gives_missed_tokens_by_cause(fleet: Fleet) -> None:
    verdicts = [
        ("miss", "expired", 2000),
        ("miss", "expired", 3000),
        ("miss", "lookback", 1500),
        ("hit", None, 0),
    ]
    with fleet.collecting() as collector:
        send_spans(collector, [call(at=0), *(call(at=1, more=cache(*verdict)) for verdict in verdicts)])

    query = (CONFIG.parent / "docs/backends.md").read_text().split("```sql")[2].split("```")[0]
    assert [tuple(row.values()) for row in fleet.database.rows(query)] == [
        ("crafted", "expired", 2, 5000),
        ("crafted", "lookback", 1, 1500),
    ]


def test_a_span_that_arrives_twice_is_not_its_own_rival(fleet: Fleet) -> None:
    parent, last = reply("a"), child("a")
    for _ in range(2):
        with fleet.collecting() as collector:
            send_spans(collector, [parent, last, span({"http.route": "/"})])
    fleet.database.create_views()

    parents = {span_id: each["parent_span_id"] for span_id, each in fleet.by_sql().items()}
    assert parents == {parent["spanId"]: None, last["spanId"]: parent["spanId"]}


def test_the_sql_and_the_report_agree_on_tangled_traffic(fleet: Fleet) -> None:
    rng = random.Random(0)
    spans = [each for group in range(1500) for each in tangle(rng, group)]
    rng.shuffle(spans)
    with fleet.collecting() as collector:
        send_spans(collector, spans[:500], scope="one")
        send_spans(collector, spans[500:], scope="other")

    by_sql = fleet.by_sql()
    assert verdicts(by_sql) == verdicts(fleet.by_report())
    outcomes = Counter((each["link"], each["status"]) for each in by_sql.values())
    rare = [("joined", "continued"), ("joined", "rewritten"), ("recorded", "rewritten"), (None, "ambiguous")]
    assert min(outcomes[outcome] for outcome in rare) > 30


def tangle(rng: random.Random, group: int) -> list[Json]:
    """A few replies and one child, all drawn from so few values that every rule meets every other."""

    def word(*more: None) -> str | None:
        return rng.choice([f"{group}a", f"{group}a", f"{group}a", f"{group}b", *more])

    def circumstances() -> dict[str, Any]:
        return {
            "conversation": word(None, None, None),
            "trace": f"{group + 1:030x}{rng.randrange(4):02x}",
            "model": rng.choice(["small"] * 5 + ["vendor/small", "large", None]),
            "more": {
                "gen_ai.usage.cache_read.input_tokens": rng.choice([None, 0, 60, 200]),
                "otel_capture.source": rng.choice([None, "span", "wire", "direct"]),
            },
            **{f"{name}_digest": word(None) for name in ("render", "tools", "options", "instructions")},
        }

    *times, last = rng.sample(range(150), rng.choice([2, 2, 3, 4, 8, 30]))
    replies = [call(at=at, next_history=word(), next_assistant=word(None), **circumstances()) for at in times]
    recorded = rng.choice([None, None, rng.choice(replies), reply("never exported")])
    statuses = ["continued", "rewritten", "repeated"] if recorded else ["unknown"] * 4 + ["ambiguous"]
    own = circumstances()
    if recorded:  # No process records a parent from another conversation.
        own["conversation"] = None if rng.random() < 0.3 else conversation_of(recorded) or own["conversation"]
    status = rng.choice(statuses)
    return [
        *replies,
        call(at=last, history=word(), assistant=word(), recorded=recorded, status=status, **own),
    ]


def conversation_of(crafted: Json) -> str | None:
    values = {each["key"]: each["value"] for each in crafted["attributes"]}
    return values.get("gen_ai.conversation.id", {}).get("stringValue")


def verdicts(calls: Calls) -> dict[str, tuple[Any, ...]]:
    fields = ("parent_trace_id", "parent_span_id", "link", "status", "changes")
    return {
        span_id: (*(each[field] for field in fields), each["lost_tokens"] or 0)
        for span_id, each in calls.items()
    }


def test_a_joined_call_is_judged_by_the_conditions_on_its_span(fleet: Fleet) -> None:
    rules = ["miss_tokens=1024", "minimum_tokens=4096", "lifetime_seconds=300"]
    # The parent's tokens, the child's start and read tokens, more conditions, and the verdict.
    cases = [
        (5000, 10, 4500, [], ("hit", None, 0)),
        (3000, 10, 0, [], ("cold", None, 0)),
        (5000, 301, 0, [], ("miss", "expired", 5000)),
        (5000, 301, 0, ["not_enabled=1"], ("miss", "not_enabled", 5000)),
        (5000, 10, 1000, [], ("miss", None, 4000)),
    ]
    expected = {}
    with fleet.collecting() as collector:
        for number, (tokens, at, read, more, verdict) in enumerate(cases):
            own = cache("cold", None, 0) | {"otel_capture.cache.conditions": rules + more}
            own |= {facts.INPUT_TOKENS[0]: tokens + 100, facts.CACHE_READ_TOKENS[0]: read}
            later = child(f"case {number}", at, more=own)
            send_spans(collector, [reply(f"case {number}", more={facts.INPUT_TOKENS[0]: tokens}), later])
            expected[later["spanId"]] = verdict

    calls = fleet.by_sql()
    columns = ("cache_status", "cache_cause", "missed_tokens")
    assert {id: tuple(calls[id][name] for name in columns) for id in expected} == expected
