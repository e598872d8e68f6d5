import asyncio
import contextvars
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass
from types import SimpleNamespace

import pytest
from opentelemetry.trace import NoOpTracerProvider, SpanKind, StatusCode, get_current_span

import otel_capture
from otel_capture import assistant_fingerprint, conversation_digest
from tests.conversations import CHAT, DIALECTS, STORY, model, user
from tests.tracing import Pipeline

REQUEST = {"model": "m", **CHAT.request(STORY[:2])}
REPLY = CHAT.reply(STORY[2])


def test_the_span_follows_the_conventions_and_never_holds_text():
    pipeline = Pipeline(processors=[])
    usage = {"prompt_tokens": 9, "completion_tokens": 2, "prompt_tokens_details": {"cached_tokens": 0}}
    span = pipeline.call(REQUEST, REPLY | {"id": "r", "model": "m-1", "usage": usage}, "c").span
    assert (span.name, span.kind) == ("chat m", SpanKind.CLIENT)
    assert dict(span.attributes) == {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": "openai",
        "gen_ai.request.model": "m",
        "gen_ai.conversation.id": "c",
        "gen_ai.response.id": "r",
        "gen_ai.response.model": "m-1",
        "gen_ai.response.finish_reasons": ("stop",),
        "gen_ai.usage.input_tokens": 9,
        "gen_ai.usage.output_tokens": 2,
        "gen_ai.usage.cache_read.input_tokens": 0,
    }


@pytest.mark.parametrize(
    ("dialect", "usage"),
    [
        (
            "anthropic",
            {"usage": {"input_tokens": 1, "cache_read_input_tokens": 7, "cache_creation_input_tokens": 2}},
        ),
        ("bedrock", {"usage": {"inputTokens": 1, "cacheReadInputTokens": 7, "cacheWriteInputTokens": 2}}),
        ("gemini", {"usageMetadata": {"promptTokenCount": 10, "cachedContentTokenCount": 7}}),
        ("responses", {"usage": {"input_tokens": 10, "input_tokens_details": {"cached_tokens": 7}}}),
    ],
)
def test_input_tokens_include_the_cached_ones(dialect, usage):
    writer = DIALECTS[dialect]
    attributes = Pipeline().call(writer.request(STORY[:2]), writer.reply(STORY[2]) | usage).span.attributes
    assert (attributes["gen_ai.usage.input_tokens"], attributes["gen_ai.usage.cache_read.input_tokens"]) == (
        10,
        7,
    )


def test_the_request_is_taken_as_it_was_on_entry():
    pipeline, request = Pipeline(key=False), CHAT.request(STORY[:2])
    with otel_capture.model_call(request, tracer_provider=pipeline.provider) as call:
        request["messages"].append(CHAT.message(STORY[2]))
        call.set_response(REPLY)
    assert pipeline.last()["fingerprint.conversation"] == conversation_digest(REQUEST)


@dataclass(frozen=True)
class FrozenError(Exception):
    city: str


@pytest.mark.parametrize(
    "error",
    [ValueError("Lisbon"), FrozenError("Lisbon"), StopIteration(), asyncio.CancelledError(), GeneratorExit()],
)
def test_an_exception_passes_through_and_leaves_only_its_type(error):
    pipeline = Pipeline([otel_capture.FingerprintProcessor()])
    with (
        pytest.raises(type(error)) as raised,
        otel_capture.model_call(REQUEST, tracer_provider=pipeline.provider),
    ):
        raise error
    row = pipeline.last()
    assert raised.value is error
    assert row.span.status.status_code is StatusCode.ERROR
    assert row.span.attributes["error.type"] == type(error).__name__
    assert "Lisbon" not in row.span.to_json()
    assert "fingerprint.conversation" in row and "fingerprint.next_history" not in row


def relay(pipeline, reply):
    with otel_capture.model_call(REQUEST, tracer_provider=pipeline.provider) as call:
        call.set_response(reply)
        yield


@pytest.mark.parametrize(
    ("reply", "stop", "failed"),
    [
        (REPLY, GeneratorExit, False),
        (REPLY, asyncio.CancelledError, False),
        (REPLY, ValueError, True),
        (None, GeneratorExit, True),
        ([{"choices": [{"delta": {"content": "Hel"}}]}], GeneratorExit, True),
    ],
)
def test_stopping_the_caller_fails_only_a_call_that_has_not_finished(reply, stop, failed):
    pipeline = Pipeline()
    next(stream := relay(pipeline, reply))
    with pytest.raises(stop):
        stream.throw(stop())
    row = pipeline.last()
    assert (row.span.status.status_code is StatusCode.ERROR) == failed
    assert ("fingerprint.next_history" not in row) == ("error.type" in row.span.attributes) == failed


