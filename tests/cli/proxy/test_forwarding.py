"""What passes through the proxy. These tests share one proxy and one upstream."""

import gzip
import http.client
import json
import socket
import threading

import brotli
import pytest
import zstandard

from otel_capture.errors import MAX_BYTES
from tests.cli.proxy.conftest import Proxy, read_until
from tests.tracing import Pipeline
from tests.wire.endpoint import BODY, EVENTS, PATH, REPLY, REQUEST, Reply, serve_script, streamed, whole

PACKERS = {"gzip": gzip.compress, "br": brotli.compress, "zstd": zstandard.compress}


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    spans = tmp_path_factory.mktemp("proxy") / "spans.jsonl"
    with serve_script() as upstream, Proxy(f"{upstream.url}/base/", spans) as proxy:
        yield proxy, upstream
        assert "SECRET" not in proxy.stop()


@pytest.fixture
def proxy(shared):
    shared[0].spans.write_bytes(b"")
    return shared[0]


@pytest.fixture
def upstream(shared):
    shared[1].received.clear()
    return shared[1]


def test_a_request_passes_unchanged_but_for_the_headers_of_its_connection(proxy, upstream):
    target = "/v1/a%2Fb//c%7e/chat/completions?beta=true&alt=sse&key=SECRET%20a+b&key=%7e"
    passing = {
        "Authorization": "Bearer SECRET" + "x" * 20_000,
        "anthropic-beta": "a,b",
        "Cookie": "a=SECRET;b",
        "Accept-Encoding": "zstd",
        "X-Title": "Café".encode().decode("latin-1"),
    }
    own = {"Connection": "close, X-Hop", "X-Hop": "1", "Proxy-Authorization": "SECRET"}
    proxy.send(target, headers=passing | own).read()
    ((line, headers, body),) = upstream.received
    assert (line, body) == (f"POST /base{target} HTTP/1.1", BODY)
    host = upstream.url.removeprefix("http://")
    assert dict(headers) == passing | {"Host": host, "Content-Length": str(len(BODY))}
    assert proxy.rows(1)[0]["status"] == "ok"


def test_a_repeated_header_keeps_all_its_values(proxy, upstream):
    proxy.send_bytes(b"GET / HTTP/1.0\r\nx-beta: 1\r\nX-Beta: 2\r\nx-beta: 3\r\n\r\n")
    assert [value for name, value in upstream.received[0][1] if name.lower() == "x-beta"] == ["1", "2", "3"]


def test_a_stream_ends_for_a_client_of_http_1_0(proxy, upstream):
    upstream.replies.append(streamed())
    assert proxy.send_bytes(b"GET / HTTP/1.0\r\nConnection: keep-alive\r\n\r\n").endswith(b"".join(EVENTS))


def test_a_reply_passes_unchanged_and_its_cookie_is_not_kept(proxy, upstream):
    upstream.replies.append(reply := whole(status=201, Set_Cookie="a=SECRET", x_request_id="7"))
    got = proxy.send()
    assert (got.status, got.read()) == (201, reply.pieces[0])
    assert {name: got.getheader(name) for name in reply.headers} == reply.headers
    proxy.send().read()
    assert "Cookie" not in dict(upstream.received[1][1])


@pytest.mark.parametrize("encoding", PACKERS)
def test_compressed_bodies_pass_as_they_are_and_give_the_digests_of_model_call(proxy, upstream, encoding):
    request, reply = PACKERS[encoding](BODY), PACKERS[encoding](b"".join(EVENTS))
    upstream.replies.append(streamed([reply[:50], reply[50:]], encoding))
    assert proxy.send(body=request, headers={"Content-Encoding": encoding}).read() == reply
    assert upstream.received[0][2] == request
    (row,), direct = proxy.rows(1), Pipeline().call(REQUEST, REPLY)
    assert (row["status"], row["source"], row["server.address"]) == ("ok", "wire", "127.0.0.1")
    assert row["fingerprint.next_history"] == direct["fingerprint.next_history"]
    assert int(row["gen_ai.usage.input_tokens"]) == REPLY["usage"]["prompt_tokens"]


