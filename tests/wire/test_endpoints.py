"""Which requests are model calls, and what is read from their URLs and headers."""

import base64
import json

import botocore.session
import httpx
import pytest

from examples.loopback import serve
from otel_capture import errors
from otel_capture.wire import recognition
from tests.conversations import DIALECTS, STORY
from tests.matrix.conversation import USAGES
from tests.matrix.stand_in import anthropic, bedrock
from tests.matrix.stand_in.script import Turn
from tests.tracing import Pipeline, shared_data
from tests.wire.conftest import assert_as_model_call, digests, usage
from tests.wire.endpoint import EVENTS, PATH, REPLY, REQUEST

CLAUDE_REPLY = anthropic.reply({"model": "claude"}, 1, Turn("On its way"), USAGES[1])
OLLAMA_CALLS = [{"function": {"name": "find", "arguments": {"order": order}}} for order in (1, 2)]
LLAMA_CPP_ERROR = {"error": {"code": 500, "message": "Out of memory", "type": "server_error"}}
OLLAMA_END = {"done": True, "prompt_eval_count": 30, "prompt_eval_cached_count": 8, "eval_count": 5}


def as_base64(data):
    return base64.b64encode(data).decode()


def send(path, request, reply=REPLY, method="POST", status=200, **headers):
    content = reply if isinstance(reply, bytes) else json.dumps(reply).encode()
    client = httpx.Client(transport=httpx.MockTransport(lambda _: httpx.Response(status, content=content)))
    body = request if isinstance(request, bytes) else json.dumps(request, default=as_base64).encode()
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    client.request(method, f"https://model.test{path}", content=body, headers=headers)


@pytest.mark.parametrize(
    ("path", "dialect", "model"),
    [
        ("/openai/deployments/mine/chat/completions?api-version=1", "chat", None),
        ("/v1/responses", "responses", None),
        ("/v1/messages?beta=true", "anthropic", None),
        ("/v1/projects/p/publishers/anthropic/models/claude-x@2025:rawPredict", "anthropic", "claude-x@2025"),
        ("/v1beta/models/gemini-3-pro:generateContent", "gemini", "gemini-3-pro"),
        (
            "/model/arn%3Aaws%3Aprofile%2Fus.claude-v1%3A0/converse",
            "bedrock",
            "arn:aws:profile/us.claude-v1:0",
        ),
        ("/model/anthropic.claude/invoke", "anthropic", "anthropic.claude"),
    ],
)
def test_each_api_gives_what_model_call_gives(path, dialect, model, wire):
    request = DIALECTS[dialect].request(STORY[:4]) | ({} if model else {"model": "m"})
    send(path, request, reply := DIALECTS[dialect].reply(STORY[4]))
    assert_as_model_call(*wire.rows(), request, reply, model)
    assert wire.rows()[0].span.attributes["gen_ai.request.model"] == (model or "m")


def test_recorded_calls_give_what_model_call_gives(wire):
    paths = {"gemini": "/models/{}:generateContent", "bedrock": "/model/{}/converse"}
    direct = Pipeline()
    for call in (call for run in shared_data("recorded-calls.jsonl") for call in run["calls"]):
        if call["response"] is not None and call["response"].get("status") != "queued":  # it ends later
            model = call["model"].rpartition("/")[2] if call["api"] in paths else None
            send(paths.get(call["api"], PATH).format(model), call["request"], call["response"])
            row, expected = wire.last(), direct.call(call["request"], call["response"], model=model)
            assert (digests(row), usage(row)) == (digests(expected), usage(expected))


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/v1/messages", {"messages": [{"to": "+4412345", "text": "Your code is 7"}]}),
        ("/api/chat", {"messages": REQUEST["messages"]}),
        ("/surveys/7/responses", {"answers": [1, 2]}),
        (PATH, b"not JSON"),
        (PATH, b"\xff\xfe"),
        (PATH, [REQUEST]),
        ("/v1/messages/count_tokens", REQUEST),
        ("/v1/responses/input_tokens", {"model": "m", "input": "Hi"}),
        ("/v1/publishers/anthropic/models/count-tokens:rawPredict", REQUEST),
        ("/catalog/embeddings", {"input": "Hi"}),
        ("/reports/generate", {"text": "Hi"}),
        ("/functions/f/invoke", REQUEST),
        ("/surveys/7/responses", {"input": "5 stars"}),
        ("/api/v1/responses", {"input": "5 stars"}),
        ("/surveys/7/responses", {"model": "Civic", "input": "5 stars"}),
        ("/search/completions", {"prompt": "red sh"}),
        ("/crm/interactions", {"agent": "Ann", "input": "Called back"}),
        ("/phones/messages", {"model": "Pixel", "messages": ["Hi"]}),
        ("/model/churn/invoke", {"input": [{"age": 3}]}),
    ],
)
@pytest.mark.parametrize(
    ("status", "reply"),
    [
        (200, {"role": "assistant", "content": "Thanks"}),
        (201, {"id": "7", "output": [], "status": "saved"}),
        (200, b"<html>"),
        (500, {"error": "Sorry"}),
    ],
)
def test_any_other_post_gives_no_span_and_no_warning(path, body, status, reply, wire, caplog):
    send(path, body, reply, status=status)
    send(path, b"not gzip", reply, status=status, content_encoding="gzip")
    assert not wire.spans() and not caplog.records


