"""A day of a support agent's traffic, as an instrumentation of the GenAI conventions records it."""

import json

from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.trace import set_span_in_context

import otel_capture
from tests.report.test_real_spans import exported

SECRET = "a-secret-in-the-prompt"
HOUR = 3600
SECOND = 10**9
TENANTS = ("acme", "bolt", "o'brien \\ & sons")
SCOPE = "opentelemetry.instrumentation.genai.openai"


class Process:
    def __init__(self, name, is_captured=True):
        resource = Resource({"service.name": "support", "service.instance.id": name})
        self.provider = TracerProvider(resource=resource, shutdown_on_exit=False)
        self.exporter = InMemorySpanExporter()
        self.provider.add_span_processor(SimpleSpanProcessor(self.exporter))
        if is_captured:
            otel_capture.install(self.provider, key="one key for the fleet", dimensions="tenant.id")

    @property
    def spans(self):
        return self.exporter.get_finished_spans()

    def exported(self):
        return exported(self)

    def call(self, second, conversation, fields):
        """The call is inside a request's span, which has its conversation's id, and a span of no interest."""
        start = int(second * SECOND)
        tracer = self.provider.get_tracer("shop")
        labels = {"gen_ai.conversation.id": conversation} if conversation else {}
        request = tracer.start_span("POST /chat", attributes=labels, start_time=start)
        step = tracer.start_span("answer", set_span_in_context(request), start_time=start)
        library = self.provider.get_tracer(SCOPE)
        call = library.start_span("chat", set_span_in_context(step), attributes=fields, start_time=start)
        for span in (call, step, request):
            span.end(start + 2 * SECOND)


def message(role, text):
    return {"role": role, "parts": [{"type": "text", "content": text}]}


def chat(name, turn, clock="9:00", cached=0):
    """The attributes of a conversation's call with this number."""
    said = [
        message(role, f"{SECRET}: what the {role} says in turn {each} of {name}")
        for each in range(turn + 1)
        for role in ("user", "assistant")
    ]
    return {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": "openai",
        "gen_ai.request.model": "gpt-4o",
        "gen_ai.response.finish_reasons": ["stop"],
        "gen_ai.system_instructions": json.dumps([{"type": "text", "content": f"It is {clock}. Be brief."}]),
        "gen_ai.input.messages": json.dumps(said[:-1]),
        "gen_ai.output.messages": json.dumps([said[-1] | {"finish_reason": "stop"}]),
        "gen_ai.usage.input_tokens": 3000 + 200 * turn,
        "gen_ai.usage.output_tokens": 40,
        "gen_ai.usage.cache_read.input_tokens": cached,
    }


def one_day(processes, dawn):
    """Make a conversation of four calls in each hour, and return the number of calls.

    Every second conversation moves between the processes. Some change their clock, and some have no id.
    """
    for hour in range(24):
        name = f"ticket-{dawn}-{hour}"
        has_clock = hour % 4 in (0, 1)
        for turn in range(4):
            process = processes[(hour // 2 + turn * (hour % 2)) % len(processes)]
            fields = chat(name, turn, cached=2944 if turn else 0)
            if has_clock and turn >= 2:
                fields = chat(name, turn, "9:05", cached=2944 if turn == 3 else 0)
            conversation = None if hour % 4 == 3 else name
            fields["tenant.id"] = TENANTS[hour % 3]
            process.call(dawn + hour * HOUR + 150 * turn, conversation, fields)
    return 24 * 4
