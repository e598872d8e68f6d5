"""Decode a short, flawless OTLP document with msgspec, many times faster than the streaming parser does.

msgspec builds only the fields that are named here, and checks their types on its way. Whatever it refuses
goes to the streaming parser, and a property test holds the two equal.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from ...readers.view import Event
from ..model.errors import BadInput
from ..model.rows import Fields, LogRow, SpanRow
from .documents import SEPARATORS
from .otlp import ERROR_CODES, plain


class _Decoded(msgspec.Struct, gc=False, rename="camel"):
    """The base of the classes below, which have the fields of OTLP's messages."""


class _Array(_Decoded):
    values: "tuple[_AnyValue, ...]" = ()


class _AnyValue(_Decoded, forbid_unknown_fields=True):
    string_value: str | None = None
    int_value: int | None = None
    double_value: float | None = None
    bool_value: bool | None = None
    array_value: _Array | None = None
    kvlist_value: dict[str, Any] | None = None


class _KeyValue(_Decoded):
    key: str
    value: _AnyValue


class _Annex(_Decoded):
    """A resource, a scope, an event or a link."""

    name: str = ""
    attributes: tuple[_KeyValue, ...] = ()
    dropped_attributes_count: int = 0


class _SpanStatus(_Decoded):
    code: int | str = 0
    message: str = ""


class _OtlpSpan(_Decoded):
    trace_id: str
    span_id: str
    start_time_unix_nano: str | int
    end_time_unix_nano: str | int
    parent_span_id: str | None = None
    name: str = ""
    attributes: tuple[_KeyValue, ...] = ()
    status: _SpanStatus = msgspec.field(default_factory=_SpanStatus)
    events: tuple[_Annex, ...] = ()
    links: tuple[_Annex, ...] = ()
    dropped_attributes_count: int = 0
    dropped_events_count: int = 0


class _OtlpLog(_Decoded):
    event_name: str = ""
    body: Any = None
    attributes: tuple[_KeyValue, ...] = ()


class _Scoped(_Decoded, forbid_unknown_fields=True):
    scope: _Annex = msgspec.field(default_factory=_Annex)
    spans: tuple[msgspec.Raw, ...] | None = None  # decoded one by one, so that each fits the CPU's cache
    log_records: tuple[_OtlpLog, ...] | None = None
    schema_url: str = ""


class _Resourced(_Decoded, forbid_unknown_fields=True):
    resource: _Annex = msgspec.field(default_factory=_Annex)
    scope_spans: tuple[_Scoped, ...] | None = None
    scope_logs: tuple[_Scoped, ...] | None = None
    schema_url: str = ""


class _Export(_Decoded, forbid_unknown_fields=True):
    resource_spans: tuple[_Resourced, ...] | None = None
    resource_logs: tuple[_Resourced, ...] | None = None
    result: "_Export | None" = None  # Jaeger's third API


# OTLP writes an integer as a string of digits, which only the lax mode reads as a number.
_decode = msgspec.json.Decoder(_Export, strict=False).decode
_decode_span = msgspec.json.Decoder(_OtlpSpan, strict=False).decode


def decode_rows(text: str, with_logs: bool) -> Iterator[SpanRow | LogRow]:
    """Yield the rows of a text that is one flawless document. Raises `ValueError` for any other."""
    export = _decode(text.strip(SEPARATORS))
    if export.result and export == _Export(result=export.result):
        export = _Export(export.result.resource_spans)
    # If a key occurs twice, msgspec keeps only its last value, which would silently lose rows.
    if export.result or _count_keys(text, with_logs) != _count_lists(export, with_logs):
        raise BadInput("a key may be repeated")
    for entry in export.resource_spans or ():
        resource = _fields(entry.resource.attributes)
        for scoped in entry.scope_spans or ():
            for span in scoped.spans or ():
                yield _span_row(_decode_span(span), scoped.scope.name, resource)
    for entry in (export.resource_logs or ()) if with_logs else ():
        for scoped in entry.scope_logs or ():
            for log in scoped.log_records or ():
                yield LogRow(log.event_name, plain(log.body), _fields(log.attributes), scoped.scope.name)


def _count_keys(text: str, with_logs: bool) -> int:
    endings = ('pans":', 'Logs":', 'logRecords":') if with_logs else ('pans":',)
    return sum(map(text.count, endings))


def _count_lists(export: _Export, with_logs: bool) -> int:
    lists: list[object] = [export.resource_spans]
    for entry in export.resource_spans or ():
        lists += [entry.scope_spans, *(scoped.spans for scoped in entry.scope_spans or ())]
    if with_logs:
        lists.append(export.resource_logs)
        for entry in export.resource_logs or ():
            lists += [entry.scope_logs, *(scoped.log_records for scoped in entry.scope_logs or ())]
    return sum(found is not None for found in lists)


def _span_row(span: _OtlpSpan, scope: str, resource: Fields) -> SpanRow:
    return SpanRow(
        span.trace_id,
        span.span_id,
        span.parent_span_id,
        span.name,
        span.start_time_unix_nano,
        span.end_time_unix_nano,
        _fields(span.attributes),
        span.status.code in ERROR_CODES,
        span.status.message,
        list(map(_event, span.events)) if span.events else (),
        [_fields(link.attributes) for link in span.links] if span.links else (),
        span.dropped_attributes_count,
        span.dropped_events_count,
        scope,
        resource,
    )


def _event(event: _Annex) -> Event:
    return Event(event.name, _fields(event.attributes), dropped=event.dropped_attributes_count)


def _fields(entries: Sequence[_KeyValue]) -> Fields:
    fields = {
        entry.key: entry.value.string_value or entry.value.int_value or _plain(entry.value)
        for entry in entries
    }
    if len(fields) != len(entries):
        raise BadInput("a key is repeated")
    return fields


def _plain(value: _AnyValue) -> Any:
    if value.int_value is not None:
        return value.int_value
    if value.array_value is not None:
        return tuple([each.string_value or _plain(each) for each in value.array_value.values])
    if value.kvlist_value is not None:
        return plain({"kvlistValue": value.kvlist_value})
    if value.double_value is not None:
        return value.double_value
    return value.string_value if value.bool_value is None else value.bool_value
