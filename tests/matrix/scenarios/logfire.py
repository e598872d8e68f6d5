"""Logfire for both clients, through its own exporter, which also sends pending spans."""

import os

import logfire

import otel_capture
from tests.matrix.scenarios import BACKEND, CAPTURE, INSTALL_FIRST, OPTIONS, clients, perform

# Tail sampling holds pending spans back, and sends them by another way.
sampling = logfire.SamplingOptions(tail=lambda span: 1.0) if "MATRIX_TAIL_SAMPLING" in os.environ else None
advanced = logfire.AdvancedOptions(base_url=BACKEND)
if INSTALL_FIRST:
    otel_capture.install()
logfire.configure(token="test", console=False, sampling=sampling, advanced=advanced)
if CAPTURE and not INSTALL_FIRST:
    otel_capture.install()
if "MATRIX_CONFIGURE_AGAIN" in os.environ:
    logfire.configure(token="test", console=False, advanced=advanced)
logfire.instrument_openai(**OPTIONS)
logfire.instrument_anthropic(**OPTIONS)

perform(clients.APIS)
