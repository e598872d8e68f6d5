"""Ways to send and read that only some HTTP libraries have."""

import asyncio
import copy
import gc
import gzip
import io
import json
import pickle
import sys
import tracemalloc
import urllib.error
import urllib.request
import warnings
import weakref
from contextvars import ContextVar
from functools import partial
from types import SimpleNamespace

import aiohttp
import httpx
import httpx2
import pytest
import requests
import urllib3

import otel_capture
from tests.tracing import run_python
from tests.wire.conftest import assert_as_model_call
from tests.wire.endpoint import BODY, EVENTS, PATH, REPLY, REQUEST, Reply, streamed, whole
from tests.wire.libraries import TLS

RETRIES = urllib3.Retry(status_forcelist=[503], allowed_methods=None)


@pytest.mark.parametrize("module", [httpx, httpx2])
def test_a_mock_transport(module, wire):
    transport = module.MockTransport(lambda request: module.Response(200, json=REPLY))
    assert module.Client(transport=transport).post(f"https://model.test{PATH}", json=REQUEST).json() == REPLY
    assert_as_model_call(*wire.rows(), REQUEST, REPLY)
    assert wire.rows()[0].span.attributes["server.port"] == 443


@pytest.mark.parametrize("module", [httpx, httpx2])
def test_a_reply_still_knows_how_long_it_took(module, wire, endpoint):
    with module.Client(verify=TLS) as client:
        assert client.post(endpoint.url + PATH, json=REQUEST).elapsed.total_seconds() > 0


def test_a_request_that_passes_through_two_libraries_is_one_call(wire, endpoint):
    async def through_aiohttp(request):
        async with aiohttp.request("POST", str(request.url), data=request.content) as response:
            return httpx.Response(response.status, content=await response.read())

    client = httpx.AsyncClient(transport=httpx.MockTransport(through_aiohttp))
    asyncio.run(client.post(endpoint.url + PATH, json=REQUEST))
    assert_as_model_call(*wire.rows(), REQUEST, REPLY)


def test_an_agent_that_is_served_in_process_is_no_call_but_its_own_calls_are(wire, endpoint):
    def serve(request):
        replies = [requests.post(endpoint.url + PATH, json=REQUEST) for _ in range(3)]
        return httpx.Response(200, json=replies[-1].json())

    client = httpx.Client(transport=httpx.MockTransport(serve))
    client.post(f"http://agent.test{PATH}", json=REQUEST | {"model": "our-agent"})
    assert [row.span.attributes["gen_ai.request.model"] for row in wire.rows()] == [REQUEST["model"]] * 3


@pytest.mark.parametrize("module", [httpx, httpx2, requests])
def test_a_reply_can_be_pickled_and_copied(module, wire, endpoint):
    reply = module.post(endpoint.url + PATH, json=REQUEST)
    assert pickle.loads(pickle.dumps(reply)).json() == copy.deepcopy(reply).json() == REPLY
    assert len(wire.rows()) == 1


def test_a_reply_does_not_keep_the_context_in_which_it_was_asked_for(wire, endpoint):
    last_reply = ContextVar("last_reply")
    last_reply.set(requests.post(endpoint.url + PATH, json=REQUEST))
    first = weakref.ref(last_reply.get())
    last_reply.set(requests.post(endpoint.url + PATH, json=REQUEST))
    gc.collect()
    assert first() is None


@pytest.mark.parametrize("has_host", [False, True])
def test_a_reply_does_not_keep_our_copy_of_the_request(has_host, wire):
    chunks = iter([json.dumps(REPLY).encode()])
    transport = httpx.MockTransport(lambda request: httpx.Response(200, content=chunks))
    client, size = httpx.Client(transport=transport), 10**7
    sent = json.dumps(REQUEST | {"messages": [{"role": "user", "content": "x" * size}]}).encode()
    attributes = {"gen_ai.operation.name": "chat"} if has_host else {}
    tracemalloc.start()
    with wire.provider.get_tracer("agent").start_as_current_span("step", attributes=attributes):
        reply = client.post(f"https://model.test{PATH}", content=sent)
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert reply.json() == REPLY and held < size / 2
    assert [row["source"] for row in wire.rows()] == ["wire"]
    assert len(wire.spans()) == (1 if has_host else 2)


def test_parallel_tasks_are_each_a_call(wire, endpoint):
    async def five():
        async with aiohttp.ClientSession(f"{endpoint.url}/v1/") as session:
            replies = await asyncio.gather(
                *(session.post("chat/completions", json=REQUEST) for _ in range(5))
            )
            return [await reply.json() for reply in replies]

    assert asyncio.run(five()) == [REPLY] * 5 and [row["status"] for row in wire.rows()] == ["ok"] * 5


def test_aiohttp_raising_for_a_status(wire, endpoint):
    async def send():
        async with aiohttp.ClientSession(raise_for_status=True) as session:
            await session.request("post", endpoint.url + PATH, json=REQUEST)

    endpoint.replies = [whole({}, 503)]
    with pytest.raises(aiohttp.ClientResponseError):
        asyncio.run(send())
    assert wire.last().span.attributes["error.type"] == "503"


