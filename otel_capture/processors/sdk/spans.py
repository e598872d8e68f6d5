"""Reading and changing a span that is ending.

The public setters will not do. They cannot remove anything; in 1.43 to 1.45 they ignore writes while a
span is ending; and at the attribute limit they would drop ours, or cut a digest short.
"""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol, cast

from opentelemetry.attributes import BoundedAttributes
from opentelemetry.sdk.trace import Event, ReadableSpan, Span
from opentelemetry.sdk.util import BoundedList
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace import Link, NonRecordingSpan, SpanContext, SpanKind, Status


class SdkSpan(Protocol):
    """A span of the SDK that has started, or its copy for the exporters. We use only these names."""

    name: str
    context: SpanContext
    parent: SpanContext | None
    kind: SpanKind
    status: Status
    start_time: int
    end_time: int | None
    dropped_events: int
    _name: str
    _status: Status
    _instrumentation_scope: InstrumentationScope | None
    # Bounded containers on a span, and plain ones on some copies.
    _attributes: Any
    _events: Any
    _links: Any
    _span_processor: Any  # not on a copy


def as_sdk_span(span: ReadableSpan) -> SdkSpan:
    return cast(SdkSpan, span)


def unwrap_span(span: object) -> SdkSpan | None:
    """The SDK's own span inside a library's wrappers, or ``None``."""
    for _ in range(8):
        if type(span) is NonRecordingSpan:
            break
        inner = getattr(span, "__wrapped__", None)  # first, as such a proxy passes for what it wraps
        if inner is None and isinstance(span, Span):
            return cast(SdkSpan, span)
        span = inner or getattr(span, "span", None) or getattr(span, "_span", None)
    return None


def scope_name(span: SdkSpan) -> str:
    scope = span._instrumentation_scope
    return (scope._name or "") if scope is not None else ""


def end_of(span: SdkSpan) -> int:
    return span.end_time or span.start_time


def may_hold_error(span: SdkSpan) -> bool:
    return not span.status.is_ok or bool(getattr(span._events, "_dq", span._events))


def pipeline_of(span: SdkSpan) -> object:
    """The same object for all spans of one provider."""
    return getattr(span, "_span_processor", None)


def processors_of(span: SdkSpan) -> Sequence[object]:
    return getattr(pipeline_of(span), "_span_processors", ())


def fields_of(attributes: Any) -> Mapping[str, Any]:
    """Attributes as a plain mapping, not copied."""
    fields: Mapping[str, Any] = getattr(attributes, "_dict", attributes) or {}
    return fields


def attributes_of(span: SdkSpan) -> Mapping[str, Any]:
    fields: Mapping[str, Any] = getattr(span._attributes, "_dict", span._attributes) or {}
    return fields


def limits_of(attributes: Any) -> tuple[int, int | None]:
    """How many attributes were dropped, and the length at which values were cut."""
    return getattr(attributes, "dropped", 0), getattr(attributes, "max_value_len", None)


def events_of(span: SdkSpan) -> Sequence[Event]:
    events = getattr(span._events, "_dq", span._events)
    return tuple(events) if events else ()


def links_of(span: SdkSpan) -> Sequence[Link]:
    links = getattr(span._links, "_dq", span._links)
    return tuple(links) if links else ()


def add_attributes(span: SdkSpan, fields: dict[str, Any]) -> None:
    stored = getattr(span._attributes, "_dict", None)
    if stored is None:
        span._attributes = {**attributes_of(span), **fields}
    else:
        stored.update(fields)


def replace_attributes(span: SdkSpan, fields: dict[str, Any]) -> None:
    if isinstance(span._attributes, BoundedAttributes):
        span._attributes._dict = type(span._attributes._dict)(fields)
    else:
        span._attributes = fields


def with_fields(attributes: Any, fields: dict[str, Any]) -> BoundedAttributes:
    """New attributes for an event, a link or a log record, which keep the count of those dropped."""
    replacement = BoundedAttributes(attributes=fields, immutable=False)
    replacement.dropped = limits_of(attributes)[0]
    return replacement


def replace_events(span: SdkSpan, events: Sequence[Event]) -> None:
    span._events = _refilled(span._events, events)


def replace_links(span: SdkSpan, links: Sequence[Link]) -> None:
    span._links = _refilled(span._links, links)


def add_link(span: SdkSpan, link: Link) -> None:
    links = getattr(span._links, "_dq", None)
    if links is not None and len(links) != links.maxlen:
        links.append(link)
    else:  # rather than push out one of the application's
        replace_links(span, [*links_of(span), link])


def _refilled(old: Any, values: Sequence[Any]) -> Any:
    refilled: Any = BoundedList.from_seq(None, values)
    refilled.dropped = getattr(old, "dropped", 0)
    return refilled


def replace_status(span: SdkSpan, status: Status) -> None:
    span._status = status


def replace_name(span: SdkSpan, name: str) -> None:
    span._name = name
