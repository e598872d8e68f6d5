"""Measure `otel-capture report` on many spans: python -m benchmarks.report_scale [--spans 1000000]

Every span is a model call with its digests, counts and verdicts, in batches as the Collector's file exporter
writes them. The traffic is simulated, so the true parent of each call is known, and the links are checked.
It needs Linux, and about 5 GB in the temporary folder for a million spans.
"""

import argparse
import os
import random
import re
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from itertools import count, islice
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from otel_capture import attributes
from otel_capture.history import cache

PROCESSES = 3
BATCH = 512
OPEN_CONVERSATIONS = 200
SECOND = 10**9
FIRST_SECOND = 1_780_000_000
SERVICES = {
    "support-agent": "gpt-4o",
    "coding-agent": "claude-sonnet-4-5",
    "research-agent": "gemini-2.5-pro",
}
# Each change, with the share of the prefix that it leaves and the role of the item that it touches.
REWRITES = {
    "instructions_changed": (0.1, "system"),
    "tools_reordered": (0.0, None),
    "item_edited": (0.6, "tool"),
    "compacted": (0.25, "user"),
    "reasoning_dropped": (0.8, "assistant"),
}
COUNTS = [value for name, value in vars(attributes).items() if name.startswith("COUNT_")]
COUNTS.remove(attributes.COUNT_SEALED_TURNS)
TOOLS = ["read_file", "search", "run_tests", "edit_file", *(f"tracker_{number}" for number in range(12))]
ROOT = Path(__file__).parents[1]


class Simulated(NamedTuple):
    process: tuple[str, int]
    trace_id: str
    span_id: str
    true_parent: str | None
    values: dict[str, Any]


