"""Look up a model's list prices in the data that comes with `genai-prices`."""

import re
from datetime import date, datetime, timezone
from functools import lru_cache
from ipaddress import ip_address
from typing import TYPE_CHECKING, Any, NamedTuple

from .costs import Tariff, rates_of
from .models import ServedModel

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, ModelPrice

# In the order of the fields of `Rates`.
_PRICE_KEYS = ("input_mtok", "cache_read_mtok", "cache_write_mtok", "cache_write_1h_mtok", "output_mtok")
# The ending of a price's key, the ending of its unit's name, and how many units the price is for.
_UNIT_ENDINGS = (
    ("_mtok", "_tokens", 1e6),
    ("_mchars", "_characters", 1e6),
    ("_kpages", "_pages", 1e3),
    ("_kcount", "", 1e3),
    ("_hours", "_seconds", 3600),
)
# What a client or a gateway puts before a model's name.
_ROUTE = re.compile(
    r"^(litellm_proxy/)?((.*publishers/[^/]+/)?models/|arn:.*:(inference-profile|foundation-model)/)?"
)
_BEDROCK_ID = re.compile(r"[a-z-]+\.[a-z]")  # such as `us.anthropic.claude-…` or `amazon.nova-…`
# Nobody can run these on a server of their own, so a local address is a gateway to their maker.
_CLOSED_MODEL = re.compile(
    r"claude|gpt-\d|(^|/)o\d|gemini|grok|amazon[./](nova|titan)|gpt-(image|audio)"
    r"|^(text-embedding-|whisper-1|tts-1)"
)
_STANDARD_TIERS = ("", "auto", "default", "standard", "standard_only", "on_demand", "unspecified")
# The list has these models' tokens, but not the fee that each of their calls pays for its search.
_ALWAYS_SEARCHES = re.compile(r"gpt-.*-search-")
_BY_GROUNDED_PROMPT = re.compile(r"gemini-[12]\b")  # later models pay for each query

_OPENAI_REGION = re.compile(r"^[a-z]+\.(?=api\.openai\.com$)")
_VERTEX_REGION = r"(?!global)[a-z0-9-]+-aiplatform\.googleapis\.com|aiplatform\.[a-z]+\.rep\.googleapis\.com"
# What the list's prices leave out: a region or a region's server, the models, and the factor on their tokens.
# The first row that matches counts. A factor of `None` is a premium that we do not know.
_REGIONS = (
    ("us", "claude", 1.1),
    (_VERTEX_REGION, r"claude-[a-z]+-(4[-.][5-9]|[5-9])\b", 1.1),
    (_VERTEX_REGION, r"gemini-(?![12]\b|embedding)", None),
    (r"[a-z]+\.api\.openai\.com", r"gpt-(5[-.][4-9]|[6-9])", 1.1),
    (r"api\.[a-z]+\.mistral\.ai", "", 1.1),
    (r"[a-z-]+", "claude", None),
)


class _Listing(NamedTuple):
    model: "ModelInfo"
    is_assumed: bool


def is_listed(model: ServedModel) -> bool:
    return _first_entry(model) is not None


def list_tariffs(model: ServedModel, second: int) -> list[tuple[int, Tariff]]:
    """Return the tariffs of the model's first name that has any, at a time in seconds since 1970.

    Each comes after a threshold, and holds for an input of more tokens than that. The highest is first.
    """
    entry = _first_entry(model)
    found = entry and _prices_of_tier(entry.model, model.tier.lower(), second)
    if entry is None or found is None:
        return []
    listed = {key: price for key, price in vars(found).items() if price is not None}
    name = entry.model.id
    factor = _factor_of_region(model, name)
    unpriced = model.name if factor is None or _ALWAYS_SEARCHES.match(name) else ""
    starts = {-1, *(tier.start for price in listed.values() for tier in getattr(price, "tiers", ()))}
    tariffs = []
    for start in sorted(starts, reverse=True):
        prices = {
            key: _price_above(start, price) * (factor if factor and key.endswith("_mtok") else 1)
            for key, price in listed.items()
        }
        _add_long_write(prices, name)
        rates = rates_of(*[prices.pop(key, None) for key in _PRICE_KEYS])
        tariffs.append((start, Tariff(rates, _unit_prices(prices, name), unpriced, entry.is_assumed)))
    return tariffs


