"""ClickHouse as chdb, with enough of the server's HTTP interface for the Collector's exporter.

chdb is the whole engine but opens no port. Every statement and row here is the exporter's own.
"""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any, BinaryIO
from urllib.parse import parse_qs, urlsplit

from tests.stack.programs import CONFIG

# The driver reads its first answer at the newest protocol revision, and all others at the one named in it.
HELLO = "SELECT displayName(), version(), revision(), timezone()"
BLOCK_INFO = b"\x01\x00\x02\xff\xff\xff\xff\x00"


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


def _string(short: bytes) -> bytes:
    return bytes([len(short)]) + short


def _chunks(stream: BinaryIO) -> Iterator[bytes]:
    while size := int(stream.readline(), 16):
        yield stream.read(size)
        stream.readline()
    stream.readline()
