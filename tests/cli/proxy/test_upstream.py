"""The way to the upstream: when it is down or slow, over TLS, and through the user's own proxy."""

import base64
import json
import socket
import ssl
import subprocess
import sys

import pytest

from otel_capture.cli.proxy.upstream import parse_upstream, upstream_at
from otel_capture.cli.run.through_proxy import base_urls
from tests.cli.proxy.conftest import BASE_URLS, read_until, url_of
from tests.wire.endpoint import BODY, EVENTS, PATH, PATIENCE

STREAM_HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\n"
# The proxy, with a clock that jumps an hour once the file $LATER is there.
WITH_A_FAST_CLOCK = """
import asyncio, os, sys, time
from otel_capture.cli.main import main
asyncio.BaseEventLoop.time = lambda loop: time.monotonic() + 3600 * os.path.exists(os.environ["LATER"])
sys.exit(main())
"""


def begin_call(proxy, target=PATH):
    client = proxy.connect()
    client.request("POST", target, BODY, {"Authorization": "SECRET"})
    return client


def accept(listener):
    connection, _ = listener.accept()
    connection.settimeout(PATIENCE)
    return connection


def message_of(reply):
    assert reply.status == 502
    return json.load(reply)["error"]["message"]


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    """A file with a key and a self-signed certificate for 127.0.0.1."""
    path = tmp_path_factory.mktemp("tls") / "loopback.pem"
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 -subj /CN=test"
    more = "-addext subjectAltName=IP:127.0.0.1 -keyout - -out -"
    path.write_bytes(subprocess.run(f"{make} {more}".split(), check=True, capture_output=True).stdout)
    return path


def answer_over_tls(connection, certificate):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate)
    with context.wrap_socket(connection, server_side=True) as secure:
        request = read_until(secure, BODY)
        secure.sendall(STREAM_HEAD + b"".join(EVENTS))
    return request


def test_an_upstream_that_is_down_gives_a_502_that_names_the_cause(start):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # the port is ours, and nothing listens on it
        proxy = start(url_of(closed))
        message = message_of(proxy.send(f"{PATH}?key=SECRET"))
        assert message.endswith(f"{url_of(closed)[7:]}: ClientConnectorError (Connection refused)")
    assert proxy.rows(1)[0]["error.type"] == "ClientConnectorError"


def test_nothing_of_a_bad_request_or_reply_is_logged(start, listener):
    proxy = start(url_of(listener))
    assert b" 400 " in proxy.send_bytes(b"POST /?SECRET HTTP/1.1\r\nSECRET key\r\n\r\n")
    for reply, status in (b"SECRET\r\n\r\n", 502), (b"HTTP/1.1 204 OK\r\nSet-Cookie: SECRET,=1\r\n\r\n", 204):
        client = begin_call(proxy, f"{PATH}?key=SECRET")
        with accept(listener) as upstream:
            read_until(upstream, BODY)
            upstream.sendall(reply)
        got = client.getresponse()
        assert got.status == status and b"SECRET" not in got.read()
    assert proxy.rows(2)[0]["error.type"] == "ClientResponseError"
    logged = proxy.stop()
    assert "could not handle a request (BadHttpMessage)" in logged and "SECRET" not in logged


def test_a_client_that_goes_away_closes_the_upstreams_request_and_is_one_row(start, listener):
    proxy = start(url_of(listener))
    for count, events in enumerate(([], EVENTS[:2], EVENTS), 1):
        client = begin_call(proxy)
        with accept(listener) as upstream:
            read_until(upstream, BODY)
            if events:
                upstream.sendall(STREAM_HEAD + b"".join(events))
                read_until(client.sock, events[-1] + b"\r\n")
            client.close()
            assert upstream.recv(1) == b""
        rows = proxy.rows(count)
    assert [row.get("error.type") for row in rows] == ["CancelledError", "CancelledError", None]


def test_an_hour_of_silence_is_no_timeout(start, listener, tmp_path):
    later = tmp_path / "later"
    proxy = start(url_of(listener), program=(sys.executable, "-c", WITH_A_FAST_CLOCK), LATER=str(later))
    client = begin_call(proxy)
    with accept(listener) as upstream:
        read_until(upstream, BODY)
        upstream.sendall(STREAM_HEAD)
        reply = client.getresponse()
        later.touch()
        assert proxy.send("/", None, {"Upgrade": "websocket"}).status == 426  # now its timers have run
        upstream.sendall(b"".join(EVENTS))
    assert reply.read() == b"".join(EVENTS)


def test_a_certificate_that_is_not_trusted_gets_no_request(start, listener, certificate):
    client = begin_call(start(url_of(listener).replace("http", "https")))
    with pytest.raises(OSError):
        answer_over_tls(accept(listener), certificate)
    assert "certificate verify failed: self" in message_of(client.getresponse())


def test_https_proxy_is_honoured_and_netrc_is_not(start, listener, endpoint, certificate, tmp_path):
    (tmp_path / ".netrc").write_text("default login me password OWN")
    variables = {"HTTPS_PROXY": url_of(listener).replace("//", "//me:SECRET@"), "HOME": str(tmp_path)}
    proxy = start(endpoint.url.replace("http", "https"), SSL_CERT_FILE=str(certificate), **variables)
    client = begin_call(proxy)
    with accept(listener) as tunnel:
        head = read_until(tunnel, b"\r\n\r\n")
        tunnel.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
        request = answer_over_tls(tunnel, certificate)
    assert head.startswith(f"CONNECT {endpoint.url[7:]} ".encode())
    assert base64.b64encode(b"me:SECRET") in head and b"Proxy-Authorization" not in request
    assert b"\r\nAuthorization: SECRET\r\n" in request
    assert client.getresponse().status == 200 and proxy.rows(1)[0]["status"] == "ok"

    client = begin_call(proxy)
    with accept(listener) as tunnel:
        read_until(tunnel, b"\r\n\r\n")
        tunnel.sendall(b"HTTP/1.1 407 No\r\nContent-Length: 0\r\n\r\n")
    assert message_of(client.getresponse()).endswith("(your HTTPS_PROXY answered 407)")


def test_no_proxy_is_honoured(start, listener, endpoint):
    assert start(endpoint.url, HTTP_PROXY=url_of(listener), NO_PROXY="127.0.0.1").send().status == 200


@pytest.mark.parametrize(
    ("variable", "added", "reached"),
    [
        ("OPENAI_BASE_URL", "/responses", "api.openai.com/v1/responses"),
        ("ANTHROPIC_BASE_URL", "/v1/messages", "api.anthropic.com/v1/messages"),
        ("ANTHROPIC_BASE_URL", "/messages", "api.anthropic.com/v1/messages"),
        ("ANTHROPIC_BASE_URL", "/", "api.anthropic.com/"),
        ("GOOGLE_GEMINI_BASE_URL", "/v1beta/models", "generativelanguage.googleapis.com/v1beta/models"),
    ],
)
def test_without_a_variable_the_upstream_is_the_provider(monkeypatch, variable, added, reached):
    """This only works out the addresses, and sends nothing."""
    for name in BASE_URLS:
        monkeypatch.delenv(name, raising=False)
    url = base_urls()[variable]
    upstream = upstream_at(url)
    assert (upstream.scheme, upstream.port) == ("https", 443)
    assert upstream.host + upstream.path_for(url.path + added) == reached


def test_no_other_upstream_gets_a_version_added():
    assert parse_upstream("http://localhost:8000").path_for("/messages") == "/messages"
