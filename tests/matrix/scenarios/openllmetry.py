"""OpenLLMetry for both clients, in whichever release the environment has."""

from opentelemetry.instrumentation.anthropic import AnthropicInstrumentor
from opentelemetry.instrumentation.openai import OpenAIInstrumentor

import otel_capture
from tests.matrix.scenarios import CAPTURE, OPTIONS, clients, export_over_otlp, perform

export_over_otlp()
if CAPTURE:
    otel_capture.install()
OpenAIInstrumentor(**OPTIONS).instrument()
AnthropicInstrumentor(**OPTIONS).instrument()

perform(clients.APIS)
