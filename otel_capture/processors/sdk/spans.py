"""Reading and changing a span that is ending.

The public setters will not do. They cannot remove anything; in 1.43 to 1.45 they ignore writes while a
span is ending; and at the attribute limit they would drop ours, or cut a digest short.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Protocol, cast

from opentelemetry.attributes import BoundedAttributes
from opentelemetry.sdk.trace import Event, ReadableSpan, Span
from opentelemetry.sdk.util import BoundedList
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace import Link, NonRecordingSpan, SpanContext, SpanKind, Status, StatusCode

from ...calls import facts

_ENCLOSING = "_otel_capture_enclosing"
_HAS_REMOTE_ROOT = "_otel_capture_has_remote_root"
_MAX_DEPTH = 64
# What a call takes from the spans around it. The keys of the dimensions are added.
LABELS = {facts.CONVERSATION_ID, *facts.AGENT}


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
    return span  # type: ignore[return-value]  # `cast` is one more call, twice for every span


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


def note_enclosing(span: object, parent: object) -> None:
    """Let a starting span reach the attributes of all spans around it, even after those have ended.

    Every span pays for this, so it is one plain tuple: the parent's attributes, its scope, its own such
    tuple, and the depth. The attributes are not copied, as the application may set a label later.
    """
    inner: Any = parent if hasattr(parent, "_attributes") else unwrap_span(parent)
    if inner is None or hasattr(inner, _HAS_REMOTE_ROOT):
        setattr(span, _HAS_REMOTE_ROOT, True)
    if inner is None:
        return
    outer = getattr(inner, _ENCLOSING, None)
    depth = outer[3] + 1 if outer else 1
    if depth > _MAX_DEPTH:  # a task that starts its own successor must not keep all the earlier ones
        farthest_first = reversed([fields for _, fields in enclosing(inner)])
        labels = {key: fields[key] for fields in farthest_first for key in tuple(LABELS) if key in fields}
        outer = (labels, None, None, 1)
        depth = 2
    setattr(
        span, _ENCLOSING, (inner._attributes, getattr(inner, "_instrumentation_scope", None), outer, depth)
    )


def enclosing(span: object) -> Iterator[tuple[str, Mapping[str, Any]]]:
    """Yield the scope and the attributes of each span around this one, nearest first."""
    outer = getattr(span, _ENCLOSING, None)
    while outer is not None:
        attributes, scope, outer, _ = outer
        yield (scope.name or "") if scope else "", fields_of(attributes)


def has_remote_root(span: SdkSpan) -> bool:
    """Whether the trace came from elsewhere: the span or one around it has a parent that we cannot reach."""
    return bool(getattr(span, _HAS_REMOTE_ROOT, False))


def end_of(span: SdkSpan) -> int:
    return span.end_time or span.start_time


def may_hold_error(span: SdkSpan) -> bool:
    return span._status.status_code is StatusCode.ERROR or bool(getattr(span._events, "_dq", span._events))


def pipeline_of(span: SdkSpan) -> object:
    """The same object for all spans of one provider."""
    processor = getattr(span, "_span_processor", None)
    return getattr(processor, "whole", processor)  # see `unsampled.py`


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
