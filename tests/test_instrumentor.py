"""The entry point's failure. The matrix runs it under the real `opentelemetry-instrument`."""

import pytest

from otel_capture.instrumentor import OtelCaptureInstrumentor
from otel_capture.sdk import probe
from tests.conversations import GENAI, STORY
from tests.tracing import Pipeline


def test_where_text_would_stay_nothing_is_exported(monkeypatch):
    pipeline = Pipeline(processors=[])
    monkeypatch.setattr(probe, "can_remove_text", lambda: False)
    with pytest.raises(RuntimeError, match="cannot remove text"):
        OtelCaptureInstrumentor().instrument(tracer_provider=pipeline.provider)
    pipeline.tracer.start_span("chat", attributes=GENAI.attributes(STORY)).end()
    assert not pipeline.exporter.get_finished_spans()
