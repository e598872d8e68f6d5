"""Price the report's calls with `calls/prices`. `None` is "not known", and never means 0."""

from collections.abc import Iterable, Iterator

from ..calls.items.printable import printable
from ..calls.prices import OwnPrices, Prices
from ..calls.prices.costs import input_cost, split_input
from ..calls.prices.list_prices import ServedModel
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
    """Set each call's `rates` and `cost_usd`, and yield it.

    A cost needs only the call's own span, so this runs while the workers parse the next spans.
    """
    prices = Prices(own)
    for call in calls:
        tokens = call.input_tokens
        if tokens is not None:
            model = _served_model(call.setup.model, call.endpoint)
            call.rates = prices.rates(model, tokens, call.start // MICROSECONDS)
            read = call.cached_tokens or 0
            if call.rates and (read or not call.span_omits_reads):
                long = call.cache.long_write_tokens or 0
                call.cost_usd = input_cost(call.rates, tokens, read, call.written_tokens or 0, long)
        yield call


def unused_rows(calls: Iterable[ReportedCall], own: OwnPrices) -> list[str]:
    """Return the globs that give no call its price: they match no model, or an earlier row always wins."""
    if not own:
        return []
    models = {_served_model(call.setup.model, call.endpoint) for call in calls}
    used = set(map(Prices(own).own_row, models))
    return [printable(row[0]) for row in own if row not in used]


@memoized
def _served_model(asked: str | None, by: Endpoint) -> ServedModel:
    return ServedModel(asked or "", by.model or "", by.provider or "", by.server or "", by.tier or "")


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
