"""A request that is read from its text, with the history left unparsed, is the request that it would be."""

import json
import random
from dataclasses import replace

import pytest

from otel_capture.calls.dialects import read_request, read_request_text
from otel_capture.calls.digests import incremental
from otel_capture.calls.items.json_text import JsonText, loaded
from otel_capture.errors import ShapeError
from tests.conversations import DIALECTS, TOOLS, random_conversation

MARKED = {"type": "text", "text": '],"x":1} ,{"role"', "cache_control": {"type": "ephemeral", "ttl": "1h"}}


@pytest.mark.parametrize("layout", [{}, {"separators": (",", ":"), "ensure_ascii": False}, {"indent": 1}])
@pytest.mark.parametrize("dialect", DIALECTS)
def test_it_equals_the_parsed_request(dialect, layout):
    rng = random.Random(dialect)
    for _ in range(20):
        body = DIALECTS[dialect].request(random_conversation(rng, rng.randrange(1, 6)), TOOLS)
        if "messages" in body:
            place = rng.randrange(len(body["messages"]) + 1)
            body["messages"].insert(
                place, {"role": "user", "content": [{"type": "text", "text": "a"}, MARKED]}
            )
        text = json.dumps(body, default=str, **layout)
        request, found = read_request_text(text)
        assert (replace(request, messages=loaded(request.messages)), found) == read_request(text)


def test_a_long_history_is_left_unparsed_and_its_last_marker_is_seen():
    messages = [{"role": "user", "content": "Hi"}] * 9 + [{"role": "user", "content": [MARKED]}]
    request, _ = read_request_text(json.dumps({"model": "m", "messages": messages, "tools": []}))
    assert type(request.messages) is JsonText and request.caching.lifetime_seconds == 3600


@pytest.mark.parametrize("padding", range(4))
def test_bytes_are_read_as_their_text_is(padding):
    messages = [{"role": "user", "content": "a" * padding + "я😀" * size} for size in (900, 1, 9000, 700, 3)]
    text = json.dumps({"model": "м", "messages": messages, "tools": []}, ensure_ascii=False)
    request, found = read_request_text(text.encode())
    assert (replace(request, messages=request.messages.load()), found) == read_request(text)
    assert incremental.history(request)[1].source == incremental.plain_history(request)[1].source


def test_a_history_that_is_not_utf8_is_refused_without_being_quoted():
    messages = [{"role": "user", "content": text} for text in [*["a" * 9000] * 9, "secret@", *"bcde"]]
    request, _ = read_request_text(json.dumps({"messages": messages}).encode().replace(b"@", b"\xff"))
    with pytest.raises(ShapeError, match=r"^expected UTF-8$") as caught:
        incremental.history(request)
    assert caught.value.__context__ is None
