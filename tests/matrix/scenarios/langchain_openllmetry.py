"""LangChain under OpenLLMetry."""

from opentelemetry.instrumentation.langchain import LangchainInstrumentor
from opentelemetry.instrumentation.openai import OpenAIInstrumentor

import otel_capture
from tests.matrix.scenarios import CAPTURE, CLIENT_TOO, export_over_otlp, langchain_agent, perform

export_over_otlp()
if CAPTURE:
    otel_capture.install()
LangchainInstrumentor().instrument()
if CLIENT_TOO:
    OpenAIInstrumentor().instrument()

perform(langchain_agent.APIS)
