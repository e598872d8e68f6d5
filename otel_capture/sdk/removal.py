"""Take the text off a span: its attributes, events, links and status."""

from typing import Any

from opentelemetry.sdk.trace import Event
from opentelemetry.trace import Link, Status

from ..redaction.names import is_identifier
from ..redaction.scrub import Scrubber
from . import spans


def remove_text(span: Any, scrubber: Scrubber) -> int:
    """Apply the allow-list, and say how many fields went."""
    total = 0

    def scrubbed(holder: Event | Link) -> Any:
        nonlocal total
        if not holder.attributes:
            return None
        kept, removed = scrubber.scrub(spans.fields_of(holder.attributes))
        total += removed
        return spans.with_fields(holder.attributes, kept)

    if events := spans.events_of(span):
        # An event's name is free text to some libraries.
        spans.replace_events(
            span,
            [Event(e.name if is_identifier(e.name) else "event", scrubbed(e), e.timestamp) for e in events],
        )
    links = spans.links_of(span)
    if links and any(link.attributes for link in links):
        spans.replace_links(span, [Link(link.context, scrubbed(link)) for link in links])
    if span.status.description:
        spans.replace_status(span, Status(span.status.status_code))
    kept, removed = scrubber.scrub(spans.attributes_of(span))
    spans.replace_attributes(span, kept)
    return total + removed


def empty(span: Any) -> None:
    spans.replace_attributes(span, {})
    spans.replace_events(span, [])
    spans.replace_links(span, [])
    spans.replace_status(span, Status(span.status.status_code))
