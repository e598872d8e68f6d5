"""Price a recorded call with other counts of tokens, or on another model."""

from copy import copy

from ...calls.prices import OwnPrices, Prices
from ...calls.prices.costs import UNKNOWN, input_cost
from ...history.cache.verdict import COLD
from ..model.calls import CacheUse, Endpoint, ReportedCall
from ..pricing import billed_tokens, rates_at, set_price

InputCounts = tuple[int, int, int, int]
"""All input tokens, those read, those written, and those of the written that have the longer lifetime."""

_ANY_SELLER = Endpoint(None, None, None, None, None)
_BAND = 4096


class Repricer:
    def __init__(self, own: OwnPrices) -> None:
        self._prices = Prices(own)
        # Rates and a band of sizes -> whether they hold in all of it. Some models cost more on a long input.
        self._bands: dict[tuple[int, int], bool] = {}

    def saving(self, call: ReportedCall, counts: InputCounts) -> float | None:
        """Return how much less the call would have cost with these counts, by the price list."""
        if call.cost_usd is None or call.rates is None:
            return None
        if call.details is None and self._keeps_rates(call, counts[0]):
            now = input_cost(call.rates, *counts)
            return None if now is None else call.cost_usd - now
        changed = self.changed(call, counts, None)
        return None if changed.cost_usd is None else call.list_cost_usd - changed.list_cost_usd

    def changed(self, call: ReportedCall, counts: InputCounts | None, model: str | None) -> ReportedCall:
        """Return a priced copy of the call, or the call itself if nothing is different."""
        read, long, short, _ = billed_tokens(call)
        if counts == (call.input_tokens, read, long + short, long):
            counts = None
        if counts is None and model is None:
            return call
        new = copy(call)
        new.billed_usd = None
        if counts:
            new.input_tokens, new.cached_tokens, new.written_tokens, long = counts
            is_unknown = call.span_omits_reads and call.cost_usd is None and model is None
            new.cache = CacheUse(call.cache.status if is_unknown else COLD, long_write_tokens=long)
        if model is not None:
            new.setup = call.setup._replace(model=model)
            new.endpoint = _ANY_SELLER._replace(tier=call.endpoint.tier)
            if rates_at(new, 0, self._prices) is None:  # the new model lacks that tier
                new.endpoint = _ANY_SELLER
        new.rates = None
        new.cost_usd = None
        new.charges = None
        new.cost_status = UNKNOWN
        set_price(new, self._prices)
        if call.billed_usd is not None and model is None and call.list_cost_usd:
            new.billed_usd = new.list_cost_usd * stated_share(call)
        return new

    def _keeps_rates(self, call: ReportedCall, tokens: int) -> bool:
        if tokens == call.input_tokens:
            return True
        band = tokens // _BAND
        key = id(call.rates), band  # the calls keep their rates alive, so no other object gets this id
        if key not in self._bands:
            ends = (band * _BAND, (band + 1) * _BAND)
            self._bands[key] = all(rates_at(call, end, self._prices) == call.rates for end in ends)
        return self._bands[key]


def stated_share(call: ReportedCall) -> float:
    """Return what the reply said that the call cost, as a multiple of its list price."""
    listed = call.list_cost_usd
    return call.billed_usd / listed if call.billed_usd is not None and listed else 1
