from collections.abc import Sequence
from typing import Any

from ..calls.call import Call
from .base import CaptureProcessor
from .state import SpanState


class ProcessorGroup(CaptureProcessor):
    """Several of our processors as one: the SDK calls each of its processors three times for every span."""

    def __init__(self, members: Sequence[CaptureProcessor]) -> None:
        self._members = tuple(members)
        self._filter = next((member._filter for member in members if member._filter), None)

    def _annotate(self, span: Any, state: SpanState, call: Call) -> None:
        for member in self._members:
            try:
                member._annotate(span, state, call)
            except Exception as error:
                member._fail(span, error)
