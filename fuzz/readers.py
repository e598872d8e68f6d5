"""Fuzz the readers: python -m fuzz.readers [libFuzzer flags]

An input is a span. The seeds are the spans of the readers' own tests, with a marker added to their text.
"""

import json
import re
from unittest import mock

import atheris
import pytest
from opentelemetry.sdk.trace import SpanLimits

with atheris.instrument_imports(include=["otel_capture"]):
    from otel_capture.processors import reading

from fuzz import harness
from fuzz.spans import MARKER, Watched, words_of

pipelines = Watched(), Watched(limits=SpanLimits(max_span_attributes=12, max_attribute_length=150))


def seeds() -> set[bytes]:
    found, reader_for = set(), reading.reader_for

    def record(span):
        events = [[event.name, dict(event.attributes)] for event in span.events]
        text = json.dumps([span.scope, span.name, dict(span.attributes), events], default=str)
        found.add(re.sub(r"([a-z] )(?=[a-z])", rf"\1{MARKER} ", text).encode())
        return reader_for(span)

    with mock.patch.object(reading, "reader_for", record):
        pytest.main(["-q", "tests/readers"])
    return {seed for seed in found if len(seed) < 6000}


def test_one_input(data: bytes) -> None:
    try:
        scope, name, attributes, events = json.loads(data)
        attributes, events = {"gen_ai.fuzzed": 1, **attributes}, [(str(n), {**a}) for n, a in events]
    except (ValueError, TypeError, RecursionError):
        return
    for pipeline in pipelines:
        span = pipeline.provider.get_tracer(str(scope)).start_span(str(name), attributes=attributes)
        for event in events:
            span.add_event(*event)
        span.end()
        pipeline.check(pipeline.last())
        getattr(pipeline.provider, "_tracers", {}).clear()  # or the SDK keeps one for every scope tried


if __name__ == "__main__":
    harness.run("readers", test_one_input, seeds(), words_of("readers"))
