"""Each cause of a miss, in every dialect that can say it."""

from dataclasses import replace

import pytest

from tests.conversations import model, result, system, tool, user
from tests.history.cache.agents import (
    CLAUDE,
    EVERY,
    GPT,
    MARKED,
    OPENAI,
    RULES,
    Agent,
    prose,
    tokens_of,
    verdict,
)
from tests.tracing import clock

every, marked, openai = (pytest.mark.parametrize("way", ways, ids=str) for ways in (EVERY, MARKED, OPENAI))


def warm(way, calls=2, **options):
    agent = Agent(*way)
    for _ in range(calls):
        agent.call(**options)
    return agent


@every
def test_a_healthy_run_is_cold_and_then_hits(way):
    agent = Agent(*way)
    first, sent, second = agent.call(), agent.sent, agent.call()
    assert {k: v for k, v in first.items() if k.startswith("cache.")} == {
        "cache.status": "cold",
        "cache.missed_tokens": 0,
    }
    assert {k: v for k, v in second.items() if k.startswith("cache.")} == {
        "cache.status": "hit",
        "cache.missed_tokens": 0,
        "cache.reusable_tokens": sent,
        "cache.age_seconds": 5,
    }


@every
def test_a_miss_that_nothing_explains_is_not_blamed_on_the_agent(way):
    agent = warm(way)
    sent, row = agent.sent, agent.call(read=0)
    assert (row["cache.status"], row["cache.cause"], row["cache.missed_tokens"]) == (
        "miss",
        "unexplained",
        sent,
    )


@pytest.mark.parametrize(
    ("name", "short_by", "status"),
    [(GPT, 1023, "hit"), (GPT, 1024, "miss"), ("gpt-5.5", 2000, "hit"), ("gemini-3-pro", 4000, "hit")],
)
def test_a_shortfall_within_the_providers_step_is_no_miss(name, short_by, status):
    agent = warm(("chat", name), 1)
    assert agent.call(read=agent.sent - short_by)["cache.status"] == status


@pytest.mark.parametrize(("fewer", "status"), [(1023, "hit"), (1024, "miss")])
def test_no_step_excuses_reading_less_than_the_parent_read(fewer, status):
    agent = warm(("gemini", "gemini-3-pro"), 1)
    agent.call(read=6000)
    assert agent.call(read=6000 - fewer)["cache.status"] == status


@pytest.mark.parametrize(("name", "expected"), [("claude-haiku-4-5", "cold"), (CLAUDE, "not_enabled")])
def test_a_prompt_under_the_models_minimum_cannot_miss(name, expected):
    agent = Agent("anthropic", name, instructions=prose(3000, 1))
    assert [verdict(agent.call(0, 0)) for _ in range(2)] == ["cold", expected]


@marked
def test_not_enabled_from_the_first_call_without_markers(way):
    agent = warm(way)
    assert [verdict(agent.call(0, 0)) for _ in range(2)] == ["not_enabled"] * 2


def test_not_enabled_where_openai_was_told_to_set_no_marker_itself():
    agent, explicit = Agent("chat", "gpt-5.6"), {"prompt_cache_options": {"mode": "explicit"}}
    assert [verdict(agent.call(0, 0, request=explicit)) for _ in range(2)] == ["cold", "not_enabled"]


def test_not_enabled_is_not_claimed_where_writes_are_not_recorded():
    agent, no_writes = Agent("genai", CLAUDE), {"gen_ai.usage.cache_creation.input_tokens": None}
    assert [verdict(agent.call(0, attributes=no_writes)) for _ in range(2)] == ["cold", "unexplained"]


@pytest.mark.parametrize("way", MARKED + OPENAI, ids=str)
def test_expired_counts_from_the_start_of_the_reference(way):
    row = warm(way, seconds=400).call(read=0, after=401)
    assert (verdict(row), row["cache.age_seconds"]) == ("expired", 401)


@every
def test_a_hit_is_a_hit_at_any_age(way):
    assert verdict(warm(way).call(after=10**6)) == "hit"


AZURE = {"server.address": "shop.openai.azure.com"}
WITH_A_SERVER_TOOL = {"ephemeral_1h_input_tokens": 5000, "ephemeral_5m_input_tokens": 900}


