"""Convert the spans and log records of Jaeger's UI and of the SDK's console exporters to OTLP's JSON."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from typing import Any

from ..model.calls import EPOCH, SPAN_ID_BYTES, TRACE_ID_BYTES
from ..model.errors import BadInput

_Json = dict[str, Any]
_ERROR_CODE = 2
_TYPES = {str: "stringValue", bool: "boolValue", int: "intValue", float: "doubleValue"}
_WRONG_SHAPE = (KeyError, TypeError, AttributeError, ValueError, RecursionError)


@contextmanager
def _written_by(writer: str) -> Iterator[None]:
    try:
        yield
    except _WRONG_SHAPE:
        raise BadInput(f"it is not as {writer} writes one") from None


def jaeger_span(span: Any) -> tuple[_Json, tuple[str, str]]:
    """Jaeger keeps a span's scope and status among its tags, and its times in microseconds."""
    with _written_by("Jaeger"):
        tags = _tags(span.get("tags"))
        scope = tags.get("otel.scope.name") or tags.get("otel.library.name") or ""
        failed = tags.get("error") in (True, "true") or tags.get("otel.status_code") == "ERROR"
        start = int(span["startTime"])
        return {
            "traceId": span["traceID"].zfill(2 * TRACE_ID_BYTES),
            "spanId": span["spanID"].zfill(2 * SPAN_ID_BYTES),
            "name": span.get("operationName"),
            "startTimeUnixNano": start * 1000,
            "endTimeUnixNano": (start + int(span["duration"])) * 1000,
            "status": {"code": _ERROR_CODE * failed, "message": tags.pop("otel.status_description", None)},
            "attributes": _key_values(tags),
            "events": [_jaeger_event(_tags(log.get("fields"))) for log in span.get("logs") or ()],
        }, (str(span.get("processID")), str(scope))


def _jaeger_event(fields: _Json) -> _Json:
    return {"name": fields.pop("event", None), "attributes": _key_values(fields)}


def jaeger_source(hint: tuple[str, str], trace: _Json) -> tuple[_Json | None, _Json]:
    process_id, scope = hint
    with suppress(*_WRONG_SHAPE):
        process = trace["processes"][process_id]
        fields = _tags(process.get("tags")) | {"service.name": process.get("serviceName")}
        return {"attributes": _key_values(fields)}, {"name": scope}
    return None, {"name": scope}


def _tags(tags: Iterable[_Json] | None) -> _Json:
    return {tag["key"]: tag.get("value") for tag in tags or ()}


def console_span(span: _Json) -> tuple[_Json, None]:
    with _written_by("the console exporter"):
        status = span.get("status") or {}
        failed = status.get("status_code") == "ERROR"
        return {
            "traceId": span["context"]["trace_id"].removeprefix("0x"),
            "spanId": span["context"]["span_id"].removeprefix("0x"),
            "startTimeUnixNano": _nanoseconds(span["start_time"]),
            "endTimeUnixNano": _nanoseconds(span["end_time"]),
            "status": {"code": _ERROR_CODE * failed, "message": status.get("description")},
            "events": list(map(_named, span.get("events") or ())),
            "links": list(map(_named, span.get("links") or ())),
            **_named(span),
        }, None


def console_log(record: _Json) -> tuple[_Json, None]:
    with _written_by("the console exporter"):
        body = _any_value(record["body"])
        return _named(record) | {"body": body, "eventName": record.get("event_name")}, None


def console_source(_: None, record: _Json) -> tuple[_Json | None, Any]:
    """Return a record's resource and scope. The console exporters print a scope only for log records."""
    resource = None
    with suppress(*_WRONG_SHAPE):
        resource = _named(record["resource"])
    return resource, record.get("instrumentation_scope")


def _named(holder: _Json) -> _Json:
    return {"name": holder.get("name"), "attributes": _key_values(holder.get("attributes") or {})}


def _nanoseconds(moment: str) -> int:
    return (datetime.fromisoformat(moment.replace("Z", "+00:00")) - EPOCH) // timedelta(microseconds=1) * 1000


def _key_values(fields: _Json) -> list[_Json]:
    return [{"key": key, "value": _any_value(value)} for key, value in fields.items()]


def _any_value(value: Any) -> _Json:
    if type(value) is list:
        return {"arrayValue": {"values": list(map(_any_value, value))}}
    if type(value) is dict:
        return {"kvlistValue": {"values": _key_values(value)}}
    return {} if value is None else {_TYPES[type(value)]: value}
