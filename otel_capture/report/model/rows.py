"""A span or a log record in one form, whichever file or backend it came from.

Attributes have plain values, and an array is a tuple. Ids and times are as the source had them, and are
checked only if the span turns out to be of use.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from ...readers.view import Event

Fields = dict[str, Any]


@dataclass(slots=True)
class SpanRow:
    trace_id: object
    span_id: object
    parent_id: object
    name: str
    start: object
    """In nanoseconds since 1970, like `end`."""
    end: object
    attributes: Fields
    failed: bool = False
    status_message: str = ""
    events: Sequence[Event] = ()
    links: Sequence[Fields] = ()
    """The attributes of each link."""
    dropped_attributes: int = 0
    dropped_events: int = 0
    scope: str = ""
    resource: Fields = field(default_factory=dict)


@dataclass(slots=True)
class LogRow:
    name: str
    body: object
    attributes: Fields
    scope: str = ""
    resource: Fields = field(default_factory=dict)
