"""Deep nesting never overflows a small stack, and the check of it is exact."""

import json
import random

import pytest

from otel_capture.calls.items.json_text import MAX_TEXT_DEPTH, parse_json, parse_json_at, parse_json_in
from otel_capture.errors import TooLargeError
from tests.tracing import run_python

ON_A_SMALL_STACK = """
import json, sys, threading, types
import httpx
import otel_capture
from tests.wire.conftest import WirePipeline

sys.setrecursionlimit(100_000)  # newer Pythons let C code go this deep anyway
wire = WirePipeline()
DEEP = '{"a":' * 2000 + "1" + "}" * 2000
HIDDEN = '["]\\\\"]",' * 2000 + "1" + "]" * 2000
USER = {"role": "user", "content": "Hi"}
REQUEST = {"model": "m", "messages": [USER]}

def nested(wrap, depth=2000):
    value = 1
    for _ in range(depth):
        value = wrap(value)
    return value

def using(value):
    return {"role": "assistant", "content": [{"type": "tool_use", "id": "c", "name": "f", "input": value}]}

def calling(text):
    return {"role": "assistant", "tool_calls": [{"id": "c", "function": {"name": "f", "arguments": text}}]}

def reply(message):
    return {"choices": [{"message": message, "finish_reason": "stop"}]}

def post(request, answer=reply(calling("{}")), status=200, deep=DEEP):
    sent, got = (
        (body if type(body) is str else json.dumps(body)).replace('"@"', deep) for body in (request, answer)
    )
    transport = httpx.MockTransport(lambda _: httpx.Response(status, content=got))
    httpx.Client(transport=transport).post("http://model.test/v1/chat/completions", content=sent)
    return wire.last()

def events(*chunks):
    return "".join(f"data: {json.dumps(chunk)}\\n\\n" for chunk in chunks)

def span(**attributes):
    return wire.span({"gen_ai.operation.name": "chat", **attributes})

def expect(status, row):
    assert row["status"] == status, row["status"]

def check():
    for deep in (DEEP, HIDDEN):
        for place in (0, 4, 9):
            history = [*[USER] * place, using("@"), *[USER] * (9 - place)]
            expect("too_large", post({"model": "m", "messages": history}, deep=deep))
        expect("too_large", post({"tools": "@", **REQUEST}, deep=deep))
        expect("too_large", post({**REQUEST, "tools": "@"}, deep=deep))
        expect("too_large", post({"model": "m", "messages": [calling(deep), USER]}))
        expect("too_large", post(REQUEST, reply(using("@")), deep=deep))
        expect("too_large", post(REQUEST, reply(calling(deep))))
        expect("too_large", post(REQUEST, events({"choices": []}, {"choices": "@"}), deep=deep))
        expect("ok", post(REQUEST, {"error": "@"}, 400, deep))
        expect("too_large", wire.call(f'{{"messages": [{deep}]}}', None))
        expect("too_large", span(**{"gen_ai.input.messages": f"[{deep}]"}))
        span(**{"langfuse.observation.usage_details": deep})
    block = {"type": "tool_use", "id": "c", "name": "f", "input": {}}
    stream = events(
        {"type": "message_start", "message": {"role": "assistant", "content": [], "usage": {}}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {
            "type": "content_block_delta",
            "index": 0,
            "delta": {"type": "input_json_delta", "partial_json": DEEP},
        },
        {"type": "message_delta", "delta": {"stop_reason": "tool_use"}},
        {"type": "message_stop"},
    )
    expect("too_large", post(REQUEST, stream))
    for value in VALUES:
        expect("too_large", wire.call({"messages": [USER, using(value), USER]}, None))
        expect("too_large", wire.call({**REQUEST, "tools": [{"name": "f", "input_schema": value}]}, None))
        expect("too_large", wire.call(REQUEST, reply(using(value))))
        for field in ("model", "system", "user", "prompt_cache_key", "metadata", "tool_choice"):
            wire.call({**REQUEST, field: value}, {**reply(USER), "usage": {"cache": value}, field: value})
        wire.call({"messages": [{"role": "user", "content": value}]}, value)
    within = {"model": "m", "messages": [using(nested(lambda v: [v], 128)), USER]}
    for row in (post(within), wire.call(within, None)):
        assert row["fingerprint.conversation"] == on_main["fingerprint.conversation"]
    print("survived")

WRAPS = (lambda v: [v], lambda v: (v,), lambda v: {"a": v}, lambda v: types.SimpleNamespace(a=v))
VALUES = [nested(wrap) for wrap in WRAPS]
on_main = wire.call({"messages": [using(nested(lambda v: [v], 128)), USER]}, None)
threading.stack_size(128 * 1024)
threading.Thread(target=check).start()
"""


@pytest.mark.parametrize("ring", ["false", "true"])
def test_deep_nesting_on_a_thread_with_a_small_stack(ring):
    done = run_python(ON_A_SMALL_STACK, PYTHONFAULTHANDLER="1", OTEL_CAPTURE_DEBUG_EXCHANGES=ring)
    assert done.stdout == "survived\n", done.stderr


@pytest.mark.parametrize("seed", range(40))
def test_only_brackets_outside_strings_count(seed):
    rng = random.Random(seed)

    def noise():
        return "".join(rng.choices('[]{}"\\\\ aя\n', k=rng.choice([0, 3, 40, 300])))

    value = noise()
    for _ in range(MAX_TEXT_DEPTH):
        value = rng.choice([[noise(), value], {noise(): value}])
    text = json.dumps(value, ensure_ascii=seed % 2)
    assert parse_json(f" {text}") == value
    assert parse_json_at(f'"{text}' + "[" * 1000, 1) == (value, len(text) + 1)
    assert parse_json_in(text.encode() + b"[" * 1000, 0) == (value, len(text.encode()))
    for parse in (
        parse_json,
        lambda deep: parse_json_at(deep, 0),
        lambda deep: parse_json_in(deep.encode(), 0),
    ):
        with pytest.raises(TooLargeError):
            parse(f"[{text}]")


def test_a_number_is_not_cut_at_the_end_of_a_window():
    for zeros in range(4085, 4100):
        data = b"1." + b"0" * zeros + b"e+12"
        assert parse_json_in(data + b"}", 0) == (1e12, len(data))