def test_a_stream_is_not_held_back(proxy, upstream):
    gates = [threading.Event() for _ in EVENTS]
    upstream.replies.append(streamed([piece for pair in zip(gates, EVENTS, strict=True) for piece in pair]))
    reply = proxy.send()
    for gate, event in zip(gates, EVENTS, strict=True):
        gate.set()
        assert reply.read(len(event)) == event
    assert not upstream.waited_in_vain and proxy.rows(1)[0]["status"] == "ok"


@pytest.mark.parametrize(
    ("method", "target", "body", "headers", "calls"),
    [
        ("POST", PATH, b'{"messages": SECRET', {}, 1),
        ("POST", PATH, BODY, {"Content-Encoding": "zstd"}, 1),
        ("POST", PATH, b"", {}, 1),
        ("POST", "/v1/messages/count_tokens", BODY, {}, 0),
        ("GET", "/v1/models", b"", {}, 0),
    ],
)
def test_a_request_that_we_cannot_read_is_forwarded_and_counts_if_it_was_billed(
    proxy, upstream, method, target, body, headers, calls
):
    assert json.load(proxy.send(target, body or None, headers, method)) == REPLY
    assert upstream.received[0][2] == body
    assert [row["status"] for row in proxy.rows(calls)] == ["usage_only"] * calls


def test_a_head_request_gets_the_upstreams_answer(proxy):
    reply = proxy.send("/", None, method="HEAD")
    assert (reply.status, reply.reason, reply.read()) == (501, "Unsupported method ('HEAD')", b"")


@pytest.mark.parametrize(("target", "calls"), [(PATH, 1), ("/v1/files", 0)])
def test_a_request_may_come_in_chunks(proxy, upstream, target, calls):
    proxy.send(target, iter([BODY[:9], BODY[9:]])).read()
    assert upstream.received[0][2] == BODY and len(proxy.rows(calls)) == calls


def test_a_client_that_waits_for_leave_to_send_its_body_gets_it(proxy, upstream):
    with socket.create_connection(("127.0.0.1", proxy.port), 20) as client:
        head = (
            f"POST {PATH} HTTP/1.1\r\nHost: a\r\nExpect: 100-continue\r\nContent-Length: {len(BODY)}\r\n\r\n"
        )
        client.sendall(head.encode())
        assert read_until(client, b"\r\n\r\n").startswith(b"HTTP/1.1 100")
        client.sendall(BODY)
        assert read_until(client, b"}}").startswith(b"HTTP/1.1 200")


def test_a_request_past_the_size_limit_is_forwarded_whole(proxy, upstream):
    body = b" " * (MAX_BYTES + 2**22) + BODY
    assert json.load(proxy.send(body=body)) == REPLY
    is_whole = upstream.received.pop()[2] == body
    assert is_whole and proxy.rows(1)[0]["status"] == "too_large"


def test_a_refused_call_is_one_row_without_the_errors_text(proxy, upstream):
    error = {"error": {"message": "Too many SECRET questions"}}
    upstream.replies.append(whole(error, 429, Retry_After="3"))
    reply = proxy.send()
    assert (reply.status, reply.getheader("Retry-After"), json.load(reply)) == (429, "3", error)
    assert proxy.rows(1)[0]["error.type"] == "429" and len(upstream.received) == 1


def test_a_stream_that_breaks_is_broken_for_the_client_too(proxy, upstream):
    upstream.replies.append(streamed([*EVENTS[:2], None]))
    with pytest.raises(http.client.IncompleteRead):
        proxy.send().read()
    assert proxy.rows(1)[0]["error.type"] == "ClientPayloadError"


def test_a_websocket_is_refused_at_once(proxy, upstream):
    headers = {"Connection": "Upgrade", "Upgrade": "WebSocket", "Sec-WebSocket-Version": "13"}
    assert proxy.send("/v1/responses", None, headers, "GET").status == 426
    assert upstream.received == []


