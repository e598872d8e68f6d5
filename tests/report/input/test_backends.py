"""A backend that fails gives a message and no report. tests/stack reads the real ones."""

import json
import socket
import threading
from base64 import b64encode
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest

from otel_capture.cli.main import main
from otel_capture.report.input.backends import jaeger
from tests.report.crafted import call, document

SECRET = "s3cr3t"
BACKENDS = ("clickhouse", "jaeger", "phoenix")
SURVEY = {
    **dict.fromkeys(("in_window", "spans", "calls"), "2"),
    **dict.fromkeys(
        ("missing", "is_sample", "unseen_spans", "twice_recorded", "first_start", "last_start"), 0
    ),
    **{name: [] for name in ("keys", "models", "anonymous_starts")},
}
ROW = {
    "TraceId": "a" * 32,
    "SpanId": "b" * 16,
    "Timestamp": "1780000000000000000",
    "Duration": "1",
    "SpanAttributes": {"otel_capture.status": "ok"},
    "is_counted": 1,
}
PHOENIX_SPAN = {
    "context": {"trace_id": "a" * 32, "span_id": "b" * 16},
    "start_time": "2026-05-28T20:26:40Z",
    "end_time": "2026-05-28T20:26:41Z",
    "attributes": {"otel_capture.status": "ok"},
}
# What each answers well to its first requests, and what it would have sent next.
REPLIES = {
    "clickhouse": [SURVEY, ROW],
    "jaeger": [{"services": ["a", "b"]}, {"result": document(call("a"))}, {"result": document(call("b"))}],
    "phoenix": [{"data": [PHOENIX_SPAN], "next_cursor": "2"}, {"data": [PHOENIX_SPAN], "next_cursor": None}],
}


@pytest.fixture(autouse=True)
def secrets(monkeypatch):
    for name in ("CLICKHOUSE_PASSWORD", "JAEGER_AUTH_TOKEN", "PHOENIX_API_KEY"):
        monkeypatch.setenv(name, SECRET)
    for name in ("CLICKHOUSE_USER", "JAEGER_USER", "PHOENIX_CLIENT_HEADERS"):
        monkeypatch.delenv(name, raising=False)


def http(body, status=200, head=None):
    body = body if isinstance(body, str) else json.dumps(body) + "\n"
    return f"HTTP/1.1 {status} Status\r\n{head or f'Content-Length: {len(body)}'}\r\n\r\n{body}"


