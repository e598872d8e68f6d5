"""The real clients' streams and async calls, against a loopback stand-in."""

import asyncio
from itertools import islice

import anthropic
import openai
import pytest
from opentelemetry import trace
from opentelemetry.instrumentation.genai.anthropic import AnthropicInstrumentor
from opentelemetry.instrumentation.genai.openai import OpenAIInstrumentor

import otel_capture
from examples.loopback import serve
from tests.matrix import conversation as said
from tests.matrix.stand_in import StandIn
from tests.tracing import Pipeline, Row

QUESTION = [{"role": "user", "content": said.QUESTION}]
FUNCTION = {"name": said.TOOL_NAME, "parameters": said.TOOL_SCHEMA, "strict": True}
TOOL = {"name": said.TOOL_NAME, "input_schema": said.TOOL_SCHEMA}
# A request, and the method that gives the stream's final object.
APIS = {
    "chat": (
        {"messages": QUESTION, "tools": [{"type": "function", "function": FUNCTION}]},
        "get_final_completion",
    ),
    "responses": ({"input": QUESTION, "tools": [{"type": "function", **FUNCTION}]}, "get_final_response"),
    "messages": ({"messages": QUESTION, "tools": [TOOL], "max_tokens": 99}, "get_final_message"),
}


@pytest.fixture
def url():
    with serve(StandIn().answer) as url:
        yield f"{url}/act"


def endpoint(api, url, is_async=False):
    if api == "messages":
        return (anthropic.AsyncAnthropic if is_async else anthropic.Anthropic)(
            base_url=url, api_key="test"
        ).messages
    client = (openai.AsyncOpenAI if is_async else openai.OpenAI)(base_url=f"{url}/v1", api_key="test")
    return client.chat.completions if api == "chat" else client.responses


def traced(api, get_response):
    pipeline, request = Pipeline(), {"model": "m", **APIS[api][0]}
    with otel_capture.model_call(request, tracer_provider=pipeline.provider) as call:
        call.set_response(get_response(request))
    return pipeline.last()


@pytest.mark.parametrize("api", APIS)
def test_a_stream_gives_the_digests_of_the_same_call_unstreamed(api, url):
    def streamed(request):
        with endpoint(api, url).stream(**request) as stream:
            return getattr(stream, APIS[api][1])()

    async def streamed_async(request):
        async with endpoint(api, url, is_async=True).stream(**request) as stream:
            return await getattr(stream, APIS[api][1])()

    whole = traced(api, lambda request: endpoint(api, url).create(**request))
    assert whole["count.output_tool_calls"] == 1 and "fingerprint.next_assistant" in whole
    assert traced(api, streamed) == traced(api, lambda request: asyncio.run(streamed_async(request))) == whole


@pytest.mark.parametrize(
    ("api", "snapshot"), [("chat", "current_completion_snapshot"), ("messages", "current_message_snapshot")]
)
def test_an_abandoned_streams_snapshot_is_no_reply(api, snapshot, url):
    def abandoned(request):
        with endpoint(api, url).stream(**request) as stream:
            list(islice(stream, 3))
            return getattr(stream, snapshot)

    row = traced(api, abandoned)
    assert (
        row["status"] == "ok" and "fingerprint.conversation" in row and "fingerprint.next_history" not in row
    )


@pytest.mark.parametrize("api", APIS)
def test_concurrent_async_calls_under_the_official_instrumentations_are_one_row_each(api, url, monkeypatch):
    request, pipeline = {"model": "m", **APIS[api][0]}, Pipeline(wire=False)
    expected = traced(api, lambda request: endpoint(api, url).create(**request))

    async def call(client, stream):
        reply = await client.create(**request, stream=stream)
        return [chunk async for chunk in reply] if stream else reply

    async def main():
        client = endpoint(api, url, is_async=True)
        await asyncio.gather(*(call(client, stream) for stream in (False, True) * 3))

    monkeypatch.setenv("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "SPAN_ONLY")
    # Anthropic's client makes a second span for each call, on the global provider.
    monkeypatch.setattr(trace, "_TRACER_PROVIDER", pipeline.provider)
    instrumentor = AnthropicInstrumentor() if api == "messages" else OpenAIInstrumentor()
    instrumentor.instrument(tracer_provider=pipeline.provider)
    try:
        asyncio.run(main())
    finally:
        instrumentor.uninstrument()
    spans = pipeline.exporter.get_finished_spans()
    rows = [row for row in map(Row, spans) if "status" in row]
    assert (len(rows), len(spans)) == (6, 12 if api == "messages" else 6)
    for name in ("fingerprint.conversation", "fingerprint.next_history", "fingerprint.next_assistant"):
        assert {row.get(name) for row in rows} == {expected[name]}
    assert not any(said.MARKER in span.to_json() for span in spans)