def test_an_offer_of_http_2_is_passed_over(proxy, upstream):
    headers = {"Connection": "Upgrade, HTTP2-Settings", "Upgrade": "h2c", "HTTP2-Settings": "AAMAAABk"}
    assert json.load(proxy.send(headers=headers)) == REPLY
    assert upstream.received[0][2] == BODY


def test_a_traceparent_is_continued_and_a_sessions_id_is_kept(proxy, upstream):
    trace, span = "ab" * 16, "cd" * 8
    headers = {"traceparent": f"00-{trace}-{span}-01", "tracestate": "a=SECRET", "thread-id": "t1"}
    proxy.send(headers=headers).read()
    proxy.send().read()
    first, second = proxy.rows(2)
    assert (first["traceId"], first["parentSpanId"], first["gen_ai.conversation.id"]) == (trace, span, "t1")
    assert second["traceId"] != trace
    assert dict(upstream.received[0][1]).items() >= headers.items()


@pytest.mark.parametrize("target", ["http://{}/x", "//{}/x", "/@{}/x", "/x"])
def test_no_target_and_no_host_header_chooses_another_server(proxy, upstream, endpoint, target):
    other = endpoint.url.removeprefix("http://")
    proxy.send(target.format(other), headers={"Host": other, "X-Forwarded-Host": other}).read()
    ((line, headers, _),) = upstream.received
    assert line == f"POST /base{target.removeprefix('http://{}').format(other)} HTTP/1.1"
    assert dict(headers)["Host"] == upstream.url.removeprefix("http://") and endpoint.received == []


@pytest.mark.parametrize("line", ["CONNECT {}", "POST @{}/x", "OPTIONS *"])
def test_a_target_that_is_no_path_is_refused(proxy, upstream, endpoint, line):
    with socket.create_connection(("127.0.0.1", proxy.port), 20) as client:
        client.sendall(f"{line.format(endpoint.url[7:])} HTTP/1.1\r\nHost: a\r\n\r\n".encode())
        assert client.makefile("rb").readline().split()[1] == b"400"
    assert upstream.received == endpoint.received == []


def test_a_redirect_is_left_to_the_client(proxy, upstream, endpoint):
    upstream.replies.append(Reply([], 307, {"Location": endpoint.url + PATH, "Content-Length": "0"}))
    reply = proxy.send(headers={"x-api-key": "SECRET"})
    assert (reply.status, reply.getheader("Location")) == (307, endpoint.url + PATH)
    assert endpoint.received == []


def test_more_calls_run_at_once_than_a_pool_of_connections_would_allow(proxy, upstream):
    gate, count = threading.Event(), 110
    upstream.replies += [streamed([gate, *EVENTS])] * count
    replies = [proxy.send() for _ in range(count)]
    gate.set()
    assert {reply.read() for reply in replies} == {b"".join(EVENTS)}
    assert {row["status"] for row in proxy.rows(count)} == {"ok"} and not upstream.waited_in_vain


def test_the_baggage_header_gives_the_dimensions_and_nothing_else(endpoint, tmp_path):
    with Proxy(endpoint.url, tmp_path / "spans.jsonl", OTEL_CAPTURE_DIMENSIONS="tenant.id,team") as proxy:
        proxy.send(headers={"baggage": "tenant.id=acme,team=a%20SECRET%20phrase,note=SECRET"}).read()
        (row,) = proxy.rows(1)
    assert row["tenant.id"] == "acme" and "team" not in row


def test_each_baggage_header_is_read_and_a_malformed_one_is_not_printed(endpoint, tmp_path):
    with Proxy(endpoint.url, tmp_path / "spans.jsonl", OTEL_CAPTURE_DIMENSIONS="tenant.id") as proxy:
        proxy.send(headers={"baggage": "SECRET,a SECRET=b", "Baggage": "tenant.id=acme"}).read()
        (row,) = proxy.rows(1)
        proxy.process.kill()
        assert row["tenant.id"] == "acme" and "SECRET" not in proxy.process.stderr.read()
