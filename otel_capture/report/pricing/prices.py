"""Find each call's rates: in the user's own prices, or else in those bundled with `genai-prices`."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime, timezone
from fnmatch import fnmatchcase
from functools import cache
from importlib.util import find_spec
from typing import Any

from ..model.calls import MICROSECONDS, Endpoint, Rates, ReportedCall
from .costs import input_cost

MILLION = 1_000_000
OwnPrices = Sequence[tuple[str, Rates]]
"""Pairs of a lower-case glob for model names, and its rates. The first glob that matches counts."""

_Tiers = list[tuple[int, Rates | None]]
"""Pairs of a threshold and the rates for an input of more tokens than that, highest threshold first."""

# Prices change by date, and some by the time of day, so they are looked up once for each half hour.
_PERIOD_SECONDS = 1800
_PRICE_KEYS = ("input_mtok", "cache_read_mtok", "cache_write_mtok", "cache_write_1h_mtok")


def with_prices(calls: Iterable[ReportedCall], own: OwnPrices) -> Iterator[ReportedCall]:
    """Set each call's `rates` and `cost_usd`, and yield it.

    A cost needs only the call's own span, so this runs while the workers parse the next spans.
    """
    listed = _bundled_list() if find_spec("genai_prices") else None

    @cache
    def tiers(model: str, endpoint: Endpoint, period: int) -> _Tiers:
        rates = next((rates for glob, rates in own if fnmatchcase(model.lower(), glob)), None)
        if rates or not listed:
            return [(-1, rates)]
        return listed(model, endpoint, period * _PERIOD_SECONDS)

    for call in calls:
        if call.setup.model and call.input_tokens is not None:
            period = call.start // (_PERIOD_SECONDS * MICROSECONDS)
            for above, rates in tiers(call.setup.model, call.endpoint, period):
                if call.input_tokens > above:
                    call.rates = rates
                    call.cost_usd = input_cost(call)
                    break
        yield call


def _bundled_list() -> Callable[[str, Endpoint, int], _Tiers]:
    """Return a function that looks up bundled prices by model, endpoint and time in seconds since 1970."""

    @cache
    def entry(model: str, provider: str | None, server: str | None) -> Any:
        """Find the model's entry by the server's address, else by the provider, else by its name.

        The address is tried first because the provider "openai" often only means an OpenAI-compatible API.
        """
        # This import is slow, so it waits until a price is needed. The library stays offline by default.
        from genai_prices import Usage, calc_price

        sellers: list[dict[str, Any]] = [
            {"provider_api_url": server and f"https://{server}/"},
            {"provider_id": provider},
            {"provider_id": "litellm"},  # by the model's name alone, with or without `openai/` and the like
        ]
        for seller in sellers:
            try:
                if all(seller.values()):
                    return calc_price(Usage(), model, **seller).model
            except LookupError:
                continue
        return None

    def listed(model: str, endpoint: Endpoint, second: int) -> _Tiers:
        found = entry(model, endpoint.provider, endpoint.server)
        context = {"service_tier": endpoint.tier} if endpoint.tier else None
        prices = found and found.get_prices(datetime.fromtimestamp(second, timezone.utc), context)
        return _tiers([getattr(prices, key, None) for key in _PRICE_KEYS])

    return listed


def _tiers(prices: list[Any]) -> _Tiers:
    starts = {-1, *(tier.start for price in prices for tier in getattr(price, "tiers", ()))}
    return [
        (start, rates_of(*(_price_above(start, price) for price in prices))) for start in sorted(starts)[::-1]
    ]


def _price_above(tokens: int, price: Any) -> float | None:
    """Return the price for an input of more than `tokens` tokens.

    In `genai-prices`, `price` is `None`, a number, or an object with a `base` and `tiers` in rising order.
    """
    for tier in reversed(getattr(price, "tiers", ())):
        if tier.start <= tokens:
            return float(tier.price)
    return None if price is None else float(getattr(price, "base", price))


def rates_of(
    plain: float | None, read: float | None, write: float | None, long_write: float | None
) -> Rates | None:
    """Make rates from dollars for a million tokens. A write without a price costs the same as plain input."""
    if plain is None:
        return None
    return Rates(
        plain / MILLION,
        None if read is None else read / MILLION,
        (plain if write is None else write) / MILLION,
        None if long_write is None else long_write / MILLION,
    )
