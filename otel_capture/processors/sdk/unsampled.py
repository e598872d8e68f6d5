"""Let our processors, and no others, see the spans that the sampler drops.

Such a span keeps the ids and the flags that the sampler gave it, so the application propagates the same.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache, wraps
from typing import Any

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.sdk import trace as sdk
from opentelemetry.trace import NonRecordingSpan, Span, SpanContext, SpanKind

from ...privacy.recognition import is_genai_span
from ...settings import warn_once
from . import spans
from .ending import EndingProcessor

_MAX_WRAPPERS = 8

_watchers = 0  # how many want the dropped spans of every library


class CallKeeper(sdk.SpanProcessor):
    """A processor of ours that stores spans for a report, and can store the unsampled ones too."""

    keeps_unsampled = False

    def force_flush(self, timeout_millis: int = 30000) -> bool:
        """In SDK 1.40 the inherited method returns None, and the provider then skips later exporters."""
        return True


class LabelledSpan(NonRecordingSpan):
    """A span that records nothing, but still names a conversation and an agent for the calls inside it."""

    def __init__(self, context: SpanContext, parent: Span, attributes: Mapping[str, Any] | None) -> None:
        super().__init__(context)
        self._attributes: dict[str, Any] = {}
        self.set_attributes(attributes or {})
        spans.note_enclosing(self, parent)

    def set_attributes(self, attributes: Mapping[str, Any]) -> None:
        self._attributes.update({key: attributes[key] for key in attributes if key in spans.LABELS})

    def set_attribute(self, key: str, value: Any) -> None:
        self.set_attributes({key: value})


class _OnlyOurs(sdk.SpanProcessor):
    """Stands in for a provider's processors. Not all of the application's would skip an unsampled span."""

    def __init__(self, whole: Any) -> None:
        self.whole = whole
        self._span_processors = getattr(whole, "_span_processors", ())
        self.ours = [
            each for each in self._span_processors if isinstance(each, (EndingProcessor, CallKeeper))
        ]

    def on_start(self, span: sdk.Span, parent_context: Context | None = None) -> None:
        for processor in self.ours:
            processor.on_start(span, parent_context)

    def _on_ending(self, span: sdk.Span) -> None:
        for processor in self.ours:
            processor._on_ending(span)

    def on_end(self, span: sdk.ReadableSpan) -> None:
        for processor in self.ours:
            processor.on_end(span)


def record_anyway(
    tracer: object,
    dropped: Span,
    name: str,
    context: Context | None,
    kind: SpanKind,
    attributes: Mapping[str, Any] | None,
    start_time: int | None,
) -> Span:
    """Return a span that records in the place of ``dropped``, which ``tracer`` has just started."""
    inner = _sdk_tracer(tracer)
    ids = dropped.get_span_context()
    parent = trace.get_current_span(context).get_span_context()
    # A tracer that is switched off gives its parent's ids. That is no sampler's decision.
    if inner is None or not ids.is_valid or ids.span_id == parent.span_id:
        return dropped
    processors = _OnlyOurs(inner.span_processor)
    if not processors.ours:
        return dropped
    try:
        span = sdk._Span(
            name=name,
            context=ids,
            parent=parent if parent.is_valid else None,
            sampler=inner.sampler,
            resource=inner.resource,
            attributes=attributes,
            span_processor=processors,
            kind=kind,
            limits=inner._span_limits,
            instrumentation_scope=inner._instrumentation_scope,
        )
        span.start(start_time, context)
    except Exception as error:
        warn_once(f"A call that is not sampled could not be read ({type(error).__name__})")
        return dropped
    return span


def _sdk_tracer(tracer: object) -> sdk.Tracer | None:
    """The SDK's own tracer behind the proxies of the API, of Logfire and of ``run``."""
    for _ in range(_MAX_WRAPPERS):
        if isinstance(tracer, sdk.Tracer):
            return tracer
        tracer = getattr(tracer, "_tracer", None) or getattr(tracer, "tracer", None)
    return None


def is_kept(span: spans.SdkSpan) -> bool:
    """Whether the span goes to a report that takes every call."""
    return _has_keeper(spans.pipeline_of(span))


def may_drop_calls(span: spans.SdkSpan) -> bool:
    """Whether the span's sampler keeps only a share of the traces, and nothing of ours keeps the rest."""
    sampler = getattr(span, "_sampler", None)
    rate = getattr(getattr(sampler, "_root", sampler), "rate", None)
    return isinstance(rate, float) and rate < 1 and not _has_keeper(spans.pipeline_of(span))


def _has_keeper(pipeline: object) -> bool:
    processors = getattr(pipeline, "_span_processors", ())
    return any(isinstance(each, CallKeeper) and each.keeps_unsampled for each in processors)


def _wants_every_call(pipeline: object) -> bool:
    processors = getattr(pipeline, "_span_processors", ())
    is_counted = any(isinstance(each, EndingProcessor) and each.counts_unsampled for each in processors)
    return is_counted or _has_keeper(pipeline)


@contextmanager
def watching_libraries() -> Iterator[None]:
    """Like ``watch_libraries``, for the length of a block."""
    global _watchers
    watch_libraries()
    try:
        yield
    finally:
        _watchers -= 1


def watch_libraries() -> None:
    """Also record the dropped spans of GenAI libraries, and keep the labels of all other dropped spans.

    This is for a report on every call, and for metrics. It costs some of what the sampler is there to save.
    """
    global _watchers
    _watchers += 1
    _wrap_start_span()


@cache
def _wrap_start_span() -> None:
    start_span = sdk.Tracer.start_span

    @wraps(start_span)
    def start_watched_span(
        tracer: sdk.Tracer,
        name: str,
        context: Context | None = None,
        kind: SpanKind = SpanKind.INTERNAL,
        attributes: Any = None,
        links: Any = (),
        start_time: int | None = None,
        *more: Any,
        **options: Any,
    ) -> Span:
        span = start_span(tracer, name, context, kind, attributes, links, start_time, *more, **options)
        if not _watchers or span.is_recording() or not _wants_every_call(tracer.span_processor):
            return span
        keys = {key: None for key in attributes or () if isinstance(key, str)}
        if is_genai_span(tracer._instrumentation_scope.name or "", str(name), keys):
            return record_anyway(tracer, span, name, context, kind, attributes, start_time)
        # It must not say that it records: some libraries would then send headers that they did not before.
        return LabelledSpan(span.get_span_context(), trace.get_current_span(context), attributes)

    sdk.Tracer.start_span = start_watched_span  # type: ignore[method-assign,assignment]
