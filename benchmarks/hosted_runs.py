"""Replay recorded runs of agents on hosted models, and check our causes and links against the raw bodies.

    python -m benchmarks.hosted_runs hosted-runs.jsonl.xz

Each line of the file is a run: its ``name``, when it ``began``, and ``calls`` that have a ``request``, a
``response``, ``attributes``, and their ``start`` and ``seconds``. ``raw_bodies.py`` is the judge.
"""

import argparse
import json
import lzma
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from unittest.mock import patch

from opentelemetry.sdk.trace import TracerProvider

import otel_capture

from . import raw_bodies

# The requests of these runs were rebuilt from a log, so their bodies cannot bear out a cause.
REBUILT = "pi/"
# Each of these runs is one conversation with whole texts, so every call's parent can be read off its body.
SEQUENTIAL = ("pi/", "mini-swe/")


@dataclass
class Result:
    causes: Counter[str] = field(default_factory=Counter)
    refuted: list[str] = field(default_factory=list)
    links: Counter[str] = field(default_factory=Counter)

    @property
    def explained(self) -> float:
        return 1 - self.causes["unexplained"] / self.causes.total()

    @property
    def passes(self) -> bool:
        is_linked = not self.links["wrong"] and 400 * self.links["unlinked"] <= self.links.total()
        return self.explained >= 2 / 3 and not self.refuted and is_linked


def replay(run: dict[str, Any]) -> Iterator[Any]:
    """Yield each call's span. A call has a trace of its own and no conversation id, the hardest case."""
    provider = TracerProvider(shutdown_on_exit=False)
    otel_capture.install(provider, key="benchmark")
    for call in run["calls"]:
        with patch("opentelemetry.sdk.trace.time_ns") as now:
            now.return_value = round((run["began"] + call["start"]) * 1e9)
            with otel_capture.model_call(call["request"], call.get("model"), None, provider) as traced:
                traced.span.set_attributes(call["attributes"])
                traced.set_response(call["response"])
                now.return_value += round(call["seconds"] * 1e9)
        yield traced.span


def check(run: dict[str, Any], result: Result) -> None:
    calls, numbers = run["calls"], {}
    for number, span in enumerate(replay(run)):
        ours = {key.removeprefix("otel_capture."): value for key, value in span.attributes.items()}
        numbers[f"{span.context.span_id:016x}"] = number
        parent = numbers.get(ours.get("lineage.parent_span_id"))
        if run["name"].startswith(SEQUENTIAL):
            truth = raw_bodies.parent_of(calls, number)
            if parent is not None:
                result.links["right" if parent == truth else "wrong"] += 1
            elif truth is not None:
                result.links["unlinked"] += 1
        if (cause := ours.get("cache.cause")) and not run["name"].startswith(REBUILT):
            result.causes[cause] += 1
            then = calls[number]["start"] - ours["cache.age_seconds"]
            reference = min(calls[:number], key=lambda call: abs(call["start"] - then))
            if cause != "unexplained" and not raw_bodies.bears_out(cause, reference, calls[number]):
                result.refuted.append(f"{run['name']}, call {number}: {cause}")


def measure(path: Path) -> Result:
    result = Result()
    with lzma.open(path) as lines:
        for line in lines:
            check(json.loads(line), result)
    return result


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("file", type=Path)
    result = measure(parser.parse_args().file)
    print(f"{result.causes.total()} misses, {result.explained:.0%} with a cause: {dict(result.causes)}")
    print(f"Causes that the bodies do not bear out: {len(result.refuted)}", *result.refuted, sep="\n  ")
    print(f"Calls with a parent: {result.links.total()}: {dict(result.links)}")
    return not result.passes


if __name__ == "__main__":
    raise SystemExit(main())