def for_an_hour(request):
    blocks = request["messages"][-1]["content"]
    if "toolConfig" in request:
        blocks.append({"cachePoint": {"type": "default", "ttl": "1h"}})
    else:
        blocks[-1]["cache_control"] = {"type": "ephemeral", "ttl": "1h"}


@pytest.mark.parametrize(
    ("way", "asked", "lifetime"),
    [
        (MARKED[0], {"request": for_an_hour}, 3600),
        (MARKED[1], {"request": for_an_hour}, 3600),
        (MARKED[2], {"request": {"cache_control": {"type": "ephemeral", "ttl": "1h"}}}, 3600),
        (MARKED[0], {"usage": {"cache_creation": {"ephemeral_1h_input_tokens": 9}}}, 3600),
        (MARKED[1], {"usage": {"cacheDetails": [{"ttl": "1h", "inputTokens": 9}]}}, 3600),
        (MARKED[0], {"request": for_an_hour, "usage": {"cache_creation": WITH_A_SERVER_TOOL}}, 3600),
        (("chat", "gpt-5"), {}, 1800),
        (("responses", "gpt-5.5"), {"reply": {"prompt_cache_retention": "24h"}}, 1800),
        (("chat", "our-deployment"), {"reply": {"model": "gpt-5-2025-08-07"}, "attributes": AZURE}, 300),
        (("chat", "gpt-5"), {"request": {"prompt_cache_retention": "24h"}, "attributes": AZURE}, 1800),
        (("responses", "gpt-5"), {"reply": {"prompt_cache_retention": "in_memory"}}, 300),
        (("responses", "gpt-5.6"), {}, 1800),
        (("responses", "gpt-5.6"), {"request": {"prompt_cache_options": {"ttl": "12h"}}}, 43200),
    ],
)
def test_the_lifetime_is_the_one_asked_for_or_the_models(way, asked, lifetime):
    agent = warm(way, 1, **asked)
    rows = [agent.call(read=0, after=age, **asked) for age in (lifetime - 1, lifetime + 1)]
    assert list(map(verdict, rows)) == ["unexplained", "expired"]


def test_an_unknown_models_cache_never_expires():
    assert verdict(warm(("chat", "mine")).call(read=0, after=10**6)) == "unexplained"


def test_writes_of_the_longer_lifetime_are_counted():
    agent = Agent(*MARKED[0])
    assert agent.call(request=for_an_hour)["cache.long_write_tokens"] == agent.sent
    both = {"cache_creation": {"ephemeral_1h_input_tokens": 7, "ephemeral_5m_input_tokens": 9}}
    assert agent.call(usage=both)["cache.long_write_tokens"] == 7
    assert "cache.long_write_tokens" not in agent.call()


@marked
def test_marker_misplaced_well_before_the_end(way):
    agent, opening = Agent(*way), tokens_of([system(RULES)])
    rows = [agent.call(0, opening), agent.call(opening, 0), agent.call(opening, 0), agent.call(0, opening)]
    assert list(map(verdict, rows)) == ["cold", "hit", "marker_misplaced", "unexplained"]


@pytest.mark.parametrize("way", MARKED[:2], ids=str)
def test_a_marker_on_the_last_block_is_not_misplaced_whatever_stayed_uncached(way):
    agent = Agent(*way)
    agent.call(0, tokens_of(agent.history) - 1500, request=for_an_hour)
    assert verdict(agent.call(read=agent.sent - 1500, request=for_an_hour)) == "unexplained"


@pytest.mark.parametrize("way", [*MARKED, OPENAI[0]], ids=str)
def test_marker_misplaced_on_a_throw_away_message(way):
    agent, opening = Agent(*way), tokens_of([system(RULES)])
    rows = [agent.call(read, says=[*agent.history, user("Go on.")]) for read in (0, opening, opening)]
    assert list(map(verdict, rows)) == ["cold", "hit", "marker_misplaced" if way in MARKED else "rewritten"]
    assert rows[2]["cache.missed_tokens"] == pytest.approx(2000, rel=0.1)


@marked
def test_an_edit_that_costs_only_the_last_item_is_no_fault_of_the_marker(way):
    agent = warm(way)
    agent.history[3] = user(prose(2000, "again"))
    assert verdict(agent.call(read=tokens_of(agent.history[:2]))) == "rewritten"


