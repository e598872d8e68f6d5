"""LangChain under the official instrumentation."""

from opentelemetry.instrumentation.genai.langchain import LangChainInstrumentor
from opentelemetry.instrumentation.genai.openai import OpenAIInstrumentor

import otel_capture
from tests.matrix.scenarios import CAPTURE, CLIENT_TOO, export_over_otlp, langchain_agent, perform

export_over_otlp()
if CAPTURE:
    otel_capture.install()
LangChainInstrumentor().instrument()
if CLIENT_TOO:
    OpenAIInstrumentor().instrument()

perform(langchain_agent.APIS)
