"""What the replay knows of a call's *opening*: the tools and instructions that conversations share."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from ...history.lineage import REPEATED
from ..model.calls import MICROSECONDS, ReportedCall


class OpeningSize(NamedTuple):
    """Our estimate, which the calls of a conversation share while they only append."""

    tokens: int = 0
    tool_tokens: float = 0
    tool_chars: int = 0


NOT_SIZED = OpeningSize()


class Openings:
    """Each table is made when it is first needed. `calls` are in time order."""

    def __init__(self, calls: Sequence[ReportedCall], sizes: Mapping[ReportedCall, OpeningSize]) -> None:
        self._calls = calls
        self.sizes = sizes

    def tokens(self, call: ReportedCall) -> int:
        return self.sizes.get(call, NOT_SIZED).tokens

    def shared(self, call: ReportedCall) -> int:
        """Return the most that a conversation's first call with this opening read of what others wrote."""
        return self._shared.get(call.opening, 0)

    def age(self, call: ReportedCall) -> float | None:
        """Return the seconds since the last call with this opening began, or `None` for the first."""
        before = self._previous.get(call)
        return None if before is None else (call.start - before.start) / MICROSECONDS

    def lives_long(self, call: ReportedCall) -> bool:
        """Whether some call with this opening paid for the longer lifetime."""
        return call.opening in self._long_lived

    @cached_property
    def _shared(self) -> dict[object, int]:
        shared: dict[object, int] = {}
        for call in self._calls:
            if call.history is None and call.cached_tokens and is_first(call):
                shared[call.opening] = max(call.cached_tokens, shared.get(call.opening, 0))
        return shared

    @cached_property
    def _previous(self) -> dict[ReportedCall, ReportedCall]:
        latest: dict[object, ReportedCall] = {}
        previous = {}
        for call in self._calls:
            if call.input_tokens:
                opening = call.opening
                if opening in latest:
                    previous[call] = latest[opening]
                latest[opening] = call
        return previous

    @cached_property
    def _long_lived(self) -> set[object]:
        return {call.opening for call in self._calls if call.cache.long_write_tokens}


def is_first(call: ReportedCall) -> bool:
    return call.history is None and call.parent_id is None and call.lineage.status != REPEATED
