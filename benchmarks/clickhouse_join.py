"""Measure collector-config/lineage.sql on many spans: python -m benchmarks.clickhouse_join [--spans 10000000]

The Collector's exporter creates the table in chdb, and SQL fills it with simulated calls whose true parents
are known, so the links are checked as well as timed. It needs what `make test-stack` needs, and about 8 GB
of memory for ten million spans.
"""

import argparse
import resource
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.stack.clickhouse import ClickHouse
from tests.stack.fleet import Fleet

TURNS = 10
PROCESSES = 3
DAY_SECONDS = 86_400

# Conversations of ten calls, spread over a day, each call in a trace of its own. Three processes serve them
# in turn, so a process records at best the third ancestor. Every second conversation has an id. One in five
# opens with the same request and reply, which makes a crowd of equal candidates.
FILL = """
INSERT INTO otel_traces (Timestamp, TraceId, SpanId, SpanName, ServiceName, ScopeName, ResourceAttributes,
                         SpanAttributes)
WITH
    intDiv(number, {turns}) AS conversation,
    number % {turns} AS turn,
    (n -> leftPad(lower(hex(toUInt64(n + 1) * {scramble})), 16, '0')) AS span_id,
    (n -> lower(hex(sipHash128(n)))) AS trace_id,
    ((kind, n) -> lower(hex(SHA256(concat(kind, toString(n)))))) AS digest,
    (n -> if(n % ({turns} * 5) = 0, 0, n)) AS state,
    conversation % 2 = 0 AS named,
    named AND turn >= {processes} AS knows_ancestor
SELECT
    toDateTime({start} + intDiv(conversation * {turns} * {day}, {spans}) + turn * 5),
    trace_id(number), span_id(number), 'chat', 'agent', 'otel_capture',
    map('service.name', 'agent', 'host.name', concat('host-', toString(turn % {processes}))),
    mapFilter((key, value) -> value != '', map(
        'gen_ai.operation.name', 'chat',
        'gen_ai.request.model', 'gpt-4o',
        'gen_ai.conversation.id', if(named, toString(conversation), ''),
        'gen_ai.usage.input_tokens', toString(1000 + 300 * turn),
        'gen_ai.usage.output_tokens', '80',
        'otel_capture.status', 'ok',
        'otel_capture.fingerprint.version', '1',
        'otel_capture.fingerprint.conversation', digest('request', state(number)),
        'otel_capture.fingerprint.history', if(turn = 0, '', digest('history', state(number - 1))),
        'otel_capture.fingerprint.assistant', if(turn = 0, '', digest('assistant', state(number - 1))),
        'otel_capture.fingerprint.next_history', digest('history', state(number)),
        'otel_capture.fingerprint.next_assistant', digest('assistant', state(number)),
        'otel_capture.replay.source_digest', digest('source', state(number)),
        'otel_capture.replay.render_digest', digest('render', 0),
        'otel_capture.replay.tools_digest', digest('tools', 0),
        'otel_capture.replay.instructions_digest', digest('instructions', 0),
        'otel_capture.count.input_items', toString(2 + 2 * turn),
        'otel_capture.lineage.status', multiIf(turn = 0, 'root', knows_ancestor, 'continued', 'unknown'),
        'otel_capture.lineage.parent_trace_id', if(knows_ancestor, trace_id(number - {processes}), ''),
        'otel_capture.lineage.parent_span_id', if(knows_ancestor, span_id(number - {processes}), '')
    ))
FROM numbers({spans})
SETTINGS min_insert_block_size_rows = 200000
"""

# The span id is the call's number, scrambled by a multiplication that the check can undo.
CHECK = """
WITH (id -> reinterpretAsUInt64(reverse(unhex(id))) * {unscramble}) AS number
SELECT
    count() AS calls,
    countIf(number(parent_span_id) = number(span_id) - 1) AS right,
    countIf(number(parent_span_id) != number(span_id) - 1) AS wrong,
    countIf(status = 'root') AS roots,
    countIf(status = 'ambiguous') AS ambiguous,
    countIf(status = 'rewritten') AS rewritten
FROM otel_capture_lineage(since = toDateTime({since}), until = toDateTime({until}))
"""
SCRAMBLE = 0x9E3779B97F4A7C15


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--spans", type=int, default=10_000_000)
    spans = parser.parse_args().spans
    start = int(time.time()) - DAY_SECONDS
    end = start + DAY_SECONDS + 60

    with TemporaryDirectory() as folder, closing(ClickHouse(Path(folder))) as database:
        with Fleet(Path(folder), database).collecting():
            database.run("USE otel")
        with measured(f"fill otel_traces with {spans:,} spans"):
            shape = {"turns": TURNS, "processes": PROCESSES, "day": DAY_SECONDS, "scramble": SCRAMBLE}
            database.run(FILL.format(spans=spans, start=start, **shape))
        with measured("run lineage.sql, which copies the calls"):
            database.create_views()
        database.run("SYSTEM STOP MERGES otel_traces")
        for name, since in (("the last hour", end - 3600), ("the whole day", start)):
            with measured(f"link {name}"):
                (counts,) = database.rows(
                    CHECK.format(since=since, until=end, unscramble=pow(SCRAMBLE, -1, 2**64))
                )
            print(f"  {counts}")
            if counts["wrong"] or not counts["right"]:
                raise SystemExit("The links are wrong.")


@contextmanager
def measured(step: str) -> Iterator[None]:
    wall, cpu = time.perf_counter(), time.process_time()
    yield
    peak_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    seconds, cpu_seconds = time.perf_counter() - wall, time.process_time() - cpu
    print(
        f"{step}: {seconds:.1f} s, {cpu_seconds:.1f} s of CPU, peak memory so far {peak_gb:.1f} GB",
        flush=True,
    )


if __name__ == "__main__":
    main()
