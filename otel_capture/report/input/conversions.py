"""Turn the spans of Jaeger's UI, Phoenix, ClickHouse and the SDK's console exporters into rows."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from ...calls import facts
from ...readers.openinference import KIND
from ...readers.view import Event
from ..model.calls import SPAN_ID_BYTES, TRACE_ID_BYTES
from ..model.errors import WRONG_SHAPE, BadInput
from ..model.rows import Fields, LogRow, SpanRow
from ..model.values import microseconds_of
from .otlp import Json, span_row, text_of

_NANOSECONDS = 1000  # in a microsecond
_LATEST_SECOND = 1 << 32
_SNAKE = re.compile("_([a-z])")
_COLUMN = "attributes."


@contextmanager
def _written_by(writer: str) -> Iterator[None]:
    try:
        yield
    except BadInput:
        raise
    except WRONG_SHAPE:
        raise BadInput(f"it is not as {writer} writes one") from None


def jaeger_span(span: Any, trace: Json) -> SpanRow:
    """Jaeger keeps a span's scope and status among its tags, and its times in microseconds."""
    with _written_by("Jaeger"):
        tags = _tags(span.get("tags"))
        start = int(span["startTime"])
        references = span.get("references") or ()
        parents = [
            reference["spanID"].zfill(2 * SPAN_ID_BYTES)
            for reference in references
            if reference.get("refType") == "CHILD_OF" and reference["traceID"] == span["traceID"]
        ]
        return SpanRow(
            trace_id=span["traceID"].zfill(2 * TRACE_ID_BYTES),
            span_id=span["spanID"].zfill(2 * SPAN_ID_BYTES),
            parent_id=parents[0] if parents else None,
            name=text_of(span.get("operationName")),
            start=start * _NANOSECONDS,
            end=(start + int(span["duration"])) * _NANOSECONDS,
            attributes=tags,
            failed=tags.get("error") in (True, "true") or tags.get("otel.status_code") == "ERROR",
            status_message=text_of(tags.pop("otel.status_description", None)),
            events=[_jaeger_event(_tags(log.get("fields"))) for log in span.get("logs") or ()],
            scope=text_of(tags.get("otel.scope.name") or tags.get("otel.library.name")),
            resource=_jaeger_resource(span, trace),
        )


def _jaeger_event(fields: Fields) -> Event:
    return Event(text_of(fields.pop("event", None)), fields)


def _jaeger_resource(span: Json, trace: Json) -> Fields:
    with suppress(*WRONG_SHAPE):
        process = span.get("process") or trace["processes"][span["processID"]]
        return _tags(process.get("tags")) | {"service.name": process.get("serviceName")}
    return {}


def _tags(tags: Iterable[Json] | None) -> Fields:
    return _fields({str(tag["key"]): tag.get("value") for tag in tags or ()})


def console_span(span: Json) -> SpanRow:
    """The console exporter prints a scope only for log records."""
    with _written_by("the console exporter"):
        status = span.get("status") or {}
        return SpanRow(
            trace_id=span["context"]["trace_id"].removeprefix("0x"),
            span_id=span["context"]["span_id"].removeprefix("0x"),
            parent_id=(span.get("parent_id") or "").removeprefix("0x"),
            name=text_of(span.get("name")),
            start=_nanoseconds(span["start_time"]),
            end=_nanoseconds(span["end_time"]),
            attributes=_attributes(span),
            failed=status.get("status_code") == "ERROR",
            status_message=text_of(status.get("description")),
            events=_events(span),
            links=[_attributes(link) for link in span.get("links") or ()],
            resource=_attributes(span.get("resource") or {}),
        )


def console_log(record: Json) -> LogRow:
    with _written_by("the console exporter"):
        scope = text_of((record.get("instrumentation_scope") or {}).get("name"))
        return LogRow(text_of(record.get("event_name")), record["body"], _attributes(record), scope)


