"""Measure the forecasts of `--what-if`: python -m benchmarks.forecasts [--seeds 10] [--spans 100000]

Each agent runs twice on a simulated provider that shares no code with the report: as it is, and with the
change. The error is that of the saving which the report forecasts from the first run's spans alone. Then
three options are timed on the spans of `report_scale.py`.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.report.forecasts import CASES, run, savings

from .report_scale import write_spans

CHANGES = ("model=claude-haiku-4-5", "lifetime=1h", "tool_results=500")
MOST_ERROR = 0.05
MOST_TIME_ADDED = 0.5


def show_errors(folder: Path, seeds: int) -> bool:
    """Print each case's errors, and return whether all are within the limit."""
    print(f"{'Case':52} {'Median':>7} {'Worst':>7}")
    errors = []
    for case in CASES:
        pairs = [savings(case, folder, seed) for seed in range(seeds)]
        own = [abs(forecast / truth - 1) for forecast, truth in pairs]
        print(f"{case:52} {statistics.median(own):7.1%} {max(own):7.1%}", flush=True)
        errors += own
        run.cache_clear()
    close = sum(error <= MOST_ERROR for error in errors)
    median = statistics.median(errors)
    print(f"{close} of {len(errors)} forecasts are within {MOST_ERROR:.0%}; the median error is {median:.2%}")
    return close == len(errors)


def cpu_seconds(spans: Path, *options: str) -> float:
    """Return the least CPU time of two reports, with their workers."""
    times = []
    for _ in range(2):
        before = os.times()
        command = [str(Path(sys.executable).with_name("otel-capture")), "report", str(spans), *options]
        subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
        after = os.times()
        times.append(
            after.children_user + after.children_system - before.children_user - before.children_system
        )
    return min(times)


def show_time(folder: Path, calls: int) -> bool:
    spans = folder / "many.jsonl"
    write_spans(spans, calls)
    plain = cpu_seconds(spans)
    added = cpu_seconds(spans, *(f"--what-if={change}" for change in CHANGES)) / plain - 1
    print(f"{calls:,} calls take {plain:.1f} s of CPU. {', '.join(CHANGES)} add {added:.0%}")
    return added <= MOST_TIME_ADDED


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, default=10, help="how many runs of each agent; 0 skips them")
    parser.add_argument("--spans", type=int, default=100_000, help="0 skips the timing")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["XDG_STATE_HOME"] = scratch  # so that no key is left behind
        are_close = not arguments.seeds or show_errors(Path(scratch), arguments.seeds)
        is_quick = not arguments.spans or show_time(Path(scratch), arguments.spans)
    return not (are_close and is_quick)


if __name__ == "__main__":
    raise SystemExit(main())