@pytest.mark.parametrize("path", ["/v1/responses", "/v1/messages", "/model/churn/invoke"])
def test_an_ordinary_post_past_a_limit_gives_no_span(path, wire, monkeypatch):
    send(path, b'{"input": ' + b"[" * 2000, {"ok": True})
    monkeypatch.setattr(errors, "MAX_BYTES", 20)
    send(path, {"input": "5 stars" * 9}, {"ok": True})
    assert not wire.spans()


@pytest.mark.parametrize("is_call", [False, True])
def test_a_doubtful_request_touches_the_span_around_it_only_if_it_is_a_call(is_call, wire):
    theirs = {"gen_ai.operation.name": "chat", "gen_ai.usage.input_tokens": 1}
    with wire.provider.get_tracer("theirs").start_as_current_span("chat", attributes=theirs):
        send("/surveys/7/responses", {"input": "5 stars"}, {"ok": True})
        send("/completions", {"prompt": "Hi"}, REPLY if is_call else {"ok": True})
    (span,) = wire.spans()
    assert span.attributes["gen_ai.usage.input_tokens"] == (REPLY["usage"]["prompt_tokens"] if is_call else 1)


@pytest.mark.parametrize(
    ("path", "body", "error"),
    [
        ("/openai/deployments/mine/chat/completions", {"messages": REQUEST["messages"]}, b"Bad gateway"),
        ("/openai/deployments/mine/completions", {"prompt": "Hi", "max_tokens": 9}, b"Bad gateway"),
        ("/v1/chat/completions", {"messages": REQUEST["messages"]}, b"Bad gateway"),
        ("/v1/completions", {"prompt": "Hi"}, LLAMA_CPP_ERROR),
        ("/v1/messages", {"messages": REQUEST["messages"], "max_tokens": 9}, LLAMA_CPP_ERROR),
        ("/v1/responses", {"prompt": {"id": "pmpt_1"}, "input": "Hi"}, b"Bad gateway"),
        ("/v1/responses", {"prompt": {"id": "pmpt_1"}}, b"Bad gateway"),
        ("/v1beta/interactions", {"agent": "deep-research", "input": "Hi"}, b"Bad gateway"),
        ("/model/amazon.titan-text-express-v1/invoke", {"inputText": "Hi"}, b"Bad gateway"),
    ],
)
def test_a_call_that_names_no_model_in_its_body_counts_also_if_it_fails(path, body, error, wire):
    send(path, body)
    send(path, body, error, status=502)
    rows = [(row["status"], row.span.attributes.get("http.response.status_code")) for row in wire.rows()]
    assert rows == [("ok", None), ("ok", 502)]


def test_the_body_of_another_request_is_not_parsed(wire, monkeypatch):
    parsed = []
    monkeypatch.setattr(recognition, "read_request_text", parsed.append)
    send("/orders", REQUEST), send(PATH, REQUEST, method="PUT")
    assert not parsed and not wire.spans()


