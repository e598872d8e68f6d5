from collections.abc import Callable, Iterable
from typing import Any

from opentelemetry.context import Context

from .. import attributes, settings
from ..call import ERROR, Call
from ..redaction.scrub import Scrubber
from ..sdk import probe, removal, spans
from .base import CaptureProcessor
from .state import ORDINARY, SpanState, classify


class CountsOnlyProcessor(CaptureProcessor):
    """Puts ``otel_capture.count.*`` on each model call, and removes the text from every GenAI span.

    ``keep`` (``OTEL_CAPTURE_KEEP``) has globs of more attribute keys to keep. ``every_span``
    (``OTEL_CAPTURE_EVERY_SPAN``) treats the application's own spans alike. Span names always stay.
    """

    def __init__(self, *, keep: str | Iterable[str] | None = None, every_span: bool | None = None) -> None:
        if not probe.can_remove_text():
            raise RuntimeError(
                "otel-capture cannot remove text from the spans of this opentelemetry-sdk. "
                "It needs release 1.40 or later; on a newer one than it knows, upgrade otel-capture."
            )
        self._scrubber = Scrubber(settings.keep(keep))
        self._filters_every_span = settings.every_span(every_span)
        self._on_genai_start: Callable[[], None] = lambda: None

    def _filter_copy(self, span: Any) -> None:
        """Remove the text from a copy of a span that has not ended, which is no call yet."""
        if self._filters_every_span or classify(span) is not ORDINARY:
            self._filter(span, SpanState())

    def _starting(self, span: Any, parent_context: Context | None) -> None:
        super()._starting(span, parent_context)
        try:
            self._on_genai_start()
        except Exception as error:
            self._warn(error)

    def _annotate(self, span: Any, state: SpanState, call: Call) -> None:
        request = call.request
        if request is None or not request.supported:
            return
        tool_calls = request.turn.tool_calls if request.turn else 0
        fields = {
            attributes.COUNT_INPUT_ITEMS: request.count,
            attributes.COUNT_MODEL_TURNS: request.turn.count if request.turn else 0,
            attributes.COUNT_TOOL_CALLS: tool_calls,
            attributes.COUNT_TOOL_RESULTS: request.tool_results,
            attributes.COUNT_MEDIA: request.media,
            attributes.COUNT_INPUT_CHARS: request.chars,
            attributes.COUNT_INSTRUCTION_CHARS: request.instructions.chars,
            attributes.COUNT_TOOL_RESULT_CHARS: request.tool_result_chars,
            attributes.COUNT_REASONING_CHARS: request.reasoning_chars,
        }
        if call.render is not None and call.tools_recorded:
            fields[attributes.COUNT_TOOL_DEFINITIONS] = call.render.tool_count
        if call.replies and (turn := call.replies[0].turn):
            fields[attributes.COUNT_OUTPUT_CHARS] = call.replies[0].chars - request.chars
            fields[attributes.COUNT_OUTPUT_TOOL_CALLS] = turn.tool_calls - tool_calls
            fields[attributes.COUNT_TOOL_CALL_STREAK] = turn.streak
        spans.add_attributes(span, fields)

    def _filter(self, span: Any, state: SpanState) -> None:
        try:
            state.removed_fields += removal.remove_text(span, self._scrubber)
            spans.add_attributes(span, {attributes.COUNT_REMOVED_FIELDS: state.removed_fields})
        except Exception as error:
            settings.warn_once(f"A span could not be filtered ({type(error).__name__}); it was emptied")
            state.call = None
            removal.empty(span)
            spans.add_attributes(span, {attributes.STATUS: ERROR})
