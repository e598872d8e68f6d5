"""Pydantic AI with its own instrumentation, on the plain SDK."""

from pydantic_ai import Agent, Embedder, InstrumentationSettings

import otel_capture
from tests.matrix.scenarios import CAPTURE, OPTIONS, export_over_otlp, perform, pydantic_agent

export_over_otlp()
if CAPTURE:
    otel_capture.install()
settings = InstrumentationSettings(**OPTIONS)
Agent.instrument_all(settings)
Embedder.instrument_all(settings)

perform(pydantic_agent.APIS)