@pytest.mark.parametrize(
    ("headers", "expected"),
    [
        ({"session_id": "s", "thread_id": "t"}, "t"),
        ({"X_Claude_Code_Session_Id": "s", "x_claude_code_agent_id": "a"}, "s/a"),
        ({"x_litellm_session_id": "s", "x_claude_code_agent_id": "a"}, "s"),
        ({"x_user": "u"}, None),
    ],
)
def test_a_session_header_is_the_conversation_id(headers, expected, wire):
    send(PATH, REQUEST, **headers)
    assert wire.last().span.attributes.get("gen_ai.conversation.id") == expected


def test_a_reply_that_is_no_models_gives_a_status(wire):
    send(PATH, REQUEST, b"<html>Log in, SECRET</html>")
    assert wire.last()["status"] == "error" and "fingerprint.conversation" in wire.last()
    assert "SECRET" not in wire.exported()


def test_ollamas_stream_is_continued_by_the_next_request(wire):
    question = {"role": "user", "content": "Where are these?", "images": ["AAAA"]}
    pieces = [{"thinking": "Two."}, {"content": "Let me "}, {"content": "look."}]
    pieces += [{"tool_calls": [call]} for call in OLLAMA_CALLS]
    lines = [{"model": "qwen3", "message": {"role": "assistant", **piece}, "done": False} for piece in pieces]
    stream = "".join(f"{json.dumps(line)}\n" for line in [*lines, {"message": {"content": ""}, **OLLAMA_END}])
    send("/api/chat", request := {"model": "qwen3", "messages": [question]}, stream.encode())
    turn = {"role": "assistant", "content": "Let me look.", "thinking": "Two.", "tool_calls": OLLAMA_CALLS}
    send("/api/chat", {"model": "qwen3", "messages": [question, turn, {"role": "tool", "content": "Here"}]})
    first, second = wire.rows()
    assert_as_model_call(first, request, {"message": turn, **OLLAMA_END})
    assert list(usage(first).values()) == [30, 5, 8] and first["count.media"] == 1
    assert (second.parent, second["lineage.echo"], second["count.reasoning_chars"]) == (first.id, "exact", 4)


@pytest.mark.parametrize("is_streamed", [False, True])
def test_bedrocks_invoke_model_through_botocore(is_streamed, wire):
    request = {"anthropic_version": "bedrock-2023-05-31", "messages": REQUEST["messages"]}
    events = [
        {"chunk": {"bytes": base64.b64encode(json.dumps(event).encode()).decode()}}
        for event in anthropic.stream(CLAUDE_REPLY)
    ]
    body = (
        bedrock.event_stream(events)
        if is_streamed
        else ("application/json", json.dumps(CLAUDE_REPLY).encode())
    )
    with serve(lambda *_: (200, *body)) as url:
        keys = {"aws_access_key_id": "test", "aws_secret_access_key": "test"}
        client = botocore.session.Session().create_client(
            "bedrock-runtime", "us-east-1", endpoint_url=url, **keys
        )
        invoke = client.invoke_model_with_response_stream if is_streamed else client.invoke_model
        assert list(invoke(modelId="us.claude:0", body=json.dumps(request))["body"])
    assert_as_model_call(*wire.rows(), request, CLAUDE_REPLY, "us.claude:0")
    assert wire.last().span.attributes["gen_ai.provider.name"] == "aws.bedrock"


@pytest.mark.parametrize("is_call", [False, True])
def test_a_doubtful_request_is_searched_for_only_once_its_stream_shows_a_call(is_call, wire):
    prompt = "Please tell me where my blue bicycle is today"
    pieces = EVENTS if is_call else [b'data: {"saved": true}\n\n'] * 2
    client = httpx.Client(transport=httpx.MockTransport(lambda _: httpx.Response(200, content=iter(pieces))))
    with wire.trace(), client.stream("POST", "http://a.test/completions", json={"prompt": prompt}) as reply:
        chunks = reply.iter_bytes()
        next(chunks)
        wire.provider.get_tracer("app").start_span("step", attributes={"note": prompt}).end()
        list(chunks)
    assert (prompt not in wire.exported(), len(wire.rows())) == (is_call, is_call)
