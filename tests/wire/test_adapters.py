"""What holds for every HTTP library: the application notices nothing, and each call is one row."""

import asyncio
import gzip
import json
import socket
import time
import zlib
from contextlib import suppress

import brotli
import pytest

import otel_capture
from otel_capture import errors
from tests.wire.conftest import assert_as_model_call
from tests.wire.endpoint import BODY, EVENTS, PATH, PATIENCE, REPLY, REQUEST, Reply, streamed, whole
from tests.wire.libraries import ASYNC, LIBRARIES, post

pytestmark = pytest.mark.parametrize("library", LIBRARIES)
STREAM = b"".join(EVENTS)
EMPTY = {"Content-Length": "0"}


def gzipped_one_by_one(pieces):
    packer = zlib.compressobj(wbits=31)
    return [*(packer.compress(piece) + packer.flush(zlib.Z_SYNC_FLUSH) for piece in pieces), packer.flush()]


def assert_has_no_reply(row, error_type=None):
    assert row["status"] == "ok" and "fingerprint.conversation" in row
    assert "fingerprint.next_history" not in row
    assert row.span.attributes.get("error.type") == error_type


def test_the_endpoint_and_the_application_get_the_same_as_without_us(library, wire, endpoint):
    replies = []
    for is_on in (False, True):
        otel_capture.install(wire.provider, wire=is_on)
        with wire.trace():
            replies.append(post(library, f"{endpoint.url}{PATH}?a=%20b", BODY, {"Authorization": "Bearer k"}))
    assert endpoint.received[0] == endpoint.received[1] and endpoint.received[0][2] == BODY
    assert replies == [json.dumps(REPLY).encode()] * 2
    (row,) = wire.rows()
    assert_as_model_call(row, REQUEST, REPLY)
    assert row.span.parent.span_id == wire.spans()[-1].context.span_id and "SECRET" not in wire.exported()


@pytest.mark.parametrize("encoding", [None, "gzip"])
def test_the_first_chunk_arrives_before_the_second_is_sent(library, encoding, wire, endpoint):
    first, *rest = gzipped_one_by_one(EVENTS) if encoding else EVENTS
    endpoint.replies = [streamed([first, endpoint.gate, *rest], encoding)]
    assert post(library, endpoint.url + PATH, BODY, on_chunk=lambda _: endpoint.gate.set()) == STREAM
    assert not endpoint.waited_in_vain
    assert_as_model_call(*wire.rows(), REQUEST, REPLY)


@pytest.mark.parametrize(("encoding", "compress"), [("br", brotli.compress), ("deflate", zlib.compress)])
def test_other_encodings(library, encoding, compress, wire, endpoint):
    endpoint.replies = [streamed([compress(STREAM)], encoding)]
    assert post(library, endpoint.url + PATH, BODY) == STREAM
    assert_as_model_call(*wire.rows(), REQUEST, REPLY)


def test_a_compressed_request(library, wire, endpoint):
    post(library, endpoint.url + PATH, gzip.compress(BODY), {"Content-Encoding": "gzip"})
    assert_as_model_call(*wire.rows(), REQUEST, REPLY)


def test_a_chunk_that_ends_inside_a_character(library, wire, endpoint):
    cut = STREAM.index("🚲".encode()) + 2
    endpoint.replies = [streamed([STREAM[:cut], endpoint.gate, STREAM[cut:]])]
    assert post(library, endpoint.url + PATH, BODY, on_chunk=lambda _: endpoint.gate.set()) == STREAM
    assert_as_model_call(*wire.rows(), REQUEST, REPLY)


def test_the_call_ends_at_the_last_event_though_the_body_goes_on(library, wire, endpoint):
    endpoint.replies, seen = [streamed([*EVENTS, endpoint.gate])], []

    def stop_at_done(chunk):
        seen[:] = wire.rows()
        return b"[DONE]" in chunk

    post(library, endpoint.url + PATH, BODY, on_chunk=stop_at_done)
    assert_as_model_call(*seen, REQUEST, REPLY)
    assert len(wire.rows()) == 1


def test_an_abandoned_stream_is_read_no_further(library, wire, endpoint):
    endpoint.replies = [streamed([EVENTS[0], endpoint.gate, *EVENTS[1:]])]
    assert post(library, endpoint.url + PATH, BODY, on_chunk=lambda _: True) == EVENTS[0]
    assert not endpoint.waited_in_vain
    assert_has_no_reply(*wire.rows())


@pytest.mark.parametrize("when", ["before the headers", "in the stream", "broken"])
def test_a_timeout_or_a_broken_connection_is_the_same_error_as_without_us(library, when, wire, endpoint):
    raised = []
    for is_on in (False, True):
        otel_capture.install(wire.provider, wire=is_on)
        stream = streamed([EVENTS[0], None if when == "broken" else endpoint.gate])
        endpoint.replies = [endpoint.gate if when == "before the headers" else stream]
        with pytest.raises(Exception) as error:
            post(library, endpoint.url + PATH, BODY, timeout=PATIENCE if when == "broken" else 0.1)
        raised.append(error.type)
    (row,) = wire.rows()
    assert raised[0] is raised[1] and not row.span.status.is_ok
    assert row.span.attributes["error.type"].endswith(("Timeout", "Error", "IncompleteRead"))
    assert "fingerprint.next_history" not in row


