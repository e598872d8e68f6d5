import json

import pytest

from otel_capture import canonicalize_tool_arguments, conversation_digest, errors
from tests.tracing import Pipeline

SECRET = {"role": "user", "content": "SECRET"}


def nested(depth):
    value = "SECRET"
    for _ in range(depth):
        value = [value]
    return value


def calling(arguments):
    return [
        {"role": "assistant", "content": [{"type": "tool_use", "id": "c", "name": "f", "input": arguments}]}
    ]


def cyclic():
    value = []
    value += [value, value]
    return value


def statuses(text, messages):
    pipeline = Pipeline()
    rows = [pipeline.call({"messages": messages}, None)]
    if text:
        rows.append(pipeline.span({"gen_ai.operation.name": "chat", "gen_ai.input.messages": text}))
    assert not any("SECRET" in row.span.to_json() for row in rows)
    assert all(("fingerprint.conversation" in row) == (row["status"] == "ok") for row in rows)
    return {row["status"] for row in rows}


def test_too_many_messages():
    messages = [SECRET] * (errors.MAX_MESSAGES + 1)
    assert statuses(json.dumps(messages), messages) == {"too_large"}
    with pytest.raises(ValueError, match="more than 100000 messages"):
        conversation_digest(messages)


def test_too_many_bytes():
    messages = [SECRET, {"role": "user", "content": "a" * 2**20}] * 129
    assert statuses(json.dumps(messages), messages) == {"too_large"}


def test_a_million_tokens_with_images_is_within_the_limits():
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64," + "A" * 2**20}}
    messages = [{"role": "user", "content": "word " * 1000}] * 1000 + [
        {"role": "user", "content": [image]}
    ] * 20
    assert statuses(json.dumps(messages), messages) == {"ok"}


@pytest.mark.parametrize(("depth", "status"), [(errors.MAX_DEPTH, "ok"), (errors.MAX_DEPTH + 1, "too_large")])
def test_nesting(depth, status):
    for arguments in (nested(depth), json.dumps(nested(depth))):
        assert statuses(json.dumps(calling(arguments)), calling(arguments)) == {status}


def test_nesting_past_the_interpreters_limit_and_cycles():
    assert statuses("[" * 200_000, calling(nested(20_000))) == {"too_large"}
    assert statuses(None, calling(cyclic())) == {"too_large"}
    for arguments in ("[" * 200_000, cyclic()):
        with pytest.raises(ValueError, match="nested"):
            canonicalize_tool_arguments(arguments)