def _first_entry(model: ServedModel) -> _Listing | None:
    entries = (_entry(name, model.provider, model.server) for name in model.list_names)
    return next(filter(None, entries), None)


@lru_cache(maxsize=4096)
def _entry(model: str, provider: str, server: str) -> _Listing | None:
    """Find the model's entry by the server's address, else by the provider, else by its name.

    The address is tried first because the provider "openai" often only means an OpenAI-compatible API.
    """
    # This import is slow, so it waits until a price is needed. The library stays offline by default.
    from genai_prices.data_snapshot import DataSnapshot, get_snapshot

    name = _ROUTE.sub("", model)
    is_gateway = _CLOSED_MODEL.search(name) or model.startswith("litellm_proxy/")
    is_remote = bool(server) and not _is_local(server)
    if server and not is_remote and not is_gateway:
        return None
    # The shared snapshot would remember every name for ever, so we search a copy.
    snapshot = DataSnapshot(get_snapshot().providers, from_auto_update=False)
    sellers = [
        (None, f"https://{_OPENAI_REGION.sub('', server)}/" if server else None),
        (provider, None),
        ("litellm", None),  # by the model's name alone, with or without `openai/` and the like
        ("aws" if _BEDROCK_ID.match(name) else None, None),
        ("openai", None),  # the list cannot tell the maker of an embedding model by its name
    ]
    for seller, address in sellers:
        try:
            if seller or address:
                _, found = snapshot.find_provider_model(name, None, seller, address)
                return _Listing(found, is_assumed=is_remote and not address)
        except LookupError:
            continue
    return None


def _is_local(server: str) -> bool:
    """Whether the address is on the user's own machine or network."""
    try:
        return ip_address(server.strip("[]")).is_private
    except ValueError:
        return "." not in server or server.endswith((".localhost", ".local", ".internal"))


def _prices_of_tier(entry: "ModelInfo", tier: str, second: int) -> "ModelPrice | None":
    """Return `None` for a tier that the list lacks, since it may cost more or less than the standard one."""
    moment = datetime.fromtimestamp(second, timezone.utc)
    if tier in _STANDARD_TIERS:
        return entry.get_prices(moment)
    variants = [variant for variant in entry.price_variants or () if tier in variant.when.values()]
    if not variants:
        return None
    # A tier's first date is when the list recorded it. Before it, we would get standard prices.
    first = min(getattr(variant.constraint, "start_date", date.min) for variant in variants)
    if moment.date() < first:
        moment = datetime.combine(first, moment.timetz())
    # The list has a key for each provider's way to choose a tier.
    return entry.get_prices(moment, dict.fromkeys(("service_tier", "speed", "processing"), tier))


def _factor_of_region(model: ServedModel, name: str) -> float | None:
    # A server's name without a dot is a local one, and names no region.
    place = model.region or (model.server if "." in model.server else "")
    for region, models, factor in _REGIONS:
        if re.fullmatch(region, place) and re.match(models, name):
            return factor
    return 1


def _add_long_write(prices: dict[str, float], name: str) -> None:
    """Claude's hour and OpenAI's 12 hours cost twice the plain input. Many entries leave that out."""
    has_rule = "claude" in name or ("gpt-" in name and "cache_write_mtok" in prices)
    if has_rule and "input_mtok" in prices:
        prices.setdefault("cache_write_1h_mtok", 2 * prices["input_mtok"])


def _unit_prices(prices: dict[str, float], name: str) -> dict[str, float]:
    units = {
        key.removesuffix(ending) + unit_ending: price / per
        for key, price in prices.items()
        for ending, unit_ending, per in _UNIT_ENDINGS
        if key.endswith(ending)
    }
    if "input_audio_seconds" in units:
        units["audio_seconds"] = units.pop("input_audio_seconds")
    if "web_searches" in units and _BY_GROUNDED_PROMPT.match(name):
        units["grounded_prompts"] = units.pop("web_searches")
    return units


def _price_above(tokens: int, price: Any) -> float:
    """Return the price for an input of more than `tokens` tokens.

    In `genai-prices`, `price` is a number, or an object with a `base` and `tiers` in rising order.
    """
    for tier in reversed(getattr(price, "tiers", ())):
        if tier.start <= tokens:
            return float(tier.price)
    return float(getattr(price, "base", price))
