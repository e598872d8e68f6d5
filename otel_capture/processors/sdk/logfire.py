"""Three ways in which text would get past our processors on Logfire's provider.

It exports a pending copy of each span as it starts, before any processor of ours has seen it. And each
``logfire.configure()`` puts new SDK providers, without our processors, behind the same proxies. If another
provider became the global one first, Logfire still sends its spans through its own.
"""

import sys
from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import Any

import wrapt
from opentelemetry.sdk.trace import ReadableSpan, SpanProcessor

from ...settings import warn_once
from . import providers

Filter = Callable[[Any], None]


class _WithoutText(SpanProcessor):
    """Stands between Logfire's maker of pending spans and its exporters."""

    def __init__(self, remove_text: Filter, exporting: SpanProcessor) -> None:
        self._remove_text, self._exporting = remove_text, exporting

    def on_end(self, span: ReadableSpan) -> None:
        self._remove_text(span)
        self._exporting.on_end(span)


def guard_logfire(proxy: Any, add_ours: Callable[[Any], object], remove_text: Filter) -> None:
    if not type(proxy).__module__.startswith("logfire.") or "set_provider" in vars(proxy):
        return
    maker = getattr(sys.modules.get("logfire._internal.tracer"), "PendingSpanProcessor", None)
    set_provider = getattr(proxy, "set_provider", None)
    if maker is None or set_provider is None:
        raise RuntimeError("otel-capture cannot remove text from the spans of this release of Logfire")

    def guard_pending_spans() -> None:
        for processor in providers.nested_span_processors(proxy):
            if isinstance(processor, maker) and not isinstance(processor.processor, _WithoutText):
                processor.processor = _WithoutText(remove_text, processor.processor)

    def set_guarded_provider(provider: Any) -> None:
        add_ours(provider)
        add = provider.add_span_processor

        def add_and_guard(processor: SpanProcessor) -> None:  # Logfire adds its own only later
            add(processor)
            guard_pending_spans()

        provider.add_span_processor = add_and_guard
        set_provider(provider)

    guard_pending_spans()
    proxy.set_provider = set_guarded_provider


def watch_logfire(add_ours: Callable[[Any], object], remove_text: Filter) -> None:
    """Guard Logfire's provider although it is not the global one, now or when Logfire is imported."""
    wrapt.register_post_import_hook(
        partial(_guard_its_own, add_ours, remove_text), "logfire._internal.config"
    )


def _guard_its_own(add_ours: Callable[[Any], object], remove_text: Filter, config: ModuleType) -> None:
    try:
        proxy = config.GLOBAL_CONFIG.get_tracer_provider()
        add_ours(proxy)  # before `logfire.configure()`, the proxy ignores this
        guard_logfire(proxy, add_ours, remove_text)
    except Exception as error:
        warn_once(f"Text is not removed from the spans of this release of Logfire ({type(error).__name__})")


def watch_logfire_logs(proxy: Any, guard: Callable[[Any], None]) -> None:
    """Have ``guard`` see each logger provider that ``logfire.configure()`` puts behind this one."""
    if type(proxy).__module__.startswith("logfire.") and "set_provider" not in vars(proxy):
        set_provider = proxy.set_provider

        def set_guarded_provider(provider: Any) -> None:
            guard(provider)
            set_provider(provider)

        proxy.set_provider = set_guarded_provider
