"""`make bench`: our cost beside that of the peer and of three tracers, in one run.

The contenders take turns, each round on new content, and each figure is the median of the rounds. It exits
with 1 if a ratio falls a fifth below the one that README.md states, or if a limit is passed.
"""

import argparse
import gc
import hashlib
import itertools
import json
import os
import random
import subprocess
import sys
import tempfile
import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial
from multiprocessing import get_context
from statistics import fmean, median
from time import thread_time
from unittest import mock

import otel_capture
from benchmarks import contenders, dashboard, endurance, pauses, peer, tables, token_ids, wire, workloads
from benchmarks.tables import Table
from tests.matrix.environments import programs

PEER = peer.load()
# Each workload, and for how many seconds a path runs new rounds of it.
WORKLOADS = {
    "agent, 10 calls": (partial(workloads.agent_run, calls=10), 1),
    "agent, 100 calls": (partial(workloads.agent_run, calls=100), 4),
    "agent, 1,000 calls": (partial(workloads.agent_run, calls=1000), 10),
    "short chat, 4 calls": (partial(workloads.chat, calls=4), 1),
    "1 MB images, 10 calls": (partial(workloads.chat, calls=10, image_bytes=2**20), 3),
    "500 agents, 10 calls each": (partial(workloads.interleaved, conversations=500, calls=10), 3),
}
REWRITES = {
    f"{name}, {calls:,} calls": (partial(workload, calls=calls), seconds)
    for name, workload in (
        ("clock", workloads.with_clock),
        ("window", workloads.windowed),
        ("elision", workloads.eliding),
    )
    for calls, seconds in ((100, 2), (1000, 5))
}
REFERENCES = {"json.dumps": contenders.json_dumps, "SHA-256": contenders.one_sha256}
PATHS = {
    "wire": wire.added,
    "JSON attributes": contenders.json_attributes,
    "model_call": contenders.model_call,
    "flattened": contenders.flattened_attributes,
}
TRACER_ROUNDS = 7
# Left alone, glibc returns large blocks to the system in some rounds and not in others. Fetching them again
# can make a time with large strings eight times as long.
STEADY_MALLOC = {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**30)}

_seeds = itertools.count()
_missed: list[str] = []  # the limits that this process's section has passed


def measure(timers: dict[str, Callable], workload: Callable, rounds: int) -> dict[str, list[float]]:
    times: dict[str, list[float]] = {name: [] for name in timers}
    for _ in range(rounds):
        for name, timer in timers.items():
            times[name].append(timer(workload(random.Random(next(_seeds)))))
    return times


def rounds_of(workload: Callable, seconds: float) -> Iterator[list[workloads.Call]]:
    """Yield the workload with new content until the time is up, and at least once."""
    end = thread_time() + seconds
    while True:
        yield workload(random.Random(next(_seeds)))
        if thread_time() > end:
            return


def ratio_of(left: list[float], right: list[float]) -> float:
    """Round by round, as a shared machine's speed drifts."""
    return median(a / b for a, b in zip(left, right, strict=True))


def limited(what: str, ratio: float, limit: float | None) -> str:
    if limit is not None and ratio > limit:
        _missed.append(f"{what}: {ratio:.3f}, but the limit is {limit}")
    return f"{ratio:.2f}"


def tracers() -> Table:
    """Microseconds added to a call of the `openai` client (and a tracer's time over ours)"""
    command = [programs("current") / "python", "-m", "benchmarks.tracers", str(TRACER_ROUNDS)]
    defaults = {name: value for name, value in os.environ.items() if not name.startswith("OTEL_")}
    with tempfile.TemporaryDirectory() as state:  # for the key that `install` makes
        printed = subprocess.check_output(command, env=defaults | {"XDG_STATE_HOME": state})
    rows = []
    for reply, rounds in json.loads(printed).items():
        times = {name: [each[name] for each in rounds] for name in rounds[0]}
        ours, *others = times.values()
        cells = [tables.beside(median(theirs), ratio_of(theirs, ours)) for theirs in others]
        rows.append([reply, f"{median(ours):,.0f}", *cells])
    return Table(["Reply", *times], rows)


def per_call() -> Table:
    """Microseconds per call (and the peer's time over ours)"""
    return _beside_the_peer(WORKLOADS, REFERENCES, PATHS)


