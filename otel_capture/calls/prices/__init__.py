"""The prices of models, and what one call cost.

`Prices` below finds a call's rates: in the user's own prices, which `price_file.py` parses, or else in
`list_prices.py`. `costs.py` turns rates and tokens into dollars.
"""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import cache
from importlib.util import find_spec

from .costs import Rates
from .list_prices import ServedModel, list_rates

OwnPrices = Sequence[tuple[str, Rates]]
"""Pairs of a lower-case glob for model names, and its rates. The first glob that matches counts."""

# Prices change by date, and some by the time of day, so they are looked up once for each half hour.
_PERIOD_SECONDS = 1800


class Prices:
    """The user's own prices, and behind them the list prices, if `genai-prices` is installed."""

    def __init__(self, own: OwnPrices = ()) -> None:
        self._own = own
        self._has_list = find_spec("genai_prices") is not None
        self._rates_by_size = cache(self._look_up)

    def rates(self, model: ServedModel, input_tokens: int, second: int) -> Rates | None:
        """Return the rates of a call of this size, made at a time in seconds since 1970."""
        for threshold, rates in self._rates_by_size(model, second // _PERIOD_SECONDS):
            if input_tokens > threshold:
                return rates
        return None

    def own_row(self, model: ServedModel) -> tuple[str, Rates] | None:
        return next((row for name in model.names for row in self._own if fnmatchcase(name, row[0])), None)

    def _look_up(self, model: ServedModel, period: int) -> list[tuple[int, Rates | None]]:
        row = self.own_row(model)
        if row:
            return [(-1, row[1])]
        return list_rates(model, period * _PERIOD_SECONDS) if self._has_list else []
