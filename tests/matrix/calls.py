"""Each call that the stand-in got, beside the span that otel-capture made its row."""

from dataclasses import dataclass
from functools import cache
from typing import Any

from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

import otel_capture
from tests.matrix.receiver import Span
from tests.matrix.running import Run
from tests.matrix.stand_in import Exchange

_PREFIX = "otel_capture."


@dataclass(frozen=True, slots=True)
class Call:
    """`found` and `raw` are our attributes, without their prefix: the span's, and those of the raw bodies."""

    span: Span
    found: dict[str, Any]
    raw: dict[str, Any]


def finished_spans(run: Run) -> list[Span]:
    """Return each span once, in the order in which they ended. Logfire sends them through two exporters."""
    spans = {
        s.span_id: s for s in run.backend.spans if s.attributes.get("logfire.span_type") != "pending_span"
    }
    return sorted(spans.values(), key=lambda span: span.end)


def spans_of(run: Run, play: str) -> list[Span]:
    """Return an act's spans. They go by time, as LiteLLM starts a new trace for a stream."""
    spans = finished_spans(run)
    (act,) = (span for span in spans if span.name == play)
    return [span for span in spans if act.start <= span.start <= act.end]


def rows_of(run: Run, play: str) -> list[Span]:
    return [span for span in spans_of(run, play) if _PREFIX + "status" in span.attributes]


def calls_of(run: Run, play: str) -> list[Call]:
    """Return the calls of an act; none if the library made no span for them."""
    rows, exchanges = rows_of(run, play), run.exchanges[play]
    assert len(rows) in (0, len(exchanges)), (
        f"{play}: {len(exchanges)} calls, but {[row.name for row in rows]}"
    )
    finished = not play.endswith(".abandoned")
    pairs = zip(rows, exchanges, strict=False)
    return [Call(row, _ours(row.attributes), _raw(exchange, finished)) for row, exchange in pairs]


def _raw(exchange: Exchange, finished: bool) -> dict[str, Any]:
    provider, exporter = _tracing()
    with otel_capture.model_call(exchange.request, tracer_provider=provider) as call:
        if finished and exchange.reply is not None:
            call.set_response(exchange.reply)
    raw = _ours(exporter.get_finished_spans()[-1].attributes)
    assert raw["fingerprint.conversation"] == otel_capture.conversation_digest(exchange.request)
    return raw


@cache
def _tracing() -> tuple[TracerProvider, InMemorySpanExporter]:
    provider, exporter = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    otel_capture.install(provider)
    return provider, exporter


def _ours(attributes: Any) -> dict[str, Any]:
    return {key.removeprefix(_PREFIX): value for key, value in attributes.items() if key.startswith(_PREFIX)}
