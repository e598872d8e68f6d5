import pytest

from tests.readers.spans import RESULT, assert_incomplete, fingerprints, raw, read


def with_part(part):
    messages = [{"role": "user", "parts": [part]}]
    return read("pydantic-ai", {"gen_ai.operation.name": "chat", "gen_ai.input.messages": messages})


def test_a_tools_object_is_digested_as_the_text_that_the_model_gets():
    row = with_part({"type": "tool_call_response", "id": "call_1", "result": {"where": "é", "days": 2}})
    assert fingerprints(row) == raw([{**RESULT, "content": '{"where":"é","days":2}'}])


def test_the_older_media_parts_are_media():
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    expected = raw([{"role": "user", "content": [image]}])
    assert (
        fingerprints(with_part({"type": "binary", "media_type": "image/png", "content": "AAAA"})) == expected
    )
    assert fingerprints(with_part({"type": "image-url", "url": image["image_url"]["url"]})) == expected


def test_media_without_its_content_is_incomplete():
    assert_incomplete(with_part({"type": "binary", "media_type": "image/png"}))
    assert_incomplete(with_part({"type": "image-url"}))


@pytest.mark.parametrize(("response_id", "status"), [("chatcmpl-1", "ok"), ("resp_1", "incomplete")])
def test_a_change_of_tools_is_recorded_as_sent_only_to_chat_completions(response_id, status):
    part = {
        "type": "text",
        "content": "Tool availability changed: +cancel",
        "kind": "tool-availability-delta",
    }
    attributes = {
        "gen_ai.operation.name": "chat",
        "gen_ai.response.id": response_id,
        "gen_ai.input.messages": [{"role": "system", "parts": [part]}],
    }
    assert read("pydantic-ai", attributes)["status"] == status
