"""Turn the spans and log records of OTLP's JSON into rows."""

from typing import Any

from ...privacy.recognition import text_size
from ...readers.view import Event
from ..model.errors import WRONG_SHAPE, BadInput
from ..model.rows import Fields, LogRow, SpanRow
from ..model.values import count

Json = dict[str, Any]
ERROR_CODES = (2, "STATUS_CODE_ERROR")


def span_row(span: Json) -> SpanRow:
    try:
        status = span.get("status") or {}
        return SpanRow(
            span.get("traceId"),
            span.get("spanId"),
            span.get("parentSpanId"),
            text_of(span.get("name")),
            span.get("startTimeUnixNano"),
            span.get("endTimeUnixNano"),
            _attributes(span),
            status.get("code") in ERROR_CODES,
            text_of(status.get("message")),
            [_event(event) for event in span.get("events") or ()],
            [_attributes(link) for link in span.get("links") or ()],
            count(span.get("droppedAttributesCount")) or 0,
            count(span.get("droppedEventsCount")) or 0,
        )
    except WRONG_SHAPE:
        raise BadInput("its `attributes`, events, links or status are not as OTLP has them") from None


def _event(event: Json) -> Event:
    dropped = count(event.get("droppedAttributesCount")) or 0
    return Event(text_of(event.get("name")), _attributes(event), dropped=dropped)


def log_row(record: Json) -> LogRow:
    try:
        return LogRow(text_of(record.get("eventName")), plain(record.get("body")), _attributes(record))
    except WRONG_SHAPE:
        raise BadInput("its `attributes` or body are not as OTLP has them") from None


def resource_of(entry: Json) -> Fields:
    """The attributes of the resource in an entry of `resourceSpans`. A damaged resource loses no span."""
    try:
        return _attributes(entry["resource"])
    except WRONG_SHAPE:
        return {}


def scope_of(entry: Json) -> str:
    """The name of the scope in an entry of `scopeSpans`."""
    scope = entry.get("scope") or entry.get("instrumentationLibrary")
    return text_of(scope.get("name")) if type(scope) is dict else ""


def text_of(value: object) -> str:
    return "" if value is None else str(value)


def _attributes(holder: Json) -> Fields:
    return _fields(holder.get("attributes") or ())


def _fields(entries: Any) -> Fields:
    """Some exporters repeat a key. Its longest value is kept, so that the audit overlooks no text."""
    fields: Fields = {}
    for entry in entries:
        key = str(entry["key"])
        value = plain(entry.get("value"))
        fields[key] = max(value, fields[key], key=text_size) if key in fields else value
    return fields


def plain(typed: Any) -> Any:
    """Unwrap an OTLP value. Bytes become as many zero bytes, because only their size is of use."""
    if type(typed) is not dict:
        return typed
    for kind, value in typed.items():
        if value is not None and kind in _KINDS:
            return _KINDS[kind](value)
    return {kind: value for kind, value in typed.items() if value is not None} or None


def _integer(value: object) -> object:
    try:
        return int(value) if type(value) is str else value
    except ValueError:
        return value


_KINDS: dict[str, Any] = {
    "stringValue": lambda text: text,
    "intValue": _integer,
    "doubleValue": lambda number: float(number) if type(number) is int else number,
    "boolValue": lambda truth: truth,
    "arrayValue": lambda array: tuple(map(plain, array.get("values") or ())),
    "kvlistValue": lambda entries: _fields(entries.get("values") or ()),
    "bytesValue": lambda encoded: bytes(len(encoded.rstrip("=")) * 3 // 4),
}
_KINDS |= {kind.replace("Value", "_value"): unwrap for kind, unwrap in _KINDS.items()}
