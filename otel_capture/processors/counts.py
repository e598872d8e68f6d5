from typing import Any

from .. import attributes, settings
from ..calls.call import Call
from ..calls.digests.chain import Prefix, Turn
from ..calls.digests.contents import put_back, take_contents
from ..calls.digests.held_turns import HeldTurns
from ..calls.digests.render import Render
from ..privacy.scrub import Scrubber, matcher
from ..settings import Globs
from . import tool_lists
from .base import CaptureProcessor
from .filtering import SpanFilter
from .sdk import probe, spans
from .state import SpanState


class CountsOnlyProcessor(CaptureProcessor):
    """Puts counts and the names of used tools on each model call, and removes the text from every GenAI span.

    ``keep`` (``OTEL_CAPTURE_KEEP``) has globs of more attribute keys to keep. ``every_span``
    (``OTEL_CAPTURE_EVERY_SPAN``) treats all other spans alike, but for those whose instrumentation scope
    fits a glob of ``spare`` (``OTEL_CAPTURE_SPARE``).
    """

    def __init__(self, *, keep: Globs = None, every_span: bool | None = None, spare: Globs = None) -> None:
        if not probe.can_remove_text():
            raise probe.refusal("spans")
        self._filter: SpanFilter = SpanFilter()
        self._held = HeldTurns()
        self._configure(
            keep=settings.keep(keep), every_span=settings.every_span(every_span), spare=settings.spare(spare)
        )

    def _configure(self, *, keep: Globs = None, every_span: bool | None = None, spare: Globs = None) -> None:
        if keep is not None:
            self._filter.scrubber = Scrubber(settings.keep(keep))
        if spare is not None:
            self._filter.spares = matcher(settings.spare(spare))
        if every_span is not None:
            self._filter.every_span = every_span
        self._filter.ordinary.seen.clear()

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
            **_contents(request, call.render),
        }
        if call.render is not None and call.tools_recorded:
            fields[attributes.COUNT_TOOL_DEFINITIONS] = call.render.tool_count
            fields[attributes.COUNT_TOOL_DEFINITION_CHARS] = call.render.tool_chars
        if call.replies and (turn := call.replies[0].turn):
            fields[attributes.COUNT_OUTPUT_CHARS] = call.replies[0].chars - request.chars
            fields[attributes.COUNT_OUTPUT_TOOL_CALLS] = turn.tool_calls - tool_calls
            if call.render and (called := tool_lists.called(turn.item, call.render)):
                fields[attributes.TOOLS_CALLED] = called
            turn = self._in_whole_history(call, turn)
            fields[attributes.COUNT_TOOL_CALL_STREAK] = turn.streak
            fields[attributes.COUNT_TOOL_CYCLE_TURNS] = turn.cycle
        spans.add_attributes(span, fields)

    def _in_whole_history(self, call: Call, reply: Turn) -> Turn:
        """Return the reply as it follows any turns that the server holds, and remember it for the next."""
        if reply.count == 1 and (history_id := call.previous_response_id or call.server_conversation):
            reply = self._held.after(history_id, reply)
        if call.server_conversation:
            self._held.keep(call.server_conversation, reply)
        if call.response_id and reply.calls:
            self._held.keep(call.response_id, reply)
        return reply


def _contents(request: Prefix, render: Render | None) -> dict[str, Any]:
    contents = take_contents(request)
    fields = tool_lists.results(contents, render) if render else {}
    fields[attributes.COUNT_MODEL_CHARS] = contents.model_chars
    fields[attributes.COUNT_LARGEST_ITEM_CHARS] = contents.largest_chars(request.instructions.items)
    fields[attributes.COUNT_REPEATED_CHARS] = contents.repeated_chars(request.instructions.items)
    if contents.sealed_turns:
        fields[attributes.COUNT_SEALED_TURNS] = contents.sealed_turns
    put_back(request, contents)
    return fields
