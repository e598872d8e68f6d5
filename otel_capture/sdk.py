"""The one module that touches the SDK's private names. Tests run it on every release from 1.40 on.

The public setters will not do. They cannot remove anything; in 1.43 to 1.45 they ignore writes while a
span is ending; and at the attribute limit they would drop ours, or cut a digest short.
"""

from collections.abc import Mapping, Sequence
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import Any

from opentelemetry.attributes import BoundedAttributes
from opentelemetry.context import Context
from opentelemetry.sdk.trace import Event, ReadableSpan, Span, SpanProcessor
from opentelemetry.sdk.util import BoundedList
from opentelemetry.trace import Link, NonRecordingSpan, Status

from .scrub import ordinary_keys, ordinary_scopes

# The attribute of a span that holds what our processors know of it.
STATE = "_otel_capture"


class EndingProcessor(SpanProcessor):
    """A processor that sees each span after its last change, and before any exporter does.

    These hooks run for every span of the application, so they pass over most without a further call.
    """

    _is_hooked = False
    _passed_state: object = None  # that of an ordinary span, if such a span needs nothing at its end

    def _starting(self, span: Any, parent_context: Context | None) -> None:
        pass

    def _ending(self, span: Any) -> None:
        raise NotImplementedError

    def on_start(self, span: Any, parent_context: Context | None = None) -> None:
        scope = span._instrumentation_scope
        if scope is not None and scope._name not in ordinary_scopes:
            self._starting(span, parent_context)

    def _on_ending(self, span: Any) -> None:
        self._is_hooked = True
        state, passed = getattr(span, STATE, None), self._passed_state
        if passed is None or state is not passed:
            try:
                if (
                    state is None
                    and passed is not None
                    and span._instrumentation_scope._name in ordinary_scopes
                    and not span._events._dq
                    and span._attributes._dict.keys() <= ordinary_keys
                ):
                    setattr(span, STATE, passed)
                    return
            except AttributeError:  # a wrapper has put a plain value in the place of the SDK's
                pass
            self._ending(span)

    def on_end(self, span: ReadableSpan) -> None:
        # Some wrappers do not pass the hook on. This still reaches the exporters that come after us.
        if not self._is_hooked:
            self._ending(span)

    def force_flush(self, timeout_millis: int = 30000) -> bool:
        """In 1.40 the inherited one gives None, at which the provider flushes no exporter after us."""
        return True


def get_logger_provider() -> Any:
    return _logs_api().get_logger_provider()


@cache
def _logs_api() -> ModuleType:
    """It was private until 1.46, where the old name began to warn."""
    return import_module("opentelemetry.logs" if find_spec("opentelemetry.logs") else "opentelemetry._logs")


def has_ending_hook() -> bool:
    return hasattr(SpanProcessor, "_on_ending")


def unwrap_span(span: Any) -> Any:
    """The SDK's own span inside a library's wrappers, or ``None``."""
    for _ in range(8):
        if type(span) is NonRecordingSpan:
            break
        inner = getattr(span, "__wrapped__", None)  # first, as such a proxy passes for what it wraps
        if inner is None and isinstance(span, Span):
            return span
        span = inner or getattr(span, "span", None) or getattr(span, "_span", None)
    return None


def scope_name(span: Any) -> str:
    scope = span._instrumentation_scope
    return (scope._name or "") if scope is not None else ""


def pipeline_of(span: Any) -> object:
    """The same object for all spans of one provider."""
    return getattr(span, "_span_processor", None)


def fields_of(attributes: Any) -> Mapping[str, Any]:
    """Attributes as a plain mapping, not copied."""
    fields: Mapping[str, Any] = getattr(attributes, "_dict", attributes) or {}
    return fields


def outline(span: Any) -> tuple[str, Mapping[str, Any], bool]:
    """A span's scope name, its attributes, and whether it has events."""
    return scope_name(span), attributes_of(span), bool(getattr(span._events, "_dq", span._events))


def attributes_of(span: Any) -> Mapping[str, Any]:
    return fields_of(span._attributes)


def limits_of(attributes: Any) -> tuple[int, int | None]:
    """How many attributes were dropped, and the length at which values were cut."""
    return getattr(attributes, "dropped", 0), getattr(attributes, "max_value_len", None)


def span_limits(span: Any) -> tuple[int, int | None]:
    return limits_of(span._attributes)


def events_of(span: Any) -> Sequence[Event]:
    events = getattr(span._events, "_dq", span._events)
    return tuple(events) if events else ()


def links_of(span: Any) -> Sequence[Link]:
    links = getattr(span._links, "_dq", span._links)
    return tuple(links) if links else ()


def add_attributes(span: Any, fields: dict[str, Any]) -> None:
    stored = getattr(span._attributes, "_dict", None)
    if stored is None:
        span._attributes = {**attributes_of(span), **fields}
    else:
        stored.update(fields)


def replace_attributes(span: Any, fields: dict[str, Any]) -> None:
    if isinstance(span._attributes, BoundedAttributes):
        span._attributes._dict = type(span._attributes._dict)(fields)
    else:
        span._attributes = fields


def with_fields(attributes: Any, fields: dict[str, Any]) -> BoundedAttributes:
    """New attributes for an event, a link or a log record, which keep the count of those dropped."""
    replacement = BoundedAttributes(attributes=fields, immutable=False)
    replacement.dropped = limits_of(attributes)[0]
    return replacement


def replace_events(span: Any, events: Sequence[Event]) -> None:
    span._events = _refilled(span._events, events)


def replace_links(span: Any, links: Sequence[Link]) -> None:
    span._links = _refilled(span._links, links)


def add_link(span: Any, link: Link) -> None:
    links = getattr(span._links, "_dq", None)
    if links is not None and len(links) != links.maxlen:
        links.append(link)
    else:  # rather than push out one of the application's
        replace_links(span, [*links_of(span), link])


def _refilled(old: Any, values: Sequence[Any]) -> Any:
    refilled: Any = BoundedList.from_seq(None, values)
    refilled.dropped = getattr(old, "dropped", 0)
    return refilled


def replace_status(span: Any, status: Status) -> None:
    span._status = status


def innermost(provider: Any) -> Any:
    """The SDK's provider behind a proxy such as Logfire's."""
    return getattr(provider, "provider", provider)


def span_processors(provider: Any) -> Sequence[object]:
    active = getattr(innermost(provider), "_active_span_processor", None)
    return tuple(getattr(active, "_span_processors", ()))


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


def log_processors(provider: Any) -> Sequence[object] | None:
    """``None`` if this is no SDK logger provider."""
    multi = getattr(innermost(provider), "_multi_log_record_processor", None)
    return getattr(multi, "_log_record_processors", None)


def prepend_log_processor(provider: Any, processor: Any) -> None:
    """Logs have no hook before export, so ours must be the first to see each record."""
    inner = innermost(provider)
    multi = inner._multi_log_record_processor
    if hasattr(multi, "_executor"):  # it runs all at once, so none is first
        submit = multi.on_emit

        def on_emit(record: Any) -> None:
            processor.on_emit(record)
            submit(record)

        multi.on_emit = on_emit
    with multi._lock:
        multi._log_record_processors = (processor, *multi._log_record_processors)
