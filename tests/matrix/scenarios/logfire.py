"""Logfire for both clients, through its own exporter, which also sends pending spans."""

import os

import logfire

import otel_capture
from tests.matrix.scenarios import BACKEND, CAPTURE, OPTIONS, clients, perform

# Tail sampling holds pending spans back, and sends them by another way.
sampling = logfire.SamplingOptions(tail=lambda span: 1.0) if "MATRIX_TAIL_SAMPLING" in os.environ else None
logfire.configure(
    token="test", console=False, sampling=sampling, advanced=logfire.AdvancedOptions(base_url=BACKEND)
)
if CAPTURE:
    otel_capture.install()
logfire.instrument_openai(**OPTIONS)
logfire.instrument_anthropic(**OPTIONS)

perform(clients.APIS)
