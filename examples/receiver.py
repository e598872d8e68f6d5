"""A tracing backend in miniature: it takes OTLP over HTTP, and keeps the bytes."""

import base64
import json
from typing import Any

from google.protobuf.json_format import MessageToDict
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from examples.loopback import Answer


class Receiver:
    def __init__(self) -> None:
        self.bodies: list[bytes] = []

    def answer(self, path: str, body: bytes) -> Answer:
        self.bodies.append(body)
        return 200, "application/x-protobuf", b""

    def spans(self) -> list[dict[str, Any]]:
        """Each span's attributes that are strings or numbers, and its `span_id`, in the order started."""
        spans = [
            span
            for body in self.bodies
            for resource in ExportTraceServiceRequest.FromString(body).resource_spans
            for scope in resource.scope_spans
            for span in scope.spans
        ]
        return [
            {"span_id": span.span_id.hex()}
            | {
                pair.key: pair.value.string_value or pair.value.double_value or pair.value.int_value
                for pair in span.attributes
            }
            for span in sorted(spans, key=lambda span: span.start_time_unix_nano)
        ]

    def json_lines(self) -> str:
        """What the Collector's file exporter would write."""
        requests = (ExportTraceServiceRequest.FromString(body) for body in self.bodies)
        return "".join(
            json.dumps(_hex_ids(MessageToDict(r, use_integers_for_enums=True))) + "\n" for r in requests
        )


def _hex_ids(value: Any, key: str = "") -> Any:
    if isinstance(value, dict):
        return {name: _hex_ids(inner, name) for name, inner in value.items()}
    if isinstance(value, list):
        return [_hex_ids(inner) for inner in value]
    return base64.b64decode(value).hex() if key in ("traceId", "spanId", "parentSpanId") else value
