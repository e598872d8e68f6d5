"""The official GenAI instrumentations. The environment says where they put the messages."""

from opentelemetry.instrumentation.genai.anthropic import AnthropicInstrumentor
from opentelemetry.instrumentation.genai.openai import OpenAIInstrumentor

import otel_capture
from tests.matrix.scenarios import CAPTURE, clients, export_over_otlp, perform

export_over_otlp()
if CAPTURE:
    otel_capture.install()
OpenAIInstrumentor().instrument()
AnthropicInstrumentor().instrument()

perform(clients.APIS)
