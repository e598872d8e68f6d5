"""A service without the package: the OpenAI client under its official instrumentation, for one call."""

import json

from openai import OpenAI
from opentelemetry.exporter.otlp.proto.http.log_exporter import OTLPLogExporter
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.instrumentation.genai.openai import OpenAIInstrumentor
from opentelemetry.sdk.logs import LoggerProvider
from opentelemetry.sdk.logs.export import SimpleLogRecordProcessor
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor

from examples.loopback import serve
from tests.stack.traffic import chat_call


def main() -> None:
    traces, logs = TracerProvider(), LoggerProvider()
    traces.add_span_processor(SimpleSpanProcessor(OTLPSpanExporter()))
    logs.add_log_record_processor(SimpleLogRecordProcessor(OTLPLogExporter()))
    OpenAIInstrumentor().instrument(tracer_provider=traces, logger_provider=logs)

    call = chat_call(
        [{"role": "user", "content": "MARKER-prompt"}, {"role": "assistant", "content": "MARKER-reply"}]
    )
    with serve(lambda path, body: (200, "application/json", json.dumps(call["response"]).encode())) as url:
        OpenAI(base_url=url, api_key="test").chat.completions.create(**call["request"])


if __name__ == "__main__":
    main()
