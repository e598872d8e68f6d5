"""Measure `otel-capture report` on ClickHouse: python -m benchmarks.report_clickhouse [--calls 10000000]

The table holds many copies of the traffic of `report_scale.py`, each with ids and digests of its own. So the
true bill is that of one copy, read from a file, times their number. ClickHouse runs as chdb in this process,
and the memory that is shown is the command's own. It needs Linux, the group `stack`, and about 5 GB in the
temporary folder for ten million calls.
"""

import argparse
import sys
import tempfile
import time
from contextlib import closing
from itertools import islice
from pathlib import Path

import orjson

from benchmarks.report_scale import FIRST_SECOND, measure, traffic, write_spans
from otel_capture import attributes
from tests.stack.clickhouse import TRACES_TABLE, ClickHouse, as_text

COPY = 10_000
UNIQUE = [
    *(key for key in attributes.ALL if key.startswith("otel_capture.fingerprint.") and "_id" not in key),
    attributes.REPLAY_SOURCE_DIGEST,
    attributes.LINEAGE_PARENT_TRACE_ID,
    attributes.LINEAGE_PARENT_SPAN_ID,
    attributes.PROCESS_ID,
    "gen_ai.conversation.id",
    "gen_ai.response.id",
]
UNIQUE.remove(attributes.FINGERPRINT_VERSION)


def fill(database: ClickHouse, folder: Path, copies: int) -> None:
    with (folder / "copy.json").open("wb") as file:
        for number, call in enumerate(islice(traffic(), COPY)):
            values = {key: as_text(value) for key, value in call.values.items()}
            file.write(orjson.dumps([number, call.trace_id, call.span_id, call.process[0], values]) + b"\n")
    database.run(TRACES_TABLE)
    database.run("SYSTEM STOP MERGES")
    database.run(
        """CREATE TABLE otel.copy (
            place UInt64, trace String, span String, service String,
            fields Map(LowCardinality(String), String)
        ) ENGINE = Memory"""
    )
    database.run(f"INSERT INTO otel.copy FROM INFILE '{folder}/copy.json' FORMAT JSONCompactEachRow")
    for copy in range(copies):
        mark = f"{copy * 0x9E3779B1 % 2**32:08x}"
        database.run(
            f"""INSERT INTO otel.otel_traces (
                Timestamp, TraceId, SpanId, SpanName, ServiceName, ScopeName, Duration, ResourceAttributes,
                SpanAttributes
            )
            WITH (text -> concat('{mark}', substring(text, 9))) AS own
            SELECT
                fromUnixTimestamp64Milli(toInt64({FIRST_SECOND * 1000} + ({copy * COPY} + place) * 20)),
                own(trace), own(span), 'chat', service, 'otel_capture', 1500000000,
                map('service.name', service),
                mapFromArrays(
                    mapKeys(fields),
                    arrayMap((key, text) -> if(key IN {UNIQUE}, own(text), text), fields.keys, fields.values)
                )
            FROM otel.copy"""
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=10_000_000)
    copies = parser.parse_args().calls // COPY
    with tempfile.TemporaryDirectory() as scratch, closing(ClickHouse(Path(scratch))) as database:
        folder = Path(scratch)
        write_spans(folder / "copy.jsonl", COPY)
        measure("one copy", ["report", str(folder / "copy.jsonl"), "--json"], folder / "one.json")
        fill(database, folder, copies)
        print(f"{copies * COPY:,} calls", flush=True)
        before = time.process_time()
        with database.serving() as address:
            measure("all", ["report", address, "--json", "--by", "service"], folder / "all.json")
        print(f"ClickHouse itself took {time.process_time() - before:.1f} s CPU")
        one, whole = (orjson.loads((folder / name).read_bytes()) for name in ("one.json", "all.json"))
    expected = one["totals"]["total_cost_usd"] * copies
    found = whole["totals"]["total_cost_usd"]
    print(f"The bill is ${found:,.6f}, and should be ${expected:,.6f}")
    print("Findings:", [finding["kind"] for finding in whole["findings"]])
    print("Of one copy:", [finding["kind"] for finding in one["findings"]])
    if abs(found - expected) > 1e-5 or whole["totals"]["calls"] != copies * COPY or not whole["findings"]:
        sys.exit("the report is wrong")


if __name__ == "__main__":
    main()
