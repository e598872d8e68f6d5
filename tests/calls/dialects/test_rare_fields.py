"""Forms and fields that few requests have, and that still decide what the model sees."""

import pytest
from google.genai import types

from otel_capture import conversation_digest, replay_context
from tests.calls.dialects.clients import answering, gemini_client, outcome, usage
from tests.conversations import CHAT, DIALECTS, STORY
from tests.tracing import Pipeline

FILE = types.File(name="files/a", uri="https://files.test/a", mime_type="video/mp4", size_bytes=9)
CALL = types.Part.from_function_call(name="f", args={"n": 1})
RESULT = types.Part.from_function_response(name="f", response={"ok": True})


@pytest.mark.parametrize(
    "contents",
    [
        FILE,
        CALL,
        ["Describe it.", FILE],
        ["a", {"uri": FILE.uri, "mime_type": FILE.mime_type}],
        ["a", CALL, CALL, RESULT, "b"],
        ["a", {"function_call": {"name": "f"}}, {"text": "b"}],
        [["a", FILE], "b", ["c"], ["d", "e"]],
        ["a", types.ModelContent("b"), "c", types.Part(text="d")],
    ],
)
def test_geminis_contents_are_read_as_its_client_sends_them(contents):
    with answering(DIALECTS["gemini"].reply(STORY[-1])) as (url, sent), gemini_client(url) as client:
        client.models.generate_content(model="m", contents=contents)
    assert replay_context({"contents": contents}) == replay_context(sent[0])


def test_responses_audio_by_url_or_file_id():
    def said(block):
        return conversation_digest([{"role": "user", "content": [block]}])

    by_url = [said({"type": "input_audio", "audio_url": url}) for url in ("https://a.test", "https://b.test")]
    assert by_url[0] == said({"type": "audio_url", "audio_url": {"url": "https://a.test"}})
    assert len({*by_url, *(said({"type": "input_audio", "file_id": id}) for id in "ab")}) == 4
    inline = said({"type": "input_audio", "input_audio": {"data": "AAAA", "format": "wav"}})
    assert said({"type": "input_audio", "audio_url": "data:audio/wav;base64,AAAA"}) == inline


def test_the_status_of_an_anthropic_result():
    def result(**fields):
        block = {"type": "tool_result", "tool_use_id": "c", "content": "x", **fields}
        return replay_context([{"role": "user", "content": [block]}])

    assert result(status="failed") == result(is_error=True) != result()
    assert result(status="completed") == result() != result(status="running")


def test_the_settings_of_an_anthropic_system_message():
    def system(**fields):
        return conversation_digest([{"role": "system", "content": "x", **fields}])

    assert system() == system(output_config={}) == system(output_config=None, clear_at="never")
    efforts = {system(output_config={"effort": effort}) for effort in ("low", "high")}
    assert len({system(), system(clear_at="next_user_message"), *efforts}) == 4


@pytest.mark.parametrize(
    ("dialect", "counts"),
    [
        ("chat", {"usage": {"completion_tokens": 9, "completion_tokens_details": {"reasoning_tokens": 7}}}),
        ("responses", {"usage": {"output_tokens": 9, "output_tokens_details": {"reasoning_tokens": 7}}}),
        ("anthropic", {"usage": {"output_tokens": 9, "output_tokens_details": {"thinking_tokens": 7}}}),
        ("gemini", {"usageMetadata": {"candidatesTokenCount": 2, "thoughtsTokenCount": 7}}),
    ],
)
def test_reasoning_tokens_are_part_of_the_output(dialect, counts):
    writer = DIALECTS[dialect]
    found = usage(outcome(writer.request(STORY[:2]), writer.reply(STORY[2]) | counts))
    assert found == {"output_tokens": 9, "reasoning.output_tokens": 7}


@pytest.mark.parametrize("name", ["num_cached_tokens", "prompt_cache_hit_tokens", "cache_read_input_tokens"])
def test_compatible_servers_names_for_cached_tokens(name):
    counts = {"usage": {"prompt_tokens": 9, "prompt_tokens_details": None, name: 7}}
    found = usage(outcome(CHAT.request(STORY[:2]), CHAT.reply(STORY[2]) | counts))
    assert found == {"input_tokens": 9, "cache_read.input_tokens": 7}


def test_one_reasoning_under_two_names_counts_once():
    def chars(**fields):
        messages = [{"role": "assistant", "content": "Yes.", **fields}, {"role": "user", "content": "Why?"}]
        return Pipeline().call({"messages": messages}, None)["count.reasoning_chars"]

    assert chars(reasoning="Hm.", reasoning_content="Hm.") == 3
    assert chars(reasoning="Hm.", reasoning_content="Well.") == 8
