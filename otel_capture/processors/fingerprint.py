from typing import Any

from .. import attributes
from ..calls.call import Call
from ..calls.digests.layout import FINGERPRINT_VERSION, key_id, publish
from ..settings import SpanKey
from .base import CaptureProcessor
from .keys import key_for_spans
from .sdk import spans
from .state import SpanState


class FingerprintProcessor(CaptureProcessor):
    """Puts ``otel_capture.fingerprint.*`` on each model call.

    The digests are keyed by ``key``, else by ``OTEL_CAPTURE_KEY``, else by a random key in the user's state
    folder. With ``key=False`` they are not, and anyone who guesses a short text can confirm the guess.
    """

    def __init__(self, *, key: SpanKey = None) -> None:
        self._use(key_for_spans(key))

    def _configure(self, *, key: SpanKey = None) -> None:
        if key is not None:
            self._use(key_for_spans(key))

    def _use(self, key: bytes | None) -> None:
        self._key = key
        self._format: dict[str, Any] = {attributes.FINGERPRINT_VERSION: FINGERPRINT_VERSION}
        if key is not None:
            self._format[attributes.FINGERPRINT_KEY_ID] = key_id(key)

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