@every
def test_rewritten_with_the_place_in_the_instructions(way):
    agent = warm(way)
    agent.history[0] = system(f"{RULES[:1000]} It is 9:41. {RULES[1000:]}")
    sent, row = agent.sent, agent.call(read=0)
    assert (verdict(row), row["cache.change_offset"], row["cache.missed_tokens"]) == ("rewritten", 768, sent)


@every
def test_a_rewrite_that_the_provider_read_whole_is_a_hit_and_loses_nothing(way):
    agent = warm(way)
    agent.history[0] = system(f"x-meter: 2 {RULES}")
    row = agent.call()
    assert (row["lineage.status"], verdict(row), row["lineage.lost_tokens"]) == ("rewritten", "hit", 0)


@every
def test_what_was_cut_from_the_history_was_not_reusable(way):
    agent = warm(way, 4)
    agent.history[3:8] = [user("Three shelves were fine.")]
    row = agent.call(read=tokens_of(agent.history[:3]))
    assert (row["lineage.status"], verdict(row)) == ("rewritten", "hit")


@openai
def test_a_harmless_rewrite_does_not_hide_the_cause(way):
    agent = warm(way, attributes={"server.address": "east.example.com"})
    row = agent.call(0, request={"tool_choice": "none"}, attributes={"server.address": "west.example.com"})
    assert verdict(row) == "server_changed"


@pytest.mark.parametrize("way", OPENAI[:2], ids=str)
@pytest.mark.parametrize(
    ("key", "cause"), [("k-one", "unexplained"), ("k-two", "key_changed"), (None, "key_changed")]
)
def test_key_changed_and_no_key_is_exported(way, key, cause):
    row = warm(way, request={"prompt_cache_key": "k-one"}).call(0, request={"prompt_cache_key": key})
    assert (verdict(row), row["lineage.status"]) == (cause, "continued")
    assert "k-" not in row.span.to_json()


@pytest.mark.parametrize(
    ("name", "field", "beside", "cause"),
    [
        ("google/gemini-2.5-pro", "session_id", {}, "key_changed"),
        ("mine", "cache_salt", {}, "key_changed"),
        (GPT, "user", {}, "key_changed"),
        (GPT, "user", {"prompt_cache_key": "k"}, "unexplained"),
        ("mine", "user", {}, "unexplained"),
    ],
)
def test_other_fields_are_keys_where_the_server_goes_by_them(name, field, beside, cause):
    agent = warm(("chat", name), request={field: "k-one"} | beside)
    rows = [agent.call(0, request={field: key} | beside) for key in ("k-one", "k-two")]
    assert list(map(verdict, rows)) == ["unexplained", cause]
    assert "k-two" not in rows[1].span.to_json()


def test_a_gateway_that_changes_its_backend_is_another_server_that_counts_in_its_own_way():
    agent = warm(("chat", "mine"), reply={"provider": "A"})
    row = agent.call(0, 0, reply={"provider": "B"}, usage={"prompt_tokens": agent.sent - 100})
    assert (verdict(row), row["backend"], row.get("lineage.dropped_tokens")) == ("server_changed", "B", None)
    assert verdict(agent.call(0, reply={"provider": "B"})) == "unexplained"


@pytest.mark.parametrize(("index", "cause"), [(0, "rewritten"), (3, "server_changed")])
def test_a_rewrite_is_blamed_at_another_backend_only_if_it_explains_the_read(index, cause):
    agent = warm(OPENAI[0], 3, reply={"provider": "A"})
    agent.history[index] = replace(agent.history[index], text=f"Now: {agent.history[index].text}")
    assert verdict(agent.call(0, reply={"provider": "B"})) == cause


@pytest.mark.parametrize(
    ("name", "thinking", "status"),
    [
        (CLAUDE, "disabled", "continued"),
        ("claude-sonnet-5", "disabled", "rewritten"),
        ("claude-sonnet-5", "adaptive", "continued"),
        ("claude-sonnet-4-6", "adaptive", "rewritten"),
    ],
)
def test_thinking_is_on_by_default_from_sonnet_5(name, thinking, status):
    row = warm(("anthropic", name)).call(read=6000, request={"thinking": {"type": thinking}})
    assert (row["lineage.status"], verdict(row)) == (status, status.replace("continued", "unexplained"))


