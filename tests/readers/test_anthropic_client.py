import json

from tests.readers.spans import ANSWER, QUESTION, assert_incomplete, fingerprints, raw, read


def call(*more_parts, **attributes):
    parts = [{"type": "text", "content": QUESTION["content"]}, *more_parts]
    content = {
        "gen_ai.operation.name": "chat",
        "gen_ai.request.stream": True,
        "gen_ai.input.messages": json.dumps([{"role": "user", "parts": parts}], separators=(",", ":")),
        "gen_ai.output.messages": [{"parts": [{"type": "text", "content": ANSWER["content"]}]}],
    }
    return read("com.anthropic.sdk.python", content | attributes)


def test_a_reply_counts_once_it_has_a_stop_reason():
    assert fingerprints(call()) == raw([QUESTION])
    assert fingerprints(call(**{"anthropic.message.stop_reason": "end_turn"})) == raw([QUESTION], ANSWER)


def test_a_placeholder_or_a_cut_is_incomplete():
    assert_incomplete(call({"type": "anthropic_image"}))
    assert_incomplete(call(**{"anthropic.content.truncated": True}))
