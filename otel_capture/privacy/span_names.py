"""Replace a span's name if it is too long for a name, or if its library puts content there."""

import re
from collections.abc import Mapping
from enum import Enum
from typing import Any

from .names import is_name

# The first of these that a span has is its operation.
OPERATION_KEYS = (
    "gen_ai.operation.name",
    "mcp.method.name",
    "http.request.method",
    "http.method",
    "db.operation.name",
    "db.operation",
    "messaging.operation.name",
    "messaging.operation",
    "rpc.method",
    "openinference.span.kind",
    "traceloop.span.kind",
    "langfuse.observation.type",
)

# Names that hold content, by the start of their scope. The Collector reads these patterns too.
CONTENT_IN_NAME = {
    "": r"://|^resources/(?:read|subscribe|unsubscribe) ",  # a URL, or the URI of an MCP resource
    "fastmcp": r"^delegate .*[:/]",
    "openinference.instrumentation.crewai": r"\.(?:execute|_execute_core)$",  # the task's prompt
    "opentelemetry.instrumentation.crewai": r"\.task$",  # likewise
}

_ANY_CONTENT = re.compile("|".join(CONTENT_IN_NAME.values())).search


def span_name(name: str, scope: str, fields: Mapping[str, Any], kind: Enum) -> str:
    """The name, or else the operation or the kind. ``fields`` have been through the allow-list."""
    holds_content = _ANY_CONTENT(name) and any(
        scope.startswith(start) and re.search(pattern, name) for start, pattern in CONTENT_IN_NAME.items()
    )
    if not holds_content and is_name(name):
        return name
    operation = operation_of(fields, kind)
    return name if not holds_content and is_name(name.removeprefix(f"{operation} ")) else operation


def operation_of(fields: Mapping[str, Any], kind: Enum) -> str:
    """The name for a span that loses its own: its operation, or else its kind."""
    operations = (fields.get(key) for key in OPERATION_KEYS)
    return next((str(value) for value in operations if value and is_name(value)), kind.name.lower())


def is_made_of_fields(name: str, fields: Mapping[str, Any]) -> bool:
    """Whether the name only repeats two of the span's values, as ``chat gpt-4o`` or ``GET /orders`` do."""
    operation, _, subject = name.partition(" ")
    return operation in fields.values() and subject in fields.values()
