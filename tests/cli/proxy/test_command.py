"""`otel-capture proxy` as a command: starting, exporting and stopping."""

import http.client
import json
import signal
import socket
import sys

import pytest

from examples.loopback import serve
from examples.receiver import Receiver
from otel_capture.cli.main import main
from tests.cli.proxy.conftest import PROGRAM, rows_in, send, url_of, wait_until
from tests.wire.endpoint import BODY, EVENTS, PATH, REPLY, REQUEST, streamed, whole

WITH_A_SHORT_GRACE = """
import sys
from otel_capture.cli import main, proxy
proxy.GRACE_SECONDS = 0.2
sys.exit(main.main())
"""


def is_closed(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) != 0


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_lets_running_calls_finish_and_flushes_the_spans(start, endpoint, number):
    receiver = Receiver()
    with serve(receiver.answer) as backend:
        proxy = start(
            endpoint.url, None, OTEL_EXPORTER_OTLP_ENDPOINT=backend, OTEL_BSP_SCHEDULE_DELAY="600000"
        )
        send(idle := proxy.connect()).read()
        uploading = proxy.connect()
        uploading.request("POST", PATH, BODY[:9], {"Content-Length": str(len(BODY))})
        endpoint.replies.append(streamed([EVENTS[0], endpoint.gate, *EVENTS[1:]]))
        streaming = proxy.send()

        proxy.process.send_signal(number)
        wait_until(lambda: is_closed(proxy.port))
        if number == signal.SIGHUP:  # a terminal that closes may send it twice
            proxy.process.send_signal(number)
        assert send(idle).status == 503
        uploading.send(BODY[9:])
        endpoint.gate.set()
        assert streaming.read() == b"".join(EVENTS) and json.load(uploading.getresponse()) == REPLY
        assert proxy.wait() == "otel-capture: stopping; running calls have 25 seconds to finish\n"
    assert [span["otel_capture.status"] for span in receiver.spans()] == ["ok"] * 3
    assert b"SECRET" not in b"".join(receiver.bodies)


def test_under_nohup_it_outlives_a_sighup(start, endpoint):
    proxy = start(endpoint.url, program=("sh", "-c", 'trap "" HUP; exec "$@"', "sh", PROGRAM))
    proxy.process.send_signal(signal.SIGHUP)
    assert [json.load(proxy.send()) for _ in range(3)] == [REPLY] * 3
    assert proxy.process.poll() is None


def test_a_low_soft_limit_on_open_files_fails_no_stream(start, endpoint):
    proxy = start(endpoint.url, program=("sh", "-c", 'ulimit -Sn 256; exec "$@"', "sh", PROGRAM))
    endpoint.replies += [streamed([EVENTS[0], endpoint.gate, *EVENTS[1:]])] * 200
    streams = [proxy.send() for _ in range(200)]
    endpoint.gate.set()
    assert {stream.read() for stream in streams} == {b"".join(EVENTS)}
    assert {row["status"] for row in proxy.rows(200)} == {"ok"}


def test_a_call_that_outlasts_the_grace_is_cut_and_recorded(start, endpoint):
    proxy = start(endpoint.url, program=(sys.executable, "-c", WITH_A_SHORT_GRACE))
    endpoint.replies.append(streamed([EVENTS[0], endpoint.gate]))
    reply = proxy.send()
    proxy.stop()
    with pytest.raises(http.client.IncompleteRead):
        reply.read()
    assert proxy.rows(1)[0]["error.type"] == "CancelledError"


def test_a_second_ctrl_c_stops_it_at_once_and_the_call_is_recorded(start, endpoint):
    proxy = start(endpoint.url)
    endpoint.replies.append(streamed([EVENTS[0], endpoint.gate]))
    with proxy.send():
        proxy.process.send_signal(signal.SIGINT)
        wait_until(lambda: is_closed(proxy.port))
        proxy.process.send_signal(signal.SIGINT)
        assert proxy.process.wait(10) == 130
    assert proxy.rows(1)[0]["gen_ai.request.model"] == "gpt-4o"


@pytest.mark.parametrize("wrapper", [(), (PROGRAM.with_name("opentelemetry-instrument"),)])
def test_its_own_requests_are_not_traced_again(start, endpoint, wrapper):
    exporters = {f"OTEL_{kind}_EXPORTER": "none" for kind in ("TRACES", "METRICS", "LOGS")}
    proxy = start(endpoint.url, program=(*wrapper, PROGRAM), OTEL_CAPTURE_WIRE="true", **exporters)
    proxy.send().read()
    proxy.stop()
    assert proxy.rows(1)[0]["status"] == "ok"


def test_the_report_links_the_calls_of_several_proxies(start, endpoint, command, tmp_path):
    proxies, messages = [start(endpoint.url), start(endpoint.url)], REQUEST["messages"]
    for turn in range(4):
        answer = {"role": "assistant", "content": f"SECRET answer {turn}"}
        choices = [{"message": answer, "finish_reason": "stop"}]
        endpoint.replies.append(whole(REPLY | {"id": f"reply-{turn}", "choices": choices}))
        proxies[turn % 2].send(body=json.dumps(REQUEST | {"messages": messages})).read()
        messages = [*messages, answer, {"role": "user", "content": "And then?"}]
    ids = [row["spanId"] for row in proxies[0].rows(4)]
    calls = command("spans.jsonl", "--json").calls
    assert [call["parent_span_id"] for call in calls] == [None, *ids[:-1]]


def test_a_restart_adds_to_the_file(start, endpoint):
    for _ in range(2):
        proxy = start(endpoint.url)
        proxy.send().read()
        proxy.stop()
    assert len(rows_in(proxy.spans)) == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("{url} --listen 127.0.0.1:{port}", "of 127.0.0.1: Address already in use"),
        ("{url} --listen 70000", "expected a port"),
        ("{url} --output agent.py", "holds something other than spans"),
        ("localhost:{port}/SECRET", "the upstream must be a URL"),
        ("http://localhost:SECRET", "the upstream must be a URL"),
        ("{url}?key=SECRET", "no query and no password"),
        ("http://me:SECRET@localhost:{port}", "no query and no password"),
    ],
)
def test_it_says_why_it_cannot_start(arguments, message, listener, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "agent.py").write_text("print()")
    words = arguments.format(url=url_of(listener), port=listener.getsockname()[1]).split()
    assert main(["proxy", *words]) == 2
    error = capsys.readouterr().err
    assert message in error and "SECRET" not in error


def test_it_does_not_forward_to_itself(listener, capsys):
    url, port = url_of(listener), listener.getsockname()[1]
    listener.close()
    assert main(["proxy", url, "--listen", str(port)]) == 2
    assert "the proxy's own address" in capsys.readouterr().err


@pytest.mark.parametrize("arguments", [["proxy", "{}"], ["run", "--json", "--proxy", "--", "true"]])
def test_a_missing_extra_is_named(arguments, listener, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "aiohttp", None)
    assert main([word.format(url_of(listener)) for word in arguments]) == 2
    assert "aiohttp not found: install otel-capture with its `proxy` extra" in capsys.readouterr().err


def test_its_file_keeps_a_call_whose_trace_is_not_sampled(start, endpoint):
    proxy = start(endpoint.url)
    proxy.send(headers={"traceparent": f"00-{'a' * 32}-{'b' * 16}-00"}).read()
    assert proxy.rows(1)[0]["status"] == "ok"
