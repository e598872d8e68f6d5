"""Make an SDK span again from what an exporter wrote, with its own ids, times and counts of dropped fields.

A tracer could set none of those, and would obey the `OTEL_*` variables of the process that reads the spans.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import Event, Span, SpanLimits, SpanProcessor, _Span
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace import SpanContext

from ...readers import view
from . import spans

_NO_LIMITS = SpanLimits(
    max_attributes=SpanLimits.UNSET,
    max_events=SpanLimits.UNSET,
    max_links=SpanLimits.UNSET,
    max_span_attributes=SpanLimits.UNSET,
    max_event_attributes=SpanLimits.UNSET,
    max_link_attributes=SpanLimits.UNSET,
    max_attribute_length=SpanLimits.UNSET,
    max_span_attribute_length=SpanLimits.UNSET,
)


def unstarted_span(
    processor: SpanProcessor, scope: str, name: str, context: SpanContext, parent: SpanContext | None
) -> Span:
    return _Span(
        name,
        context,
        parent,
        resource=Resource.get_empty(),
        span_processor=processor,
        limits=_NO_LIMITS,
        instrumentation_scope=InstrumentationScope(scope),
    )


def fill(
    span: Span, fields: Mapping[str, Any], events: Sequence[view.Event], dropped: int, dropped_events: int
) -> None:
    """Set the attributes and events as they are. The SDK's own setters would refuse some, and log them."""
    inner = spans.as_sdk_span(span)
    spans.replace_attributes(inner, dict(fields))
    inner._attributes.dropped = dropped
    spans.replace_events(inner, [Event(event.name, _attributes_of(event)) for event in events])
    inner._events.dropped = dropped_events


def _attributes_of(event: view.Event) -> Any:
    attributes: Any = spans.with_fields(None, {})
    attributes._dict.update(event.attributes)
    attributes.dropped = event.dropped
    return attributes
