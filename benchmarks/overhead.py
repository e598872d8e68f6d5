"""`make bench`: our cost beside the peer's and beside the cost of reading the bytes once, in one run.

The contenders take turns, each round on new content, and each figure is the median of the rounds. It
exits with 1 if a target is missed.
"""

import argparse
import gc
import hashlib
import itertools
import json
import random
import sys
import tracemalloc
from collections.abc import Callable
from functools import partial
from multiprocessing import get_context
from statistics import fmean, median
from unittest import mock

import otel_capture
from benchmarks import contenders, endurance, pauses, peer, wire, workloads

PEER = peer.load()
# Each workload, and how many rounds it gets.
WORKLOADS = {
    "agent, 10 calls": (partial(workloads.agent_run, calls=10), 60),
    "agent, 100 calls": (partial(workloads.agent_run, calls=100), 15),
    "agent, 1,000 calls": (partial(workloads.agent_run, calls=1000), 3),
    "short chat, 4 calls": (partial(workloads.chat, calls=4), 60),
    "1 MB images, 10 calls": (partial(workloads.chat, calls=10, image_bytes=2**20), 3),
    "500 agents, 10 calls each": (partial(workloads.interleaved, conversations=500, calls=10), 3),
}
REWRITES = {
    f"{name}, {calls:,} calls": (partial(workload, calls=calls), rounds)
    for name, workload, all_rounds in (
        ("clock", workloads.with_clock, (21, 3, 3)),
        ("window", workloads.windowed, (21, 15, 9)),  # its requests stay short, so rounds are cheap
        ("elision", workloads.eliding, (21, 3, 3)),
    )
    for calls, rounds in zip((100, 300, 1000), all_rounds, strict=True)
}
REFERENCES = {"json.dumps": contenders.json_dumps, "SHA-256": contenders.one_sha256}
PATHS = {
    "wire": wire.added,
    "JSON attributes": contenders.json_attributes,
    "model_call": contenders.model_call,
    "flattened": contenders.flattened_attributes,
}
# The most that a path may take, as a share of the peer's time. These guard against getting slower.
TARGETS = {
    "agent, 100 calls": {"wire": 1 / 2, "JSON attributes": 1 / 3, "model_call": 0.4},
    "agent, 1,000 calls": {"wire": 1 / 8, "JSON attributes": 1 / 15, "model_call": 1 / 8},
    **{
        name: dict.fromkeys(("JSON attributes", "model_call"), 1.6 if name.startswith("window") else 0.8)
        for name in REWRITES
    },
}

_seeds = itertools.count()
_missed: list[str] = []


def measure(timers: dict[str, Callable], workload: Callable, rounds: int) -> dict[str, list[float]]:
    times: dict[str, list[float]] = {name: [] for name in timers}
    for _ in range(rounds):
        for name, timer in timers.items():
            times[name].append(timer(workload(random.Random(next(_seeds)))))
    return times


def ratio_of(left: list[float], right: list[float]) -> float:
    """Round by round, as a shared machine's speed drifts."""
    return median(a / b for a, b in zip(left, right, strict=True))


def judged(what: str, ratio: float, limit: float | None) -> str:
    text = f"1/{1 / ratio:.3g}" if 0 < ratio < 0.2 else f"{ratio:.2f}"
    if limit is not None and ratio > limit:
        _missed.append(what)
        return f"{text}, MISSED"
    return text


def table(title: str, *columns: str) -> None:
    print(f"\n{title}\n")
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def per_call() -> None:
    _shares("Microseconds per call (and as a share of the peer's)", WORKLOADS, REFERENCES, PATHS)


def rewrites() -> None:
    paths = {path: PATHS[path] for path in ("JSON attributes", "model_call")}
    _shares("Agents that rewrite: microseconds per call", REWRITES, {}, paths)