def test_an_aiohttp_request_that_is_cancelled_before_it_starts_gives_no_warning(wire, endpoint):
    async def cancel():
        async with aiohttp.ClientSession() as session:
            task = asyncio.create_task(session.post(endpoint.url + PATH, json=REQUEST))
            task.cancel()
            await asyncio.wait([task])

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", RuntimeWarning)
        asyncio.run(cancel())
        gc.collect()
    assert RuntimeWarning not in [warning.category for warning in caught] and not wire.spans()


def test_the_serialiser_of_an_aiohttp_session_gets_an_iterator_whole(wire, endpoint):
    async def send(body, default):
        async with aiohttp.ClientSession(json_serialize=partial(json.dumps, default=default)) as session:
            await (await session.post(endpoint.url + PATH, json=body)).read()

    asyncio.run(send(REQUEST | {"messages": iter(REQUEST["messages"])}, list))
    assert json.loads(endpoint.received[0][2]) == REQUEST
    assert_as_model_call(*wire.rows(), REQUEST, REPLY)
    asyncio.run(
        send(REQUEST | {"user": SimpleNamespace(letters=iter("ab"))}, lambda box: "".join(box.letters))
    )
    assert json.loads(endpoint.received[1][2])["user"] == "ab"
    assert_as_model_call(wire.last(), json.loads(endpoint.received[1][2]), REPLY)


def send_file_with_aiohttp(url, file):
    async def send():
        async with aiohttp.request("POST", url, data=file) as reply:
            await reply.read()

    asyncio.run(send())


@pytest.mark.parametrize(
    ("send", "mode", "status"),
    [
        (lambda url, file: requests.post(url, data=file), "rb", 307),
        (lambda url, file: urllib3.request("POST", url, body=file, retries=RETRIES), "rb", 503),
        (lambda url, file: urllib3.request("POST", url, body=file, retries=RETRIES), "r", 503),
        (lambda url, file: httpx.post(url, content=file, verify=TLS), "rb", None),
        (lambda url, file: urllib.request.urlopen(url, file).read(), "rb", None),
        (send_file_with_aiohttp, "rb", 307),
    ],
)
def test_a_file_is_sent_and_rewound_as_without_us(send, mode, status, wire, endpoint, tmp_path):
    (tmp_path / "body").write_bytes(BODY)
    for is_on in (False, True):
        otel_capture.install(wire.provider, wire=is_on)
        endpoint.replies = [whole({}, status, Location=f"/eu{PATH}")] if status else []
        with open(tmp_path / "body", mode, encoding=None if "b" in mode else "utf-8") as file:
            send(endpoint.url + PATH, file)
    half = len(endpoint.received) // 2
    assert endpoint.received[:half] == endpoint.received[half:] and endpoint.received[-1][2] == BODY
    assert len(wire.rows()) == (2 if status == 503 else 1)
    assert_as_model_call(wire.last(), REQUEST, REPLY)


def test_an_iterator_that_passes_through_two_libraries_is_one_call(wire, endpoint):
    class ThroughRequests(httpx.BaseTransport):
        def handle_request(self, request):
            return httpx.Response(200, json=requests.post(str(request.url), iter(request.stream)).json())

    httpx.Client(transport=ThroughRequests()).post(endpoint.url + PATH, content=iter([BODY]))
    assert_as_model_call(*wire.rows(), REQUEST, REPLY)


def test_an_ordinary_request_inside_the_sending_of_a_call_does_not_replace_it(wire, endpoint):
    def answer(request):
        endpoint.replies = [whole({}), whole({})]
        for body in ({"input": "5 stars"}, {"stars": 5}):
            requests.post(f"{endpoint.url}/audit/responses", json=body)
        return httpx.Response(200, json=requests.post(endpoint.url + PATH, request.content).json())

    httpx.Client(transport=httpx.MockTransport(answer)).post(endpoint.url + PATH, json=REQUEST)
    assert_as_model_call(*wire.rows(), REQUEST, REPLY)


