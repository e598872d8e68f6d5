"""Take text off the SDK's spans and log records: all that the allow-list does not name, or only quotes."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from opentelemetry.sdk.trace import Event
from opentelemetry.trace import Link, Status

from ...attributes import COUNT_REMOVED_FIELDS
from ...calls.items.json_text import is_shallow
from ...privacy.allowlist import HOST_KEY
from ...privacy.names import is_identifier
from ...privacy.quotes import Quotable, may_hold_quote
from ...privacy.scrub import (
    Scrubber,
    host_of,
    is_made_of_fields,
    is_standard_name,
    operation_of,
    span_name,
)
from . import spans
from .spans import SdkSpan


def remove_text(span: SdkSpan, scrubber: Scrubber) -> None:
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


def empty(span: SdkSpan) -> None:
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


_WARNING = 13  # the lowest severity number of that name


@dataclass(slots=True)
class QuoteFilter:
    """Removes the quotes from one span or log record."""

    quotable: Quotable
    keeps: Callable[[str], object] | None  # matches the keys that stay, whatever they hold
    is_spared: bool  # then only its errors lose a quote, and whatever repeats an error

    def filter_span(self, span: SdkSpan) -> None:
        fields = spans.attributes_of(span)
        kept = self._without_quotes(fields)
        if kept is not fields:
            spans.replace_attributes(span, dict(kept))
        events = spans.events_of(span)
        if events:
            spans.replace_events(span, list(map(self._filtered_event, events)))
        links = spans.links_of(span)
        if links and any(link.attributes for link in links):
            spans.replace_links(span, [Link(link.context, self._filtered(link.attributes)) for link in links])
        status = span.status
        if status.description and self._holds_quote(status.description, is_error=True):
            spans.replace_status(span, Status(status.status_code))
        name = span.name
        if may_hold_quote(name) and not is_made_of_fields(name, kept) and self._holds_quote(name):
            spans.replace_name(span, operation_of(kept, span.kind))

    def filter_record(self, record: Any) -> None:
        if self._holds_quote(record.body, is_about_an_error(record)):
            record.body = None
        if self._holds_quote(record.event_name):
            record.event_name = "event"
        record.attributes = self._filtered(record.attributes)

    def _filtered_event(self, event: Event) -> Event:
        name = "event" if self._holds_quote(event.name) else event.name
        return Event(name, self._filtered(event.attributes), event.timestamp)

    def _filtered(self, attributes: Any) -> Any:
        fields = spans.fields_of(attributes)
        kept = self._without_quotes(fields)
        return attributes if kept is fields else spans.with_fields(attributes, dict(kept))

    def _without_quotes(self, fields: Mapping[str, Any]) -> Mapping[str, Any]:
        """Return the same object if all of the fields may stay."""
        suspects = [
            key for key, value in fields.items() if may_hold_quote(value) or " " in key or not key.isascii()
        ]
        quoting = [key for key in suspects if self._field_holds_quote(key, fields[key])]
        return {key: value for key, value in fields.items() if key not in quoting} if quoting else fields

    def _field_holds_quote(self, key: str, value: object) -> bool:
        if is_standard_name(key, value) or (self.keeps and self.keeps(key)):
            return False
        return self._holds_quote(value, _is_error_key(key)) or self._holds_quote(key)

    def _holds_quote(self, value: object, is_error: bool = False) -> bool:
        if not may_hold_quote(value):
            return False
        if isinstance(value, (str, bytes)):
            return self.quotable.is_in(value, is_error, self.is_spared)
        if not is_shallow(value):
            return True  # we cannot search it without a risk to the stack
        if isinstance(value, Mapping):
            return self._holds_quote(list(value.items()), is_error)
        if isinstance(value, (list, tuple)):
            return any(self._holds_quote(inner, is_error) for inner in value)
        return self._holds_quote(str(value), is_error)  # a log record's body may be any object


def _is_error_key(key: str) -> bool:
    key = key.lower()
    return "error" in key or "exception" in key


def is_about_an_error(record: Any) -> bool:
    severity = getattr(record.severity_number, "value", 0)
    return severity >= _WARNING or "exception.type" in spans.fields_of(record.attributes)
