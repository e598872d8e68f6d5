"""Count and add up what can be told from each call alone.

All of it is done in one pass, because a pass over very many calls mostly waits for memory.
"""

from collections import Counter
from dataclasses import dataclass, field

from ...calls.prices.costs import PRICED
from ...history.lineage import UNKNOWN
from ..model.calls import ReportedCall
from ..pricing import unpriced_model
from .gaps import reason_of


@dataclass(slots=True)
class CallCounts:
    """A sum is `None` if no call has that figure."""

    input_tokens: int | None = None
    output_tokens: int | None = None
    cached_tokens: int | None = None
    input_usd: float | None = None
    priced_tokens: int = 0
    """The input tokens that `input_usd` pays for."""
    unpriced: int = 0
    """The number of calls whose input tokens are known, but whose cost is not."""
    conversation_tokens: int | None = None
    """The input tokens without those of embeddings and the like. `conversation_usd` is their cost."""
    conversation_usd: float | None = None
    reported_calls: int = 0
    """The number of calls whose cache reads are known. The next two fields are their tokens."""
    reported_input: int = 0
    reported_reads: int = 0
    capture: Counter[str] = field(default_factory=Counter)
    gaps: Counter[str | None] = field(default_factory=Counter)
    unpriced_models: Counter[str] = field(default_factory=Counter)
    assumed_prices: set[str] = field(default_factory=set)

    def add(self, call: ReportedCall, times: int = 1) -> None:
        """The call may be the sum of `times` calls that are alike."""
        self.capture[call.outcome.capture] += times
        if call.input_tokens is not None:
            self.input_tokens = (self.input_tokens or 0) + call.input_tokens
            if call.cost_usd is None:
                self.unpriced += times
            else:
                self.input_usd = (self.input_usd or 0) + call.cost_usd
                self.priced_tokens += call.input_tokens
        if call.output_tokens is not None:
            self.output_tokens = (self.output_tokens or 0) + call.output_tokens
        if call.cached_tokens is not None:
            self.cached_tokens = (self.cached_tokens or 0) + call.cached_tokens
        if not call.is_usage_only:
            self._add_turn(call, times)
        if call.has_assumed_price:
            self.assumed_prices.add(call.endpoint.server or UNKNOWN)
        if call.cost_status != PRICED or call.gap:
            self.gaps[reason_of(call)] += times
            if model := unpriced_model(call):
                self.unpriced_models[model] += times

    def _add_turn(self, call: ReportedCall, times: int) -> None:
        if call.input_tokens is not None:
            self.conversation_tokens = (self.conversation_tokens or 0) + call.input_tokens
        if call.cost_usd is not None:
            self.conversation_usd = (self.conversation_usd or 0) + call.cost_usd
        if call.shows_reads:
            self.reported_calls += times
            self.reported_input += call.input_tokens or 0
            self.reported_reads += call.cached_tokens or 0

    @property
    def cached_share(self) -> float | None:
        return self.reported_reads / self.reported_input if self.reported_input else None
