import random

import pytest

from otel_capture import CountsOnlyProcessor
from tests.conversations import CHAT, model, result, user
from tests.tracing import Pipeline


def counts(letters, pipeline=None):
    """Each letter is a turn that calls the tool of that name; a dot is one that calls none."""
    says = [user("Go.")]
    for number, letter in enumerate(letters):
        id = f"c{number}"
        says += (
            [model("Hm."), user("Well?")] if letter == "." else [model("", (id, letter, {})), result(id, {})]
        )
    row = (pipeline or Pipeline([CountsOnlyProcessor()])).call(CHAT.request(says[:-2]), CHAT.reply(says[-2]))
    return row["count.tool_cycle_turns"], row["count.tool_call_streak"]


@pytest.mark.parametrize(
    ("letters", "turns"),
    {
        "A": 0, "AA": 2, "ABA": 0, "ABAB": 4, "CABABA": 5, "ABCABC": 6, "ABCDABCD": 8, "ABCDEABCDE": 0,
        "AABAAB": 6, "ABAB.": 0, "A.A.A": 0, "..": 0, "ABABC": 0,
    }.items(),
)  # fmt: skip
def test_a_cycle_counts_once_it_has_come_twice(letters, turns):
    assert counts(letters)[0] == turns


def by_definition(letters):
    last = letters.rpartition(".")[2]
    ends = [last[start:] for start in range(len(last))]
    cycles = [len(e) for e in ends for p in (1, 2, 3, 4) if len(e) >= 2 * p and e[p:] == e[:-p]]
    return max(cycles, default=0), len(last) - len(last.rstrip(last[-1:]))


@pytest.mark.parametrize("seed", range(4))
def test_random_runs_follow_the_definition_in_steps_of_any_size(seed):
    rng, pipeline, letters = random.Random(seed), Pipeline([CountsOnlyProcessor()]), ""
    for _ in range(25):
        letters = letters[rng.choice((0, 0, 2)) :] + "".join(
            rng.choices("AAABB.", k=rng.randint(1, 3))
        ) * rng.randint(1, 2)
        assert counts(letters, pipeline) == by_definition(letters), letters
