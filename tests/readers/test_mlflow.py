import json

import pytest

from tests.readers.spans import ANSWER, HISTORY, assert_incomplete, completion, fingerprints, raw
from tests.tracing import Pipeline

REQUEST = {"messages": HISTORY, "model": "m"}


def call(inputs, outputs=None, chunks=(), **others):
    values = {
        "mlflow.spanType": "CHAT_MODEL",
        "mlflow.message.format": "openai",
        "mlflow.spanInputs": inputs,
        "mlflow.spanOutputs": outputs,
        **others,
    }
    pipeline = Pipeline()
    span = pipeline.provider.get_tracer("mlflow.tracing.provider").start_span("Completions")
    span.set_attributes({key: json.dumps(value) for key, value in values.items()})
    for number, chunk in enumerate(chunks):
        span.add_event(f"mlflow.chunk.item.{number}", {"mlflow.chunk.value": json.dumps(chunk)})
    span.end()
    return pipeline.last()


def test_the_arguments_and_the_result_give_the_raw_digests():
    assert fingerprints(call(REQUEST, completion(ANSWER))) == raw(HISTORY, ANSWER)


@pytest.mark.parametrize("absent", ["NOT_GIVEN", "<openai.Omit object at 0x7f5d408cea90>"])
def test_an_argument_that_is_not_given_is_left_out(absent):
    row = call({**REQUEST, "tools": absent, "tool_choice": absent})
    assert row["replay.render_digest"] == call(REQUEST)["replay.render_digest"]


@pytest.mark.parametrize(
    ("reason", "choices", "reply"), [("stop", 1, ANSWER), (None, 1, None), ("stop", 2, None)]
)
def test_only_a_finished_stream_of_one_choice_has_a_reply(reason, choices, reply):
    chunks = [{"choices": [{"finish_reason": reason}]}, {"choices": []}]
    row = call(REQUEST, completion(ANSWER), chunks, stream=True, n=choices)
    assert fingerprints(row) == raw(HISTORY, reply)


def test_a_stream_that_it_did_not_read_is_no_reply():
    row = call(REQUEST, "<anthropic.Stream object at 0x7f5d408cea90>")
    assert (row["status"], fingerprints(row)) == ("ok", raw(HISTORY))


def test_an_image_that_became_an_attachment_is_incomplete():
    image = {"type": "image_url", "image_url": {"url": "mlflow-attachment://1?content_type=image%2Fpng"}}
    assert_incomplete(call({"messages": [{"role": "user", "content": [image]}]}))


def test_the_model_and_the_usage_get_the_keys_of_the_conventions():
    usage = {"input_tokens": 1500, "cache_read_input_tokens": 0}
    found = call(REQUEST, **{"mlflow.llm.model": "m", "mlflow.chat.tokenUsage": usage}).span.attributes
    assert found["gen_ai.request.model"] == "m"
    assert (found["gen_ai.usage.input_tokens"], found["gen_ai.usage.cache_read.input_tokens"]) == (1500, 0)


def test_a_frameworks_span_has_no_content_and_the_warning_names_the_cure(caplog):
    assert call(REQUEST, **{"mlflow.message.format": "langchain"})["status"] == "no_content"
    assert "mlflow.openai.autolog()" in caplog.text


def test_a_frameworks_span_yields_to_the_clients_inside_it():
    pipeline, kind = Pipeline(), {"mlflow.spanType": '"CHAT_MODEL"'}
    tracer = pipeline.provider.get_tracer("mlflow.tracing.provider")
    client = {**kind, "mlflow.message.format": '"openai"', "mlflow.spanInputs": json.dumps(REQUEST)}
    with tracer.start_as_current_span("ChatOpenAI", attributes=kind):
        tracer.start_span("Completions", attributes=client).end()
        assert pipeline.last()["status"] == "ok"
    assert "status" not in pipeline.last()
