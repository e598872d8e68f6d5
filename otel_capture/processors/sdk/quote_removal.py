"""Take the values that quote a model call off the SDK's spans and log records."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from opentelemetry.sdk.trace import Event
from opentelemetry.trace import Link, Status

from ...calls.items.nesting import is_shallow
from ...privacy.quotes import Quotable
from ...privacy.scrub import is_standard_name
from ...privacy.span_names import is_made_of_fields, operation_of
from . import spans

_ERROR_KEY = re.compile("error|exception", re.IGNORECASE)
_WARNING = 13  # the lowest severity number of that name
_NUMBERS = frozenset({int, float, bool})


@dataclass(slots=True)
class QuoteFilter:
    """Removes the quotes from one span or log record."""

    quotable: Quotable
    keeps: Callable[[str], object] | None  # matches the keys that stay, whatever they hold
    is_spared: bool  # then only its errors lose a quote, and whatever repeats an error

    def filter_span(self, span: Any) -> None:
        fields = spans.attributes_of(span)
        kept = self._without_quotes(fields)
        if kept is not fields:
            spans.replace_attributes(span, dict(kept))
        events = spans.events_of(span)
        if events:
            spans.replace_events(span, list(map(self._filtered_event, events)))
        links = spans.links_of(span)
        if links:
            spans.replace_links(span, [Link(link.context, self._filtered(link.attributes)) for link in links])
        if self._holds_quote(span.status.description, is_error=True):
            spans.replace_status(span, Status(span.status.status_code))
        if not is_made_of_fields(span.name, kept) and self._holds_quote(span.name):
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
        quoting = [key for key, value in fields.items() if self._field_holds_quote(key, value)]
        return {key: value for key, value in fields.items() if key not in quoting} if quoting else fields

    def _field_holds_quote(self, key: str, value: object) -> bool:
        if self.keeps and self.keeps(key):
            return False
        if is_standard_name(key, value):
            return False
        return self._holds_quote(value, _ERROR_KEY.search(key) is not None) or self._holds_quote(key)

    def _holds_quote(self, value: object, is_error: bool = False) -> bool:
        if isinstance(value, (str, bytes)):
            return self.quotable.is_in(value, is_error, self.is_spared)
        if value is None or type(value) in _NUMBERS:
            return False
        if not is_shallow(value):
            return True  # we cannot search it without a risk to the stack
        if isinstance(value, Mapping):
            return self._holds_quote(list(value.items()), is_error)
        if isinstance(value, (list, tuple)):
            return any(self._holds_quote(inner, is_error) for inner in value)
        return self._holds_quote(str(value), is_error)  # a log record's body may be any object


def may_hold_error(span: Any) -> bool:
    return not span.status.is_ok or bool(spans.events_of(span))


def is_about_an_error(record: Any) -> bool:
    severity = getattr(record.severity_number, "value", 0)
    return severity >= _WARNING or "exception.type" in spans.fields_of(record.attributes)
