"""The OpenAI Agents SDK under OpenInference."""

from openinference.instrumentation.openai import OpenAIInstrumentor
from openinference.instrumentation.openai_agents import OpenAIAgentsInstrumentor

import otel_capture
from tests.matrix.scenarios import CAPTURE, CLIENT_TOO, agents_agent, export_over_otlp, perform

export_over_otlp()
if CAPTURE:
    otel_capture.install()
OpenAIAgentsInstrumentor().instrument()
if CLIENT_TOO:
    OpenAIInstrumentor().instrument()

perform(agents_agent.APIS)
