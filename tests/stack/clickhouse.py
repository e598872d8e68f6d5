"""ClickHouse as chdb, with enough of the server's HTTP interface for the Collector's exporter and the report.

chdb is the whole engine but opens no port. Every statement and row here is the client's own.
"""

import json
import threading
from base64 import b64encode
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any, BinaryIO
from urllib.parse import parse_qs, parse_qsl, urlsplit

from opentelemetry.sdk.trace import ReadableSpan

from tests.stack.programs import CONFIG

# The driver reads its first answer at the newest protocol revision, and all others at the one named in it.
HELLO = "SELECT displayName(), version(), revision(), timezone()"
BLOCK_INFO = b"\x01\x00\x02\xff\xff\xff\xff\x00"
CHUNK_BYTES = 1 << 20
# For filling the table without a Collector: the exporter's columns that the report reads, in its order.
TRACES_TABLE = """
CREATE DATABASE otel;
CREATE TABLE otel.otel_traces (
    Timestamp DateTime64(9) CODEC(Delta, ZSTD), TraceId String, SpanId String, ParentSpanId String,
    SpanName LowCardinality(String), ServiceName LowCardinality(String),
    ResourceAttributes Map(LowCardinality(String), String), ScopeName String,
    SpanAttributes Map(LowCardinality(String), String) CODEC(ZSTD), Duration UInt64,
    StatusCode LowCardinality(String), StatusMessage String,
    Events Nested (Name LowCardinality(String), Attributes Map(LowCardinality(String), String))
) ENGINE = MergeTree PARTITION BY toDate(Timestamp) ORDER BY (ServiceName, SpanName, toDateTime(Timestamp))
"""
DENIED = (
    b"Code: 516. DB::Exception: default: Authentication failed: password is incorrect, or there is no user "
    b"with such name. (AUTHENTICATION_FAILED) (version 26.1.1.1 (official build))\n"
)


