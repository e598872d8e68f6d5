"""List the span processors of a tracer provider."""

from collections.abc import Sequence
from typing import Any

from opentelemetry.sdk.trace import SpanProcessor


def innermost(provider: Any) -> Any:
    """The SDK's provider behind a proxy such as Logfire's."""
    return getattr(provider, "provider", provider)


def pipeline(provider: Any) -> object:
    """What ``spans.pipeline_of`` gives for the provider's spans."""
    return getattr(innermost(provider), "_active_span_processor", None)


def span_processors(provider: Any) -> Sequence[object]:
    """The provider's processors. A ``ProcessorGroup`` is replaced by its members."""
    added = getattr(pipeline(provider), "_span_processors", ())
    return tuple(member for processor in added for member in getattr(processor, "_members", (processor,)))


def nested_span_processors(provider: Any) -> list[Any]:
    """The provider's processors, and all that they wrap or group."""
    found: dict[int, Any] = {}
    waiting = list(span_processors(provider))
    while waiting:
        value = waiting.pop()
        if isinstance(value, (list, tuple)):
            waiting.extend(value)
        elif isinstance(value, SpanProcessor) and id(value) not in found:
            found[id(value)] = value
            waiting.extend(vars(value).values())
    return list(found.values())