@pytest.mark.parametrize(
    ("way", "before", "after"),
    [
        *[(way, *[{"attributes": {"server.address": host}} for host in "ab"]) for way in EVERY],
        (OPENAI[0], {"reply": {"service_tier": "default"}}, {"reply": {"service_tier": "flex"}}),
        (OPENAI[1], {"request": {"service_tier": "flex"}}, {"request": {"service_tier": "priority"}}),
        (
            OPENAI[2],
            *[{"attributes": {"openai.response.service_tier": tier}} for tier in ("default", "flex")],
        ),
        (MARKED[0], {"usage": {"service_tier": "standard"}}, {"usage": {"speed": "fast"}}),
        (MARKED[1], *[{"reply": {"serviceTier": {"type": tier}}} for tier in ("default", "flex")]),
    ],
)
def test_server_changed_only_if_both_were_seen(way, before, after):
    assert verdict(warm(way, **before).call(0, **after)) == "server_changed"
    assert verdict(warm(way).call(0, **after)) == "unexplained"


@pytest.mark.parametrize("way", [*MARKED, OPENAI[0]], ids=str)
@pytest.mark.parametrize("calls", [9, 10])
def test_lookback_counts_calls_and_results_as_blocks(way, calls):
    agent, ids = warm(way), [f"c{n}" for n in range(calls)]
    agent.call(
        answer=[model("", *[(id, "look", {"at": id}) for id in ids]), *[result(id, {"n": 1}) for id in ids]]
    )
    expected = "lookback" if calls == 10 and way in MARKED else "unexplained"
    assert verdict(agent.call(read=tokens_of([system(RULES)]))) == expected


@pytest.mark.parametrize(
    ("way", "reply", "cause"),
    [
        (MARKED[0], {"diagnostics": {"cache_miss_reason": {"type": "tools_changed"}}}, "rewritten"),
        (MARKED[0], {"diagnostics": {"cache_miss_reason": {"type": "unavailable"}}}, "expired"),
        (OPENAI[1], {"prompt_cache_diagnostics": {"reason": "prompt_cache_key_changed"}}, "key_changed"),
        (OPENAI[1], {"prompt_cache_diagnostics": {"reason": "service_tier_changed"}}, "server_changed"),
    ],
)
def test_the_providers_diagnosis_goes_before_ours_but_makes_no_miss(way, reply, cause):
    agent = warm(way)
    assert [verdict(agent.call(read, after=400, reply=reply)) for read in (0, None)] == [cause, "hit"]


def test_a_retry_is_compared_with_the_parent_of_the_call_that_failed():
    agent = warm(MARKED[0])
    agent.tools = (tool("look"),)
    for attempt in (20, 21):
        with clock(attempt):
            agent.fail()
    sent, row = agent.sent, agent.call(read=0, after=15)
    assert (row["lineage.status"], verdict(row), row["cache.missed_tokens"]) == (
        "repeated",
        "rewritten",
        sent,
    )


@every
def test_a_repeated_call_could_read_all_of_itself(way):
    agent = Agent(*way)
    says = agent.history
    agent.call()
    assert agent.call(read=0, says=says)["cache.missed_tokens"] == agent.sent


def test_a_history_that_the_server_holds_is_reusable():
    agent = Agent(*OPENAI[1])
    agent.call(reply={"id": "r1"})
    only_the_new = {"previous_response_id": "r1", "input": prose(2000, 1)}
    sent, row = agent.sent, agent.call(read=0, after=400, request=only_the_new)
    assert (verdict(row), row["cache.missed_tokens"]) == ("expired", sent)


@marked
@pytest.mark.parametrize("written", [0, 2000], ids=["no marker", "early marker"])
def test_after_a_change_of_model_the_old_models_markers_are_not_blamed(way, written):
    agent = Agent(*way)
    agent.call(0, written)
    agent.model = agent.model.replace("sonnet-4-5", "opus-4-1")
    row = agent.call(read=written)
    assert (row["lineage.changes"], verdict(row)) == (("model_changed",), "rewritten")
