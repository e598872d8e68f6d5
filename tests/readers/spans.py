"""A short conversation, and the digests that any reader must give for it."""

import json

from tests.tracing import Pipeline, Row

QUESTION = {"role": "user", "content": "Where is my parcel?"}
CALL = {"id": "call_1", "type": "function", "function": {"name": "find", "arguments": '{"number": 7}'}}
TURN = {"role": "assistant", "content": "Let me look.", "tool_calls": [CALL]}
RESULT = {"role": "tool", "tool_call_id": "call_1", "content": "In the van."}
ANSWER = {"role": "assistant", "content": "On its way."}
HISTORY = [QUESTION, TURN, RESULT]


def completion(message, finish_reason="stop"):
    return {"choices": [{"message": message, "finish_reason": finish_reason}]}


def fingerprints(row):
    return {key: value for key, value in row.items() if key.startswith("fingerprint.")}


def raw(messages, reply=None):
    """The fingerprints of a call in Chat Completions, made without any reader."""
    return fingerprints(Pipeline().call({"messages": messages}, reply and completion(reply)))


def read(scope, attributes, name="chat", limits=None):
    """Send one span through the processors. Lists and dictionaries go as JSON."""
    pipeline = Pipeline(limits=limits)
    encoded = {k: json.dumps(v) if isinstance(v, (list, dict)) else v for k, v in attributes.items()}
    pipeline.provider.get_tracer(scope).start_span(name, attributes=encoded).end()
    return pipeline.last()


def survives_beside(text, scope, attributes, name="chat"):
    """Whether an application's span keeps this text, in the trace of a call with these attributes."""
    pipeline = Pipeline()
    with pipeline.provider.get_tracer("shop").start_as_current_span("task", attributes={"note": text}):
        pipeline.provider.get_tracer(scope).start_span(name, attributes=attributes).end()
    return text in pipeline.last().span.to_json()


def rows(pipeline):
    return [row for row in map(Row, pipeline.exporter.get_finished_spans()) if "status" in row]


def assert_incomplete(row):
    assert (row["status"], fingerprints(row)) == ("incomplete", {})
    assert "parcel" not in row.span.to_json()
