"""Turn a usage and a tariff into dollars. `None` is "not known", and never means 0.

A *unit* is anything that is billed apart from text tokens, such as an audio token or a web search. Units have
the names that `genai-prices` gives them, and a test holds our sums equal to its own. We do the sums here
because it counts a unit without a price as free, and because the user's own prices must work without it.
"""

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple

from ..items.caching import Iteration

STATED = "stated"
PRICED = "priced"
PARTIAL = "partial"
UNKNOWN = "unknown"

_MILLION = 1_000_000
_MEDIA = ("audio", "image", "video")
_MEDIA_INPUTS = [(f"input_{medium}_tokens", f"cache_{medium}_read_tokens") for medium in _MEDIA]
_REASONING = "output_reasoning_tokens"
_OUTPUTS = [f"output_{kind}_tokens" for kind in (*_MEDIA, "citation")]
_REQUESTS = "requests"
_SECONDS = "audio_seconds"


class Rates(NamedTuple):
    """Dollars for one token: of uncached input, read from the cache, written to it, or of output.

    `long_write` is for a write with the longer cache lifetime.
    """

    plain: float
    read: float | None
    write: float
    long_write: float | None
    output: float | None

    @property
    def of_input(self) -> tuple[float, float, float, float]:
        """The rate of each stretch that `split_input` returns. Use it only if `input_cost` is known."""
        return self.read or 0, self.long_write or 0, self.write, self.plain


def rates_of(*prices: float | None) -> Rates | None:
    """Make rates from dollars for a million tokens, in the order of the fields of `Rates`.

    A write without a price costs the same as plain input.
    """
    plain, read, write, long_write, output = (None if price is None else price / _MILLION for price in prices)
    if plain is None:
        return None
    return Rates(plain, read, plain if write is None else write, long_write, output)


def split_input(tokens: int, read: int, written: int, long: int) -> tuple[int, int, int, int]:
    """Split a prompt in the order of its billing: reads, writes with the long lifetime, other writes, plain.

    For example, if nothing was read and 3,000 tokens were written, 1,000 of them with the long lifetime, then
    5,000 tokens are 1,000 long writes, 2,000 writes and 2,000 plain tokens. A count that does not fit is cut.
    """
    if read + written > tokens or long > written:
        read = min(read, tokens)
        written = min(written, tokens - read)
        long = min(long, written)
    return read, long, written - long, tokens - read - written


def input_cost(rates: Rates, tokens: int, read: int, written: int, long: int) -> float | None:
    """Return the cost of an input. It is not known if a rate is missing, or more was read than it has."""
    if read > tokens or (read and rates.read is None):
        return None
    read, long, short, plain = split_input(tokens, read, written, long)
    if long and rates.long_write is None:
        return None
    unread = long * (rates.long_write or 0) + short * rates.write + plain * rates.plain
    return unread + read * (rates.read or 0)


class Tariff(NamedTuple):
    """The prices of one model, for one size of input."""

    rates: Rates | None = None
    units: Mapping[str, float] = MappingProxyType({})
    """Dollars for one of each unit that has a price of its own."""
    unpriced: str = ""
    """The model's name, if all or a part of its price is not known."""
    is_assumed: bool = False
    """The list does not know what this server charges, so these are the prices of the model's maker."""


class Usage(NamedTuple):
    """What a call used. The tokens include those of the media and of all iterations."""

    input_tokens: int | None
    read_tokens: int | None = 0
    """`None` if the call read from the cache, but we do not know how much."""
    written_tokens: int = 0
    long_written_tokens: int = 0
    output_tokens: int | None = None
    reasoning_tokens: int = 0
    units: Sequence[tuple[str, int]] = ()
    iterations: Sequence[Iteration] = ()
    stated_usd: float | None = None
    is_whole: bool = True
    """False if the call used more than these counts say, as when its stream was cut."""


class Charges(NamedTuple):
    """What a call cost by its tariff, in dollars."""

    input: float | None
    output: float | None
    fees: float = 0.0
    is_whole: bool = True
    input_parts: tuple[float, float, float] | None = None
    """The cost of the reads, the writes and the plain input. `None` where the tariff's rates give them."""
    unpriced: str = ""
    """The name of a model that lacks a price."""

    def status(self, usage: Usage) -> str:
        if usage.stated_usd is not None:
            return STATED if usage.is_whole else PARTIAL
        if self.input is None or self.output is None:
            return PARTIAL if self.input or self.output or self.fees else UNKNOWN
        return PRICED if self.is_whole and usage.is_whole else PARTIAL


class Cost(NamedTuple):
    status: str
    tariff: Tariff
    """That of the call's own model."""
    charges: Charges
    stated_usd: float | None

    @property
    def usd(self) -> float | None:
        """The whole cost, or for the status `partial` the known part of it."""
        if self.stated_usd is not None or self.status == UNKNOWN:
            return self.stated_usd
        return (self.charges.input or 0) + (self.charges.output or 0) + self.charges.fees


