"""The kinds of JSON document that the commands read, and where each has its spans and log records."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, NamedTuple

from . import conversions

Json = dict[str, Any]


class RecordFormat(NamedTuple):
    """One way to write a span or a log record."""

    to_otlp: Callable[[Any], tuple[Json, Hashable]]
    """Returns the record in OTLP's form, and a hint for `source`, such as Jaeger's process id."""
    source: Callable[..., tuple[Any, Any]]
    """Takes that hint and the `FoundRecord.owners`. Returns the resource and the scope in OTLP's form."""
    is_log: bool = False


@dataclass(slots=True)
class FoundRecord:
    """A span or a log record that a parser found, still in the format of its file."""

    line: int
    format: RecordFormat
    value: Any
    owners: tuple[Json, ...]
    """The list entries that enclose the record, outermost first.

    In OTLP these are its entries of `resourceSpans` and `scopeSpans`. JSON keys come in any order, so the
    streaming parser may still add to them after it has yielded the record.
    """


Layout = dict[str, Any]
"""Where a document keeps its records.

Each key that leads to records maps to the shape of its value: a layout for an object, `[layout]` for a list
of objects, or `[RecordFormat]` for a list of records. See `SPANS` for examples.
"""


def _as_it_is(record: Any) -> tuple[Json, None]:
    return record, None


def _otlp_source(_: None, resource: Json, scope: Json) -> tuple[Any, Any]:
    return resource.get("resource"), scope.get("scope") or scope.get("instrumentationLibrary")


_SCOPES = [{"spans": [RecordFormat(_as_it_is, _otlp_source)]}]
# Grafana's download still has the name from before OTLP 0.15.
_RESOURCES = [{"scopeSpans": _SCOPES, "instrumentationLibrarySpans": _SCOPES}]
_LOG_RECORDS = [RecordFormat(_as_it_is, _otlp_source, is_log=True)]

SPANS: Layout = {
    "resourceSpans": _RESOURCES,
    "batches": _RESOURCES,  # Tempo's first API, and Grafana's download
    "trace": {"resourceSpans": _RESOURCES, "batches": _RESOURCES},  # Tempo's second API
    "result": {"resourceSpans": _RESOURCES},  # Jaeger's third API
    "data": [{"spans": [RecordFormat(conversions.jaeger_span, conversions.jaeger_source)]}],  # Jaeger's UI
}
SPANS_AND_LOGS: Layout = SPANS | {"resourceLogs": [{"scopeLogs": [{"logRecords": _LOG_RECORDS}]}]}
_OTHER_SIGNALS = {"resourceLogs", "resourceMetrics", "resourceProfiles", "resource_metrics"}

# The SDK's console exporters print each record as a document of its own. These keys tell which it is.
_CONSOLE = {
    ("context", "start_time"): RecordFormat(conversions.console_span, conversions.console_source),
    ("body", "severity_number"): RecordFormat(conversions.console_log, conversions.console_source, True),
}
CONSOLE_KEYS = {
    *("name", "context", "start_time", "end_time", "status", "attributes", "events", "links", "resource"),
    *("body", "severity_number", "event_name", "instrumentation_scope"),
}
UNKNOWN_DOCUMENT = "not OTLP JSON, nor spans from Tempo, Jaeger or the SDK's console exporter"


def console_record(line: int, document: Json) -> FoundRecord | None:
    for (one, other), known in _CONSOLE.items():
        if one in document and other in document:
            return FoundRecord(line, known, document, (document,))
    return None


def why_unreadable(document: Json) -> str | None:
    """Say why a document is in no known format, or return `None` if it is in one.

    The caller has ruled out a console exporter's record. `{}` is accepted, because it is an empty export.
    """
    if not document or document.keys() & SPANS.keys() or document.keys() & _OTHER_SIGNALS:
        return None
    if "resource_spans" in document:
        return "not OTLP JSON: its keys must be in lower camel case, as in `resourceSpans`"
    return UNKNOWN_DOCUMENT
