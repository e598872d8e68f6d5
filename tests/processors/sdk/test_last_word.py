"""Other processors may write on a span while it ends."""

import pytest
from opentelemetry.sdk.trace import SpanProcessor

from tests.tracing import Pipeline


class Writer(SpanProcessor):
    def __init__(self, fields):
        self.fields = fields

    def _on_ending(self, span):
        span._attributes._dict.update(self.fields)  # only 1.46 and later have a public way


@pytest.mark.parametrize(
    ("before", "written", "options"),
    [
        ({"llm.x": "SECRET"}, {"note": "SECRET"}, {}),
        ({"llm.x": "SECRET"}, {"note": "SECRET"}, {"spare": "application"}),
        ({"note": "SECRET"}, {"gen_ai.prompt": "SECRET"}, {}),
        ({"note": "SECRET"}, {"more": "SECRET"}, {"every_span": True}),
    ],
)
def test_what_one_added_later_writes_is_filtered(before, written, options):
    pipeline = Pipeline(**options)
    pipeline.span(before)
    span = pipeline.tracer.start_span("chat", attributes=before)
    pipeline.provider.add_span_processor(Writer(written | {"rank": 1}))
    span.end()
    assert pipeline.last().span.attributes == {"rank": 1, "otel_capture.count.removed_fields": 2}


def test_on_an_ordinary_span_it_stays():
    pipeline = Pipeline()
    pipeline.provider.add_span_processor(Writer({"note": "text"}))
    assert pipeline.span({}).span.attributes == {"note": "text"}
