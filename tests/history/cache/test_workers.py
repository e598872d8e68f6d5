"""Conversations that several workers serve, so that a call's process may not have seen its parent."""

from tests.conversations import system
from tests.history.cache.agents import CLAUDE, RULES, Agent
from tests.tracing import Pipeline


def test_a_miss_gets_no_cause_that_its_unseen_parent_could_disprove():
    workers = [Pipeline() for _ in range(4)]
    rows = []
    for number in range(6):
        agent = Agent(name=f"c{number}")
        agent.now = 100 * number
        for turn in range(9):
            agent.pipeline = workers[(turn // 2 + number) % 4]
            agent.history[0] = system(f"It is {number}:{turn}. {RULES}")
            row = agent.call(read=0)
            rows += [row] if turn else []
    causes = {
        (row["lineage.status"], row.get("cache.cause")) for row in rows if row["cache.status"] == "miss"
    }
    assert causes == {("rewritten", "rewritten"), ("unknown", None)}


def test_a_cause_that_the_call_itself_shows_stays():
    agent = Agent("anthropic", CLAUDE)
    agent.call(0, 0)
    agent.pipeline = Pipeline()
    agent.other("b").call(0, 0)
    row = agent.call(0, 0)
    assert (row["lineage.status"], row["cache.cause"]) == ("unknown", "not_enabled")
    assert "lifetime_seconds=300" in row["cache.conditions"]
