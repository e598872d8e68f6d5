"""Take the text off a span (its name, attributes, events, links and status) or a log record."""

from typing import Any

from opentelemetry.sdk.trace import Event
from opentelemetry.trace import Link, Status

from ...attributes import COUNT_REMOVED_FIELDS
from ...privacy.hosts import HOST_KEY, host_of
from ...privacy.names import is_identifier
from ...privacy.scrub import Scrubber
from ...privacy.span_names import span_name
from . import spans


def remove_text(span: Any, scrubber: Scrubber) -> None:
    """Apply the allow-list, and add the fields that went to the span's count."""
    fields = spans.attributes_of(span)
    kept, total = scrubber.scrub(fields)
    if HOST_KEY not in kept and (host := host_of(fields)):
        kept[HOST_KEY] = host

    def scrubbed(holder: Event | Link) -> Any:
        nonlocal total
        if not holder.attributes:
            return holder.attributes
        kept, removed = scrubber.scrub(spans.fields_of(holder.attributes))
        total += removed
        return spans.with_fields(holder.attributes, kept)

    if events := spans.events_of(span):
        spans.replace_events(span, [Event(_event_name(e.name), scrubbed(e), e.timestamp) for e in events])
    links = spans.links_of(span)
    if links and any(link.attributes for link in links):
        spans.replace_links(span, [Link(link.context, scrubbed(link)) for link in links])
    if span.status.description:
        spans.replace_status(span, Status(span.status.status_code))
    spans.replace_name(span, span_name(span.name, spans.scope_name(span), kept, span.kind))
    _count(kept, total)
    spans.replace_attributes(span, kept)


def empty(span: Any) -> None:
    spans.replace_name(span, "span")
    spans.replace_attributes(span, {})
    spans.replace_events(span, [])
    spans.replace_links(span, [])
    spans.replace_status(span, Status(span.status.status_code))


def remove_record_text(record: Any, scrubber: Scrubber) -> None:
    kept, removed = scrubber.scrub(spans.fields_of(record.attributes))
    _count(kept, removed + (record.body is not None))
    record.attributes, record.body = spans.with_fields(record.attributes, kept), None
    record.event_name = record.event_name and _event_name(record.event_name)


def empty_record(record: Any) -> None:
    record.attributes, record.body, record.event_name = spans.with_fields(None, {}), None, None


def _count(kept: dict[str, Any], removed: int) -> None:
    """Add to the count of removed fields. A span may be filtered more than once."""
    earlier = kept.get(COUNT_REMOVED_FIELDS)
    kept[COUNT_REMOVED_FIELDS] = removed + (earlier if type(earlier) is int else 0)


def _event_name(name: str) -> str:
    """Some libraries put a whole message in an event's name, so only an identifier stays."""
    return name if is_identifier(name) else "event"
