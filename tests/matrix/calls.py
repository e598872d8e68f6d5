"""Each call that the stand-in got, beside the span that otel-capture made its row."""

from dataclasses import dataclass
from functools import cache
from typing import Any

from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

import otel_capture
from tests.matrix.receiver import Span
from tests.matrix.running import KEY, Run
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


@cache
def calls_of(run: Run, play: str) -> list[Call]:
    """Return the calls of an act; none if the library made no span for them."""
    rows, exchanges = rows_of(run, play), run.exchanges[play]
    assert len(rows) in (0, len(exchanges)), (
        f"{play}: {len(exchanges)} calls, but {[row.name for row in rows]}"
    )
    finished = not play.endswith(".abandoned")
    pairs = zip(rows, _raw(exchanges, finished), strict=False)
    return [Call(row, _ours(row.attributes), raw) for row, raw in pairs]


def _raw(exchanges: list[Exchange], finished: bool) -> list[dict[str, Any]]:
    """Return what `model_call` makes of the bodies, in one trace of a process that has seen nothing else."""
    provider, exporter = TracerProvider(shutdown_on_exit=False), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    otel_capture.install(provider, key=KEY)
    with provider.get_tracer("shop").start_as_current_span("act"):
        for exchange in exchanges:
            with otel_capture.model_call(exchange.request, exchange.model, tracer_provider=provider) as call:
                if finished and exchange.reply is not None:
                    call.set_response(exchange.reply)
        found = [_ours(span.attributes) for span in exporter.get_finished_spans()]
    for raw, exchange in zip(found, exchanges, strict=True):
        assert raw["fingerprint.conversation"] == otel_capture.conversation_digest(exchange.request, key=KEY)
    return found


def _ours(attributes: Any) -> dict[str, Any]:
    return {key.removeprefix(_PREFIX): value for key, value in attributes.items() if key.startswith(_PREFIX)}
