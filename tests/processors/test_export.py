"""What really leaves the process, over both OTLP transports."""

import logging
import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import grpc
import pytest
from opentelemetry.exporter.otlp.proto.grpc import trace_exporter as over_grpc
from opentelemetry.exporter.otlp.proto.http import trace_exporter as over_http
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2, trace_service_pb2_grpc
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SimpleSpanProcessor

import otel_capture
from examples.loopback import serve
from examples.receiver import Receiver
from tests.conversations import CHAT, GENAI, model, result, system, tool, user
from tests.tracing import PROCESSORS

MARKERS = [f"MARKER-{place}" for place in ("system", "tool", "user", "arguments", "result", "reply", "error")]
SAYS = [
    system(MARKERS[0]),
    user(MARKERS[2]),
    model("", ("c", "f", {"a": MARKERS[3]})),
    result("c", {"r": MARKERS[4]}),
]
TOOLS, REPLY = [tool("f", a={"description": MARKERS[1]})], model(MARKERS[5])


@contextmanager
def http_exporter(receiver):
    with serve(receiver.answer) as url:
        yield over_http.OTLPSpanExporter(f"{url}/v1/traces")


@contextmanager
def grpc_exporter(receiver):
    class Service(trace_service_pb2_grpc.TraceServiceServicer):
        def Export(self, request, context):
            receiver.bodies.append(request.SerializeToString())
            return trace_service_pb2.ExportTraceServiceResponse()

    server = grpc.server(ThreadPoolExecutor(1))
    trace_service_pb2_grpc.add_TraceServiceServicer_to_server(Service(), server)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    yield over_grpc.OTLPSpanExporter(f"127.0.0.1:{port}", insecure=True)
    server.stop(None)


def received(transport, exporting, ours, seed=0):
    receiver, provider = Receiver(), TracerProvider(shutdown_on_exit=False)
    with transport(receiver) as exporter:
        processors = [exporting(exporter), *(processor() for processor in ours)]
        random.Random(seed).shuffle(processors)
        for processor in processors:
            provider.add_span_processor(processor)
        tracer, attributes = provider.get_tracer("any"), GENAI.attributes(SAYS, REPLY, TOOLS)
        tracer.start_span("chat", attributes=attributes).end()
        with suppress(ValueError), tracer.start_as_current_span("chat", attributes=attributes):
            raise ValueError(f"Bad prompt: {MARKERS[6]}")
        with (
            suppress(ValueError),
            otel_capture.model_call(CHAT.request(SAYS, TOOLS), tracer_provider=provider),
        ):
            raise ValueError(f"Bad prompt: {MARKERS[6]}")
        provider.shutdown()
    return receiver


@pytest.mark.parametrize("exporting", [SimpleSpanProcessor, BatchSpanProcessor])
@pytest.mark.parametrize("transport", [http_exporter, grpc_exporter])
def test_no_marker_is_exported_or_logged(transport, exporting, ring_on, caplog):
    without_us = b"".join(received(transport, exporting, ()).bodies)
    assert all(marker.encode() in without_us for marker in MARKERS)

    caplog.set_level(logging.DEBUG)
    for seed in range(6):
        receiver = received(transport, exporting, PROCESSORS, seed)
        assert [span["otel_capture.status"] for span in receiver.spans()] == ["ok"] * 3
        assert b"MARKER" not in b"".join(receiver.bodies)
    assert "MARKER" not in caplog.text
