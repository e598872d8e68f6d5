"""A few objects that stand for billions. A walk that expanded one would never end."""

from dataclasses import dataclass

import pytest

import otel_capture
from otel_capture.errors import TooLargeError
from tests.tracing import Pipeline

HI = [{"role": "user", "content": "Hi"}]


@dataclass(repr=False)
class Pair:
    left: object
    right: object


def doubled(wrap, value="SECRET", times=40):
    for _ in range(times):
        value = wrap(value)
    return value


def said(role, *blocks):
    return {"messages": [{"role": role, "content": list(blocks)}]}


VALUES = {
    "deep": lambda: doubled(lambda inner: {"anyOf": [inner, inner]}),
    "wide": lambda: {"a": doubled(lambda inner: [inner] * 2000, times=3)},
    "objects": lambda: doubled(lambda inner: Pair(inner, (inner,))),
    "one long text": lambda: {"a": ["x" * 2**20] * 2**16},
    "one long key": lambda: {"a": [{"x" * 2**20: 1}] * 2**16},
}
RENDERED = {
    "schema": lambda value: {"messages": HI, "tools": [{"name": "f", "input_schema": value}]},
    "gemini schema": lambda value: {
        "contents": "Hi",
        "tools": [{"function_declarations": [{"parameters": value}]}],
    },
    "option": lambda value: {"messages": HI, "response_format": value},
}
SAID = {
    "arguments": lambda value: said(
        "assistant", {"type": "tool_use", "id": "c", "name": "f", "input": value}
    ),
    "payload": lambda value: {"messages": [{"role": "tool", "tool_call_id": "c", "content": value}]},
    "unknown block": lambda value: said("user", {"type": "new", "value": value}),
    "instructions": lambda value: {"messages": HI, "system": [{"type": "new", "value": value}]},
}
HISTORIES = {
    "results in results": lambda: said(
        "user", doubled(lambda b: {"type": "tool_result", "content": [{"type": "text", "text": "a"}, b, b]})
    ),
    "blocks in messages": lambda: {"messages": said("user", *["a"] * 50_000)["messages"] * 50_000},
    "nested lists": lambda: {"contents": [["a"] * 50_000] * 50_000},
}


def assert_refused(function, request):
    with pytest.raises(TooLargeError, match="shared references"):
        function(request)
    assert Pipeline().call(request, None)["status"] == "too_large"
    assert otel_capture.prompt_text(request)


@pytest.mark.parametrize("place", RENDERED | SAID)
def test_in_every_place(place):
    function = otel_capture.render_options_digest if place in RENDERED else otel_capture.replay_context
    assert_refused(function, (RENDERED | SAID)[place](VALUES["deep"]()))


@pytest.mark.parametrize("shape", VALUES)
def test_in_every_shape(shape):
    with pytest.raises(TooLargeError):
        otel_capture.canonicalize_tool_arguments(VALUES[shape]())
    assert_refused(otel_capture.conversation_digest, SAID["arguments"](VALUES[shape]()))


@pytest.mark.parametrize("name", HISTORIES)
def test_in_the_messages_themselves(name):
    assert_refused(otel_capture.assistant_fingerprint, HISTORIES[name]())


def test_in_a_reply_or_a_chunk():
    message = SAID["arguments"](VALUES["deep"]())["messages"][0]
    wide = {"message": said("assistant", *["a"] * 50_000)["messages"][0]}
    for reply in (message, [{"choices": [{"delta": message}]}], {"choices": [wide] * 5_000}):
        assert Pipeline().call({"messages": HI}, reply)["status"] == "too_large"
        assert otel_capture.response_text(reply).startswith("[unreadable")


def test_what_is_shared_in_moderation_is_read_as_its_copy():
    shared = doubled(lambda inner: [inner, inner], times=10)
    copied = otel_capture.canonicalize_tool_arguments(shared)
    assert copied.count("SECRET") == 2**10
    assert otel_capture.canonicalize_tool_arguments(copied) == copied
