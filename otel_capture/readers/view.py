"""The two types that every reader uses: ``SpanView``, its input, and ``Reader``, its interface."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..calls.items import Reply, Request
from ..calls.items.json_text import JsonText
from ..errors import IncompleteError, check_depth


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
    """A span as the readers see it, without any of the SDK's types."""

    scope: str
    name: str
    attributes: Mapping[str, Any]
    events: Sequence[Event] = ()
    dropped: int = 0  # attributes lost to the SDK's count limit
    dropped_events: int = 0
    value_limit: int | None = None
    failed: bool = False
    masked: bool = False  # the application's masking function may have changed the content
    ended: bool = True
    parent: Callable[[], "SpanView | None"] = lambda: None  # the parent's view has no events
    unrecorded: Mapping[str, Any] = field(default_factory=dict)  # see `sdk/unrecorded.py`
    marks: tuple[str, ...] = ()  # the placeholders that the span's library writes

    def ancestors(self) -> Iterator["SpanView"]:
        """Yield the enclosing spans, nearest first. Stop at the first that is not from a GenAI library."""
        span = self.parent()
        while span is not None:
            yield span
            span = span.parent()


@dataclass(frozen=True, slots=True)
class Reader:
    """How to read the spans of one library or convention.

    - ``is_call`` says whether a span is a model call. It returns ``None`` to leave the span to the next
      reader.
    - ``request`` and ``reply`` return ``None`` if nothing was recorded, and raise ``IncompleteError`` if the
      content was cut or masked. We call them separately, so a damaged reply does not lose the request's
      digests.
    - ``only_opens`` is true if a later span will report this call, so that we do not report it twice.
    - ``facts`` translates the library's own attributes to the conventions' keys. The value ``None`` removes a
      key that the library uses with another meaning.
    """

    is_call: Callable[[SpanView], bool | None]
    request: Callable[[SpanView], Request | None]
    reply: Callable[[SpanView], Reply | None]
    only_opens: Callable[[SpanView], bool] = lambda span: False
    scopes: tuple[str, ...] = ()  # globs of the instrumentation scopes whose spans it reads
    travels: bool = False  # also try this reader on spans whose scope no reader names
    facts: Callable[[SpanView], dict[str, Any]] = lambda span: {}
    nests: bool = False  # the library may report one call twice, on a span and on its child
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
    """Raise if a string is exactly ``limit`` long. The SDK cuts without a trace, so it may have been cut."""
    if limit is None:
        return
    check_depth(depth)
    if isinstance(value, (str, bytes)):
        if len(value) == limit:
            raise IncompleteError("a value is as long as the length limit")
    elif isinstance(value, (Mapping, Sequence)):
        for inner in value.values() if isinstance(value, Mapping) else value:
            check_uncut(inner, limit, depth + 1)
