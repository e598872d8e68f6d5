"""Spans and log records written by hand, sent as OTLP JSON the way a service in any language would."""

import json
import secrets
import time
from collections.abc import Mapping
from typing import Any
from urllib.request import Request, urlopen

from tests.stack.servers import Collector

Json = dict[str, Any]

# Recent, so that no retention rule drops the spans.
EPOCH_SECONDS = int(time.time()) - 3600


def span(values: Mapping[str, Any], *, at: int = 0, trace: str | None = None, **fields: Any) -> Json:
    start = (EPOCH_SECONDS + at) * 10**9
    return {
        "name": "chat",
        "traceId": trace or secrets.token_hex(16),
        "spanId": secrets.token_hex(8),
        "startTimeUnixNano": str(start),
        "endTimeUnixNano": str(start + 10**8),
        "attributes": attributes(values),
        **fields,
    }


def attributes(values: Mapping[str, Any]) -> list[Json]:
    return [{"key": key, "value": any_value(value)} for key, value in values.items() if value is not None]


def any_value(value: Any) -> Json:
    if isinstance(value, dict):
        return {"kvlistValue": {"values": attributes(value)}}
    if isinstance(value, list):
        return {"arrayValue": {"values": [any_value(element) for element in value]}}
    return {
        {str: "stringValue", bool: "boolValue", int: "intValue", float: "doubleValue"}[type(value)]: value
    }


def send_spans(collector: Collector, spans: list[Json], scope: str = "app", service: str = "crafted") -> None:
    group = {"scope": {"name": scope}, "spans": spans}
    resource = {"attributes": attributes({"service.name": service})}
    _post(collector, "traces", {"resourceSpans": [{"resource": resource, "scopeSpans": [group]}]})


def send_logs(collector: Collector, records: list[Json], scope: str = "app") -> None:
    group = {"scope": {"name": scope}, "logRecords": records}
    _post(collector, "logs", {"resourceLogs": [{"scopeLogs": [group]}]})


def _post(collector: Collector, signal: str, body: Json) -> None:
    url = f"{collector.otlp_url}/v1/{signal}"
    urlopen(Request(url, json.dumps(body).encode(), {"Content-Type": "application/json"})).close()