def test_a_generator_that_another_task_closes_logs_nothing(caplog):
    pipeline = Pipeline()
    contextvars.copy_context().run(next, stream := relay(pipeline, REPLY))
    with pipeline.trace() as own:
        stream.close()
        assert get_current_span() is own
    assert len(pipeline.exporter.get_finished_spans()) == 2
    assert caplog.records == []


def test_it_is_a_decorator_with_a_span_for_each_call():
    pipeline = Pipeline()

    @otel_capture.model_call(REQUEST, tracer_provider=pipeline.provider)
    def ask(depth):
        return [get_current_span(), *(ask(depth - 1) if depth else ())]

    assert pipeline.exporter.get_finished_spans() == () and ask.__name__ == "ask"
    assert len(set(ask(2))) == len(pipeline.exporter.get_finished_spans()) == 3
    assert not get_current_span().is_recording()


@pytest.mark.parametrize("dropped", [False, True])
def test_a_block_that_is_entered_by_hand_ends_once(dropped):
    pipeline = Pipeline()
    with nullcontext() if dropped else ExitStack() as stack:
        block = otel_capture.model_call(REQUEST, tracer_provider=pipeline.provider)
        call = block.__enter__() if dropped else stack.enter_context(block)
        assert get_current_span() is call.span
        call.set_response(REPLY)
    del block
    assert len(pipeline.exporter.get_finished_spans()) == 1 and "fingerprint.next_history" in pipeline.last()
    assert not get_current_span().is_recording()


@pytest.mark.parametrize(
    "request_", [None, "text", {}, {"messages": 7}, {"messages": [7]}, {"model": 7, "input": "a"}]
)
def test_a_bad_request_is_a_status(request_):
    row = Pipeline().call(request_, REPLY)
    assert (row["status"], row["lineage.status"]) == ("error", "unknown")
    assert "fingerprint.conversation" not in row


@pytest.mark.parametrize("response", ["text", {}, {"choices": [{"delta": {}}]}, object()])
def test_a_bad_response_leaves_the_requests_digests(response):
    row = Pipeline().call(REQUEST, response)
    assert row["status"] == "error"
    assert "fingerprint.conversation" in row and "fingerprint.next_history" not in row


def test_iterators_are_left_for_the_application():
    messages, stream = iter(REQUEST["messages"]), iter([REPLY])
    assert Pipeline().call({"messages": messages}, stream)["status"] == "error"
    assert (len(list(messages)), len(list(stream))) == (2, 1)


def test_without_an_sdk_it_does_nothing():
    with otel_capture.model_call(REQUEST, tracer_provider=NoOpTracerProvider()) as call:
        call.set_response(REPLY)
    assert not call.span.is_recording()


def test_a_prefilled_turn_and_its_reply_are_one_turn():
    pipeline, writer = Pipeline(key=False), DIALECTS["anthropic"]
    says = [user("Name a colour."), model("It is")]
    parent = pipeline.call(writer.request(says), writer.reply(model("red.")))
    assert parent["fingerprint.next_assistant"] == assistant_fingerprint(
        writer.request([*says, model("red.")])
    )
    assert parent["count.output_chars"] == 4
    child = pipeline.call(writer.request([*says, model("red."), user("Why?")]), None)
    assert child.joins(parent) and child["lineage.status"] == "continued"


def test_a_request_that_two_providers_take_does_not_name_one():
    request = DIALECTS["anthropic"].request(STORY[1:2])
    del request["system"]
    assert "gen_ai.provider.name" not in Pipeline().call(request, None).span.attributes
    answered = Pipeline().call(request, DIALECTS["anthropic"].reply(STORY[2]))
    assert answered.span.attributes["gen_ai.provider.name"] == "anthropic"


def test_a_provider_that_cannot_be_hashed():
    pipeline = Pipeline()
    pipeline.provider = SimpleNamespace(get_tracer=pipeline.provider.get_tracer)
    assert pipeline.call(REQUEST, REPLY)["status"] == "ok"
