"""The official instrumentation on Logfire's provider, which wraps every span."""

import logfire
from opentelemetry.instrumentation.genai.openai import OpenAIInstrumentor

import otel_capture
from tests.matrix.scenarios import BACKEND, CAPTURE, clients, perform

logfire.configure(token="test", console=False, advanced=logfire.AdvancedOptions(base_url=BACKEND))
if CAPTURE:
    otel_capture.install()
OpenAIInstrumentor().instrument()

perform(clients.APIS)
