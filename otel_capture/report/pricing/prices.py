"""Find each call's rates: in the user's own prices, or else in the list prices."""

from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from functools import cache
from importlib.util import find_spec

from ...calls.items.printable import printable
from ...history.cache.providers import model_names
from ..model.calls import MICROSECONDS, Endpoint, Rates, ReportedCall
from .costs import input_cost
from .list_prices import list_prices

MILLION = 1_000_000
OwnPrices = Sequence[tuple[str, Rates]]
"""Pairs of a lower-case glob for model names, and its rates. The first glob that matches counts."""

# Prices change by date, and some by the time of day, so they are looked up once for each half hour.
_PERIOD_SECONDS = 1800


def with_prices(calls: Iterable[ReportedCall], own: OwnPrices) -> Iterator[ReportedCall]:
    """Set each call's `rates` and `cost_usd`, and yield it.

    A cost needs only the call's own span, so this runs while the workers parse the next spans.
    """
    has_list = find_spec("genai_prices") is not None

    @cache
    def steps(model: str | None, endpoint: Endpoint, period: int) -> list[tuple[int, Rates | None]]:
        """Return pairs of a threshold and the rates for an input of more tokens, highest threshold first."""
        names = _names(model, endpoint)
        row = _own_row(names, own)
        rates = row[1] if row else None
        if rates or not has_list:
            return [(-1, rates)]
        listed = list_prices(names, endpoint, period * _PERIOD_SECONDS)
        return [(above, rates_of(*prices)) for above, prices in listed]

    for call in calls:
        if call.input_tokens is not None:
            period = call.start // (_PERIOD_SECONDS * MICROSECONDS)
            for above, rates in steps(call.setup.model, call.endpoint, period):
                if call.input_tokens > above:
                    call.rates = rates
                    call.cost_usd = input_cost(call)
                    break
        yield call


def unused_rows(calls: Iterable[ReportedCall], own: OwnPrices) -> list[str]:
    """Return the globs that give no call its price: they match no model, or an earlier row always wins."""
    if not own:
        return []
    models = {(call.setup.model, call.endpoint) for call in calls}
    used = [_own_row(_names(model, endpoint), own) for model, endpoint in models]
    return [printable(row[0]) for row in own if row not in used]


def _names(model: str | None, endpoint: Endpoint) -> list[str]:
    return model_names(model or "", endpoint.model or "", endpoint.provider or "", endpoint.server or "")


def _own_row(names: Sequence[str], own: OwnPrices) -> tuple[str, Rates] | None:
    return next((row for name in names for row in own if fnmatchcase(name, row[0])), None)


def rates_of(*prices: float | None) -> Rates | None:
    """Make rates from dollars for a million tokens, in the order of the fields of `Rates`.

    A write without a price costs the same as plain input.
    """
    plain, read, write, long_write, output = (None if price is None else price / MILLION for price in prices)
    if plain is None:
        return None
    return Rates(plain, read, plain if write is None else write, long_write, output)
