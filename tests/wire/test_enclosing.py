"""A call that an instrumentation or `model_call` traces too is still one row."""

from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context

import anthropic
import httpx2
import openai
import pytest
from opentelemetry.instrumentation.genai.anthropic import AnthropicInstrumentor
from opentelemetry.instrumentation.genai.openai import OpenAIInstrumentor
from opentelemetry.trace import SpanKind

import otel_capture
from tests.conversations import GENAI, STORY
from tests.wire.conftest import WirePipeline, assert_as_model_call
from tests.wire.endpoint import EVENTS, PATH, REPLY, REQUEST, streamed, whole
from tests.wire.libraries import TLS
from tests.wire.test_endpoints import CLAUDE_REPLY

CHAT = {"gen_ai.operation.name": "chat"}
TOKENS = "gen_ai.usage.input_tokens"


@pytest.fixture
def http(endpoint):
    with httpx2.Client(verify=TLS, base_url=endpoint.url) as client:
        yield client


@pytest.fixture
def client(http, endpoint):
    return openai.OpenAI(base_url=f"{endpoint.url}/v1", api_key="test", http_client=http)


@pytest.fixture
def instrumented(wire, monkeypatch):
    monkeypatch.setenv("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "SPAN_ONLY")
    instrumentors = OpenAIInstrumentor(), AnthropicInstrumentor()
    for instrumentor in instrumentors:
        instrumentor.instrument(tracer_provider=wire.provider)
    yield
    for instrumentor in instrumentors:
        instrumentor.uninstrument()


def library_span(wire, attributes=CHAT, scope="openinference.library"):
    return wire.provider.get_tracer(scope).start_as_current_span("chat", attributes=attributes)


def with_usage(wire):
    return [span for span in wire.spans() if TOKENS in span.attributes]


@pytest.mark.parametrize("is_streamed", [False, True])
def test_the_row_is_the_instrumentations_span_and_the_last_attempt_counts(
    is_streamed, wire, instrumented, client, endpoint
):
    endpoint.replies = [whole({}, 429, retry_after_ms="1"), streamed() if is_streamed else whole()]
    list(client.chat.completions.create(**REQUEST, stream=is_streamed))
    (span,) = wire.spans()
    assert span.instrumentation_scope.name != "otel_capture" and "error.type" not in span.attributes
    assert_as_model_call(wire.last(), REQUEST, REPLY)


def test_it_is_not_the_span_that_anthropics_client_makes_inside_it(
    wire, instrumented, http, endpoint, monkeypatch
):
    monkeypatch.setattr("opentelemetry.trace._TRACER_PROVIDER", wire.provider)
    endpoint.replies = [whole(CLAUDE_REPLY)]
    client = anthropic.Anthropic(base_url=endpoint.url, api_key="test", http_client=http)
    client.messages.create(**REQUEST, max_tokens=9)
    (row,) = wire.rows()
    assert_as_model_call(row, REQUEST, CLAUDE_REPLY)
    assert len(wire.spans()) == 2 and with_usage(wire) == [row.span] and row.span.parent is None


def test_model_call_is_trusted_before_the_wire(wire, instrumented, client):
    with otel_capture.model_call(REQUEST, tracer_provider=wire.provider) as call:
        call.set_response(client.chat.completions.create(**REQUEST))
    (row,) = wire.rows()
    assert row["source"] == "direct" and with_usage(wire) == [row.span]


def test_an_http_instrumentations_span_may_lie_between(wire, http):
    with library_span(wire), wire.tracer.start_as_current_span("POST", kind=SpanKind.CLIENT):
        http.post(PATH, json=REQUEST)
    assert [span.name for span in wire.spans()] == ["POST", "chat"] and wire.last()["source"] == "wire"


def test_the_applications_own_chat_span_keeps_its_conversation_id(wire, http):
    with library_span(wire, CHAT | {"gen_ai.conversation.id": "theirs"}, "shop"):
        http.post(PATH, json=REQUEST, headers={"session-id": "sent"})
    (span,) = wire.spans()
    assert span.attributes["gen_ai.conversation.id"] == "theirs"
    assert_as_model_call(wire.last(), REQUEST, REPLY)


def test_a_span_that_encloses_several_calls_is_none_of_them(wire, http):
    with library_span(wire, CHAT | {TOKENS: 15_000}):
        for _ in range(3):
            http.post(PATH, json=REQUEST)
    rows = wire.rows()
    assert [row.span.parent for row in rows] == [wire.spans()[-1].context] * 3
    assert with_usage(wire) == [row.span for row in rows]
    assert rows[0].span.end_time < rows[1].span.start_time


def test_a_span_that_encloses_calls_on_many_threads(wire, http):
    with library_span(wire, CHAT | {TOKENS: 15_000}), ThreadPoolExecutor(8) as pool:
        for _ in range(24):
            pool.submit(copy_context().run, http.post, PATH, json=REQUEST)
    assert len(wire.rows()) == len(with_usage(wire)) == 24


def test_two_streams_that_are_open_at_once_each_keep_their_span(wire, instrumented, client, endpoint):
    endpoint.replies = [streamed(), streamed()]
    list(zip(*[client.chat.completions.create(**REQUEST, stream=True) for _ in range(2)], strict=True))
    assert len(wire.spans()) == len(wire.rows()) == len(with_usage(wire)) == 2


def test_a_transport_that_sends_another_request_leaves_the_row_to_that_one(wire, http):
    transport = httpx2.MockTransport(
        lambda _: httpx2.Response(200, json=http.post(PATH, json=REQUEST).json())
    )
    with library_span(wire):
        httpx2.Client(transport=transport).post(f"http://router.test{PATH}", json=REQUEST | {"model": "any"})
    assert len(wire.spans()) == 1
    assert_as_model_call(wire.last(), REQUEST, REPLY)


def test_a_span_that_ends_before_its_stream_leaves_the_row_to_ours(wire, http, endpoint):
    endpoint.replies = [streamed()]
    with library_span(wire):
        reply = http.send(http.build_request("POST", PATH, json=REQUEST), stream=True)
    reply.read()
    assert_as_model_call(*wire.rows(), REQUEST, REPLY)


def test_a_span_that_ends_once_the_reply_and_its_usage_have_come_is_the_row(wire, http, endpoint):
    endpoint.replies = [streamed([b"".join(EVENTS[:-1]), endpoint.gate])]
    with library_span(wire):
        reply = http.send(http.build_request("POST", PATH, json=REQUEST), stream=True)
        next(chunks := reply.iter_bytes())
    chunks.close()
    assert len(wire.spans()) == 1
    assert_as_model_call(wire.last(), REQUEST, REPLY)


def test_a_call_that_the_wire_cannot_see_is_still_read_from_its_span(wire, http):
    with wire.trace():
        http.post(PATH, json=REQUEST)
        wire.span(GENAI.attributes(STORY[:2], STORY[2]))
    assert [row["source"] for row in wire.rows()] == ["wire", "span"]


def test_a_reply_without_a_cache_figure_is_not_taken_to_have_read_nothing(
    wire, instrumented, client, endpoint
):
    endpoint.replies = [whole(REPLY | {"usage": {"prompt_tokens": 5000, "completion_tokens": 9}})]
    client.chat.completions.create(**REQUEST)
    assert wire.last()["cache.status"] == "unreported"


UNSEEN = GENAI.attributes(STORY[:2], STORY[2]) | {TOKENS: 500_000, "gen_ai.usage.output_tokens": 900}


@pytest.mark.parametrize("count", [1, 3])
@pytest.mark.parametrize(
    "told",
    [
        {"gen_ai.request.model": "gemini-2.5-pro"},
        {"gen_ai.request.model": REQUEST["model"]},
        {"gen_ai.request.model": "gemini-2.5-pro", TOKENS: 40},
        {"gen_ai.request.model": REQUEST["model"], TOKENS: 40},
    ],
)
def test_a_call_that_the_wire_cannot_see_is_not_one_that_is_sent_while_it_is_open(told, count, wire, http):
    with library_span(wire, UNSEEN | told):
        for _ in range(count):
            http.post(PATH, json=REQUEST)
    assert [row["source"] for row in wire.rows()] == ["wire"] * count + ["span"]
    assert len(with_usage(wire)) == count + 1
    assert wire.last().span.attributes[TOKENS] == (UNSEEN | told)[TOKENS]


def test_nor_is_the_call_of_a_model_call_block(wire, http):
    request = {"model": "local-7b", "messages": [{"role": "user", "content": "Something else"}]}
    with otel_capture.model_call(request, tracer_provider=wire.provider) as call:
        http.post(PATH, json=REQUEST)
        call.set_response(REPLY | {"id": "other", "usage": {"prompt_tokens": 9, "completion_tokens": 2}})
    assert [row["source"] for row in wire.rows()] == ["wire", "direct"]


def test_nor_a_call_that_was_answered_although_the_http_call_inside_it_failed(wire, http, endpoint):
    endpoint.replies = [whole({}, 503)]
    with library_span(wire, UNSEEN):
        http.post(PATH, json=REQUEST)
    assert [(row["source"], TOKENS in row.span.attributes) for row in wire.rows()] == [
        ("wire", False),
        ("span", True),
    ]


def test_an_alias_a_made_up_id_and_lost_messages_do_not_make_a_second_call(wire, http):
    told = {"gen_ai.request.model": "smart", "gen_ai.response.id": "run-1"}
    with library_span(wire, UNSEEN | told | {TOKENS: REPLY["usage"]["prompt_tokens"]}):
        http.post(PATH, json=REQUEST)
    assert len(wire.spans()) == 1
    assert_as_model_call(wire.last(), REQUEST, REPLY)


@pytest.mark.parametrize("session", ["My tumour has grown", "a" * 900, "ann@shop.test"])
def test_a_session_header_that_is_no_id_leaves_as_its_keyed_hash(session, wire, http):
    def conversation_id(pipeline, header):
        with pipeline.tracer.start_as_current_span("task", attributes={"gen_ai.conversation.id": "outer"}):
            http.post(PATH, json=REQUEST, headers={"x-session-id": header})
        return pipeline.rows()[-1].span.attributes["gen_ai.conversation.id"]

    first = conversation_id(wire, session)
    assert len(first) == 64 and session not in wire.exported()
    assert conversation_id(wire, session) == first != conversation_id(wire, session + "!")
    assert conversation_id(WirePipeline(key="another"), session) != first


def test_an_attempt_that_timed_out_is_a_gap_beside_the_instrumentations_row(
    wire, instrumented, client, endpoint
):
    endpoint.replies = [endpoint.gate, whole()]
    client.with_options(timeout=1).chat.completions.create(**REQUEST)
    assert [(row.get("cost.gap"), row["cost.status"]) for row in wire.rows()] == [
        ("unread", "unknown"),
        (None, "priced"),
    ]


def test_model_call_learns_from_the_wire_that_its_stream_broke(wire, http, endpoint):
    endpoint.replies = [streamed([*EVENTS[:2], None])]
    with pytest.raises(httpx2.HTTPError), otel_capture.model_call(REQUEST, tracer_provider=wire.provider):
        http.post(PATH, json=REQUEST)
    assert [row["cost.gap"] for row in wire.rows()] == ["cut_stream"]


def test_a_client_span_of_the_application_guards_its_trace_on_every_thread(wire, client):
    prompt = "A question that only this test has ever asked"
    with wire.tracer.start_as_current_span("ask", kind=SpanKind.CLIENT) as span, ThreadPoolExecutor() as pool:
        request = {"model": "gpt-4o", "messages": [{"role": "user", "content": prompt}]}
        pool.submit(copy_context().run, client.chat.completions.create, **request).result()
        span.set_attribute("note", prompt)
    assert len(wire.rows()) == 1 and prompt not in wire.exported()