def test_an_upload_that_is_no_json_is_not_kept(wire):
    class Draining(httpx.BaseTransport):
        def handle_request(self, request):
            return httpx.Response(200, json=sum(map(len, request.stream)))

    client = httpx.Client(transport=Draining())
    tracemalloc.start()
    reply = client.post("http://shop.test/v1/messages", content=(bytes(10**5) for _ in range(100)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert reply.json() == 10**7 and peak < 10**6


def read_into(reply):
    buffer = bytearray(7)
    return b"".join(buffer[:count] for count in iter(lambda: reply.readinto(buffer), 0))


@pytest.mark.parametrize("is_stream", [True, False])
@pytest.mark.parametrize(
    "read",
    [
        lambda reply: reply.read(),
        lambda reply: reply.peek()[:0] + reply.read(0) + b"".join(iter(lambda: reply.read(amt=7), b"")),
        lambda reply: b"".join(iter(reply.readline, b"")),
        lambda reply: b"".join(reply.readlines()),
        lambda reply: io.TextIOWrapper(reply, "utf-8").read().encode(),
        b"".join,
        read_into,
    ],
)
def test_every_way_to_read_from_urllib(read, is_stream, wire, endpoint):
    endpoint.replies = [streamed() if is_stream else whole()]
    reply = urllib.request.urlopen(endpoint.url + PATH, BODY)
    assert read(reply) == (b"".join(EVENTS) if is_stream else json.dumps(REPLY).encode())
    assert_as_model_call(*wire.rows(), REQUEST, REPLY)


@pytest.mark.parametrize("is_read", [True, False])
def test_urllibs_http_error(is_read, wire, endpoint):
    endpoint.replies = [whole({"error": "No"}, 400)]
    try:
        urllib.request.urlopen(endpoint.url + PATH, BODY)
    except urllib.error.HTTPError as error:
        assert not is_read or json.load(error) == {"error": "No"}
    assert [row.span.attributes["error.type"] for row in wire.rows()] == ["400"]


def test_urllib_through_a_proxy_names_the_models_host(wire, endpoint, monkeypatch):
    monkeypatch.setattr(urllib.request, "proxy_bypass", lambda host: False)
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({"http": endpoint.url}))
    assert json.load(opener.open(f"http://model.test:81{PATH}", BODY)) == REPLY
    (row,) = wire.rows()
    assert [row.span.attributes[key] for key in ("server.address", "server.port")] == ["model.test", 81]


def test_each_of_urllib3s_own_retries_is_a_row(wire, endpoint):
    endpoint.replies = [whole({}, 503), whole({}, 429)]
    retries = urllib3.Retry(status_forcelist=[429, 503], allowed_methods=None)
    assert urllib3.request("POST", endpoint.url + PATH, json=REQUEST, retries=retries).json() == REPLY
    assert [row.span.attributes.get("error.type") for row in wire.rows()] == ["503", "429", None]
    assert_as_model_call(wire.last(), REQUEST, REPLY)


@pytest.mark.parametrize("decodes", [True, False])
@pytest.mark.parametrize(
    "read",
    [
        lambda reply: reply.data,
        lambda reply: b"".join(iter(lambda: reply.read(7), b"")),
        lambda reply: b"".join(reply.stream(7, reply.decode_content)),
        lambda reply: b"".join(reply.read_chunked(decode_content=reply.decode_content)),
    ],
)
def test_every_way_to_read_from_urllib3(read, decodes, wire, endpoint):
    plain = json.dumps(REPLY).encode()
    endpoint.replies = [Reply([packed := gzip.compress(plain)], 200, {"Content-Encoding": "gzip"})]
    options = {"preload_content": False, "decode_content": decodes}
    reply = urllib3.request("POST", endpoint.url + PATH, body=BODY, **options)
    assert read(reply) == (plain if decodes else packed)
    assert_as_model_call(*wire.rows(), REQUEST, REPLY)


@pytest.mark.skipif(sys.version_info < (3, 11), reason="urllib3 holds the reply in a cycle, also without us")
def test_a_reply_that_is_dropped_unclosed_gives_its_row_at_once(wire, endpoint):
    endpoint.replies = [streamed([EVENTS[0], endpoint.gate])]
    gc.disable()
    try:
        next(requests.post(endpoint.url + PATH, data=BODY, stream=True).iter_content(None))
        assert [row["status"] for row in wire.rows()] == ["ok"]
    finally:
        gc.enable()


def test_a_stream_that_is_open_at_exit_gives_one_row_also_after_a_fork(endpoint, tmp_path):
    endpoint.replies = [streamed([EVENTS[0], endpoint.gate])]
    code = f"""
        import os, sys, requests, otel_capture
        otel_capture.install(wire=True)
        reply = requests.post({endpoint.url + PATH!r}, json={REQUEST!r}, stream=True)
        if os.fork():
            os.wait()
    """
    done = run_python(code, OTEL_CAPTURE_FILE=str(tmp_path / "spans"))
    assert done.stderr == "" and (tmp_path / "spans").read_text().count("otel_capture.status") == 1


def test_a_library_is_patched_when_it_is_imported_later_and_we_import_none(endpoint, tmp_path):
    code = f"""
        import sys, otel_capture
        sys.modules["genai_prices"] = None  # which imports httpx2
        otel_capture.install()
        assert not sys.modules.keys() & {{"httpx", "httpx2", "aiohttp", "urllib3"}}
        import asyncio, aiohttp, httpx, httpx2, requests
        url, request = {endpoint.url + PATH!r}, {REQUEST!r}
        for library in (httpx, httpx2, requests):
            library.post(url, json=request)
        async def send():
            async with aiohttp.request("POST", url, json=request) as reply:
                await reply.read()
        asyncio.run(send())
    """
    done = run_python(code, OTEL_CAPTURE_WIRE="true", OTEL_CAPTURE_FILE=str(tmp_path / "spans"))
    assert done.stderr == "" and (tmp_path / "spans").read_text().count('"wire"') == 4
