"""Many agents in one trace, with replies in common. See `crowd.py` for the oracle."""

import random
from dataclasses import replace

import pytest

from otel_capture import LineageProcessor
from tests.history.lineage.crowd import IDS, Crowd, faults, run_of, serve
from tests.tracing import Pipeline


def drawn(seed, agents):
    rng = random.Random(seed)
    clock = rng.random() < 0.4
    return Crowd(
        agents,
        workers=(1, 2, 1, 4, 1, 3)[seed % 6],
        window=rng.choice((0, 4, 4, 6)),
        whole_results=rng.choice((0, 0, 2, 3)),
        clock=clock,
        one_task=not clock and rng.random() < 0.7,  # with both, first calls differ in nothing that comes back
        ids=list(IDS)[seed % len(IDS)],
        named=rng.random() < 0.2,
        lockstep=rng.random() < 0.5,
    )


def assert_sound(crowd, seed):
    steps = serve(crowd, seed)
    assert list(faults(steps)) == [], crowd
    children = [step for step in steps if step.parent]
    assert not any(s.row["lineage.status"] == "continued" and not s.extends(s.parent) for s in children), (
        crowd
    )
    return sum(step.row.parent is not None for step in children) / len(children)


@pytest.mark.parametrize(
    ("seed", "agents"),
    [(seed, (1, 2, 3, 5, 8, 12, 20)[seed % 7]) for seed in range(30)]
    + [(30, 256)]
    + [
        pytest.param(seed, (32, 100, 256, 64, 256)[seed % 5], marks=pytest.mark.slow)
        for seed in range(31, 61)
    ],
)
def test_no_link_is_wrong_and_no_rewrite_is_continued(seed, agents):
    crowd = replace(drawn(seed, agents), steps=5 if seed == 30 else 10)
    linked = assert_sound(crowd, seed)
    assert linked >= (0.95 if crowd.workers == 1 else 0.6 / crowd.workers if agents > 8 else 0), crowd


@pytest.mark.parametrize("seed", range(10))
def test_on_one_worker_results_that_recur_cost_links_and_make_no_wrong_one(seed):
    assert_sound(replace(drawn(seed, 8), workers=1, common_results=(0.5, 1)[seed % 2]), seed)


@pytest.mark.parametrize("named", [False, True])
@pytest.mark.parametrize(
    ("window", "ids"),
    [(2, "counted ids"), (2, "random ids"), *((size, ids) for size in (3, 5) for ids in IDS)],
)
def test_a_window_of_one_turn_or_one_that_opens_with_a_result_makes_no_wrong_link(window, ids, named):
    for workers in (1, 3):
        linked = assert_sound(Crowd(12, workers, steps=6, window=window, ids=ids, named=named), window)
        assert linked >= 0.95 or workers > 1 or window == 2


def test_a_rare_result_further_back_outweighs_a_common_last_one():
    assert assert_sound(Crowd(16, steps=16, window=12, one_task=True, common_results=0.4), 0) > 0.85


def test_with_one_task_and_a_clock_only_the_first_links_are_in_doubt():
    steps = serve(Crowd(16, window=4, clock=True, one_task=True, lockstep=True), 0)
    assert list(faults(steps)) == []
    assert {step.row["lineage.status"] for step in steps[16:32]} == {"ambiguous"}
    assert {step.row["lineage.status"] for step in steps[32:]} == {"rewritten"}


@pytest.mark.parametrize("rewrite", [{"clock": True}, {"window": 40}, {"whole_results": 3}])
def test_a_long_run_that_rewrites_leaves_its_neighbours_their_parents(rewrite):
    rng, pipeline = random.Random(0), Pipeline([LineageProcessor(max_bytes=800_000)])

    def send(step):
        response = {"choices": [{"message": step.reply, "finish_reason": "stop"}]}
        return pipeline.call({"messages": step.messages}, response)

    neighbours = [run_of(Crowd(1, ids="random ids"), rng, agent) for agent in range(20)]
    parents = [send(next(run)).id for run in neighbours]
    rows = [send(step) for step in run_of(Crowd(1, steps=150, ids="random ids", **rewrite), rng, "long")]
    assert rows[-1]["lineage.depth"] == 149
    assert [send(next(run)).parent for run in neighbours] == parents