def _shares(title: str, chosen: dict, references: dict, paths: dict) -> None:
    table(title, "Workload (mean request)", "peer", *references, *paths)
    # The machine's speed drifts within seconds, so the peer runs right before and right after each path.
    time_peer = partial(contenders.peer_per_call, PEER)
    timers = references | {"peer": time_peer}
    for path, timer in paths.items():
        timers |= {path: timer, f"peer after {path}": time_peer}
    peers = [name for name in timers if name.startswith("peer")]
    for name, (workload, rounds) in chosen.items():
        times = measure(timers, workload, rounds)
        sample = workload(random.Random(0))
        sample = sample[:: max(len(sample) // 100, 1)]
        size = sum(len(json.dumps(call.messages)) for call in sample) / len(sample)
        cells = [f"{median(times[reference]):,.0f}" for reference in ("peer", *references)]
        for path, (before, after) in zip(paths, itertools.pairwise(peers), strict=True):
            around = list(map(fmean, zip(times[before], times[after], strict=True)))
            share = judged(f"{path}, {name}", ratio_of(times[path], around), TARGETS.get(name, {}).get(path))
            cells.append(f"{median(times[path]):,.0f} ({share})")
        row(f"{name} ({size / 1000:,.0f} KB)", *cells)


def when_full() -> None:
    with get_context("spawn").Pool(1) as new_process:  # in this one, the other tables have filled the memo
        times, collection, held = new_process.apply(pauses.measure)
    columns = "Median", "99th percentile", "99.9th", "Worst", "Added to a full collection", "MiB held"
    table(f"With the memo and the index full, over {len(times):,} calls: milliseconds", *columns)
    ranks = [times[min(int(share * len(times)), len(times) - 1)] for share in (0.5, 0.99, 0.999, 1)]
    if held > endurance.BOUND_MIB:
        _missed.append("memory")
    row(*(f"{seconds * 1000:.2f}" for seconds in (*ranks, collection)), f"{held:.0f}")


def pure_functions() -> None:
    functions = ("assistant_fingerprint", "conversation_digest")
    table("The pure functions: microseconds, ours / the peer's", "Workload", *functions)
    for name in ("agent, 10 calls", "agent, 100 calls", "short chat, 4 calls", "1 MB images, 10 calls"):
        workload, rounds = WORKLOADS[name]
        cells = []
        for function in functions:
            timers = {
                m.__name__: partial(contenders.stateless, getattr(m, function)) for m in (otel_capture, PEER)
            }
            ours, theirs = measure(timers, workload, rounds).values()
            share = judged(f"{function}, {name}", ratio_of(ours, theirs), None)
            cells.append(f"{median(ours):,.1f} / {median(theirs):,.1f} ({share})")
        row(name, *cells)


def ordinary_spans() -> None:
    table("A span that is not GenAI: microseconds", "Provider", "Without us", "With us", "Ratio")
    ordinary = partial(contenders.ordinary_span, exported=True, every_span=False)
    for name, span, limit in (
        ("with a batch processor", ordinary, 1.25),
        ("with no other processor", partial(ordinary, exported=False), 1.25),
        ("with a batch processor and `every_span`", partial(ordinary, every_span=True), None),
        ("with a URL and SQL, in a trace with calls", contenders.span_beside_a_call, 4),
    ):
        timers = {str(us): lambda _, us=us, span=span: span(us) for us in (False, True)}
        without, with_us = measure(timers, lambda _: None, 61).values()
        share = judged(f"ordinary span, {name}", ratio_of(with_us, without), limit)
        row(name, f"{median(without):.1f}", f"{median(with_us):.1f}", share)


def other_requests() -> None:
    table("An HTTP request that is no model call: microseconds", "Without us", "With us", "Ratio")
    otel_capture.install(contenders.provider(False), key="benchmark", wire=True)
    timers = {str(us): lambda _, us=us: wire.other_request(us) for us in (False, True)}
    without, with_us = measure(timers, lambda _: None, 101).values()
    ratio = judged("a request that is no model call", ratio_of(with_us, without), 1.02)
    row(f"{median(without):.1f}", f"{median(with_us):.1f}", ratio)


def wire_memory() -> None:
    with get_context("spawn").Pool(1) as new_process:
        grown = new_process.apply(wire.memory_growth)
    calls = [f"{wire.MEMORY_CALLS * step // len(grown):,}" for step in range(1, len(grown) + 1)]
    table("MiB by which the process has grown after so many calls on the wire", *calls)
    row(*(f"{mib:.0f}" for mib in grown))
    if grown[-1] > 1.05 * max(grown[:-2]):
        _missed.append("flat memory on the wire")


def scaling() -> None:
    def first_call(calls: list) -> float:
        ours = contenders.provider(True)

        def trace(messages: list) -> None:
            with otel_capture.model_call({"messages": messages}, tracer_provider=ours):
                pass

        return contenders.stateless(trace, calls)

    def peak_bytes(timer: Callable, calls: list) -> int:
        tracemalloc.start()
        timer(calls)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    def at_size(gauge: Callable, steps: int, rng: random.Random) -> float:
        calls = [workloads.Call("", workloads.agent_history(rng, steps), {})]
        gc.collect()  # so that no round pays for the garbage of the one before
        return gauge(calls)

    table("Ten times the input (2,000 to 20,000 messages): the factor", "Path", "Time", "Memory")
    timers = {
        "conversation_digest": partial(contenders.stateless, otel_capture.conversation_digest),
        "replay_context": partial(contenders.stateless, otel_capture.replay_context),
        "model_call, nothing seen before": first_call,
    }
    for name, timer in timers.items():
        cells = []
        for what, gauge, rounds in (("time", timer, 7), ("memory", partial(peak_bytes, timer), 1)):
            sizes = {str(steps): partial(at_size, gauge, steps) for steps in (1000, 10_000)}
            small, large = measure(sizes, lambda rng: rng, rounds).values()
            cells.append(judged(f"scaling of {what}, {name}", ratio_of(large, small), 12))
        row(name, *cells)


def fast_hash() -> None:
    """Whether BLAKE3 earns its place among the dependencies."""

    def with_sha256(calls: list) -> float:
        with mock.patch("otel_capture.calls.digests.incremental.blake3", hashlib.sha256):
            return contenders.json_attributes(calls)

    times = measure(
        {"BLAKE3": contenders.json_attributes, "SHA-256": with_sha256}, *WORKLOADS["agent, 1,000 calls"]
    )
    table("JSON attributes at 1,000 calls, by the hash that recognises a prefix: microseconds", *times)
    row(*(f"{median(time):,.0f}" for time in times.values()))


def main() -> int:
    sections = {
        f.__name__: f
        for f in (
            per_call,
            rewrites,
            when_full,
            pure_functions,
            ordinary_spans,
            other_requests,
            wire_memory,
            scaling,
            fast_hash,
        )
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=list(sections), action="append")
    for name in parser.parse_args().only or sections:
        sections[name]()
    print(f"\nMissed: {'; '.join(_missed)}" if _missed else "\nEvery target was met.")
    return 1 if _missed else 0


if __name__ == "__main__":
    sys.exit(main())