def charge(tariff: Tariff, usage: Usage) -> Charges:
    """Price a usage that has no iterations."""
    rates = tariff.rates
    tokens = usage.input_tokens
    read = usage.read_tokens
    input_usd = None
    output_usd = None
    if rates and tokens is not None and read is not None:
        input_usd = input_cost(rates, tokens, read, usage.written_tokens, usage.long_written_tokens)
    if rates and usage.output_tokens == 0:
        output_usd = 0.0
    elif rates and rates.output is not None and usage.output_tokens is not None:
        output_usd = usage.output_tokens * rates.output
    as_text = Charges(input_usd, output_usd, 0.0, not tariff.unpriced, None, tariff.unpriced)
    if usage.units or _REQUESTS in tariff.units or _REASONING in tariff.units:
        return _with_units(as_text, tariff, usage)
    return as_text


def _with_units(as_text: Charges, tariff: Tariff, usage: Usage) -> Charges:
    counts = dict(usage.units)
    fees, has_every_fee = _fees(tariff, counts)
    charges = as_text._replace(fees=fees, is_whole=as_text.is_whole and has_every_fee)
    rates = tariff.rates
    if rates is None:  # a model that is not billed by the token, such as a reranker
        return charges._replace(input=0.0, output=0.0) if fees else charges
    if charges.input is not None:
        parts = _input_parts(rates, tariff.units, usage)
        charges = charges._replace(input=sum(parts), input_parts=parts)
    if charges.output is not None:
        counts[_REASONING] = usage.reasoning_tokens
        left = usage.output_tokens or 0
        usd = 0.0
        for unit in (*_OUTPUTS, _REASONING):
            if unit in tariff.units:
                tokens = min(counts.get(unit, 0), left)
                usd += tokens * tariff.units[unit]
                left -= tokens
        charges = charges._replace(output=usd + left * (rates.output or 0))
    return charges


def _fees(tariff: Tariff, counts: Mapping[str, int]) -> tuple[float, bool]:
    """Return the cost of the units that are no tokens, and whether each of them has a price."""
    used = {unit: count for unit, count in counts.items() if not unit.endswith("_tokens")}
    if _REQUESTS in tariff.units:
        used[_REQUESTS] = 1
    if "grounded_prompts" in tariff.units and used.pop("web_searches", 0):
        used["grounded_prompts"] = 1
    fees = sum(count * tariff.units.get(unit, 0) for unit, count in used.items())
    missing = used.keys() - tariff.units.keys()
    if _REQUESTS in used:  # that fee pays for the request's searches
        missing.discard("web_searches")
    if "input_audio_tokens" in tariff.units and "input_audio_tokens" in counts:
        missing.discard(_SECONDS)
    return fees, not missing


def _input_parts(rates: Rates, prices: Mapping[str, float], usage: Usage) -> tuple[float, float, float]:
    """Return the cost of the reads, the writes and the plain input. Media without a price cost as text."""
    counts = dict(usage.units)
    read, long, short, plain = split_input(
        usage.input_tokens or 0, usage.read_tokens or 0, usage.written_tokens, usage.long_written_tokens
    )
    read_usd = 0.0
    plain_usd = 0.0
    for unit, cached_unit in _MEDIA_INPUTS:
        tokens = counts.get(unit, 0)
        # What does not fit into the plain input was read, even if the reply does not say so.
        cached = min(max(counts.get(cached_unit, 0), tokens - plain), read)
        fresh = min(max(tokens - cached, 0), plain)
        read_usd += cached * prices.get(cached_unit, rates.read or 0)
        plain_usd += fresh * prices.get(unit, rates.plain)
        read -= cached
        plain -= fresh
    written_usd = long * (rates.long_write or 0) + short * rates.write
    return read_usd + read * (rates.read or 0), written_usd, plain_usd + plain * rates.plain


def rest_of(usage: Usage) -> Usage | None:
    """Return what a call used outside its iterations, or `None` if they used more than the call did."""
    counts = zip(*(iteration[1:] for iteration in usage.iterations), strict=True)
    rest = [(whole or 0) - sum(parts) for whole, parts in zip(usage[:5], counts, strict=True)]
    tokens, read, written, long, output = rest
    if min(rest) < 0 or read + written > tokens or long > written:
        return None
    return Usage(tokens, read, written, long, output, usage.reasoning_tokens, usage.units)


def add_up(priced: Sequence[tuple[Tariff, Usage]]) -> Charges:
    """Price several usages, each by its own tariff. The sum has as much as is known."""
    all_charges = [charge(tariff, usage) for tariff, usage in priced]
    inputs = [
        _input_parts(tariff.rates, tariff.units, usage)
        for (tariff, usage), charges in zip(priced, all_charges, strict=True)
        if tariff.rates and charges.input is not None
    ]
    outputs = [charges.output for charges in all_charges if charges.output is not None]
    read, written, plain = (sum(parts[place] for parts in inputs) for place in range(3))
    return Charges(
        input=read + written + plain if inputs else None,
        output=sum(outputs) if outputs else None,
        fees=all_charges[0].fees,  # a fee for the request is paid once
        is_whole=len(inputs) == len(outputs) == len(priced) and all(each.is_whole for each in all_charges),
        input_parts=(read, written, plain) if inputs else None,
        unpriced=next((charges.unpriced for charges in all_charges if charges.unpriced), ""),
    )
