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
        self._key: bytes | None = None
        self._format: dict[str, Any] = {attributes.FINGERPRINT_VERSION: FINGERPRINT_VERSION}
        self._configure(key=settings.key(key))

    def _configure(self, *, key: Key = None) -> None:
        if (given := settings.key_bytes(key)) is not None:
            self._key, self._format = given, {**self._format, attributes.FINGERPRINT_KEY_ID: key_id(given)}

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
