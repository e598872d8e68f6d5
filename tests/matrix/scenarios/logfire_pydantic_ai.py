"""Pydantic AI under Logfire."""

import logfire

import otel_capture
from tests.matrix.scenarios import BACKEND, CAPTURE, CLIENT_TOO, perform, pydantic_agent

logfire.configure(token="test", console=False, advanced=logfire.AdvancedOptions(base_url=BACKEND))
if CAPTURE:
    otel_capture.install()
logfire.instrument_pydantic_ai()
if CLIENT_TOO:
    logfire.instrument_openai()
    logfire.instrument_anthropic()

perform(pydantic_agent.APIS)