def conversation(rng: random.Random) -> Iterator[Simulated]:
    """Yield the calls of one conversation.

    A third of the conversations move to another process for each call, and half have no conversation id.
    """

    def random_hex(digits: int = 64) -> str:
        return rng.randbytes(digits // 2).hex()

    service = rng.choice(list(SERVICES))
    roams = rng.random() < 1 / 3
    habit = rng.choice(list(REWRITES)) if not roams and rng.random() < 0.5 else None
    constants: dict[str, Any] = {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": "openai",
        "gen_ai.request.model": SERVICES[service],
        "gen_ai.response.model": SERVICES[service],
        "gen_ai.response.finish_reasons": ["tool_calls"],
        "server.address": "llm.example.com",
        attributes.STATUS: "ok",
        attributes.FINGERPRINT_VERSION: 1,
        attributes.FINGERPRINT_KEY_ID: "5f0c9a1e",
        attributes.REPLAY_RENDER_DIGEST: random_hex(),
        attributes.REPLAY_TOOLS_DIGEST: random.Random(service).randbytes(32).hex(),
        attributes.REPLAY_INSTRUCTIONS_DIGEST: random_hex(),
    }
    if rng.random() < 0.5:
        constants["gen_ai.conversation.id"] = f"conv-{random_hex(12)}"
    parent: Simulated | None = None
    tokens, results = rng.randint(1200, 4000), dict[str, int]()
    for depth in range(rng.randint(4, 22)):
        values = constants | {name: rng.randint(0, 9000) for name in COUNTS}
        lineage: dict[str, Any] = {attributes.LINEAGE_STATUS: "unknown" if parent else "root"}
        change = habit if parent and rng.random() < 0.3 else None
        lost = round(tokens * (1 - REWRITES[change][0])) if change else 0
        if parent:
            values[attributes.FINGERPRINT_ASSISTANT] = parent.values[attributes.FINGERPRINT_NEXT_ASSISTANT]
            history = parent.values[attributes.FINGERPRINT_NEXT_HISTORY]
            values[attributes.FINGERPRINT_HISTORY] = random_hex() if change else history
            if not roams:
                lineage = recorded_lineage(parent, depth, change, tokens, lost)
        reused = tokens - lost if parent else 0
        reusable = reused if change == "compacted" else tokens
        tokens = reusable + rng.randint(80, 1500)
        usage = cache.CacheUsage(tokens, read := reused // 128 * 128, tokens - read)
        reference = cache.Reference(reusable, rewritten=bool(change)) if parent and not roams else None
        values |= lineage | recorded_verdict(SERVICES[service], usage, reference)
        values |= {
            "gen_ai.response.id": f"chatcmpl-{random_hex(28)}",
            "gen_ai.usage.input_tokens": tokens,
            "gen_ai.usage.output_tokens": rng.randint(20, 600),
            "gen_ai.usage.cache_read.input_tokens": usage.read,
            "gen_ai.usage.cache_write.input_tokens": usage.written,
            attributes.COUNT_TOOL_CYCLE_TURNS: 0,
            attributes.COUNT_INPUT_ITEMS: 2 + 2 * depth,
            attributes.COUNT_TOOL_CALL_STREAK: 1,
            attributes.REPLAY_ITEM_COUNT: 2 + 2 * depth,
            attributes.REPLAY_SOURCE_DIGEST: random_hex(),
            attributes.REPLAY_EMPTY_TOOL_CONTENT_DIGEST: random_hex(),
            attributes.FINGERPRINT_CONVERSATION: random_hex(),
            attributes.FINGERPRINT_NEXT_ASSISTANT: random_hex(),
            attributes.FINGERPRINT_NEXT_HISTORY: random_hex(),
        }
        values |= contents(rng, 4 * tokens, results, lists_tools=not parent or roams)
        process = (service, depth % PROCESSES if roams else 0)
        parent = Simulated(
            process, random_hex(32), random_hex(16), parent.span_id if parent else None, values
        )
        yield parent


def contents(rng: random.Random, chars: int, results: dict[str, int], lists_tools: bool) -> dict[str, Any]:
    """The counts of a request. Seven tenths of its history are `results`, which this brings up to date."""
    history, tool = max(chars - 1200, 0) // 10 * 10, rng.choice(TOOLS[:4])
    if (more := history * 7 // 10 - sum(results.values())) < 0:
        results.clear()
    results[tool] = results.get(tool, 0) + (more if more >= 0 else history * 7 // 10)
    values = {
        attributes.COUNT_TOOL_DEFINITIONS: len(TOOLS),
        attributes.COUNT_TOOL_DEFINITION_CHARS: 40 * len(TOOLS),
        attributes.COUNT_INPUT_CHARS: 1200 + history,
        attributes.COUNT_INSTRUCTION_CHARS: 1000,
        attributes.COUNT_MODEL_CHARS: history * 2 // 10,
        attributes.COUNT_REASONING_CHARS: history // 10,
        attributes.COUNT_TOOL_RESULT_CHARS: sum(results.values()),
        attributes.COUNT_REPEATED_CHARS: 0,
        attributes.COUNT_MEDIA: 0,
        attributes.TOOLS_RESULTS: [f"{name}={size}" for name, size in results.items()],
        attributes.TOOLS_CALLED: [tool],
    }
    return values | ({attributes.TOOLS_DEFINITIONS: [f"{name}=40" for name in TOOLS]} if lists_tools else {})


def recorded_verdict(
    model: str, usage: cache.CacheUsage, reference: cache.Reference | None
) -> dict[str, Any]:
    status, missed_tokens, cause = cache.judge(cache.rules_for(model), usage, reference)
    verdict = {
        attributes.CACHE_STATUS: status,
        attributes.CACHE_MISSED_TOKENS: missed_tokens,
        attributes.CACHE_CAUSE: cause,
        attributes.CACHE_REUSABLE_TOKENS: reference and reference.reusable_tokens,
        attributes.CACHE_AGE_SECONDS: reference and 4.0,
    }
    return {key: value for key, value in verdict.items() if value is not None}


def recorded_lineage(
    parent: Simulated, depth: int, change: str | None, tokens: int, lost: int
) -> dict[str, Any]:
    lineage: dict[str, Any] = {
        attributes.LINEAGE_STATUS: "rewritten" if change else "continued",
        attributes.LINEAGE_PARENT_TRACE_ID: parent.trace_id,
        attributes.LINEAGE_PARENT_SPAN_ID: parent.span_id,
        attributes.LINEAGE_DEPTH: depth,
        attributes.LINEAGE_IDLE_SECONDS: 2.5,
        attributes.LINEAGE_ECHO: "exact",
        attributes.LINEAGE_REUSED_CHARS: 4 * (tokens - lost),
        attributes.LINEAGE_LOST_TOKENS: lost,
    }
    if change:
        lineage |= {attributes.LINEAGE_CHANGES: [change], attributes.LINEAGE_CHANGE: change}
        intact, role = REWRITES[change]
        if role:
            index = 0 if role == "system" else 1 + int(intact * depth)
            lineage |= {attributes.LINEAGE_CHANGE_INDEX: index, attributes.LINEAGE_CHANGE_ROLE: role}
    return lineage


def traffic() -> Iterator[Simulated]:
    """Calls of many conversations, interleaved, without end. The same on every run."""
    rng = random.Random(0)
    conversations = [conversation(rng) for _ in range(OPEN_CONVERSATIONS)]
    for turn in count():
        slot = turn % OPEN_CONVERSATIONS
        if (call := next(conversations[slot], None)) is None:
            conversations[slot] = conversation(rng)
        else:
            yield call


def any_value(value: Any) -> dict[str, Any]:
    if isinstance(value, str):
        return {"stringValue": value}
    if isinstance(value, list):
        return {"arrayValue": {"values": [any_value(each) for each in value]}}
    return {"intValue": str(value)} if isinstance(value, int) else {"doubleValue": value}


def key_values(values: dict[str, Any]) -> list[dict[str, Any]]:
    return [{"key": key, "value": any_value(value)} for key, value in values.items()]


def otlp_span(call: Simulated, start: int) -> dict[str, Any]:
    span = {
        "traceId": call.trace_id,
        "spanId": call.span_id,
        "flags": 256,
        "name": f"chat {call.values['gen_ai.request.model']}",
        "kind": 3,
        "startTimeUnixNano": str(start),
        "endTimeUnixNano": str(start + 3 * SECOND // 2),
        "attributes": key_values(call.values),
        "status": {},
    }
    if parent_trace := call.values.get(attributes.LINEAGE_PARENT_TRACE_ID):
        span["links"] = [{"traceId": parent_trace, "spanId": call.true_parent, "flags": 256}]
    return span


def otlp_line(process: tuple[str, int], spans: list[dict[str, Any]]) -> bytes:
    service, instance = process
    origin = {"attributes": key_values({"service.name": service, "service.instance.id": f"pod-{instance}"})}
    scopes = [{"scope": {"name": "otel_capture"}, "spans": spans}]
    return orjson.dumps({"resourceSpans": [{"resource": origin, "scopeSpans": scopes}]}) + b"\n"


def write_spans(path: Path, spans: int, batch_size: int = BATCH) -> None:
    batches: dict[tuple[str, int], list[dict[str, Any]]] = {}
    with path.open("wb") as file:
        for number, call in enumerate(islice(traffic(), spans)):
            batch = batches.setdefault(call.process, [])
            batch.append(otlp_span(call, FIRST_SECOND * SECOND + number * SECOND // 50))
            if len(batch) == batch_size:
                file.write(otlp_line(call.process, batches.pop(call.process)))
        file.writelines(otlp_line(process, batch) for process, batch in batches.items())


def resident_bytes(pid: int) -> int:
    """The memory of a process and its workers. Pages that they share count once for each."""
    try:
        pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    except (FileNotFoundError, ProcessLookupError):
        return 0
    return pages * resource.getpagesize() + sum(resident_bytes(int(child)) for child in children)


def measure(label: str, arguments: list[str], output: Path, checkout: Path = ROOT) -> None:
    """Run a command of the package in `checkout`, by the entry point that it declares."""
    (module,) = re.findall(r'otel-capture = "(.*):main"', (checkout / "pyproject.toml").read_text())
    command = [sys.executable, "-c", f"import sys; from {module} import main; sys.exit(main())"]
    before, peak = os.times(), 0
    with output.open("wb") as file:
        process = subprocess.Popen([*command, *arguments], stdout=file, cwd=checkout)
        while process.poll() is None:
            peak = max(peak, resident_bytes(process.pid))
            time.sleep(0.02)
    if process.returncode:
        sys.exit(f"the command failed with status {process.returncode}")
    _, _, user, system, wall = (now - then for now, then in zip(os.times(), before, strict=True))
    print(f"{label:8} {wall:6.2f} s wall  {user + system:5.1f} s CPU  {peak / 1e6:5.0f} MB peak", flush=True)


def check_links(report: Path, spans: int) -> None:
    expected = {call.span_id: call.true_parent for call in islice(traffic(), spans)}
    conversations = orjson.loads(report.read_bytes())["conversations"]
    found = {call["span_id"]: call["parent_span_id"] for each in conversations for call in each["calls"]}
    right = len(expected.items() & found.items())
    print(f"{right:,} of {spans:,} calls have their true parent, in {len(conversations):,} conversations")
    if found != expected:
        sys.exit("some links are wrong")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--spans", type=int, default=1_000_000)
    parser.add_argument("--batch", type=int, default=BATCH, help="the number of spans in each line")
    parser.add_argument(
        "--keep", type=Path, help="work in this folder, and leave the spans and the page there"
    )
    parser.add_argument("--beside", type=Path, help="also measure the release that is checked out here")
    parser.add_argument("--tables-only", action="store_true")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = (arguments.keep or Path(scratch)).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        spans = folder / "spans.jsonl"
        write_spans(spans, arguments.spans, arguments.batch)
        print(f"{arguments.spans:,} spans, {spans.stat().st_size / 1e6:,.0f} MB", flush=True)
        measure("tables", ["report", str(spans)], folder / "report.txt")
        if arguments.beside:
            measure("release", ["report", str(spans)], folder / "release.txt", arguments.beside)
        if arguments.tables_only:
            return
        measure(
            "--html", ["report", str(spans), "--html", str(folder / "report.html")], folder / "report.txt"
        )
        measure("--json", ["report", str(spans), "--json"], folder / "report.json")
        check_links(folder / "report.json", arguments.spans)


if __name__ == "__main__":
    main()