class ClickHouse:
    def __init__(self, folder: Path) -> None:
        from chdb.session import Session

        self._session = Session(str(folder / "chdb"))
        self._insert_file = folder / "insert.native"
        self._lock = threading.Lock()

    def close(self) -> None:
        self._session.close()

    def run(self, sql: str, format: str = "Native") -> bytes:
        with self._lock:
            return self._session.query(sql, format).bytes()

    def rows(self, sql: str) -> list[dict[str, Any]]:
        return [json.loads(line) for line in self.run(sql, "JSONEachRow").splitlines()]

    def insert(self, spans: Sequence[ReadableSpan]) -> None:
        """Store spans as the exporter does."""
        self.insert_rows(
            {
                "Timestamp": f"{span.start_time // 10**9}.{span.start_time % 10**9:09}",
                "TraceId": f"{span.context.trace_id:032x}",
                "SpanId": f"{span.context.span_id:016x}",
                "ParentSpanId": f"{span.parent.span_id:016x}" if span.parent else "",
                "SpanName": span.name,
                "ServiceName": span.resource.attributes["service.name"],
                "ResourceAttributes": dict(span.resource.attributes),
                "ScopeName": span.instrumentation_scope.name,
                "SpanAttributes": {key: as_text(value) for key, value in span.attributes.items()},
                "Duration": span.end_time - span.start_time,
            }
            for span in spans
        )

    def insert_rows(self, rows: Iterable[dict[str, Any]]) -> None:
        self._insert_file.write_text("\n".join(map(json.dumps, rows)))
        self.run(f"INSERT INTO otel.otel_traces FROM INFILE '{self._insert_file}' FORMAT JSONEachRow")

    def create_views(self, script: Path = CONFIG / "lineage.sql") -> None:
        self.run("USE otel")
        self.run(script.read_text())

    @contextmanager
    def listening(self) -> Iterator[str]:
        """Yield the exporter's endpoint."""
        answer = self._answer

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                length = self.headers.get("Content-Length")
                body = self.rfile.read(int(length)) if length else b"".join(_chunks(self.rfile))
                reply = answer(parse_qs(urlsplit(self.path).query).get("query", [""])[0], body)
                self.send_response(200)
                self.end_headers()
                self.wfile.write(reply)

            def log_request(self, *args: object) -> None:
                """Log errors only."""

        with HTTPServer(("127.0.0.1", 0), Handler) as server:
            threading.Thread(target=server.serve_forever, daemon=True).start()
            try:
                yield f"http://127.0.0.1:{server.server_port}?compress=none"
            finally:
                server.shutdown()

    @contextmanager
    def serving(self, password: str = "") -> Iterator[str]:
        """Yield the address for `otel-capture report`. Replies are chunked, and errors have their status."""
        answer = self._select
        authorization = f"Basic {b64encode(f'default:{password}'.encode()).decode()}"

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"

            def do_POST(self) -> None:
                query = self.rfile.read(int(self.headers["Content-Length"])).decode()
                status, reply = 403, DENIED
                if self.headers["Authorization"] == authorization:
                    status, reply = answer(query, dict(parse_qsl(urlsplit(self.path).query, True)))
                self.send_response(status)
                self.send_header("Transfer-Encoding", "chunked")
                self.send_header("Connection", "close")
                self.end_headers()
                for start in range(0, len(reply), CHUNK_BYTES):
                    chunk = reply[start : start + CHUNK_BYTES]
                    self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
                self.wfile.write(b"0\r\n\r\n")

            def log_request(self, *args: object) -> None:
                """Log errors only."""

        with HTTPServer(("127.0.0.1", 0), Handler) as server:
            threading.Thread(target=server.serve_forever, daemon=True).start()
            try:
                yield f"clickhouse+http://127.0.0.1:{server.server_port}/otel"
            finally:
                server.shutdown()

    def _select(self, query: str, given: dict[str, str]) -> tuple[int, bytes]:
        """Any name in the URL but the database's and the parameters' is that of a setting."""
        database = given.pop("database")
        parameters = {name.removeprefix("param_"): given[name] for name in given if name.startswith("param_")}
        settings = ", ".join(f"{name} = '{given[name]}'" for name in given if not name.startswith("param_"))
        with self._lock:
            try:
                self._session.query(f"USE `{database}`; SET {settings}")
                return 200, self._session.query(query, "JSONEachRow", params=parameters).bytes()
            except Exception as error:
                return 404 if "(UNKNOWN_" in str(error) else 500, str(error).encode()

    def _answer(self, insert: str, body: bytes) -> bytes:
        if insert:
            self._insert_file.write_bytes(body)
            return self.run(
                insert.replace("FORMAT Native", f"FROM INFILE '{self._insert_file}' FORMAT Native")
            )
        return self._hello() if body.decode() == HELLO else self.run(body.decode())

    def _hello(self) -> bytes:
        """One row of four columns, which names revision 0: the one that chdb writes."""
        columns = [
            (b"name", b"String", _string(b"chdb")),
            (b"version", b"String", self.run("SELECT version()", "RowBinary")),
            (b"revision", b"UInt32", bytes(4)),
            (b"timezone", b"String", self.run("SELECT timezone()", "RowBinary")),
        ]
        encoded = (_string(name) + _string(kind) + b"\x00" + value for name, kind, value in columns)
        return BLOCK_INFO + bytes([len(columns), 1]) + b"".join(encoded)


def as_text(value: Any) -> str:
    """An attribute's value as the exporter stores it."""
    return value if isinstance(value, str) else json.dumps(value, separators=(",", ":")).removesuffix(".0")


def _string(short: bytes) -> bytes:
    return bytes([len(short)]) + short


def _chunks(stream: BinaryIO) -> Iterator[bytes]:
    while size := int(stream.readline(), 16):
        yield stream.read(size)
        stream.readline()
    stream.readline()