def phoenix_span(span: Json) -> SpanRow:
    """Read a span of Phoenix's REST API, or a row of its data frame. Phoenix keeps no resource or scope."""
    with _written_by("Phoenix"):
        context = span.get("context") or {key: span[f"context.{key}"] for key in ("trace_id", "span_id")}
        columns = {key.removeprefix(_COLUMN): span[key] for key in span if key.startswith(_COLUMN)}
        fields = dict(_flattened("", span.get("attributes") or columns))
        if span.get("span_kind") not in (None, "UNKNOWN"):
            fields.setdefault(KIND, span["span_kind"])
        return SpanRow(
            trace_id=context["trace_id"],
            span_id=context["span_id"],
            parent_id=span.get("parent_id"),
            name=text_of(span.get("name")),
            start=_nanoseconds(span["start_time"]),
            end=_nanoseconds(span["end_time"]),
            attributes=_without_added_kind(fields),
            failed=span.get("status_code") == "ERROR",
            status_message=text_of(span.get("status_message")),
            events=_events(span),
        )


def snake_case_span(span: Any) -> SpanRow:
    """Read OTLP whose keys are spelled as in its protobuf files. That is Phoenix's download."""
    with _written_by("Phoenix"):
        row = span_row({_SNAKE.sub(lambda letter: letter[1].upper(), key): span[key] for key in span})
    row.attributes = _without_added_kind(row.attributes)
    return row


def _without_added_kind(fields: Fields) -> Fields:
    """Phoenix retells a span of the GenAI conventions in OpenInference's. We read the original."""
    if facts.OPERATION in fields:
        fields.pop(KIND, None)
    return fields


def _flattened(key: str, value: Any) -> Iterator[tuple[str, Any]]:
    """Undo Phoenix's nesting, which makes a list of objects of keys such as `llm.tools.0.name`."""
    if type(value) is list and value and all(type(each) is dict for each in value):
        value = dict(enumerate(value))
    if type(value) is dict:
        for inner_key, inner in value.items():
            yield from _flattened(f"{key}.{inner_key}" if key else str(inner_key), inner)
    elif value is not None:
        yield key, tuple(value) if type(value) is list else value


def clickhouse_span(row: Json) -> SpanRow:
    """Read a row of the Collector's table `otel_traces`. It holds every attribute's value as text."""
    with _written_by("the Collector's ClickHouse exporter"):
        start = _nanoseconds(row["Timestamp"])
        resource = row.get("ResourceAttributes") or {}
        if row.get("ServiceName"):
            resource["service.name"] = row["ServiceName"]
        events = zip(row.get("Events.Name") or (), row.get("Events.Attributes") or (), strict=True)
        return SpanRow(
            trace_id=row["TraceId"],
            span_id=row["SpanId"],
            parent_id=row.get("ParentSpanId"),
            name=text_of(row.get("SpanName")),
            start=start,
            end=start + int(row["Duration"]),
            attributes=_columns(row["SpanAttributes"]),
            failed=row.get("StatusCode") in ("Error", "STATUS_CODE_ERROR"),
            status_message=text_of(row.get("StatusMessage")),
            events=[Event(str(name), _columns(fields)) for name, fields in events],
            links=[_columns(fields) for fields in row.get("Links.Attributes") or ()],
            scope=text_of(row.get("ScopeName")),
            resource=_columns(resource),
        )


def _columns(fields: Json) -> Fields:
    """A column of the type `Map` is flat and has only texts. One of the type `JSON` is nested."""
    return fields if set(map(type, fields.values())) <= {str} else dict(_flattened("", fields))


def _events(span: Json) -> list[Event]:
    return [Event(text_of(event.get("name")), _attributes(event)) for event in span.get("events") or ()]


def _attributes(holder: Json) -> Fields:
    return _fields(holder.get("attributes") or {})


def _fields(fields: Json) -> Fields:
    return {key: tuple(value) if type(value) is list else value for key, value in fields.items()}


def _nanoseconds(moment: str | int) -> int:
    """Read a time in ISO's form, or a count of seconds or of their thousandths, millionths or billionths."""
    if isinstance(moment, str) and not moment.isdecimal():
        try:
            return microseconds_of(moment) * _NANOSECONDS
        except ValueError:
            raise BadInput("its time is not in ISO's form, such as 2026-03-01 14:00:00") from None
    ticks = int(moment)
    while 0 < ticks < _LATEST_SECOND * 10**6:
        ticks *= 1000
    return ticks
