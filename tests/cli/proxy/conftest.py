import http.client
import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.report.conftest import Result
from tests.tracing import empty_environment
from tests.wire.endpoint import BODY, PATH, PATIENCE, serve_script

PROGRAM = Path(sys.executable).with_name("otel-capture")
BASE_URLS = "OPENAI_BASE_URL", "ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL"


class Proxy:
    """`otel-capture proxy` on a free port, with none of the developer's settings."""

    def __init__(self, upstream, spans, program=(PROGRAM,), **variables):
        self.spans = spans
        output = ["--output", spans] if spans else []
        command = [*program, "proxy", upstream, "--listen", "0", *output]
        self.process = subprocess.Popen(
            command, env=empty_environment(**variables), stderr=subprocess.PIPE, text=True
        )
        greeting = self.process.stderr.readline()
        assert greeting.startswith("otel-capture: listening on http://127.0.0.1:"), greeting
        self.url, self.port = greeting.split()[-1], int(greeting.rpartition(":")[2])

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.process.kill()
        self.process.communicate()

    def connect(self):
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)

    def send(self, target=PATH, body=BODY, headers=(), method="POST"):
        """The reply, with its body still to be read. Closing it closes the connection."""
        return send(self.connect(), target, body, {"Connection": "close", **dict(headers)}, method)

    def send_bytes(self, data):
        with socket.create_connection(("127.0.0.1", self.port), PATIENCE) as connection:
            connection.sendall(data)
            return connection.makefile("rb").read()

    def rows(self, count):
        """Each span's fields and attributes, once there are that many."""
        wait_until(lambda: self.spans.read_bytes().count(b"\n") >= count)
        rows = rows_in(self.spans)
        assert len(rows) == count and "SECRET" not in self.spans.read_text()
        return rows

    def stop(self):
        """What it has logged."""
        self.process.terminate()
        return self.wait()

    def wait(self):
        assert self.process.wait(PATIENCE) == 0
        return self.process.stderr.read()


def send(connection, target=PATH, body=BODY, headers=(), method="POST"):
    connection.request(method, target, body, dict(headers))
    return connection.getresponse()


def rows_in(spans):
    rows = []
    for line in spans.read_text().splitlines():
        (span,) = json.loads(line)["resourceSpans"][0]["scopeSpans"][0]["spans"]
        values = {pair["key"]: next(iter(pair["value"].values())) for pair in span["attributes"]}
        rows.append(span | {key.removeprefix("otel_capture."): value for key, value in values.items()})
    return rows


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def run_proxied(folder, upstream, *command, **variables):
    """`run --proxy --json`. Every base URL is on loopback, so that no call can reach a provider."""
    environment = {"PATH": os.environ["PATH"], **dict.fromkeys(BASE_URLS, upstream), **variables}
    done = subprocess.run(
        [PROGRAM, "run", "--proxy", "--json", "--output", "spans.jsonl", "--", *command],
        cwd=folder,
        env=empty_environment(**environment),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=300,
    )
    return Result(done.returncode, done.stdout, done.stderr)


@pytest.fixture
def endpoint():
    with serve_script() as served:
        yield served


@pytest.fixture
def start(tmp_path):
    """Start a proxy for this test alone."""
    # A background job ignores Ctrl-C or SIGHUP, and its children would too. They inherit no handler.
    numbers = signal.SIGINT, signal.SIGHUP
    before = {number: signal.signal(number, signal.default_int_handler) for number in numbers}
    with ExitStack() as proxies:
        yield lambda upstream, spans=tmp_path / "spans.jsonl", **options: proxies.enter_context(
            Proxy(upstream, spans, **options)
        )
    for number, handler in before.items():
        signal.signal(number, handler)


@pytest.fixture
def listener():
    """A socket on which the test itself plays a server."""
    with socket.create_server(("127.0.0.1", 0)) as listening:
        listening.settimeout(PATIENCE)
        yield listening


def url_of(listener):
    return f"http://127.0.0.1:{listener.getsockname()[1]}"


def read_until(connection, ending):
    data = b""
    while not data.endswith(ending):
        data += (piece := connection.recv(2**16))
        assert piece
    return data
