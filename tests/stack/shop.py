"""A service with tenants, in a process of its own. Each line of its input is a conversation to hold."""

import json
import sys

import openai
from opentelemetry import baggage, context, metrics, trace

import otel_capture


def converse(client: openai.OpenAI, model: str, subject: str) -> None:
    messages = []
    for turn in range(2):
        messages.append({"role": "user", "content": f"Question {turn} about {subject}"})
        options = {"stream": True, "stream_options": {"include_usage": True}}
        chunks = client.chat.completions.create(model=model, messages=messages, **options)
        answer = "".join(choice.delta.content or "" for chunk in chunks for choice in chunk.choices)
        messages.append({"role": "assistant", "content": answer})


def main() -> None:
    otel_capture.install(dimensions="tenant.id")
    tracer = trace.get_tracer("shop")
    client = openai.OpenAI(api_key="dummy")
    for line in sys.stdin:
        for tenant, model, subject in json.loads(line):
            token = context.attach(baggage.set_baggage("tenant.id", tenant))
            with tracer.start_as_current_span("task", attributes={"gen_ai.agent.name": "clerk"}):
                converse(client, model, subject)
            context.detach(token)
        metrics.get_meter_provider().force_flush()
        print(flush=True)


if __name__ == "__main__":
    main()
