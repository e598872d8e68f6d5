"""Calls without a parent, compared with other conversations."""

import pytest

from tests.conversations import system, tool, user
from tests.history.cache.agents import EVERY, MARKED, RULES, Agent, prose, verdict

every = pytest.mark.parametrize("way", EVERY, ids=str)
TOOLS = [tool(f"tool_{n}", id={"description": prose(200, n)}) for n in range(12)]


def begun(way=(), **options):
    agent = Agent(*way, **options)
    agent.call()
    return agent


@every
def test_a_shared_opening_is_a_reference_and_no_link(way):
    row = begun(way).other("b").call(read=6000)
    assert (verdict(row), row["lineage.status"], row.parent, row.span.links) == ("hit", "root", None, ())
    assert row["cache.reusable_tokens"] == pytest.approx(6000, rel=0.01)


@every
def test_a_fan_out_on_a_cold_cache_is_concurrent(way):
    first = Agent(*way)
    first.call(seconds=8)
    rows = [first.other(name).call(after=0.1 * n, seconds=8) for n, name in enumerate("bcdefg", 1)]
    assert list(map(verdict, rows)) == ["concurrent"] * 6


def test_an_overlap_with_a_call_that_hit_explains_nothing():
    first = Agent()
    first.call(read=6000, seconds=8)
    assert verdict(first.other("b").call(after=1)) == "unexplained"


def test_a_call_that_began_later_is_no_reference():
    assert verdict(begun().other("b").call(after=-1, seconds=9)) == "cold"


@every
@pytest.mark.parametrize(
    ("template", "offset"),
    [("Job {0}. {1}{2}", 0), ("{1} Job {0}. {2}", 5888), ("Job {0}. {1}{2} Signed, {0}.", 0)],
)
def test_an_id_anywhere_in_the_instructions_varies_the_opening(way, template, offset):
    one, other = (template.format(id, RULES[:6000], RULES[6000:]) for id in ("7", "31676"))
    row = begun(way, instructions=one).other("b", instructions=other).call()
    assert (verdict(row), row["cache.change_offset"]) == ("opening_varies", offset)
    assert row["cache.missed_tokens"] == pytest.approx(6000, rel=0.15)


def test_an_id_is_found_before_text_without_sentences():
    one, other = (f"{id} {RULES.replace('.', ',')}" for id in ("7", "31676"))
    assert verdict(begun(instructions=one).other("b", instructions=other).call()) == "opening_varies"


def test_an_opening_that_varies_is_not_cured_by_waiting():
    first = Agent(instructions=f"Job 1. {RULES}")
    first.call(seconds=8)
    assert verdict(first.other("b", instructions=f"Job 2. {RULES}").call(after=1)) == "opening_varies"


@every
@pytest.mark.parametrize("tools", [TOOLS[::-1], TOOLS[1:]], ids=["reordered", "one fewer"])
def test_tools_that_differ_a_little_vary_the_opening(way, tools):
    assert verdict(begun(way, tools=TOOLS).other("b", tools=tools).call()) == "opening_varies"


@every
@pytest.mark.parametrize(
    "differences",
    [{"instructions": prose(6000, "other")}, {"tools": TOOLS}, {"model": "gpt-4o-mini"}],
    ids=list,
)
def test_another_agent_is_cold(way, differences):
    assert verdict(begun(way).other("b", **differences).call()) == "cold"


@pytest.mark.parametrize("instructions", [RULES, f"Job 2. {RULES}"], ids=["same", "similar"])
def test_the_age_is_from_the_last_call_that_sent_the_opening(instructions):
    first = begun()
    for _ in range(3):
        first.call(after=200)
    assert first.other("b", instructions=instructions).call()["cache.age_seconds"] == 5


def test_the_longest_opening_wins_over_the_latest():
    def ask(name, document):
        says = [system(RULES), user(prose(3000, document)), user(f"What does {name} owe?")]
        other = first.other(name)
        row, first.now = other.call(read=6000, says=says), other.now
        return row

    first = begun()
    assert [verdict(ask(f"n{n}", n)) for n in range(8)] == ["hit"] * 8
    again = ask("again", 0)
    assert (verdict(again), again["cache.age_seconds"]) == ("unexplained", 40)
    assert again["cache.missed_tokens"] == pytest.approx(3000, rel=0.05)


def test_only_the_start_in_common_is_reusable_before_a_long_document():
    one, other = (RULES + prose(6000, seed) for seed in (1, 2))
    assert verdict(begun(instructions=one).other("b", instructions=other).call(read=5900)) == "hit"
    assert (
        verdict(begun(MARKED[0], instructions=one).other("b", instructions=other).call()) == "opening_varies"
    )


def test_dense_messages_after_the_opening_make_no_miss():
    first, dense = Agent(), {"prompt_tokens": 26000}
    for name in "ab":
        row = first.other(name).call(6000, says=[system(RULES), user(name * 20000)], usage=dense)
    assert verdict(row) == "hit"


def test_a_marker_at_the_end_alone_shares_nothing_with_the_next_conversation():
    automatic, first = {"cache_control": {"type": "ephemeral"}}, Agent(*MARKED[0])
    first.call(request=automatic)
    assert verdict(first.other("b").call(request=automatic)) == "marker_misplaced"
    assert verdict(begun(MARKED[0]).other("b").call()) == "unexplained"  # no marker was recorded


def test_a_history_on_the_server_is_not_taken_for_the_opening():
    first, held = (
        Agent("responses"),
        {"request": {"conversation": "conv_1"}, "usage": {"input_tokens": 40000}},
    )
    rows = [first.other(name).call(30000, **held) for name in "ab"]
    assert verdict(rows[1]) == "hit" and 4000 < rows[1]["cache.reusable_tokens"] <= 6000


@every
@pytest.mark.parametrize(("shared", "expected"), [(10, "opening_varies"), (9, "cold")])
def test_agents_share_an_opening_only_if_four_fifths_of_their_tools_are_the_same(way, shared, expected):
    others = [tool(f"other_{n}", id={"description": prose(200, f"other {n}")}) for n in range(shared, 12)]
    assert verdict(begun(way, tools=TOOLS).other("b", tools=TOOLS[:shared] + others).call()) == expected


@every
def test_a_variation_that_the_read_never_reached_is_blamed_only_where_whole_messages_are_cached(way):
    one, other = (f"{RULES}\nJob {id}." for id in ("7", "31676"))
    row = begun(way, instructions=one).other("b", instructions=other).call(read=0)
    assert verdict(row) == ("opening_varies" if "claude" in way[1] else "unexplained")


def with_a_breakpoint(request):
    first = request["messages" if "messages" in request else "input"][0]
    first["content"] = [{"type": "text", "text": RULES, "prompt_cache_breakpoint": {"mode": "explicit"}}]


@pytest.mark.parametrize(
    ("way", "edit", "cause"),
    [
        (("chat", "gpt-5.6"), None, "marker_misplaced"),
        (("responses", "gpt-5.6"), None, "marker_misplaced"),
        (("chat", "gpt-5.6"), with_a_breakpoint, "unexplained"),
        (("genai", "gpt-5.6"), None, "unexplained"),  # its span would not show a breakpoint
        (("chat", "gpt-5"), None, "unexplained"),
    ],
)
def test_gpt_5_6_shares_instructions_only_up_to_a_breakpoint(way, edit, cause):
    first = Agent(*way)
    first.call(request=edit)
    assert verdict(first.other("b").call(request=edit)) == cause
