"""The SDK's hook between a span's last change and its export."""

from typing import Any

from opentelemetry.sdk.trace import ReadableSpan, SpanProcessor


def has_ending_hook() -> bool:
    return hasattr(SpanProcessor, "_on_ending")


class EndingProcessor(SpanProcessor):
    """A processor that sees each span after its last change, and before any exporter does."""

    _is_hooked = False

    def _ending(self, span: Any) -> None:
        raise NotImplementedError

    def _on_ending(self, span: Any) -> None:
        self._is_hooked = True
        self._ending(span)

    def on_end(self, span: ReadableSpan) -> None:
        # Some wrappers do not pass the hook on. This still reaches the exporters that come after us.
        if not self._is_hooked:
            self._ending(span)

    def force_flush(self, timeout_millis: int = 30000) -> bool:
        """In 1.40 the inherited one gives None, at which the provider flushes no exporter after us."""
        return True
