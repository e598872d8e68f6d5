"""Conversations that three processes serve in turn, so that none of them sees a call and its parent."""

import json
from contextlib import ExitStack
from itertools import cycle, pairwise, product

import pytest

from tests.history.cache.agents import prose
from tests.stack import agent
from tests.stack.crafted import Json
from tests.stack.fleet import Fleet
from tests.stack.programs import CONFIG
from tests.stack.traffic import chat_call, support_calls

pytestmark = pytest.mark.stack

SUPPORT_DATA = CONFIG.parents[1] / "shared/data/support-conversations.jsonl"


def serve_in_turn(fleet: Fleet, conversations: list[list[Json]]) -> list[list[str]]:
    """The span ids of each conversation's calls."""
    with fleet.collecting() as collector, ExitStack() as processes:
        servers = cycle([processes.enter_context(agent.running(collector, f"web-{n}")) for n in range(3)])
        return [[next(servers)(call) for call in calls] for calls in conversations]


def calls_of(messages: list[Json], conversation: str | None) -> list[Json]:
    replies = [end for end, message in enumerate(messages, 1) if message["role"] == "assistant"]
    return [chat_call(messages[:end], conversation) for end in replies]


@pytest.mark.parametrize("conversation", ["ticket", None], ids=["with an id", "without an id"])
def test_a_conversation_is_linked_whole(fleet: Fleet, conversation: str | None) -> None:
    messages = [
        {"role": role, "content": f"What the {role} says in turn {turn}."}
        for turn in range(9)
        for role in ("user", "assistant")
    ]
    (span_ids,) = serve_in_turn(fleet, [calls_of(messages, conversation)])

    for calls in (fleet.by_sql(), fleet.by_report()):
        assert [calls[span_id]["parent_span_id"] for span_id in span_ids] == [None, *span_ids[:-1]]
        assert [calls[span_id]["status"] for span_id in span_ids] == ["root"] + ["continued"] * 8
    (whole,) = fleet.report()["conversations"]
    assert whole["services"] == ["web-0", "web-1", "web-2"]


def test_the_documented_query_finds_a_rewrite_between_processes(fleet: Fleet) -> None:
    (span_ids,) = serve_in_turn(fleet, [support_calls("ticket")])

    assert fleet.by_sql()[span_ids[2]]["parent_span_id"] == span_ids[1]
    query = (CONFIG.parent / "docs/backends.md").read_text().split("```sql")[1].split("```")[0]
    (cause,) = fleet.database.rows(query.replace("until = now()", "until = now() + 1"))
    assert (cause["service"], cause["change"], cause["rewrites"]) == ("web-2", "instructions_changed", 1)


@pytest.mark.skipif(not SUPPORT_DATA.exists(), reason="the support conversations are not beside the checkout")
def test_real_conversations_without_ids_get_no_wrong_link(fleet: Fleet) -> None:
    lines = SUPPORT_DATA.read_text().splitlines()
    conversations = [calls_of(json.loads(line)["messages"], None) for line in lines]
    span_ids = serve_in_turn(fleet, conversations)

    # Some conversations open alike, and a link to the very same request and reply is not a wrong one.
    made = {
        span_id: call
        for ids, calls in zip(span_ids, conversations, strict=True)
        for span_id, call in zip(ids, calls, strict=True)
    }
    true_parents = {child: parent for ids in span_ids for parent, child in pairwise(ids)}
    for calls in (fleet.by_sql(), fleet.by_report()):
        links = {child: call["parent_span_id"] for child, call in calls.items() if call["parent_span_id"]}
        assert [child for child, parent in links.items() if made[parent] != made[true_parents[child]]] == []
        assert {calls[child]["status"] for child in true_parents.keys() - links.keys()} <= {"ambiguous"}
        assert len(links) > 0.98 * len(true_parents)


def test_the_view_gives_the_reports_causes_for_four_workers(fleet: Fleet) -> None:
    """Half of the conversations have a clock in their instructions. The others hit the cache."""
    rules = prose(3000, "rules")
    with fleet.collecting() as collector, ExitStack() as processes:
        workers = [processes.enter_context(agent.running(collector, "web")) for _ in range(4)]
        for number, turn in product(range(8), range(7)):
            clock = f"It is {number}:{turn}. " if number % 2 else ""
            messages = [{"role": "system", "content": clock + rules}]
            for step, role in product(range(turn + 1), ("user", "assistant")):
                messages.append({"role": role, "content": f"The {role} in turn {step} of {number}."})
            tokens = 3000 + 20 * turn
            call = chat_call(messages, f"c{number}", tokens, cached=0 if clock else tokens - 20)
            workers[(number + turn * 2 // 3) % 4](call)

    def verdicts(calls: dict[str, Json]) -> dict[str, tuple]:
        return {id: (c["cache_status"], c["cache_cause"], c["missed_tokens"]) for id, c in calls.items()}

    by_sql = verdicts(fleet.by_sql())
    assert by_sql == verdicts(fleet.by_report())
    assert [cause for _, cause, _ in by_sql.values()].count("rewritten") == 4 * 6
