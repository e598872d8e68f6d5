from typing import Any

from ..calls.call import Call
from ..history.ring import keep
from ..history.ring.store import Entry
from ..settings import debug_exchanges_enabled
from .base import CaptureProcessor
from .state import SpanState


class ExchangeRingProcessor(CaptureProcessor):
    """Keeps each model call's text in the exchange ring, only while ``OTEL_CAPTURE_DEBUG_EXCHANGES`` is on.

    A span's run is its ``gen_ai.conversation.id``, else its trace id in hex.
    """

    def _annotate(self, span: Any, state: SpanState, call: Call) -> None:
        transcript, call.transcript = call.transcript, None
        if transcript is not None and debug_exchanges_enabled():
            keep(
                Entry(
                    state.conversation_id or f"{span.context.trace_id:032x}",
                    call.model or None,
                    call.input_tokens,
                    transcript,
                    f"{span.context.span_id:016x}",
                    (span.start_time, span.end_time),
                    state.rewrite,
                )
            )