def rewrites() -> Table:
    """Agents that rewrite: microseconds per call (and the peer's time over ours)"""
    return _beside_the_peer(REWRITES, {}, {path: PATHS[path] for path in ("JSON attributes", "model_call")})


def _beside_the_peer(chosen: dict, references: dict, paths: dict) -> Table:
    table = Table(["Workload (mean request)", "peer", *references, *paths])
    for name, (workload, seconds) in chosen.items():
        cells = []
        peers = []
        for path in paths.values():
            gc.collect()  # so that no path pays for the garbage of the one before
            ours, theirs = zip(
                *(_in_turns(path, calls) for calls in rounds_of(workload, seconds)), strict=True
            )
            cells.append(tables.beside(median(ours), ratio_of(theirs, ours)))
            peers.append(median(theirs))
        calls = workload(random.Random(0))
        size = fmean(len(json.dumps(call.messages)) for call in calls[:: max(len(calls) // 100, 1)])
        others = [median(peers), *(reference(calls) for reference in references.values())]
        table.rows.append([f"{name} ({size / 1000:,.0f} KB)", *(f"{time:,.0f}" for time in others), *cells])
    return table


def _in_turns(path: Callable, calls: list[workloads.Call]) -> tuple[float, float]:
    """Return our mean microseconds per call, and the peer's.

    The machine's speed drifts within seconds. So the two take turns, up to ten times in a long conversation.
    """
    length = max(len(calls) // 10, 10)
    stretches = [calls[start : start + length] for start in range(0, len(calls), length)]
    seconds = path(calls)
    ours = []
    theirs = []
    for stretch in stretches:
        ours.append(fmean(itertools.islice(seconds, len(stretch))) * 1e6)
        theirs.append(contenders.peer_per_call(PEER, stretch, samples=50 // len(stretches)))
    return fmean(ours), fmean(theirs)


def when_full() -> Table:
    """With the memo and the index full: milliseconds"""
    times, collection, held = pauses.measure()
    if held > endurance.BOUND_MIB:
        _missed.append(f"memory: {held:.0f} MiB, but the limit is {endurance.BOUND_MIB}")
    columns = ["Median", "99th percentile", "99.9th", "Worst", "Added to a full collection", "MiB held"]
    ranks = [times[min(int(share * len(times)), len(times) - 1)] for share in (0.5, 0.99, 0.999, 1)]
    return Table(columns, [[*(f"{seconds * 1000:.2f}" for seconds in (*ranks, collection)), f"{held:.0f}"]])


def pure_functions() -> Table:
    """The pure functions: microseconds (and the peer's time over ours)"""
    functions = ("assistant_fingerprint", "conversation_digest")
    table = Table(["Workload", *functions])
    for name in ("agent, 10 calls", "agent, 100 calls", "short chat, 4 calls", "1 MB images, 10 calls"):
        cells = []
        for function in functions:
            ours = []
            theirs = []
            for calls in rounds_of(WORKLOADS[name][0], 1.5):
                ours.append(contenders.stateless(getattr(otel_capture, function), calls))
                theirs.append(contenders.stateless(getattr(PEER, function), calls))
            cells.append(tables.beside(median(ours), ratio_of(theirs, ours)))
        table.rows.append([name, *cells])
    return table


def ordinary_spans() -> Table:
    """A span that is not GenAI: microseconds"""
    table = Table(["Provider", "Without us", "With us", "Factor"])
    ordinary = partial(contenders.ordinary_span, exported=True, every_span=False)
    for name, span, limit in (
        ("with a batch processor", ordinary, 1.25),
        ("with no other processor", partial(ordinary, exported=False), 1.25),
        ("with a batch processor and `every_span`", partial(ordinary, every_span=True), None),
        ("with a URL and SQL, in a trace with calls", contenders.span_beside_a_call, 4),
    ):
        timers = {str(us): lambda _, us=us, span=span: span(us) for us in (False, True)}
        without, with_us = measure(timers, lambda _: None, 31).values()
        factor = limited(f"ordinary span, {name}", ratio_of(with_us, without), limit)
        table.rows.append([name, f"{median(without):.1f}", f"{median(with_us):.1f}", factor])
    return table


def other_requests() -> Table:
    """An HTTP request that is no model call: microseconds"""
    contenders.provider(True)
    timers = {str(us): lambda _, us=us: wire.other_request(us) for us in (False, True)}
    without, with_us = measure(timers, lambda _: None, 101).values()
    factor = limited("a request that is no model call", ratio_of(with_us, without), 1.02)
    row = [f"{median(without):.1f}", f"{median(with_us):.1f}", factor]
    return Table(["Without us", "With us", "Factor"], [row])


def prices_and_metrics() -> Table:
    """A call on the wire, with prices, metrics and a tenant: microseconds"""
    table = Table(["Workload", "Without them", "With them", "Factor"])
    timers = {
        "without": lambda calls: fmean(wire.added(calls)) * 1e6,
        "with": lambda calls: fmean(dashboard.on_the_wire(calls)) * 1e6,
    }
    for name, workload in (("agent, 50 calls", workloads.agent_run), ("chat, 50 calls", workloads.chat)):
        without, with_them = measure(timers, partial(workload, calls=50), 31).values()
        factor = limited(f"prices and metrics, {name}", ratio_of(with_them, without), 1.25)
        table.rows.append([name, f"{median(without):,.0f}", f"{median(with_them):,.0f}", factor])
    return table


def rollouts() -> Table:
    """A reply with 100,000 prompt ids: our time over that of orjson's parse"""
    return Table(["Factor"], [[limited("a reply with token ids", token_ids.ratio_to_orjson(), 2)]])


def wire_memory() -> Table:
    """MiB by which the process has grown after so many calls on the wire"""
    grown = wire.memory_growth()
    if grown[-1] > 1.05 * max(grown[:-2]):
        _missed.append("memory on the wire does not stay flat")
    calls = [f"{wire.MEMORY_CALLS * step // len(grown):,}" for step in range(1, len(grown) + 1)]
    return Table(["Calls", *calls], [["MiB", *(f"{mib:.0f}" for mib in grown)]])


def scaling() -> Table:
    """Ten times the input (2,000 to 20,000 messages): the factor"""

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

    table = Table(["Path", "Time", "Memory"])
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
            cells.append(limited(f"scaling of {what}, {name}", ratio_of(large, small), 12))
        table.rows.append([name, *cells])
    return table


def fast_hash() -> Table:
    """JSON attributes at 1,000 calls, by the hash that recognises a prefix: microseconds"""

    def with_blake3(calls: list) -> float:
        return fmean(contenders.json_attributes(calls)) * 1e6

    def with_sha256(calls: list) -> float:
        with mock.patch("otel_capture.calls.digests.incremental.blake3", hashlib.sha256):
            return with_blake3(calls)

    times = measure({"BLAKE3": with_blake3, "SHA-256": with_sha256}, WORKLOADS["agent, 1,000 calls"][0], 2)
    return Table(list(times), [[f"{median(time):,.0f}" for time in times.values()]])


# Each makes the table of its name in README.md. Its docstring is the title that we print.
SECTIONS = (
    tracers,
    per_call,
    rewrites,
    fast_hash,
    when_full,
    pure_functions,
    ordinary_spans,
    other_requests,
    prices_and_metrics,
    rollouts,
    wire_memory,
    scaling,
)


def _run(section: Callable[[], Table]) -> tuple[Table, list[str]]:
    return section(), _missed


def main() -> int:
    sections = {section.__name__: section for section in SECTIONS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=list(sections), action="append")
    parser.add_argument("--write", action="store_true", help="state this run's figures in README.md")
    options = parser.parse_args()
    os.environ.update(STEADY_MALLOC)  # the sections' processes read these as they start
    missed = []
    for name in options.only or sections:
        print(f"\n{sections[name].__doc__}\n", flush=True)
        # In a new process, so that no figure depends on what an earlier section left in our memos.
        with get_context("spawn").Pool(1) as new_process:
            table, over_limits = new_process.apply(_run, [sections[name]])
        missed += over_limits
        print(table, end="")
        page = tables.PAGE.read_text(encoding="utf-8")
        if options.write:
            tables.PAGE.write_text(tables.rewritten(page, name, table), encoding="utf-8")
        else:
            missed += [f"{name}: {each}" for each in tables.shortfalls(tables.stated(page, name), table)]
    print("\n".join(["\nMissed:", *missed]) if missed else "\nEvery target was met.")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
