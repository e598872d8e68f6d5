"""OpenLLMetry for both clients, in whichever release the environment has."""

import os

from opentelemetry.instrumentation.anthropic import AnthropicInstrumentor
from opentelemetry.instrumentation.openai import OpenAIInstrumentor

import otel_capture
from tests.matrix.scenarios import CAPTURE, clients, export_over_otlp, perform

export_over_otlp()
if CAPTURE:
    otel_capture.install()
# Without the legacy attributes, the messages go to log records.
on_spans = "MATRIX_EVENTS" not in os.environ
OpenAIInstrumentor(use_legacy_attributes=on_spans).instrument()
AnthropicInstrumentor(use_legacy_attributes=on_spans).instrument()

perform(clients.APIS)
