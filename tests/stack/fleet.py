"""Collectors that write to both ClickHouse and a file, and the links that each of the two then gives."""

import json
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from examples.loopback import serve
from tests.matrix.receiver import Receiver
from tests.stack import servers
from tests.stack.clickhouse import ClickHouse

Calls = dict[str, dict[str, Any]]

ALL_CALLS = "otel_capture_lineage(since = now() - INTERVAL 1 DAY, until = now() + INTERVAL 1 DAY)"


@dataclass(frozen=True, slots=True)
class Fleet:
    folder: Path
    database: ClickHouse

    @contextmanager
    def collecting(self) -> Iterator[servers.Collector]:
        """When the block ends, the Collector has stopped and written all that it got."""
        with (
            serve(Receiver().answer) as backend,
            self.database.listening() as endpoint,
            servers.collector(
                self.folder,
                "file.yaml",
                "clickhouse.yaml",
                BACKEND_ENDPOINT=backend,
                CLICKHOUSE_ENDPOINT=endpoint,
            ) as collector,
        ):
            yield collector

    def by_sql(self) -> Calls:
        return _by_span_id(self.database.rows(f"SELECT * FROM {ALL_CALLS}"))

    def report(self) -> dict[str, Any]:
        command = [Path(sys.executable).with_name("otel-capture"), "report", "--json", "traces.jsonl"]
        return json.loads(subprocess.check_output(command, cwd=self.folder))

    def by_report(self) -> Calls:
        return _by_span_id([call for each in self.report()["conversations"] for call in each["calls"]])


def _by_span_id(calls: list[dict[str, Any]]) -> Calls:
    found = {call["span_id"]: call for call in calls}
    assert len(found) == len(calls), "a call is listed twice"
    return found
