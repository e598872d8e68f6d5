"""A real SDK provider with the processors, and ways to send calls through it."""

import gzip
import json
import os
import subprocess
import sys
import textwrap
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from unittest.mock import patch

import pytest
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

import otel_capture

ROOT = Path(__file__).parent.parent
PROCESSORS = (
    otel_capture.FingerprintProcessor,
    otel_capture.ReplaySummaryProcessor,
    otel_capture.LineageProcessor,
    otel_capture.CountsOnlyProcessor,
    otel_capture.ExchangeRingProcessor,
    otel_capture.CacheProcessor,
)


def shared_data(name):
    path = ROOT.parent / "shared" / "data" / name
    if not path.exists():
        pytest.skip(f"the data set {name} is not beside this checkout")
    with (gzip.open if name.endswith(".gz") else open)(path, "rb") as lines:
        return [json.loads(line) for line in lines]


@contextmanager
def clock(start, seconds=1):
    """The next span begins at ``start``, in seconds, and lasts so long."""
    times = [int((1_700_000_000 + moment) * 1e9) for moment in (start + seconds, start)]
    with patch("opentelemetry.sdk.trace.time_ns", lambda: times.pop() if len(times) > 1 else times[0]):
        yield


class Row(dict):
    """A span's `otel_capture.*` attributes, without that prefix, and without its place in the process."""

    def __init__(self, span):
        prefix = "otel_capture."
        super().__init__(
            {k.removeprefix(prefix): v for k, v in span.attributes.items() if k.startswith(prefix)}
        )
        self.process_id = self.pop("process_id", None)
        self.number = self.pop("call_number", None)
        self.span = span
        self.id = f"{span.context.span_id:016x}"
        self.parent = self.get("lineage.parent_span_id")

    def joins(self, parent):
        """The stateless join."""
        return (
            "fingerprint.history" in self
            and self["fingerprint.history"] == parent.get("fingerprint.next_history")
            and parent.get("fingerprint.next_assistant") in (None, self["fingerprint.assistant"])
        )


class Pipeline:
    def __init__(self, processors=None, limits=None, sampler=None, **options):
        self.exporter = InMemorySpanExporter()
        self.provider = TracerProvider(
            sampler, resource=Resource.get_empty(), span_limits=limits, shutdown_on_exit=False
        )
        self.provider.add_span_processor(SimpleSpanProcessor(self.exporter))
        if processors is None:
            otel_capture.install(self.provider, **options)
        for processor in processors or ():
            self.provider.add_span_processor(processor)
        self.tracer = self.provider.get_tracer("application")

    def last(self):
        return Row(self.exporter.get_finished_spans()[-1])

    def trace(self, wanted=True):
        return self.tracer.start_as_current_span("run") if wanted else nullcontext()

    def call(self, request, response, conversation_id=None, model=None, attributes=None):
        """Through `model_call`. Without a response, the call fails."""
        with (
            suppress(ConnectionError),
            otel_capture.model_call(request, model, conversation_id, self.provider) as c,
        ):
            c.span.set_attributes(attributes or {})
            if response is None:
                raise ConnectionError
            c.set_response(response)
        return self.last()

    def replay(self, call):
        about = map(call.get, ("conversation_id", "model", "attributes"))
        return self.call(call["request"], call["response"], *about)

    def span(self, attributes, scope="application", events=()):
        with self.provider.get_tracer(scope).start_as_current_span("chat", attributes=attributes) as span:
            for name, fields in events:
                span.add_event(name, fields)
        return self.last()


def empty_environment(**variables):
    """For a process that gets none of the developer's settings. It keeps its key where the tests do."""
    return {"XDG_STATE_HOME": os.environ["XDG_STATE_HOME"], **variables}


def run_python(code, **variables):
    """Run code in a new interpreter, for what changes a global provider. Gives the finished process."""
    command = [sys.executable, "-c", textwrap.dedent(code)]
    environment = os.environ | variables
    return subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True, timeout=120)
