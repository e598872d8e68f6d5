"""Price the report's calls with `calls/prices`. `None` is "not known", and never means 0."""

from collections.abc import Iterable, Iterator, Sequence
from time import time

from ..calls.items.printable import printable
from ..calls.prices import OwnPrices, Prices
from ..calls.prices.costs import PRICED, Rates, Usage, input_cost, split_input
from ..calls.prices.models import ServedModel
from ..calls.prices.price_file import PriceFileError, parse_prices
from .input.files import read_lines
from .model.calls import MICROSECONDS, Endpoint, ReportedCall
from .model.errors import Failure
from .model.values import memoized

_LONGEST_LINE = 1 << 16
_STEPS_IN_A_DOLLAR = 1e9


def read_prices(file: str) -> OwnPrices:
    faults: list[str] = []
    lines = list(read_lines(file, _LONGEST_LINE, faults))
    if faults:
        raise Failure(f"{printable(file)}: {faults[0]}")
    try:
        return parse_prices(lines, printable(file))
    except PriceFileError as error:
        raise Failure(str(error)) from None


def with_prices(calls: Iterable[ReportedCall], own: OwnPrices) -> Iterator[ReportedCall]:
    """Set each call's rates, its cost and the status of that, and yield it.

    A cost needs only the call's own span, so this runs while the workers parse the next spans.
    """
    prices = Prices(own)
    for call in calls:
        set_price(call, prices)
        yield call


def set_price(call: ReportedCall, prices: Prices) -> None:
    if call.is_refused:
        call.cost_status = PRICED
    elif call.input_tokens is not None or call.details or call.billed_usd is not None:
        usage = _usage(call)
        model = _served_model(call.setup.model, call.endpoint)
        call.cost_status, tariff, charges, _ = prices.cost(model, usage, call.start // MICROSECONDS)
        call.rates = tariff.rates
        call.has_assumed_price = tariff.is_assumed and call.billed_usd is None
        call.cost_usd = charges.input
        if call.details or charges.input_parts or charges.unpriced or not call.output_tokens:
            call.charges = charges


def _usage(call: ReportedCall) -> Usage:
    units, iterations = call.details or ((), ())
    input_tokens = call.input_tokens
    output_tokens = call.output_tokens
    if call.is_usage_only:  # an embedding has no output, and a reranking has only units
        input_tokens = 0 if input_tokens is None and units else input_tokens
        output_tokens = output_tokens or 0
    return Usage(
        input_tokens,
        call.cached_tokens or (None if call.span_omits_reads else 0),
        call.written_tokens or 0,
        call.cache.long_write_tokens or 0,
        output_tokens,
        call.reasoning_tokens or 0,
        units,
        iterations,
        call.billed_usd,
        call.gap is None,
    )


def unpriced_model(call: ReportedCall) -> str | None:
    """Return the name of the model that lacks a price for something that the call used, if there is one."""
    if call.cost_status == PRICED:
        return None
    charges = call.charges
    if charges and charges.unpriced:
        return charges.unpriced
    lacks_input = call.input_tokens is not None and call.cost_usd is None and not call.span_omits_reads
    lacks_output = call.input_tokens is not None and call.output_tokens and call.total_cost_usd is None
    if lacks_input or lacks_output or (charges and not charges.is_whole and call.billed_usd is None):
        return _served_model(call.setup.model, call.endpoint).name or "unknown"
    return None


def unused_rows(calls: Sequence[ReportedCall], own: OwnPrices) -> list[str]:
    """Return the globs that give no call its price: they match no model, or an earlier row always wins."""
    if not own:
        return []
    models = {_served_model(call.setup.model, call.endpoint) for call in calls}
    models |= {
        _served_model(call.setup.model, call.endpoint).of_iteration(iteration.model)
        for call in calls
        if call.details
        for iteration in call.details.iterations
    }
    used = {row[0] for row in map(Prices(own).own_row, models) if row}
    return [printable(glob) for glob, _ in own if glob not in used]


@memoized
def _served_model(asked: str | None, by: Endpoint) -> ServedModel:
    names = (asked, by.model, by.provider, by.server, by.tier, by.region)
    return ServedModel(*[name or "" for name in names])


def is_priced(model: str, own: OwnPrices) -> bool:
    return Prices(own).cost(ServedModel(model), Usage(1), int(time())).tariff.rates is not None


def rates_at(call: ReportedCall, input_tokens: int, prices: Prices) -> Rates | None:
    """Return the rates that the call would have had with an input of this size."""
    model = _served_model(call.setup.model, call.endpoint)
    return prices.cost(model, Usage(input_tokens), call.start // MICROSECONDS).tariff.rates


def billed_tokens(call: ReportedCall) -> tuple[int, int, int, int]:
    long = call.cache.long_write_tokens or 0
    return split_input(call.input_tokens or 0, call.cached_tokens or 0, call.written_tokens or 0, long)


def miss_cost(call: ReportedCall) -> float | None:
    missed = call.cache.missed_tokens
    return None if missed is None else surcharge(call, missed)


def surcharge(call: ReportedCall, tokens: int) -> float | None:
    """Return how much more the call's first `tokens` uncached tokens cost than reading them would have."""
    if call.rates is None or call.rates.read is None:
        return None
    if not tokens:
        return 0.0
    billed = input_cost(call.rates, tokens, 0, call.written_tokens or 0, call.cache.long_write_tokens or 0)
    return None if billed is None else billed - tokens * call.rates.read


def rounded(dollars: float | None) -> float | None:
    """Round to a billionth of a dollar, so that 0.1 + 0.2 is shown as 0.3."""
    return dollars and round(dollars * _STEPS_IN_A_DOLLAR) / _STEPS_IN_A_DOLLAR
