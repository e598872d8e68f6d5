from collections.abc import Callable, Iterable
from functools import cache
from typing import Any

from opentelemetry.context import Context
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import Event, SpanLimits, TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.sdk.trace.sampling import ALWAYS_ON
from opentelemetry.trace import Link, Status, StatusCode

from .. import attributes, sdk, settings
from ..call import ERROR, Call
from ..scrub import Scrubber, is_name
from .base import CaptureProcessor
from .state import SpanState, classify


class CountsOnlyProcessor(CaptureProcessor):
    """Puts ``otel_capture.count.*`` on each model call, and removes the text from every GenAI span.

    ``keep`` (``OTEL_CAPTURE_KEEP``) has globs of more attribute keys to keep. ``every_span``
    (``OTEL_CAPTURE_EVERY_SPAN``) treats the application's own spans alike. Span names always stay.
    """

    def __init__(self, *, keep: str | Iterable[str] | None = None, every_span: bool | None = None) -> None:
        if not _can_remove_text():
            raise RuntimeError(
                "otel-capture cannot remove text from the spans of this opentelemetry-sdk. "
                "It needs release 1.40 or later; on a newer one than it knows, upgrade otel-capture."
            )
        self._scrubber = Scrubber(settings.keep(keep))
        if settings.every_span(every_span):
            self._passed_state = None
        self._on_genai_start: Callable[[], None] = lambda: None

    def _filter_copy(self, span: Any) -> None:
        """Remove the text from a copy of a span that has not ended, which is no call yet."""
        if classify(span) is not self._passed_state:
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
        sdk.add_attributes(span, fields)

    def _filter(self, span: Any, state: SpanState) -> None:
        try:
            remove_text(span, state, self._scrubber)
        except Exception as error:
            settings.warn_once(f"A span could not be filtered ({type(error).__name__}); it was emptied")
            state.call = None
            sdk.replace_attributes(span, {attributes.STATUS: ERROR})
            sdk.replace_events(span, [])
            sdk.replace_links(span, [])
            sdk.replace_status(span, Status(span.status.status_code))


def remove_text(span: Any, state: SpanState, scrubber: Scrubber) -> None:
    def scrubbed(holder: Event | Link) -> Any:
        if not holder.attributes:
            return None
        kept, removed = scrubber.scrub(sdk.fields_of(holder.attributes))
        state.removed_fields += removed
        return sdk.with_fields(holder.attributes, kept)

    if events := sdk.events_of(span):
        # An event's name is free text to some libraries.
        sdk.replace_events(
            span, [Event(e.name if is_name(e.name) else "event", scrubbed(e), e.timestamp) for e in events]
        )
    links = sdk.links_of(span)
    if links and any(link.attributes for link in links):
        sdk.replace_links(span, [Link(link.context, scrubbed(link)) for link in links])
    if span.status.description:
        sdk.replace_status(span, Status(span.status.status_code))
    kept, removed = scrubber.scrub(sdk.attributes_of(span))
    state.removed_fields += removed
    kept[attributes.COUNT_REMOVED_FIELDS] = state.removed_fields
    sdk.replace_attributes(span, kept)


class _Probe(sdk.EndingProcessor):
    def _ending(self, span: Any) -> None:
        remove_text(span, SpanState(), Scrubber([]))


@cache
def _can_remove_text() -> bool:
    """Try it on a span of our own: we rely on private names, which any release may change."""
    if not sdk.has_ending_hook():
        return False
    marker, exporter = "probe text", InMemorySpanExporter()
    provider = TracerProvider(ALWAYS_ON, Resource.get_empty(), False, span_limits=SpanLimits(*[128] * 8))
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    provider.add_span_processor(_Probe())
    try:
        span = provider.get_tracer("probe").start_span("probe", attributes={"text": marker})
        span.add_event("event", {"text": marker})
        span.add_link(span.get_span_context(), {"text": marker})
        span.set_status(Status(StatusCode.ERROR, marker))
        span.end()
        return not any(marker in exported.to_json() for exported in exporter.get_finished_spans())
    except Exception:
        return False
