"""What every reader works with: ``SpanView``, its input, and ``Reader``, its interface."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..calls import facts
from ..calls.items import Reply, Request
from ..calls.items.json_text import JsonText
from ..errors import IncompleteError, check_depth

# Some facts have a key such as `name`, too generic for redaction to let through. For each (scope, span name),
# this maps such keys to the conventions' keys.
_RENAMED = {
    ("logfire.openai_agents", "Function: {name}"): {"name": "gen_ai.tool.name"},
    ("logfire.openai_agents", "Agent run: {name!r}"): {"name": "gen_ai.agent.name"},
    ("logfire.openai_agents", "OpenAI Agents trace: {name}"): {
        "name": "gen_ai.workflow.name",
        "group_id": facts.CONVERSATION_ID,
    },
}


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


# The facts that a span has under other keys, or takes from the spans around it.


def renamed(span: SpanView) -> dict[str, Any]:
    """Return the span's attributes that ``_RENAMED`` lists, under the conventions' keys."""
    keys = _RENAMED.get((span.scope, span.name), {})
    # Logfire writes a missing value as JSON.
    return {
        new: span.attributes[old] for old, new in keys.items() if span.attributes.get(old, "null") != "null"
    }


def inherited(span: SpanView, outer: list[SpanView]) -> dict[str, Any]:
    """Return what a call takes from the spans around it, nearest first, unless it has its own."""
    return _conversation_around(span, outer) | _agent_around(span, outer) if outer else {}


def _agent_around(span: SpanView, ancestors: list[SpanView]) -> dict[str, Any]:
    name = next(filter(None, (facts.text(each.attributes, facts.AGENT) for each in ancestors)), "")
    return {facts.AGENT_NAME: name} if name and not facts.text(span.attributes, facts.AGENT) else {}


def _conversation_around(span: SpanView, ancestors: list[SpanView]) -> dict[str, Any]:
    """Return the conversation id of an enclosing agent or ``model_call``, for a call that has none."""
    if facts.CONVERSATION_ID not in span.attributes:
        for outer in ancestors:
            found = outer.attributes.get(facts.CONVERSATION_ID)
            if type(found) is str and not found.startswith(facts.RESPONSE_ID_PREFIX):
                # A framework may make up an id for each run, where the application's session has many.
                is_wanted = outer.scope == "otel_capture" or not facts.text(
                    span.attributes, facts.CONVERSATION
                )
                return {facts.CONVERSATION_ID: found} if is_wanted else {}
    return {}
