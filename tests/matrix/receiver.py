"""The backend: takes OTLP over HTTP from any exporter, the libraries' own included."""

from dataclasses import dataclass
from typing import Any

from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from examples.loopback import Answer


@dataclass(frozen=True, slots=True)
class Span:
    name: str
    scope: str
    trace_id: str
    span_id: str
    parent_id: str
    start: int
    end: int
    attributes: dict[str, Any]
    events: list[tuple[str, dict[str, Any]]]
    links: list[dict[str, Any]]
    failed: bool
    description: str


@dataclass(frozen=True, slots=True)
class LogRecord:
    name: str
    scope: str
    span_id: str
    body: Any
    attributes: dict[str, Any]


class Receiver:
    def __init__(self) -> None:
        self.spans: list[Span] = []
        self.logs: list[LogRecord] = []
        # Every byte that was sent to the backend, on any path, whether or not it is decoded below.
        self.bodies: list[bytes] = []

    def answer(self, path: str, body: bytes) -> Answer:
        self.bodies.append(body)
        if path.endswith("/v1/traces"):
            for resource in ExportTraceServiceRequest.FromString(body).resource_spans:
                for group in resource.scope_spans:
                    self.spans.extend(_span(span, group.scope.name) for span in group.spans)
        elif path.endswith("/v1/logs"):
            for resource in ExportLogsServiceRequest.FromString(body).resource_logs:
                for group in resource.scope_logs:
                    self.logs.extend(_log_record(record, group.scope.name) for record in group.log_records)
        elif not path.endswith("/v1/metrics"):
            return 404, "application/json", b"{}"
        return 200, "application/x-protobuf", b""


def _span(span: Any, scope: str) -> Span:
    return Span(
        name=span.name,
        scope=scope,
        trace_id=span.trace_id.hex(),
        span_id=span.span_id.hex(),
        parent_id=span.parent_span_id.hex(),
        start=span.start_time_unix_nano,
        end=span.end_time_unix_nano,
        attributes=_mapping(span.attributes),
        events=[(event.name, _mapping(event.attributes)) for event in span.events],
        links=[_mapping(link.attributes) for link in span.links],
        failed=span.status.code == span.status.STATUS_CODE_ERROR,
        description=span.status.message,
    )


def _log_record(record: Any, scope: str) -> LogRecord:
    attributes = _mapping(record.attributes)
    return LogRecord(record.event_name, scope, record.span_id.hex(), _value(record.body), attributes)


def _mapping(pairs: Any) -> dict[str, Any]:
    return {pair.key: _value(pair.value) for pair in pairs}


def _value(value: Any) -> Any:
    kind = value.WhichOneof("value")
    if kind == "array_value":
        return [_value(element) for element in value.array_value.values]
    if kind == "kvlist_value":
        return _mapping(value.kvlist_value.values)
    return kind and getattr(value, kind)
