"""Look up a model's list prices in the data that comes with `genai-prices`."""

import re
from datetime import datetime, timezone
from functools import cache
from ipaddress import ip_address
from typing import Any, NamedTuple

from ..facts import model_names
from .costs import Rates, rates_of

# In the order of the fields of `Rates`.
_PRICE_KEYS = ("input_mtok", "cache_read_mtok", "cache_write_mtok", "cache_write_1h_mtok", "output_mtok")
# What a client or a gateway puts before a model's name.
_ROUTE = re.compile(r"^(litellm_proxy/)?((.*publishers/[^/]+/)?models/)?")
_BEDROCK_ID = re.compile(r"[a-z-]+\.[a-z]")  # such as `us.anthropic.claude-…` or `amazon.nova-…`
# Nobody can run these on a server of their own, so a local address is a gateway to their maker.
_CLOSED_MODEL = re.compile(r"claude|gpt-\d|(^|/)o\d|gemini|grok|amazon[./]nova")
# These tiers never cost the standard price, so without a price of their own we do not know it.
_PRICED_APART = ("flex", "priority", "fast")


class ServedModel(NamedTuple):
    """The model that the request and the reply name, and who served it. What is not known is empty."""

    asked: str
    answered: str = ""
    provider: str = ""
    server: str = ""
    tier: str = ""

    @property
    def names(self) -> list[str]:
        return model_names(self.asked, self.answered, self.provider, self.server)


def list_rates(model: ServedModel, second: int) -> list[tuple[int, Rates | None]]:
    """Return the rates of the model's first name that has any, at a time in seconds since 1970.

    Each comes after a threshold, and holds for an input of more tokens than that. The highest is first.
    """
    entries = (_entry(name, model.provider, model.server) for name in model.names)
    entry = next(filter(None, entries), None)
    if entry is None:
        return []
    tiers = {tier for variant in entry.price_variants or () for tier in variant.when.values()}
    if model.tier in _PRICED_APART and model.tier not in tiers:
        return []
    # The list has a key for each provider's way to choose a tier.
    context = dict.fromkeys(("service_tier", "speed", "processing"), model.tier) if model.tier else None
    found = entry.get_prices(datetime.fromtimestamp(second, timezone.utc), context)
    prices = [getattr(found, key, None) for key in _PRICE_KEYS]
    starts = {-1, *(tier.start for price in prices for tier in getattr(price, "tiers", ()))}
    return [(start, _rates_above(start, prices, entry.id)) for start in sorted(starts, reverse=True)]


@cache
def _entry(model: str, provider: str, server: str) -> Any:
    """Find the model's entry by the server's address, else by the provider, else by its name.

    The address is tried first because the provider "openai" often only means an OpenAI-compatible API.
    """
    # This import is slow, so it waits until a price is needed. The library stays offline by default.
    from genai_prices import Usage, calc_price

    name = _ROUTE.sub("", model)
    is_gateway = _CLOSED_MODEL.search(name) or model.startswith("litellm_proxy/")
    if server and _is_local(server) and not is_gateway:
        return None
    sellers: list[dict[str, Any]] = [
        {"provider_api_url": server and f"https://{server}/"},
        {"provider_id": provider},
        {"provider_id": "litellm"},  # by the model's name alone, with or without `openai/` and the like
        {"provider_id": _BEDROCK_ID.match(name) and "aws"},
    ]
    for seller in sellers:
        try:
            if all(seller.values()):
                return calc_price(Usage(), name, **seller).model
        except LookupError:
            continue
    return None


def _is_local(server: str) -> bool:
    """Whether the address is on the user's own machine or network."""
    try:
        return ip_address(server.strip("[]")).is_private
    except ValueError:
        return "." not in server or server.endswith((".localhost", ".local", ".internal"))


def _rates_above(tokens: int, prices: list[Any], model: str) -> Rates | None:
    plain, read, write, long_write, output = (_price_above(tokens, price) for price in prices)
    if long_write is None and plain is not None and "claude" in model:
        long_write = 2 * plain  # Anthropic's rule for the hour, which some resellers' entries leave out
    return rates_of(plain, read, write, long_write, output)


def _price_above(tokens: int, price: Any) -> float | None:
    """Return the price for an input of more than `tokens` tokens.

    In `genai-prices`, `price` is `None`, a number, or an object with a `base` and `tiers` in rising order.
    """
    for tier in reversed(getattr(price, "tiers", ())):
        if tier.start <= tokens:
            return float(tier.price)
    return None if price is None else float(getattr(price, "base", price))
