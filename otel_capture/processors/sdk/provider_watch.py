"""Guard every tracer provider that a process makes, without taking the global one from it."""

import threading
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import wraps
from typing import Any

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.sdk.trace import TracerProvider

from ...settings import warn_once
from . import probe, providers, spans
from .unsampled import LabelledSpan

_GUARDED = "_otel_capture_guarded"  # a mark on the provider, as not every one can be hashed
_ADDS_A_HEADER = "com.anthropic.sdk.python"  # this client sends `traceparent` as soon as its tracer records


class ProviderWatch(trace.TracerProvider):
    """As a provider, it stands for the application's: the last that was made global, or that was asked for a
    tracer of model calls. Where there is none, or it cannot be guarded, a fallback takes the spans.
    """

    def __init__(self, install: Callable[..., object], traces_calls: Callable[[str], bool]) -> None:
        self._install, self._traces_calls = install, traces_calls
        self._chosen: Any = None
        self._own: trace.TracerProvider | None = None
        self._caught: list[TracerProvider] | None = None
        self._lock = threading.RLock()

    def get_tracer(self, *scope: Any, **options: Any) -> trace.Tracer:
        return _LateTracer(lambda: self._chosen or self._fallback(), scope, options)

    def start(self) -> None:
        if not probe.can_remove_text():  # before the watch, as the probe makes a provider
            raise RuntimeError("text cannot be removed from the spans of this opentelemetry-sdk")
        self._watch_sdk_providers()
        self._watch_the_global_provider()
        self._fill_in_for_the_global_provider()

    def guard_logs(self, logger_provider: Any) -> None:
        self._install(self._fallback(), logger_provider=logger_provider)

    def _fallback(self) -> trace.TracerProvider:
        """Made late, to see the variables that the application has set. It would not have exported these
        spans, so all of them lose their text.
        """
        with self._lock:
            if self._own is None:
                provider = self._configured_provider()
                is_guarded = self._try_to_guard(provider, every_span=True)
                self._own = provider if is_guarded else trace.NoOpTracerProvider()
            return self._own

    def _configured_provider(self) -> TracerProvider:
        """The SDK makes one only to set it as the global one, so it is caught on its way there."""
        from .configuration import set_configured_provider

        caught = self._caught = []
        try:
            set_configured_provider()
        finally:
            self._caught = None
        return caught[0] if caught else TracerProvider()

    def _watch_sdk_providers(self) -> None:
        get_tracer = TracerProvider.get_tracer

        @wraps(get_tracer)
        def get_guarded_tracer(
            provider: Any, instrumenting_module_name: str, *more: Any, **options: Any
        ) -> Any:
            if hasattr(provider, _GUARDED) or self._try_to_guard(provider):
                setattr(provider, _GUARDED, True)
                is_new = provider not in (self._own, providers.innermost(self._chosen))
                if is_new and self._traces_calls(instrumenting_module_name or ""):
                    self._chosen = provider
            return get_tracer(provider, instrumenting_module_name, *more, **options)

        TracerProvider.get_tracer = get_guarded_tracer  # type: ignore[method-assign,assignment]

    def _watch_the_global_provider(self) -> None:
        set_provider = trace._set_tracer_provider

        def follow() -> None:
            provider = trace._TRACER_PROVIDER
            if hasattr(provider, "add_span_processor") and self._try_to_guard(provider):
                self._chosen = provider

        def set_and_follow(tracer_provider: Any, log: bool) -> None:
            with self._lock:
                if self._caught is not None:
                    return self._caught.append(tracer_provider)
            set_provider(tracer_provider, log)
            follow()

        trace._set_tracer_provider = set_and_follow
        follow()

    def _fill_in_for_the_global_provider(self) -> None:
        """A proxy's tracer does nothing until a global provider is set. Till then, it uses the fallback."""
        get_tracer = trace.ProxyTracerProvider.get_tracer

        @wraps(get_tracer)
        def get_recording_tracer(proxy: Any, *scope: Any, **options: Any) -> trace.Tracer:
            tracer = get_tracer(proxy, *scope, **options)
            if isinstance(tracer, trace.ProxyTracer) and tracer._instrumenting_module_name == _ADDS_A_HEADER:
                tracer._noop_tracer = _LabellingTracer(self._began_the_trace)
            elif isinstance(tracer, trace.ProxyTracer):
                tracer._noop_tracer = _LateTracer(self._fallback, scope, options)  # type: ignore[assignment]
            return tracer

        trace.ProxyTracerProvider.get_tracer = get_recording_tracer  # type: ignore[method-assign,assignment]

    def _began_the_trace(self, span: trace.Span) -> bool:
        """Whether the span is the fallback's, in a trace that the application would not have without us."""
        inner = spans.unwrap_span(span)
        is_ours = inner is not None and spans.pipeline_of(inner) is providers.pipeline(self._own)
        return is_ours and inner is not None and not spans.has_remote_root(inner)

    def _try_to_guard(self, provider: Any, **arguments: Any) -> bool:
        try:
            self._install(provider, **arguments)
        except Exception as error:
            warn_once(f"Text cannot be removed from the spans of a provider ({type(error).__name__})")
            return False
        return True


class _LabellingTracer(trace.NoOpTracer):
    """For the client that would send a header. Its span must not hide the conversation and the agent."""

    def __init__(self, began_the_trace: Callable[[trace.Span], bool]) -> None:
        self._began_the_trace = began_the_trace

    def start_span(self, name: str, context: Context | None = None, *more: Any, **options: Any) -> trace.Span:
        parent = trace.get_current_span(context)
        ids = super().start_span(name, context, *more, **options).get_span_context()
        span = _ClientSpan(ids, parent, options.get("attributes"))
        if not span.is_recording() and self._began_the_trace(parent):
            return trace.INVALID_SPAN  # the client then sends no header, and leaves the current span as it is
        return span


class _ClientSpan(LabelledSpan):
    def is_recording(self) -> bool:
        """The client throws away a span that does not record, and with it a conversation id of its own."""
        return bool(self._attributes)


class _LateTracer(trace.Tracer):
    """Finds its provider as each span starts."""

    def __init__(self, provider: Callable[[], Any], scope: tuple[Any, ...], options: dict[str, Any]) -> None:
        self._provider, self._scope, self._options = provider, scope, options
        self._last: tuple[Any, trace.Tracer] | None = None

    @property
    def _tracer(self) -> trace.Tracer:
        provider, last = self._provider(), self._last
        if last is None or last[0] is not provider:
            last = self._last = provider, provider.get_tracer(*self._scope, **self._options)
        return last[1]

    def start_span(self, *arguments: Any, **options: Any) -> trace.Span:
        return self._tracer.start_span(*arguments, **options)

    def start_as_current_span(self, *arguments: Any, **options: Any) -> AbstractContextManager[trace.Span]:  # type: ignore[override]
        return self._tracer.start_as_current_span(*arguments, **options)
