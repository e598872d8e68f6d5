"""What a call's input tokens cost: by the user's own list, or else by the one bundled with `genai-prices`."""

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
"""Globs of models, in lower case. The first that matches counts."""

_Tiers = list[tuple[int, Rates | None]]
"""Each applies to an input of more tokens than its number. The highest comes first."""

# Prices change by date, and some by the time of day.
_PERIOD_SECONDS = 1800
_PRICE_KEYS = ("input_mtok", "cache_read_mtok", "cache_write_mtok", "cache_write_1h_mtok")


def with_prices(calls: Iterable[ReportedCall], own: OwnPrices) -> Iterator[ReportedCall]:
    """A call's cost rests on its own span alone, so it is found while the workers parse the next."""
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
    @cache
    def entry(model: str, provider: str | None, server: str | None) -> Any:
        """The server says best who bills a call. The name of a provider is often only that of a protocol."""
        # Imported only when needed: it takes a second. It goes online only if asked to.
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
    return [(start, rates_of(*(_above(start, price) for price in prices))) for start in sorted(starts)[::-1]]


def _above(tokens: int, price: Any) -> float | None:
    """A price is absent, a number, or a base with tiers in rising order."""
    for tier in reversed(getattr(price, "tiers", ())):
        if tier.start <= tokens:
            return float(tier.price)
    return None if price is None else float(getattr(price, "base", price))


def rates_of(
    plain: float | None, read: float | None, write: float | None, long_write: float | None
) -> Rates | None:
    """From dollars for a million tokens. Where a write has no price of its own, it is plain input."""
    if plain is None:
        return None
    return Rates(
        plain / MILLION,
        None if read is None else read / MILLION,
        (plain if write is None else write) / MILLION,
        None if long_write is None else long_write / MILLION,
    )
