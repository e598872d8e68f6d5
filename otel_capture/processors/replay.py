from typing import Any

from .. import attributes
from ..calls.call import Call
from ..calls.digests.layout import publish
from ..settings import SpanKey
from .base import CaptureProcessor
from .keys import key_for_spans
from .sdk import spans
from .state import SpanState


class ReplaySummaryProcessor(CaptureProcessor):
    """Puts ``otel_capture.replay.*`` on each model call. Give it the key of ``FingerprintProcessor``."""

    def __init__(self, *, key: SpanKey = None) -> None:
        self._key = key_for_spans(key)

    def _configure(self, *, key: SpanKey = None) -> None:
        if key is not None:
            self._key = key_for_spans(key)

    def _annotate(self, span: Any, state: SpanState, call: Call) -> None:
        request, render, key = call.request, call.render, self._key
        if request is None or not request.supported:
            return
        fields = {
            attributes.REPLAY_ITEM_COUNT: request.count,
            attributes.REPLAY_SOURCE_DIGEST: publish(request.source, key),
            attributes.REPLAY_EMPTY_TOOL_CONTENT_DIGEST: publish(request.empty_tool_content, key),
        }
        if request.instructions.count:
            fields[attributes.REPLAY_INSTRUCTIONS_DIGEST] = publish(request.instructions.digest, key)
        if render is not None:
            fields[attributes.REPLAY_RENDER_DIGEST] = publish(render.digest, key)
            fields[attributes.REPLAY_OPTIONS_DIGEST] = publish(render.options_digest, key)
            if render.tool_count:
                fields[attributes.REPLAY_TOOLS_DIGEST] = publish(render.tools_digest, key)
        spans.add_attributes(span, fields)
