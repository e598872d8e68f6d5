"""The OpenAI Agents SDK under Logfire."""

import logfire

import otel_capture
from tests.matrix.scenarios import BACKEND, CAPTURE, agents_agent, perform

logfire.configure(token="test", console=False, advanced=logfire.AdvancedOptions(base_url=BACKEND))
if CAPTURE:
    otel_capture.install()
logfire.instrument_openai_agents()

perform(agents_agent.APIS)
