"""The list of a stream's chunks gives what the same call gives unstreamed."""

import json

import anthropic
import openai
import pytest

from examples.loopback import serve
from otel_capture import response_text
from tests.calls.dialects.clients import bedrock_client, gemini_client, has_reply, outcome
from tests.conversations import CHAT, DIALECTS, STORY, model, user
from tests.matrix.conversation import USAGES
from tests.matrix.stand_in import StandIn, bedrock, chat, gemini, responses
from tests.matrix.stand_in import anthropic as messages
from tests.matrix.stand_in.script import ToolCall, Turn
from tests.tracing import Pipeline

HI = [user("Hi")]
TURN = Turn("Let me look at both. ", (ToolCall("a", "f", {"n": 1, "é": [2.5]}), ToolCall("b", "g", {})))
REQUESTS = {
    "chat": {"model": "m", **CHAT.request(HI)},
    "responses": {"model": "m", "input": "Hi", "reasoning": {"effort": "low"}},
    "anthropic": {"model": "m", "max_tokens": 9, "thinking": {"type": "adaptive"}, **CHAT.request(HI)},
    "gemini": {"model": "m", "contents": "Hi"},
    "bedrock": {"modelId": "m", "messages": [{"role": "user", "content": [{"text": "Hi"}]}]},
}
SERVERS = {"chat": chat, "responses": responses, "anthropic": messages, "gemini": gemini, "bedrock": bedrock}


@pytest.fixture(scope="module")
def url():
    # A new stand-in for each request, so that all get the same usage.
    with serve(lambda path, body: StandIn(lambda request: TURN).answer(path, body)) as url:
        yield f"{url}/play"


def whole_and_streams(api, url):
    """The unstreamed reply, and the chunks from each way in which the client streams."""
    request = REQUESTS[api]
    if api == "bedrock":
        client = bedrock_client(url)
        return client.converse(**request), [list(client.converse_stream(**request)["stream"])]
    if api == "gemini":
        client = gemini_client(url)
        streamed = list(client.models.generate_content_stream(**request))
        return client.models.generate_content(**request), [streamed]
    if api == "anthropic":
        endpoint = anthropic.Anthropic(base_url=url, api_key="test").messages
    else:
        client = openai.OpenAI(base_url=f"{url}/v1", api_key="test")
        endpoint = client.chat.completions if api == "chat" else client.responses
    request = {key: value for key, value in request.items() if value}
    with endpoint.stream(**request) as events:
        return endpoint.create(**request), [list(endpoint.create(**request, stream=True)), list(events)]


def wire(api):
    reply = SERVERS[api].reply(REQUESTS[api], 1, TURN, USAGES[1])
    return reply, list(SERVERS[api].stream(reply))


@pytest.mark.parametrize("api", REQUESTS)
def test_the_real_clients_chunks(api, url):
    whole, streams = whole_and_streams(api, url)
    expected = outcome(REQUESTS[api], whole)
    assert expected["otel_capture.count.output_tool_calls"] == 2
    for chunks in streams:
        before = repr(chunks)
        assert outcome(REQUESTS[api], chunks) == expected
        assert repr(chunks) == before


@pytest.mark.parametrize("api", REQUESTS)
def test_chunks_as_they_crossed_the_wire(api):
    reply, chunks = wire(api)
    texts = [chunk if isinstance(chunk, str) else json.dumps(chunk) for chunk in chunks]
    for form in (chunks, tuple(texts), [text.encode() for text in texts]):
        assert outcome(REQUESTS[api], form) == outcome(REQUESTS[api], reply)
    assert response_text(chunks).count(TURN.text) == 1


@pytest.mark.parametrize("api", REQUESTS)
def test_a_stream_that_broke_off_is_no_reply_or_the_whole_one(api):
    reply, chunks = wire(api)
    key = "otel_capture.fingerprint.next_assistant"
    found = [outcome(REQUESTS[api], chunks[:end]).get(key) for end in range(1, len(chunks) + 1)]
    assert set(found) == {None, outcome(REQUESTS[api], reply)[key]}


@pytest.mark.parametrize(
    ("api", "error"),
    [
        ("chat", {"error": {"message": "x"}}),
        ("anthropic", {"type": "error"}),
        ("gemini", {"error": {"code": 1}}),
    ],
)
def test_a_stream_with_an_error_in_it_is_no_reply(api, error):
    assert not has_reply(outcome(REQUESTS[api], [*wire(api)[1], error]))


def delta(index=0, finish_reason=None, **fields):
    return {"choices": [{"index": index, "delta": fields, "finish_reason": finish_reason}]}


def piece(arguments, name=None, **fields):
    return {**fields, "function": {"name": name, "arguments": arguments}}


