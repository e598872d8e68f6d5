"""What one call cost. `Prices.cost` is the only function that says so.

It finds the model's *tariff*: a row of the user's own prices, which `price_file.py` parses, or else an entry
of `list_prices.py`. `models.py` says under which names to look. `costs.py` turns a tariff and a usage into
dollars.
"""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import lru_cache
from importlib.util import find_spec

from ..items.caching import Iteration
from .costs import Charges, Cost, Tariff, Usage, add_up, charge, rest_of
from .list_prices import is_listed, list_tariffs
from .models import ServedModel

OwnPrices = Sequence[tuple[str, Tariff]]
"""Pairs of a lower-case glob for model names, and its tariff. The first glob that matches counts."""

# Prices change by date, and some by the time of day, so they are looked up once for each half hour.
_PERIOD_SECONDS = 1800
_MEMO_SIZE = 4096


class Prices:
    """The user's own prices, and behind them the list prices, if `genai-prices` is installed.

    Threads may share one. The first call that needs the list imports it, which is slow.
    """

    def __init__(self, own: OwnPrices = ()) -> None:
        self._own = own
        self._has_list = find_spec("genai_prices") is not None
        self._tariffs = lru_cache(_MEMO_SIZE)(self._look_up)

    def cost(self, model: ServedModel, usage: Usage, second: int) -> Cost:
        """Price a call that was made at a time in seconds since 1970."""
        period = second // _PERIOD_SECONDS
        if usage.iterations:
            tariff, charges = self._charge_iterations(model, usage, period)
        else:
            tariff = self._tariff(model, usage, period)
            charges = charge(tariff, usage)
        return Cost(charges.status(usage), tariff, charges, usage.stated_usd)

    def own_row(self, model: ServedModel) -> tuple[str, Tariff] | None:
        for name in model.row_names:
            for row in self._own:
                if fnmatchcase(name, row[0]):
                    return None if self._is_another_models(name, model) else row
        return None

    def _is_another_models(self, name: str, model: ServedModel) -> bool:
        """Whether this is the request's model, and a different one answered. An alias is no model."""
        if name in model.list_names or not self._has_list:
            return False
        return is_listed(model) and is_listed(model._replace(answered=""))

    def _charge_iterations(self, model: ServedModel, usage: Usage, period: int) -> tuple[Tariff, Charges]:
        """Price each iteration by its own model and size. Also return the tariff of the call's own model."""
        rest = rest_of(usage)
        if rest is None:  # the counts disagree, so we cannot tell which model used which tokens
            tariff = self._tariff(model, usage, period)
            return tariff, charge(tariff, usage)._replace(is_whole=False)
        own = [each for each in usage.iterations if model.of_iteration(each.model) == model]
        first = _usage_of(own[0]) if own and not rest.input_tokens else rest
        tariff = self._tariff(model, first._replace(units=usage.units), period)
        priced = [(tariff, rest)]
        for iteration in usage.iterations:
            part = _usage_of(iteration)
            priced.append((self._tariff(model.of_iteration(iteration.model), part, period), part))
        return tariff, add_up(priced)

    def _tariff(self, model: ServedModel, usage: Usage, period: int) -> Tariff:
        tokens = usage.input_tokens or 0
        tariffs = self._tariffs(model, period, bool(usage.units))
        for threshold, tariff in tariffs:
            if tokens > threshold:
                return tariff
        return Tariff(unpriced=model.name)

    def _look_up(self, model: ServedModel, period: int, needs_units: bool) -> list[tuple[int, Tariff]]:
        row = self.own_row(model)
        if row and not needs_units:
            return [(-1, row[1])]
        listed = list_tariffs(model, period * _PERIOD_SECONDS) if self._has_list else []
        if row is None:
            return listed
        # A row keeps the list's prices for the media and the searches that it leaves out.
        units = dict(listed[-1][1].units) if listed else {}
        units.pop("requests", None)  # a call without units would not pay it
        if "web_searches" in row[1].units:
            units.pop("grounded_prompts", None)
        return [(-1, row[1]._replace(units=units | dict(row[1].units)))]


def _usage_of(iteration: Iteration) -> Usage:
    return Usage(*iteration[1:])