@contextmanager
def answering(*replies):
    """Yield a server's address, and the requests that it gets. It sends these replies as they are."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            self.wfile.write(replies[min(len(requests), len(replies) - 1)].encode())
            requests.append(self)

        do_POST = do_GET

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", requests
        finally:
            server.shutdown()


def refused(result):
    assert (result.status, result.out, result.err.count("\n")) == (2, "", 1)
    assert SECRET not in result.err and "unexpected" not in result.err
    return result.err


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_backend_that_is_down(command, backend):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        result = command(f"{backend}+http://127.0.0.1:{closed.getsockname()[1]}")
    assert "cannot reach" in refused(result) and "refused" in result.err


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_refused_password_names_its_variable(command, backend):
    with answering(http(f"{SECRET} is wrong", 401)) as (url, requests):
        assert f"Check {backend.upper()}_" in refused(command(f"{backend}+{url}"))
    basic = b64encode(f"default:{SECRET}".encode()).decode()
    assert requests[0].headers["Authorization"] in (f"Bearer {SECRET}", f"Basic {basic}")
    assert SECRET not in requests[0].path


FAILURES = {
    "an error": lambda last: http(SECRET, 500),
    "no reply": lambda last: "",
    "a cut reply": lambda last: http(last, head="Content-Length: 99999"),
    "a cut chunk": lambda last: http(f"{len(last):x}\r\n{last}\r\n", head="Transfer-Encoding: chunked"),
    "cut JSON": lambda last: http(last[:-9], head="Connection: close"),
    "a page to log in": lambda last: http(f"<html>{SECRET}</html>"),
    "other JSON": lambda last: http({"error": SECRET}),
    "a wrong path": lambda last: http("404 page not found", 404),
}


@pytest.mark.parametrize("failure", FAILURES)
@pytest.mark.parametrize("backend", BACKENDS)
def test_a_failure_half_way_gives_no_report(command, backend, failure):
    *good, last = REPLIES[backend]
    text = (json.dumps(last) + "\n") * (2 if backend == "clickhouse" else 1)
    with answering(*map(http, good), http(text)) as (url, _):
        assert command(f"{backend}+{url}", "--json").status == 0
    with answering(*map(http, good), FAILURES[failure](text)) as (url, _):
        assert url in refused(command(f"{backend}+{url}", "--json"))


ERROR = f"Code: 241. DB::Exception: Memory limit exceeded: {SECRET}. (MEMORY_LIMIT_EXCEEDED) (version 26.1)"


@pytest.mark.parametrize(
    "tail", [ERROR, json.dumps({"exception": ERROR}), f"\r\n__exception__\r\ntag\r\n{ERROR}\r\n9 tag\r\n"]
)
def test_clickhouse_may_fail_after_the_status_200(command, tail):
    with answering(http(SURVEY), http(f"{json.dumps(ROW)}\n" * 2 + tail)) as (url, _):
        assert "MEMORY_LIMIT_EXCEEDED. Try a shorter window" in refused(command(f"clickhouse+{url}"))


def test_clickhouse_must_send_as_many_calls_as_it_counted(command):
    with answering(http(SURVEY), http(ROW)) as (url, _):
        assert "counted 2 spans, but sent only 1" in refused(command(f"clickhouse+{url}"))


def test_a_search_of_jaeger_that_stays_full_is_no_report(command, monkeypatch):
    monkeypatch.setattr(jaeger, "_MOST_TRACES", 2)
    with answering(http({"services": ["a"]}), http({"result": document(call("a"), call("b"))})) as (url, _):
        assert "cannot page" in refused(command(f"jaeger+{url}"))


def test_a_redirect_does_not_get_the_password(command):
    with answering(http("")) as (other, requests), answering(http("", 302, f"Location: {other}")) as (url, _):
        assert "redirect" in refused(command(f"phoenix+{url}"))
    assert requests == []


def test_the_path_and_the_headers_reach_phoenix(command, monkeypatch):
    monkeypatch.setenv("PHOENIX_CLIENT_HEADERS", "authorization=Bearer%20own, x-team=a")
    with answering(http(REPLIES["phoenix"][1])) as (url, requests):
        command(f"phoenix+{url}/base/my%20project", "--until", "2026-06-01")
    (request,) = requests
    address = urlsplit(request.path)
    assert address.path == "/base/v1/projects/my%20project/spans"
    assert parse_qs(address.query)["end_time"] == ["2026-06-01T01:00:00+00:00"]
    assert (request.headers["Authorization"], request.headers["X-Team"]) == ("Bearer own", "a")


@pytest.mark.parametrize(
    ("address", "advice"),
    [
        (f"clickhouse+http://default:{SECRET}@127.0.0.1:1/otel", "takes no user, password"),
        (f"clickhouse+http://127.0.0.1:1/otel?password={SECRET}", "takes no user, password"),
        (f"clickhouse://default:{SECRET}@127.0.0.1:1", "looks like clickhouse+http://"),
        (f"tempo+http://{SECRET}", "looks like clickhouse+http://"),
        (f"jaeger+http://127.0.0.1:{SECRET}", "no valid host and port"),
    ],
)
def test_a_wrong_address_is_not_quoted(command, address, advice):
    assert advice in refused(command(address))


def test_a_key_that_cannot_be_a_header_is_not_quoted(command, monkeypatch):
    monkeypatch.setenv("PHOENIX_API_KEY", f"{SECRET}\n{SECRET}")
    with answering(http("")) as (url, _):
        assert "cannot be sent" in refused(command(f"phoenix+{url}"))


def test_the_audit_reads_no_backend(capsys):
    assert main(["audit", f"jaeger+http://user:{SECRET}@127.0.0.1:1"]) == 2
    assert capsys.readouterr().err == "otel-capture: this command reads only files, and no backend\n"
