"""Logfire for both clients, through its own exporter, which also sends pending spans."""

import os

import logfire

import otel_capture
from tests.matrix.scenarios import BACKEND, CAPTURE, clients, perform

logfire.configure(token="test", console=False, advanced=logfire.AdvancedOptions(base_url=BACKEND))
if CAPTURE:
    otel_capture.install()
version = int(os.environ.get("MATRIX_LOGFIRE_FORMAT", 2))
logfire.instrument_openai(version=version)
logfire.instrument_anthropic(version=version)

perform(clients.APIS)
