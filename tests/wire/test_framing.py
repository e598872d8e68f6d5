"""However a stream is framed and split, it gives the reply that the same call gives unstreamed."""

import json
import random
from itertools import pairwise

import httpx
import pytest
import zstandard

from otel_capture import errors
from tests.matrix.conversation import USAGES
from tests.matrix.stand_in import anthropic, bedrock, chat, gemini, responses
from tests.matrix.stand_in.pieces import server_sent_events
from tests.matrix.stand_in.script import ToolCall, Turn
from tests.tracing import Pipeline
from tests.wire.conftest import assert_as_model_call, digests, usage
from tests.wire.endpoint import EVENTS, PATH, REPLY, REQUEST

TURN = Turn('Один {"a": [1]}\n\ndata: [DONE]\n\n\u2028 🚲', (ToolCall("call_1", "find", {"город": "東京"}),))


def as_events(chunks):
    return server_sent_events(chunks)[1]


def over_many_lines(chunks):
    texts = (json.dumps(chunk, indent=1, ensure_ascii=False).replace("\n", "\ndata:") for chunk in chunks)
    return "".join(f": keep {{alive}}\n\nid: 7\ndata:{text}\n\n" for text in texts).encode()


FRAMINGS = {
    "chat events": (chat, as_events),
    "responses events": (responses, as_events),
    "anthropic events": (anthropic, as_events),
    "events with CRLF": (gemini, lambda chunks: as_events(chunks).replace(b"\n", b"\r\n")),
    "events over many lines": (anthropic, over_many_lines),
    "array": (gemini, lambda chunks: json.dumps(chunks, indent=2, ensure_ascii=False).encode()),
    "lines": (gemini, lambda chunks: "\n".join(json.dumps(c, ensure_ascii=False) for c in chunks).encode()),
    "aws": (bedrock, lambda chunks: bedrock.event_stream(chunks)[1]),
}


def reply_and_stream(framing):
    api, frame = FRAMINGS[framing]
    reply = api.reply(REQUEST, 1, TURN, USAGES[1])
    return reply, frame(list(api.stream(reply)))


def split(data, rng):
    cuts = sorted(rng.sample(range(1, len(data)), rng.choice([1, 5, 50])))
    return [data[start:end] for start, end in pairwise([0, *cuts, len(data)])]


def receive(pieces, headers=None):
    transport = httpx.MockTransport(lambda _: httpx.Response(200, headers=headers, content=iter(pieces)))
    with httpx.Client(transport=transport).stream("POST", f"http://model.test{PATH}", json=REQUEST) as reply:
        list(reply.iter_raw())


@pytest.mark.parametrize("framing", FRAMINGS)
def test_split_at_random_places(framing, wire):
    (reply, stream), rng = reply_and_stream(framing), random.Random(framing)
    for _ in range(20):
        receive(split(stream, rng))
        assert_as_model_call(wire.last(), REQUEST, reply)
    assert len(wire.rows()) == 20


@pytest.mark.parametrize("framing", FRAMINGS)
def test_cut_at_a_random_place_it_gives_the_right_reply_or_none(framing, wire):
    (reply, stream), rng = reply_and_stream(framing), random.Random(framing)
    right = Pipeline().call(REQUEST, reply)["fingerprint.next_history"]
    for cut in rng.sample(range(len(stream)), 40):
        receive([stream[:cut]])
    found = {row.get("fingerprint.next_history") for row in wire.rows()}
    assert None in found and found <= {None, right}


@pytest.mark.parametrize("framing", FRAMINGS)
def test_set_response_takes_a_streams_raw_bytes(framing):
    reply, stream = reply_and_stream(framing)
    expected = Pipeline().call(REQUEST, reply)
    for raw in (stream, bytearray(stream), split(stream, random.Random(0))):
        row = Pipeline().call(REQUEST, raw)
        assert (row["status"], digests(row), usage(row)) == ("ok", digests(expected), usage(expected))


def test_set_response_takes_events_as_text():
    assert digests(Pipeline().call(REQUEST, b"".join(EVENTS).decode())) == digests(
        Pipeline().call(REQUEST, REPLY)
    )


def test_events_that_are_each_compressed_alone(wire):
    receive(map(zstandard.compress, EVENTS), {"Content-Encoding": "zstd"})
    assert_as_model_call(wire.last(), REQUEST, REPLY)


def test_a_small_body_that_unpacks_past_the_limit(wire, monkeypatch):
    monkeypatch.setattr(errors, "MAX_BYTES", 10_000)
    receive([zstandard.compress(b" " * 10**6)], {"Content-Encoding": "zstd"})
    assert wire.last()["status"] == "too_large"


MESSAGE = "This prompt was flagged: my SECRET plan for the long weekend"


@pytest.mark.parametrize(
    "stream",
    [
        EVENTS[0] + as_events([{"error": {"message": MESSAGE}}]),
        as_events([{"type": "error", "error": {"message": MESSAGE}}]),
        as_events([{"type": "response.failed", "response": {"output": [], "error": {"message": MESSAGE}}}]),
        f"event: error\ndata: {MESSAGE}\n\n".encode(),
        json.dumps({"error": {"message": MESSAGE}}).encode(),
        bedrock.event_stream([{"validationException": {"message": MESSAGE}}])[1].replace(
            b":event", b":other"
        ),
    ],
)
def test_an_error_after_the_status_200_fails_the_call_and_stays_out_of_other_spans(stream, wire):
    with wire.trace() as span:
        receive([stream])
        span.record_exception(RuntimeError(MESSAGE))
    (row,) = wire.rows()
    assert (row["status"], row.span.attributes["error.type"]) == ("ok", "error_in_reply")
    assert "SECRET" not in wire.exported()
