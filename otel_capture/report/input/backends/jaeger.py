"""Read Jaeger through the third version of its HTTP API, which answers in OTLP's JSON.

A search is for one service and a range of time, and gives whole traces. It has a limit and no paging, so a
range whose reply is full is searched again in two parts.
"""

import os
import time
from collections.abc import Iterator

from ...model.errors import Failure
from ...model.rows import SpanRow
from ...model.selection import DAY
from .. import otlp
from .inquiry import Inquiry
from .server import Refusal, Server, basic_authorization, bearer_authorization, iso_time

_MOST_TRACES = 500
_DEFAULT_DAYS = 30


def rows(server: Server, inquiry: Inquiry) -> Iterator[SpanRow]:
    server = server.signed(_authorization(), "JAEGER_USER and JAEGER_PASSWORD, or JAEGER_AUTH_TOKEN")
    window = inquiry.selection.widened()
    until = time.time_ns() // 1000 + DAY if window.until is None else window.until  # clocks disagree
    since = window.since
    if since is None:
        since = max(until - (_DEFAULT_DAYS + 1) * DAY, 0)
        inquiry.notes.append(
            f"Jaeger needs a range of time, so we searched from {iso_time(since)[:16]} UTC. "
            "--since sets another."
        )
    reply = server.json("api", "v3", "services", parameters={})
    with server.understanding():
        services = [str(service) for service in reply.get("services") or ()]
    # A trace is found again by each of its services, and in each range that has one of its spans.
    seen: set[tuple[object, object]] = set()
    for service in services:
        for found in _searches(server, service, since, until):
            yield from (row for row in found if (row.trace_id, row.span_id) not in seen)
            seen.update((row.trace_id, row.span_id) for row in found)


def _authorization() -> dict[str, str]:
    user = os.environ.get("JAEGER_USER")
    if user:
        return basic_authorization(user, os.environ.get("JAEGER_PASSWORD", ""))
    return bearer_authorization("JAEGER_AUTH_TOKEN")


def _searches(server: Server, service: str, since: int, until: int) -> Iterator[list[SpanRow]]:
    """Yield the spans of each reply that is not full. Both ends of a range belong to it."""
    ranges = [(since, until)]
    while ranges:
        first, last = ranges.pop()
        found = _search(server, service, first, last)
        if len({row.trace_id for row in found}) < _MOST_TRACES:
            yield found
        elif last - first > 1:
            middle = _middle(found, first, last)
            ranges += [(middle, last), (first, middle)]
        else:
            raise Failure(f"{server} has over {_MOST_TRACES} traces in one microsecond, and cannot page")


def _middle(found: list[SpanRow], first: int, last: int) -> int:
    """Choose where to cut a range whose reply was full.

    Most stores give the newest traces. A cut just after the oldest of those leaves a later part that fits in
    one reply, so each span is sent about twice. Any other cut would be right too, only slower.
    """
    starts = [int(str(row.start)) // 1000 for row in found if str(row.start).isdecimal()]
    inside = sorted(start for start in starts if first < start < last)
    return inside[len(inside) // 10] if inside else (first + last) // 2


def _search(server: Server, service: str, first: int, last: int) -> list[SpanRow]:
    parameters: dict[str, str | int] = {
        "query.service_name": service,
        "query.start_time_min": iso_time(first),
        "query.start_time_max": iso_time(last),
        "query.num_traces": _MOST_TRACES,
        "query.search_depth": _MOST_TRACES,  # its name in the API's definition
        "query.raw_traces": "true",  # or Jaeger may shift a span's time to fit its parent's
    }
    try:
        reply = server.json("api", "v3", "traces", parameters=parameters)
    except Refusal as refusal:
        if refusal.status == 404 and "No traces found" in refusal.body:
            return []
        raise
    with server.understanding():
        return list(_rows_in(reply["result"]))


def _rows_in(export: otlp.Json) -> Iterator[SpanRow]:
    for entry in export.get("resourceSpans") or ():
        resource = otlp.resource_of(entry)
        for scoped in entry.get("scopeSpans") or ():
            for row in map(otlp.span_row, scoped.get("spans") or ()):
                row.resource = resource
                row.scope = otlp.scope_of(scoped)
                yield row
