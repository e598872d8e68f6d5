"""The memo in front of the filter changes no span and no warning."""

from contextlib import suppress
from unittest.mock import patch

from hypothesis import given, settings
from hypothesis import strategies as st

import otel_capture
from otel_capture.privacy import quotes
from otel_capture.processors import filtering
from otel_capture.processors.sdk.ending import OrdinaryShapes
from tests.processors.sdk.test_last_word import Writer
from tests.tracing import Pipeline

ERROR = "Bad input: I am ill"
SPANS = st.tuples(
    st.sampled_from(["shop", "shop", "mcp"]),
    st.sampled_from(["step", "step", "haystack.run"]),
    st.dictionaries(
        st.sampled_from(["note", "llm.x"]),
        st.sampled_from([1, "a", "a" * 201, ("a" * 201,), ERROR]),
        max_size=1,
    ),
    st.sampled_from([None, None, "tick", "gen_ai.choice"]),
)
CHANGES = {
    "fail": lambda pipeline: fail(pipeline),
    "every span": lambda pipeline: otel_capture.install(pipeline.provider, every_span=True),
    "write late": lambda pipeline: pipeline.provider.add_span_processor(Writer({"llm.y": "a"})),
}


def fail(pipeline):
    with suppress(ValueError), pipeline.provider.get_tracer("mcp").start_as_current_span("call"):
        raise ValueError(ERROR)


def outcome(span, change, other):
    quotes.forget()
    pipeline = Pipeline()
    with patch.object(filtering, "warn_once") as warn, pipeline.trace():
        for step in (span, span, other, change, span):
            if step in list(CHANGES):
                CHANGES[step](pipeline)
                continue
            scope, name, fields, event = step
            with pipeline.provider.get_tracer(scope).start_as_current_span(name, attributes=fields) as made:
                if event:
                    made.add_event(event)
    spans = pipeline.exporter.get_finished_spans()
    return [{**each.attributes, "otel_capture.process_id": None} for each in spans], warn.call_args_list


@settings(max_examples=150, derandomize=True, deadline=None)
@given(SPANS, st.sampled_from(list(CHANGES)), SPANS)
def test_with_the_memo_as_without(span, change, other):
    with patch.object(OrdinaryShapes, "shape_of", lambda *_: None):
        plain = outcome(span, change, other)
    assert outcome(span, change, other) == plain


def test_the_second_span_of_a_shape_skips_the_filter():
    pipeline = Pipeline()
    pipeline.span({"route": "a"})
    with patch.object(filtering.SpanFilter, "apply") as apply:
        pipeline.span({"route": "b"})
    assert not apply.called