@pytest.mark.parametrize(
    "pieces",
    [
        [piece("", "f", index=0, id="a"), piece("{}", "f", index=1, id="b"), piece('{"n":1}', index=0)],
        [piece('{"n":1}', "f", index=0, id="a"), piece("{}", "f", index=0, id="b")],
        [piece('{"n"', "f", id="a"), piece(":1}"), piece("{}", "f", id="b")],
        [piece('{"n"', "f", index=0, id="a"), piece(":1}", "f", index=0, id="a"), piece("{}", "f", id="b")],
        [piece('{"n"', "f", index=3, id="a"), piece(":1}", "", index=3, id=""), piece("{}", "f", id="b")],
    ],
    ids=["interleaved", "one index", "no index", "repeated names", "empty names"],
)
def test_compatible_servers_send_tool_calls_in_their_own_ways(pieces):
    chunks = [{"choices": []}, *(delta(tool_calls=[each]) for each in pieces), delta(finish_reason="stop")]
    expected = Pipeline().call(REQUESTS["chat"], CHAT.reply(model("", ("a", "f", {"n": 1}), ("b", "f", {}))))
    row = Pipeline().call(REQUESTS["chat"], chunks)
    assert row["fingerprint.next_assistant"] == expected["fingerprint.next_assistant"]


def test_each_choice_is_joined_alone():
    chunks = [delta(1, content="No"), delta(0, content="Y"), delta(1, "stop"), delta(0, "stop", content="es")]
    assert response_text(chunks) == "Yes\n\n[another choice]\nNo"


def test_mistrals_events_with_reasoning_in_blocks():
    thoughts = [[{"type": "thinking", "thinking": [{"type": "text", "text": text}]}] for text in ("H", "m.")]
    chunks = [delta(content=content) for content in ("", *thoughts, "Ye", "s")] + [
        delta(finish_reason="stop")
    ]
    assert response_text([{"data": chunk} for chunk in chunks]) == "[reasoning] Hm.\nYes"


def test_a_last_response_event_without_its_output():
    reply, events = wire("responses")
    events[-1] = {**events[-1], "response": {**reply, "output": []}}
    assert outcome(REQUESTS["responses"], events) == outcome(REQUESTS["responses"], reply)


def test_an_anthropic_block_that_was_cut_short_is_dropped_as_by_the_client():
    _, events = wire("anthropic")
    events[-3]["incomplete"] = True
    assert outcome(REQUESTS["anthropic"], events)["otel_capture.count.output_tool_calls"] == 1


@pytest.mark.parametrize("api", ["chat", "responses", "anthropic", "gemini", "bedrock"])
def test_a_streamed_reply_that_comes_back_whole_is_an_exact_echo(api):
    reply, chunks = wire(api)
    key, turn = {
        "chat": lambda: ("messages", [reply["choices"][0]["message"]]),
        "responses": lambda: ("input", reply["output"]),
        "anthropic": lambda: ("messages", [{"role": "assistant", "content": reply["content"]}]),
        "gemini": lambda: ("contents", [reply["candidates"][0]["content"]]),
        "bedrock": lambda: ("messages", [reply["output"]["message"]]),
    }[api]()
    pipeline, first = Pipeline(), DIALECTS[api].request(HI)
    parent = pipeline.call(first, chunks)
    child = pipeline.call({**first, key: [*first[key], *turn, *first[key]]}, None)
    assert (child.parent, child["lineage.status"], child["lineage.echo"]) == (parent.id, "continued", "exact")


def test_the_history_of_geminis_own_streamed_chat_continues(url):
    client, pipeline = gemini_client(url), Pipeline(wire=False)
    session = client.chats.create(model="m")
    parent = pipeline.call(REQUESTS["gemini"], list(session.send_message_stream("Hi")))
    assert len(session.get_history()) > 3
    child = pipeline.call({"model": "m", "contents": [*session.get_history(), "And?"]}, None)
    assert (child.parent, child["lineage.status"], child["lineage.echo"]) == (parent.id, "continued", "exact")


def test_a_replys_output_alone_is_one_turn():
    reply = DIALECTS["responses"].reply(STORY[2])
    rows = [Pipeline().call(REQUESTS["responses"], each) for each in (reply, reply["output"])]
    assert rows[0]["fingerprint.next_assistant"] == rows[1]["fingerprint.next_assistant"]


@pytest.mark.parametrize(
    ("chunks", "status"),
    [
        ([{"token": "Hi"}], "error"),
        (["Hi", " there"], "error"),
        ([{"type": "text", "text": "Hi"}], "error"),
        (wire("anthropic")[1][1:], "incomplete"),
        (
            [{"candidates": [{"content": {"parts": [{"functionCall": {"willContinue": True}}]}}]}],
            "incomplete",
        ),
    ],
)
def test_a_list_that_we_cannot_join_is_never_an_empty_reply(chunks, status):
    row = Pipeline().call(REQUESTS["chat"], chunks)
    assert row["status"] == status and "fingerprint.next_history" not in row
