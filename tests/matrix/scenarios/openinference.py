"""OpenInference for both clients."""

from openinference.instrumentation import using_session
from openinference.instrumentation.anthropic import AnthropicInstrumentor
from openinference.instrumentation.openai import OpenAIInstrumentor

import otel_capture
from tests.matrix.conversation import SESSION_ID
from tests.matrix.scenarios import CAPTURE, clients, export_over_otlp, perform

export_over_otlp()
if CAPTURE:
    otel_capture.install()
OpenAIInstrumentor().instrument()
AnthropicInstrumentor().instrument()

with using_session(SESSION_ID):
    perform(clients.APIS)
