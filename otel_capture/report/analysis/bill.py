"""Add up the bill: plain input, cache reads, cache writes, output and fees."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ...calls.prices.costs import PARTIAL, UNKNOWN, Rates
from ..model.calls import ReportedCall
from ..model.selection import label_of
from ..model.values import label_text
from ..pricing import billed_tokens, rounded
from .conversations import total

INPUT = "input"
CACHE_READ = "cache_read"
CACHE_WRITE = "cache_write"
OUTPUT = "output"
BILL_PARTS = (INPUT, CACHE_READ, CACHE_WRITE, OUTPUT)
FEES = "fees"
OTHER = "other"
_REASONING = "reasoning"
_STRETCHES = (CACHE_READ, CACHE_WRITE, CACHE_WRITE, INPUT)  # the row of each stretch of `billed_tokens`


@dataclass(frozen=True, slots=True)
class BillRow:
    part: str
    tokens: int | None
    cost_usd: float | None


@dataclass(frozen=True, slots=True)
class Bill:
    rows: list[BillRow]
    """One for each of `BILL_PARTS`, and `FEES` if there are any. Where replies said what they cost, `OTHER`
    has the difference."""
    calls: int
    total_cost_usd: float | None
    """The sum of the rows. It is not known if no call's whole cost is, and too low if some are unpriced."""
    unpriced: int
    """The number of calls whose whole cost is not known. A call that failed with no usage costs nothing."""
    output_cost_usd: float | None
    reasoning_tokens: int | None
    """The output tokens that were reasoning. They, and their cost, are within the row `OUTPUT`."""
    reasoning_cost_usd: float | None
    lacks_spans: bool = False

    @property
    def is_complete(self) -> bool:
        return not self.unpriced and not self.lacks_spans

    @property
    def known_cost_usd(self) -> float:
        """The sum of the rows that have a price."""
        return rounded(sum(row.cost_usd or 0.0 for row in self.rows)) or 0.0


@dataclass(frozen=True, slots=True)
class Split:
    """The bill of the calls with one value of `--by`. `name` is `None` if they have none."""

    name: str | None
    bill: Bill


def bill_of(calls: Sequence[ReportedCall], lacks_spans: bool) -> Bill:
    by_rates: defaultdict[Rates | None, list[ReportedCall]] = defaultdict(list)
    for call in calls:
        by_rates[None if call.charges else call.rates].append(call)
    tokens: dict[str, int] = {}
    costs: dict[str, float] = {}
    for call in by_rates[None]:
        for part, usd in _charged(call):
            costs[part] = costs.get(part, 0) + usd
    for rates, alike in by_rates.items():
        for part, count, rate in _items(alike, rates):
            tokens[part] = tokens.get(part, 0) + count
            if rate is not None:
                costs[part] = costs.get(part, 0) + count * rate
    rows = [BillRow(part, tokens.get(part), rounded(costs.get(part))) for part in BILL_PARTS]
    if costs.get(FEES):
        rows.append(BillRow(FEES, 0, rounded(costs[FEES])))
    differences = [call.billed_usd - _list_cost(call) for call in calls if call.billed_usd is not None]
    other = rounded(sum(differences))
    if other:
        rows.append(BillRow(OTHER, 0, other))
    unknown = [call for call in calls if call.total_cost_usd is None]
    return Bill(
        rows,
        len(calls),
        rounded(sum(row.cost_usd or 0.0 for row in rows)) if len(unknown) < len(calls) else None,
        sum(call.cost_status in (PARTIAL, UNKNOWN) for call in calls),
        rounded(costs.get(OUTPUT)),
        tokens.get(_REASONING),
        rounded(costs.get(_REASONING)),
        lacks_spans,
    )


def _list_cost(call: ReportedCall) -> float:
    return (call.cost_usd or 0) + (call.output_cost_usd or 0) + call.fees_usd


def _charged(call: ReportedCall) -> Iterable[tuple[str, float]]:
    """Yield the parts and the dollars of a call that has `charges`."""
    charges = call.charges
    if charges is None:
        return
    if charges.input_parts:
        yield from zip((CACHE_READ, CACHE_WRITE, INPUT), charges.input_parts, strict=True)
    elif charges.input is not None and call.rates:
        for part, tokens, rate in zip(_STRETCHES, billed_tokens(call), call.rates.of_input, strict=True):
            yield part, tokens * rate
    if charges.output is not None and call.output_tokens is not None:
        yield OUTPUT, charges.output
    if call.reasoning_tokens is not None and call.rates and call.rates.output is not None:
        yield _REASONING, min(call.reasoning_tokens * call.rates.output, charges.output or 0)
    yield FEES, charges.fees


def _items(calls: Sequence[ReportedCall], rates: Rates | None) -> Iterable[tuple[str, int, float | None]]:
    """Yield a part, a number of tokens and their price, for calls that all have these rates."""
    priced = [billed_tokens(call) for call in calls if call.cost_usd is not None]
    unpriced = [
        billed_tokens(call) for call in calls if call.cost_usd is None and call.input_tokens is not None
    ]
    if priced:
        prices = rates.of_input if rates else [None] * 4
        yield from zip(_STRETCHES, map(sum, zip(*priced, strict=True)), prices, strict=True)
    if unpriced:
        yield from zip(_STRETCHES, map(sum, zip(*unpriced, strict=True)), [None] * 4, strict=True)
    price = rates.output if rates else None
    if output := [call.output_tokens for call in calls if call.output_tokens is not None]:
        yield OUTPUT, sum(output), price
    if reasoning := [call.reasoning_tokens for call in calls if call.reasoning_tokens is not None]:
        yield _REASONING, sum(reasoning), price


def split_bill(calls: Iterable[ReportedCall], by: str, lacks_spans: bool) -> list[Split]:
    groups: defaultdict[str | None, list[ReportedCall]] = defaultdict(list)
    for call in calls:
        label = label_of(call, by)
        groups[None if label is None else label_text(label)].append(call)
    return ranked([Split(name, bill_of(group, lacks_spans)) for name, group in groups.items()], by)


def ranked(splits: list[Split], by: str) -> list[Split]:
    """Put days in their order, and anything else dearest first."""
    by_name = sorted(splits, key=lambda split: split.name or "")
    return by_name if by == "day" else sorted(by_name, key=lambda split: -(split.bill.total_cost_usd or 0))


def sum_of_bills(bills: Sequence[Bill]) -> Bill:
    rows = []
    for part in (*BILL_PARTS, FEES, OTHER):
        if alike := [row for bill in bills for row in bill.rows if row.part == part]:
            dollars = rounded(total(row.cost_usd for row in alike))
            rows.append(BillRow(part, total(row.tokens for row in alike), dollars))
    has_total = any(bill.total_cost_usd is not None for bill in bills)
    return Bill(
        rows,
        sum(bill.calls for bill in bills),
        rounded(sum(row.cost_usd or 0.0 for row in rows)) if has_total else None,
        sum(bill.unpriced for bill in bills),
        rounded(total(bill.output_cost_usd for bill in bills)),
        total(bill.reasoning_tokens for bill in bills),
        rounded(total(bill.reasoning_cost_usd for bill in bills)),
        any(bill.lacks_spans for bill in bills),
    )