@pytest.mark.parametrize("when", ["before the headers", "in the stream"])
def test_a_cancelled_task(library, when, wire, endpoint):
    if library not in ASYNC:
        pytest.skip("only a task can be cancelled")
    endpoint.replies = [streamed([EVENTS[0], endpoint.gate]) if when == "in the stream" else endpoint.gate]
    chunks = []

    async def cancel():
        task = asyncio.create_task(ASYNC[library](endpoint.url + PATH, BODY, {}, chunks.append, PATIENCE))
        while not (chunks if when == "in the stream" else endpoint.received):
            await asyncio.sleep(0.005)
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task
        assert task.cancelled()

    asyncio.run(cancel())
    assert_has_no_reply(*wire.rows(), "CancelledError")


def test_each_attempt_of_a_retry_is_a_row(library, wire, endpoint):
    endpoint.replies = [whole({"error": {"message": "Slow down, please"}}, 429)]
    with wire.trace():
        for _ in range(2):
            post(library, endpoint.url + PATH, BODY)
    failed, answered = wire.rows()
    assert_has_no_reply(failed, "429")
    assert_as_model_call(answered, REQUEST, REPLY)
    assert answered["lineage.status"] == "repeated"


def test_a_redirect_is_no_call(library, wire, endpoint):
    endpoint.replies = [Reply([], 307, {"Location": f"/eu{PATH}", "Content-Length": "0"})]
    post(library, endpoint.url + PATH, BODY)
    assert len(endpoint.received) == 2
    assert_as_model_call(*wire.rows(), REQUEST, REPLY)


def test_bodies_past_the_size_limit_pass_whole(library, wire, endpoint, monkeypatch):
    monkeypatch.setattr(errors, "MAX_BYTES", len(BODY))
    endpoint.replies = [streamed(), streamed()]
    for body in (BODY, BODY + b" "):
        assert post(library, endpoint.url + PATH, body) == STREAM and endpoint.received[-1][2] == body
    assert [(row["status"], "fingerprint.conversation" in row) for row in wire.rows()] == [
        ("too_large", True),
        ("too_large", False),
    ]


def test_no_key_is_kept_from_the_url_or_the_headers(library, wire, endpoint):
    url = f"{endpoint.url}/SECRET/v1beta/models/gemini-2.5-flash:generateContent?key=SECRET"
    endpoint.replies = [whole({"error": "No"}, 403)]
    headers = {"X-Goog-Api-Key": "SECRET", "X-Session-Id": "s-1"}
    post(library, url, b'{"contents": [{"parts": [{"text": "Hi"}]}]}', headers)
    (row,) = wire.rows()
    keys = "server.address", "server.port", "gen_ai.request.model", "gen_ai.conversation.id"
    port = int(endpoint.url.rpartition(":")[2])
    assert [row.span.attributes[key] for key in keys] == ["127.0.0.1", port, "gemini-2.5-flash", "s-1"]
    assert "SECRET" not in wire.exported()


@pytest.mark.parametrize("headers", [{}, {"Content-Length": str(len(BODY))}])
def test_a_body_from_an_iterator_is_sent_as_without_us_and_read(library, headers, wire, endpoint):
    if headers and library == "requests":
        pytest.skip("requests sends a generator in chunks, whatever the headers say")
    asked = []

    def pieces():
        asked.append(time.time_ns())
        yield BODY[:9]
        yield BODY[9:]

    for is_on in (False, True):
        otel_capture.install(wire.provider, wire=is_on)
        with wire.trace():
            post(library, endpoint.url + PATH, pieces(), headers)
    assert endpoint.received[0] == endpoint.received[1] and endpoint.received[0][2] == BODY
    (row,) = wire.rows()
    assert_as_model_call(row, REQUEST, REPLY)
    assert row.span.parent.span_id == wire.spans()[-1].context.span_id
    assert asked[0] < row.span.start_time <= asked[1]


def test_an_iterator_is_not_read_ahead(library, wire):
    pieces = iter([BODY])
    with socket.socket() as unheard, pytest.raises(Exception, match=r"(?i)connect"):
        unheard.bind(("127.0.0.1", 0))
        post(library, f"http://127.0.0.1:{unheard.getsockname()[1]}{PATH}", pieces)
    assert list(pieces) == [BODY]


def test_an_iterator_past_the_size_limit_passes_whole(library, wire, endpoint, monkeypatch):
    monkeypatch.setattr(errors, "MAX_BYTES", 30)
    post(library, endpoint.url + PATH, iter([BODY[:20], BODY[20:40], BODY[40:]]))
    assert endpoint.received[0][2] == BODY and [row["status"] for row in wire.rows()] == ["too_large"]


def test_a_call_that_the_bodys_generator_makes_is_a_call_of_its_own(library, wire, endpoint):
    def pieces():
        yield BODY[:9]
        post("requests", endpoint.url + PATH, BODY)
        yield BODY[9:]

    post(library, endpoint.url + PATH, pieces())
    assert [row["status"] for row in wire.rows()] == ["ok", "ok"]


@pytest.mark.parametrize(
    "reply", [whole({"id": 7}, 201), whole({"detail": "No"}, 422), Reply([], 204, EMPTY)]
)
def test_an_ordinary_request_gives_no_span_and_no_warning(library, reply, wire, endpoint, caplog):
    endpoint.replies = [reply] * 2
    for body in (b'{"input": "5 stars"}', iter([b'{"input": ', b'"5 stars"}'])):
        post(library, f"{endpoint.url}/surveys/7/responses", body)
    assert not wire.spans() and not caplog.records


def test_if_we_fail_the_request_goes_on(library, wire, endpoint, monkeypatch, caplog):
    monkeypatch.setattr(wire.provider, "get_tracer", None)
    assert json.loads(post(library, endpoint.url + PATH, BODY)) == REPLY
    assert "could not be traced (TypeError)" in caplog.text
    caplog.clear()
