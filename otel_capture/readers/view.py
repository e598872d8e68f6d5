"""What a reader gets to see of a span, and what it is."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..items import Reply, Request
from ..items.canonical import JsonText
from ..items.errors import IncompleteError, check_depth


@dataclass(slots=True)
class Event:
    """A span event, or a log record that was emitted under the span."""

    name: str
    attributes: Mapping[str, Any]
    body: Any = None
    dropped: int = 0
    value_limit: int | None = None


@dataclass(slots=True)
class SpanView:
    scope: str
    name: str
    attributes: Mapping[str, Any]
    events: Sequence[Event] = ()
    dropped: int = 0  # attributes lost to the SDK's count limit
    dropped_events: int = 0
    value_limit: int | None = None
    failed: bool = False
    masked: bool = False  # a function of the application's may have changed the content
    ended: bool = True
    parent: Callable[[], "SpanView | None"] = lambda: None  # without its events
    unrecorded: Mapping[str, Any] = field(default_factory=dict)  # see `sdk/unrecorded.py`
    marks: tuple[str, ...] = ()  # its library's placeholders

    def ancestors(self) -> Iterator["SpanView"]:
        """The spans that it is inside of, nearest first, up to the first that is no GenAI library's."""
        span = self.parent()
        while span is not None:
            yield span
            span = span.parent()


@dataclass(frozen=True, slots=True)
class Reader:
    """One span convention.

    ``is_call`` says whether a span is a model call, or ``None`` for a span of another convention.
    ``request`` and ``reply`` give ``None`` for what was not recorded, and raise ``IncompleteError`` for
    what was cut or masked. They are called apart, so a damaged reply leaves the request's digests.
    ``only_opens`` says that a later span will report the call, so that this one gets no row.
    ``facts`` gives, under the conventions' keys, what the library records of a call in a way of its own;
    ``None`` withdraws a key that it uses for something else.
    """

    is_call: Callable[[SpanView], bool | None]
    request: Callable[[SpanView], Request | None]
    reply: Callable[[SpanView], Reply | None]
    only_opens: Callable[[SpanView], bool] = lambda span: False
    scopes: tuple[str, ...] = ()  # globs of the instrumentation scopes whose spans it reads
    travels: bool = False  # its keys are also written under scopes that no reader names
    facts: Callable[[SpanView], dict[str, Any]] = lambda span: {}
    nests: bool = False  # it may report one call twice, on a span and on its child
    cure: str = ""  # for the warning: how to make the library record more


def check_none_dropped(holder: SpanView | Event) -> None:
    """The SDK does not say which attributes it dropped, so any of the content may be among them."""
    if holder.dropped:
        raise IncompleteError("attributes were dropped")


def json_value(holder: SpanView | Event, key: str) -> Any:
    """An attribute that holds JSON, as text or as a structured value; ``None`` if it is absent."""
    value = holder.attributes.get(key)
    if type(value) is str:
        return JsonText(value)  # if it was cut, it will not parse
    check_uncut(value, holder.value_limit)
    return value


def check_uncut(value: Any, limit: int | None, depth: int = 0) -> None:
    """The length limit leaves no trace, so a string of just that length counts as cut."""
    if limit is None:
        return
    check_depth(depth)
    if isinstance(value, (str, bytes)):
        if len(value) == limit:
            raise IncompleteError("a value is as long as the length limit")
    elif isinstance(value, (Mapping, Sequence)):
        for inner in value.values() if isinstance(value, Mapping) else value:
            check_uncut(inner, limit, depth + 1)
