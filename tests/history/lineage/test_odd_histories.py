"""Histories of any shape over a few messages, so that everything collides with everything."""

import random

import pytest

from otel_capture import CacheProcessor, LineageProcessor
from otel_capture.history.lineage.diagnosis import CHANGES
from tests.conversations import CHAT, model, result, system, user
from tests.tracing import Pipeline

REPLIES = [
    model("ls"),
    model("A reply of some length, to count."),
    model("", ("c1", "f", {})),
    model("x" * 200),
]
SAYS = [
    *REPLIES,
    system("a"),
    system("b"),
    user("go"),
    user("on " * 9),
    result("c1", {}),
    result("c1", {"a": 1}),
]


@pytest.mark.parametrize("seed", range(6))
def test_every_verdict_is_whole_and_true_of_the_two_requests(seed):
    rng = random.Random(seed)
    pipeline = Pipeline([LineageProcessor(max_bytes=(60_000, 2**24)[seed % 2]), CacheProcessor()])
    histories, sent = [[]], {}
    with pipeline.trace(seed % 3 == 1):
        for _ in range(150):
            says = rng.choice(histories[-8:])[-12:] + rng.choices(SAYS[4:], k=rng.randint(1, 2))
            for _ in range(rng.choice((0, 1, 2))):
                start = rng.randrange(len(says))
                says[start : start + rng.randrange(4)] = rng.choices(SAYS, k=rng.randrange(2))
                says += rng.choices(SAYS[6:], k=not says or says[-1].role == "assistant")
            reply = rng.choice([*REPLIES, None])
            row = pipeline.call(
                CHAT.request(says), reply and CHAT.reply(reply), "c" if seed % 3 == 2 else None
            )
            histories.append([*says, reply or model("lost")])
            sent[row.id], status = says, row["lineage.status"]
            assert row["status"] == "ok"
            if status in ("continued", "rewritten"):
                parent = sent[row.parent]
                assert (says[: len(parent)] == parent) == (status == "continued")
                assert (row.get("lineage.change") in CHANGES) == (status == "rewritten")
