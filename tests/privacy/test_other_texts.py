"""Text is a quote wherever in a call it stands, and however the application has spaced its JSON."""

import base64
import json

import pytest

from tests.privacy.test_quotes import PROMPT, App

RECORD = {"ssn": "123-45-6789", "name": "Jo", "dob": "1980-01-02"}
SPELLINGS = [
    json.dumps,
    repr,
    lambda data: json.dumps(data, separators=(",", ":")),
    lambda data: json.dumps(data, indent=2),
]
HELLO = [{"role": "user", "content": "Hello"}]
ENCODED = base64.b64encode(PROMPT.encode()).decode()


def chat_reply(**message):
    return {"choices": [{"message": {"role": "assistant", **message}, "finish_reason": "stop"}]}


def claude_reply(block):
    return {"type": "message", "role": "assistant", "content": [block], "stop_reason": "end_turn"}


def saying(block):
    return {"messages": [{"role": "user", "content": [block]}]}


def in_gemini(part):
    return {"contents": [{"role": "user", "parts": [part]}]}


def calling(arguments):
    function = {"name": "act", "arguments": arguments}
    return chat_reply(tool_calls=[{"id": "call_1", "type": "function", "function": function}])


def is_kept(value, request=None, reply=None):
    app = App()
    with app.trace():
        row = app.call(request or {"messages": HELLO}, reply or chat_reply(content="Yes."), model="any")
        assert row["status"] == "ok" and app.keeps("Something that nobody has said to any model")
        return app.keeps(value) or app.logs_whole(value)


@pytest.mark.parametrize("spell", SPELLINGS)
@pytest.mark.parametrize(
    "call",
    [
        *({"reply": calling(spell(RECORD))} for spell in SPELLINGS if spell is not repr),
        {"reply": claude_reply({"type": "tool_use", "id": "t", "name": "act", "input": RECORD})},
        {"request": in_gemini({"functionResponse": {"name": "act", "response": RECORD}})},
    ],
)
def test_json_of_short_values(call, spell):
    assert not is_kept(spell(RECORD), **call)


@pytest.mark.parametrize(
    "request_",
    [
        {"input": "Hello", "prompt": {"id": "pmpt_1", "variables": {"question": PROMPT}}},
        {"messages": HELLO, "prediction": {"type": "content", "content": PROMPT}},
        {"messages": HELLO, "extra_body": {"a_field_of_the_future": [{"text": PROMPT}]}},
        saying({"type": "document", "source": {"type": "text", "data": PROMPT}}),
        saying({"type": "document", "source": {"type": "file", "file_id": "f"}, "context": PROMPT}),
        in_gemini({"inlineData": {"mimeType": "text/plain", "data": ENCODED}}),
    ],
)
def test_any_field_of_a_request(request_):
    assert not is_kept(PROMPT, request=request_)


@pytest.mark.parametrize(
    "reply",
    [
        chat_reply(audio={"id": "audio_1", "data": "AAAA", "transcript": PROMPT}),
        chat_reply(content="Yes.", reasoning_details=[{"type": "reasoning.text", "text": PROMPT}]),
        claude_reply({"type": "text", "text": "Yes.", "citations": [{"cited_text": PROMPT}]}),
        {
            "candidates": [
                {
                    "content": {"parts": [{"text": "Yes."}]},
                    "finishReason": "STOP",
                    "groundingMetadata": {"webSearchQueries": [PROMPT]},
                }
            ]
        },
        [
            {"choices": [{"delta": {"audio": {"id": "audio_1", "transcript": PROMPT[:20]}}}]},
            {"choices": [{"delta": {"audio": {"transcript": PROMPT[20:]}}, "finish_reason": "stop"}]},
        ],
    ],
)
def test_any_field_of_a_reply(reply):
    assert not is_kept(PROMPT, reply=reply)


def test_the_applications_own_labels_are_no_texts():
    label = "The monthly summary of all invoices"
    assert is_kept(label, request={"messages": HELLO, "metadata": {"job": label}})


def test_a_field_that_contains_itself_is_searched_only_so_far():
    loop = {"text": PROMPT}
    loop["again"] = [loop] * 100
    app = App()
    with app.trace():
        app.call({"messages": HELLO, "documents": loop}, chat_reply(content="Yes."))
        assert not app.keeps(PROMPT)
