"""An error that quotes the prompt stays out of the application's spans, though its reply is still open."""

import asyncio
import json
import zlib
from itertools import count

import aiohttp
import botocore.session
import httpx
import pytest
import requests
from botocore.exceptions import EventStreamError

from otel_capture.calls import framing
from tests.matrix.stand_in import bedrock
from tests.wire.conftest import assert_as_model_call
from tests.wire.endpoint import EVENTS, PATH, REPLY, REQUEST, Reply, streamed, whole
from tests.wire.libraries import post

_serials = count()


@pytest.fixture
def message():
    """Each test has its own words, or a reply that an earlier one left open could hide a leak."""
    return " ".join(f"SECRET{next(_serials)}" for _ in range(9))


@pytest.mark.parametrize("cut", [0, 30])
@pytest.mark.parametrize(
    ("status", "text"),
    [
        (200, '{"error": "%s"}'),
        (200, 'data: {"id": "1", "error": {"message": "%s"}}'),
        (200, "event: error\ndata: %s"),
        (400, "%s"),
    ],
)
def test_a_line_that_the_application_raises(status, text, cut, message, wire, endpoint):
    line = f"{text % message}\n\n".encode()
    endpoint.replies = [Reply([line[:cut], line[cut:], endpoint.gate], status)]
    with pytest.raises(ValueError, match="SECRET"), wire.trace():
        reply = requests.post(endpoint.url + PATH, json=REQUEST, stream=True)
        lines = reply.iter_lines()
        raise ValueError(next(line for line in lines if b"SECRET" in line))
    assert "ValueError" in wire.exported() and "SECRET" not in wire.exported()


def test_an_error_in_a_bedrock_stream(message, wire, endpoint):
    headers = {":message-type": "exception", ":exception-type": "validationException"}
    endpoint.replies = [streamed([bedrock.frame(headers, {"message": message})])]
    client = botocore.session.get_session().create_client(
        "bedrock-runtime",
        region_name="us-east-1",
        endpoint_url=endpoint.url,
        aws_access_key_id="test",
        aws_secret_access_key="test",
    )
    with pytest.raises(EventStreamError, match="SECRET"), wire.trace():
        reply = client.converse_stream(modelId="m", messages=[{"role": "user", "content": [{"text": "Hi"}]}])
        list(reply["stream"])
    assert "EventStreamError" in wire.exported() and "SECRET" not in wire.exported()


def test_a_reply_that_aiohttp_hands_to_the_applications_own_check(message, wire, endpoint):
    async def check(reply):
        raise ValueError(await reply.text())

    async def send():
        async with aiohttp.ClientSession(raise_for_status=check) as session:
            await session.post(endpoint.url + PATH, json=REQUEST)

    endpoint.replies = [whole({"error": message}, 400)]
    with pytest.raises(ValueError, match="SECRET"), wire.trace():
        asyncio.run(send())
    assert "SECRET" not in wire.exported() and len(wire.rows()) == 1


def test_a_field_that_is_merely_named_error_fails_no_call(wire, endpoint):
    chunk = b'data: {"choices": [], "object": "chat.completion.chunk", "filter": {"error": "off"}}\n\n'
    endpoint.replies = [streamed([EVENTS[0], chunk, *EVENTS[1:]])]
    post("requests", endpoint.url + PATH, json.dumps(REQUEST).encode())
    assert_as_model_call(*wire.rows(), REQUEST, REPLY)
    assert "error.type" not in wire.last().span.attributes


def delta(text):
    return f"data: {json.dumps({'choices': [{'index': 0, 'delta': {'content': text}}]})}\n\n".encode()


def test_a_span_that_ends_before_the_reply_comes_cannot_quote_the_request(wire):
    def answer(request):
        wire.span({"body": request.content.decode()})
        return httpx.Response(200, json=REPLY)

    with wire.trace(), httpx.Client(transport=httpx.MockTransport(answer)) as client:
        client.post(f"http://127.0.0.1{PATH}", json=REQUEST)
    assert len(wire.spans()) == 3 and "SECRET" not in wire.exported()


@pytest.mark.parametrize("encoding", [None, "gzip"])
@pytest.mark.parametrize("is_left", [False, True])
def test_a_stream_cannot_be_quoted_while_it_runs(encoding, is_left, message, wire, endpoint):
    pieces = [delta(message[start : start + 5]) for start in range(0, len(message), 5)]
    packer = zlib.compressobj(wbits=zlib.MAX_WBITS | 16)
    sent = (
        [packer.compress(piece) + packer.flush(zlib.Z_SYNC_FLUSH) for piece in pieces] if encoding else pieces
    )
    endpoint.replies = [streamed([*sent, endpoint.gate], encoding)]
    with wire.trace(), httpx.stream("POST", endpoint.url + PATH, json=REQUEST) as reply:
        so_far = ""
        for line in filter(None, reply.iter_lines()):
            so_far += json.loads(line[6:])["choices"][0]["delta"]["content"]
            if len(so_far) >= 24 and not is_left:
                wire.span({"last": f"<{so_far[-24:]}>"})
            if so_far == message:
                break
        reply.close()
        wire.span({"all": so_far})
    assert "SECRET" not in wire.exported()


def test_each_byte_of_a_stream_is_searched_for_errors_once(wire, endpoint, monkeypatch):
    chunk = b'data: {"choices": [], "filter": {"error": {"code": "off"}}}\n\n'
    pieces, fed, feed = [EVENTS[0], *[chunk] * 300, *EVENTS[1:]], [], framing.ChunkReader.feed
    monkeypatch.setattr(
        framing.ChunkReader, "feed", lambda self, data, is_over: fed.append(data) or feed(self, data, is_over)
    )
    transport = httpx.MockTransport(lambda request: httpx.Response(200, content=iter(pieces)))
    httpx.Client(transport=transport).post(endpoint.url + PATH, json=REQUEST)
    assert_as_model_call(*wire.rows(), REQUEST, REPLY)
    assert len(fed) > 300 and sum(map(len, fed)) <= 2 * sum(map(len, pieces))
