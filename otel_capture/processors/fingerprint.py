from typing import Any

from .. import attributes, settings
from ..call import Call
from ..digests.layout import FINGERPRINT_VERSION, key_id, publish
from ..sdk import spans
from ..settings import Key
from .base import CaptureProcessor
from .state import SpanState


class FingerprintProcessor(CaptureProcessor):
    """Puts ``otel_capture.fingerprint.*`` on each model call.

    Without ``key`` or ``OTEL_CAPTURE_KEY``, a digest of short text can be confirmed by guessing the text.
    """

    def __init__(self, *, key: Key = None) -> None:
        self._key = settings.key(key)
        self._format: dict[str, Any] = {attributes.FINGERPRINT_VERSION: FINGERPRINT_VERSION}
        if self._key is not None:
            self._format[attributes.FINGERPRINT_KEY_ID] = key_id(self._key)

    def _annotate(self, span: Any, state: SpanState, call: Call) -> None:
        request, key = call.request, self._key
        if request is None:
            return
        fields = {**self._format, attributes.FINGERPRINT_CONVERSATION: publish(request.conversation, key)}
        if turn := request.turn:
            fields[attributes.FINGERPRINT_ASSISTANT] = publish(turn.assistant, key)
            fields[attributes.FINGERPRINT_HISTORY] = publish(turn.history, key)
        if call.replies and (turn := call.replies[0].turn):
            fields[attributes.FINGERPRINT_NEXT_HISTORY] = publish(turn.history, key)
            if not turn.item.lacks_call_ids:
                fields[attributes.FINGERPRINT_NEXT_ASSISTANT] = publish(turn.assistant, key)
        spans.add_attributes(span, fields)
