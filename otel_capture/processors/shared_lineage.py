"""Search for a call's parent once, and share the result between the lineage and cache processors."""

from typing import Any

from .. import settings
from ..calls.call import Call
from ..history.lineage import Lineage, Origin, Verdict
from .base import CaptureProcessor
from .state import SpanState


class PlacingProcessor(CaptureProcessor):
    """A processor that needs to know a call's parent.

    The first such processor to see a span searches its own index. The others adopt that index and its result.
    """

    def __init__(self, max_bytes: int | None = None) -> None:
        self._max_bytes = max_bytes
        self._lineage = Lineage(settings.lineage_max_bytes(max_bytes))

    def _resize(self, max_bytes: int) -> None:
        self._max_bytes = self._lineage.max_bytes = settings.lineage_max_bytes(max_bytes)

    def _configure(self, *, max_bytes: int | None = None) -> None:
        if max_bytes is not None:
            self._resize(max_bytes)

    def _forget(self) -> None:
        self._lineage.clear()

    def _verdict(self, span: Any, state: SpanState, call: Call) -> Verdict:
        if call.placement is None:
            context = span.context
            origin = Origin(
                context.trace_id, context.span_id, int(context.trace_flags), span.start_time, span.end_time
            )
            call.placement = self._lineage, self._lineage.place(call, origin, state.conversation)
        placement: tuple[Lineage, Verdict] = call.placement
        lineage, verdict = placement
        if lineage is not self._lineage:
            self._lineage = lineage
            if self._max_bytes is not None:
                self._resize(self._max_bytes)
        return verdict
