"""The kinds of JSON document that the report knows, each by a key at its top."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from .calls import ReportedCall, SpanOrigin
from .spans import read_call, read_origin

EACH = "[]"


@dataclass(frozen=True, slots=True)
class SpanFormat:
    path: tuple[str, ...]
    """The way from the key to the spans: a name enters an object, and `EACH` a list."""
    call: Callable[[Any, SpanOrigin], ReportedCall | None]
    origin: Callable[..., SpanOrigin]
    """Takes the objects on the way to a span, outermost first."""


class FoundSpan(NamedTuple):
    line: int
    format: SpanFormat
    value: Any
    owners: tuple[dict[str, Any], ...]
    """The objects on the way to it. Keys come in any order, so these may fill up after it is found."""


FORMATS = {
    "resourceSpans": SpanFormat(
        (EACH, "scopeSpans", EACH, "spans", EACH),
        read_call,
        lambda resource, scope: read_origin(resource.get("resource"), scope.get("scope")),
    ),
}
PASSED_OVER = {"resourceLogs", "resourceMetrics", "resourceProfiles"}
LOOKALIKES = {
    "resource_spans": "not OTLP JSON: its keys must be in lower camel case, as in `resourceSpans`",
    "context": "not OTLP JSON: this is what ConsoleSpanExporter prints; use the Collector's file exporter",
}
NOT_OTLP = "not OTLP JSON: expected an object with `resourceSpans`"
