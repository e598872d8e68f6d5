"""The kinds of JSON document that the commands read, and where each has its spans and log records."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, NamedTuple

from . import conversions

Json = dict[str, Any]


class RecordFormat(NamedTuple):
    """One way to write a span or a log record."""

    to_otlp: Callable[[Any], tuple[Json, Hashable]]
    """Gives the record as OTLP has it, and a hint that is all that `source` needs of it."""
    source: Callable[..., tuple[Any, Any]]
    """Takes that hint and the record's owners. Gives its resource and its scope, as OTLP has them."""
    is_log: bool = False


@dataclass(slots=True)
class FoundRecord:
    line: int
    format: RecordFormat
    value: Any
    owners: tuple[Json, ...]
    """The entries of the lists on the way to it. Keys come in any order, so these may fill up later."""


Layout = dict[str, Any]
"""For each key that leads to records: a layout, a list of one layout, or a list of one `RecordFormat`."""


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


def objection(document: Json) -> str | None:
    """Why a document that is no record itself cannot be read. An export with nothing in it is `{}`."""
    if not document or document.keys() & SPANS.keys() or document.keys() & _OTHER_SIGNALS:
        return None
    if "resource_spans" in document:
        return "not OTLP JSON: its keys must be in lower camel case, as in `resourceSpans`"
    return UNKNOWN_DOCUMENT
