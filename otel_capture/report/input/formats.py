"""The kinds of JSON document that the commands read, and where each has its spans and log records.

OTLP and its relatives nest their records, as a `Layout` says. In the other formats a record is *loose*: it is
a document of its own or an entry of `data`, and its keys tell which format it has.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from ..model.errors import BadInput
from ..model.rows import LogRow, SpanRow
from . import conversions, otlp
from .otlp import Json

ToRow = Callable[[Any], SpanRow | LogRow]


@dataclass(slots=True)
class FoundRecord:
    """A span or a log record that the parser found, still in the format of its file."""

    line: int
    to_row: ToRow
    value: Any
    owners: tuple[Json, ...] = ()
    """For OTLP, the record's entries of `resourceSpans` and `scopeSpans`.

    JSON keys come in any order, so the parser may still add to them after it has yielded the record.
    """

    @property
    def is_log(self) -> bool:
        return self.to_row in (otlp.log_row, conversions.console_log)


Layout = dict[str, Any]
"""Where a document keeps its records.

Each key that leads to records maps to the shape of its value: a layout for an object, `[layout]` for a list
of objects, `[ToRow]` for a list of records, or `[LOOSE]`. See `SPANS` for examples.
"""
LOOSE = None

_SCOPES = [{"spans": [otlp.span_row]}]
# Grafana's download still has the name from before OTLP 0.15.
_RESOURCES = [{"scopeSpans": _SCOPES, "instrumentationLibrarySpans": _SCOPES}]

SPANS: Layout = {
    "resourceSpans": _RESOURCES,
    "batches": _RESOURCES,  # Tempo's first API, and Grafana's download
    "trace": {"resourceSpans": _RESOURCES, "batches": _RESOURCES},  # Tempo's second API
    "result": {"resourceSpans": _RESOURCES},  # Jaeger's third API
    "resource_spans": [{"scope_spans": [{"spans": [conversions.snake_case_span]}]}],  # Phoenix's download
    "data": [LOOSE],  # Jaeger's UI, Phoenix's API, and ClickHouse's format JSON
}
SPANS_AND_LOGS: Layout = SPANS | {"resourceLogs": [{"scopeLogs": [{"logRecords": [otlp.log_row]}]}]}
_OTHER_SIGNALS = {"resourceLogs", "resourceMetrics", "resourceProfiles", "resource_metrics"}

# The first row whose keys a loose record has is its format.
_LOOSE_FORMATS: dict[tuple[str, ...], ToRow] = {
    ("context", "span_kind"): conversions.phoenix_span,
    ("context.span_id",): conversions.phoenix_span,
    ("context", "start_time"): conversions.console_span,
    ("body", "severity_number"): conversions.console_log,
    ("span_id", "start_time_unix_nano"): conversions.snake_case_span,
    ("SpanId", "SpanAttributes"): conversions.clickhouse_span,
}
_LOOSE_KEYS = {
    *("name", "context", "parent_id", "start_time", "end_time", "status", "attributes", "events", "links"),
    *("resource", "body", "severity_number", "event_name", "instrumentation_scope"),
    *("span_kind", "status_code", "status_message", "spans", "processes"),
    *("trace_id", "span_id", "parent_span_id", "start_time_unix_nano", "end_time_unix_nano"),
    *("Timestamp", "Duration", "TraceId", "ParentSpanId", "ServiceName"),
}
_LOOSE_PREFIXES = ("context.", "attributes.", "Span", "Scope", "Status", "Resource", "Events.", "Links.")

_VIA_COLLECTOR = "Send the spans to a Collector with the file exporter as well, and report on that file"
_LANGFUSE = f"a download from Langfuse, which holds no spans as they were sent. {_VIA_COLLECTOR}"
_OTHER_FORMATS = {
    ("observations",): _LANGFUSE,
    ("htmlPath",): _LANGFUSE,
    ("traceId", "startTime", "type"): _LANGFUSE,
    ("run_type",): f"a run from LangSmith, which is no span. {_VIA_COLLECTOR}",
    ("traceId", "localEndpoint"): f"a span in Zipkin's JSON. {_VIA_COLLECTOR}",
    ("SpanId",): "a row from ClickHouse without `SpanAttributes`. Select all columns",
}
_UNKNOWN = "not OTLP JSON, nor spans from Tempo, Jaeger, Phoenix, ClickHouse or the SDK's console exporter"
_TABLE = (
    "a table, not a list of spans. From ClickHouse, select with `FORMAT JSONEachRow`. "
    'From Phoenix\'s data frame, use `to_json(FILE, orient="records")`'
)


def is_loose_key(key: str) -> bool:
    """Whether a loose record may need this key. The parser keeps no other, as a document can be huge."""
    return key in _LOOSE_KEYS or key.startswith(_LOOSE_PREFIXES)


def loose_records(line: int, entry: Any) -> Iterator[FoundRecord]:
    """Yield the records of a document or of an entry of `data`. Raises `BadInput` for an unknown format."""
    if type(entry) is not dict:
        raise BadInput("what `data` holds is not an object. From ClickHouse, use `FORMAT JSONEachRow`")
    if type(entry.get("context.span_id")) is dict:  # a data frame, column by column
        raise BadInput(_TABLE)
    for keys, to_row in _LOOSE_FORMATS.items():
        if all(key in entry for key in keys):
            yield FoundRecord(line, to_row, entry)
            return
    for keys, reason in _OTHER_FORMATS.items():
        if all(key in entry for key in keys):
            raise BadInput(reason)
    if type(entry.get("spans")) is list:
        of_trace = partial(conversions.jaeger_span, trace=entry)
        yield from (FoundRecord(line, of_trace, span) for span in entry["spans"])
    elif entry and not entry.keys() & (SPANS.keys() | _OTHER_SIGNALS):  # `{}` is an empty export
        raise BadInput(_UNKNOWN)


def why_not_json(text: str) -> str:
    """Name the format of a line that does not begin as a document does."""
    is_table = "SpanAttributes" in text or "context.span_id" in text or text.count("\t") > 10
    return _TABLE if is_table else _UNKNOWN
