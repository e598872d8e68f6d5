"""The OpenAI Agents SDK under the official instrumentations."""

from opentelemetry.instrumentation.genai.openai import OpenAIInstrumentor
from opentelemetry.instrumentation.genai.openai_agents import OpenAIAgentsInstrumentor

import otel_capture
from tests.matrix.scenarios import CAPTURE, agents_agent, export_over_otlp, perform

export_over_otlp()
if CAPTURE:
    otel_capture.install()
OpenAIAgentsInstrumentor().instrument()
OpenAIInstrumentor().instrument()

perform(agents_agent.APIS)
