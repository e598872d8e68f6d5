"""LangChain under Langfuse's callback handler."""

from langfuse import Langfuse
from langfuse.langchain import CallbackHandler

import otel_capture
from tests.matrix.scenarios import BACKEND, CAPTURE, langchain_agent, perform

client = Langfuse(
    public_key="test", secret_key="test", base_url=BACKEND, should_export_span=lambda span: True
)
if CAPTURE:
    otel_capture.install()
langchain_agent.CALLBACKS.append(CallbackHandler())

perform(langchain_agent.APIS)
client.shutdown()
