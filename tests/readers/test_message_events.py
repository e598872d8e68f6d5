"""What OpenLLMetry's log records do that the conventions do not foresee."""

from tests.readers.spans import CALL, QUESTION, assert_incomplete, fingerprints, raw
from tests.readers.test_conventions import Logged
from tests.tracing import Pipeline


def emit_under(scope, *records):
    pipeline = Logged()
    with pipeline.provider.get_tracer(scope).start_as_current_span("span", attributes={"note": "mine"}):
        for role, body in records:
            pipeline.emit(f"gen_ai.{role}.message", body)
    return pipeline.last()


def test_a_record_under_the_applications_span_leaves_it_unchanged():
    assert dict(emit_under("application", ("user", QUESTION)).span.attributes) == {"note": "mine"}


def test_a_result_without_the_id_of_its_call_is_incomplete():
    records = ("user", QUESTION), ("assistant", {"tool_calls": [CALL]}), ("tool", {"content": "In the van."})
    assert_incomplete(emit_under("opentelemetry.instrumentation.openai.v1", *records))


def test_a_speakers_name_counts():
    named = {**QUESTION, "name": "ada"}
    row = Pipeline().span({"gen_ai.operation.name": "chat"}, events=[("gen_ai.user.message", named)])
    assert fingerprints(row) == raw([named]) != raw([QUESTION])
