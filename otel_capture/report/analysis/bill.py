"""Add up the bill: plain input, cache reads, cache writes, output and fees."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ...calls.prices.costs import PARTIAL, UNKNOWN, Charges, Rates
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


@dataclass(slots=True)
class _Tokens:
    """The tokens of calls with the same rates. We multiply only their sums, which are exact."""

    read: int = 0
    long: int = 0
    short: int = 0
    plain: int = 0
    has_input: bool = False
    output: int | None = None
    reasoning: int | None = None

    def add_input(self, call: ReportedCall) -> None:
        read, long, short, plain = billed_tokens(call)
        self.read += read
        self.long += long
        self.short += short
        self.plain += plain
        self.has_input = True

    def add_output(self, call: ReportedCall) -> None:
        if call.output_tokens is not None:
            self.output = (self.output or 0) + call.output_tokens
        if call.reasoning_tokens is not None:
            self.reasoning = (self.reasoning or 0) + call.reasoning_tokens

    def items(self, rates: Rates | None) -> Iterable[tuple[str, int, float | None]]:
        """Yield a part of the bill, a number of tokens and their price."""
        if self.has_input:
            stretches = self.read, self.long, self.short, self.plain
            yield from zip(_STRETCHES, stretches, rates.of_input if rates else [None] * 4, strict=True)
        price = rates.output if rates else None
        if self.output is not None:
            yield OUTPUT, self.output, price
        if self.reasoning is not None:
            yield _REASONING, self.reasoning, price


def bill_of(calls: Sequence[ReportedCall], lacks_spans: bool) -> Bill:
    by_rates: defaultdict[Rates | None, _Tokens] = defaultdict(_Tokens)
    costs: dict[str, float] = {}
    beyond_the_list = 0.0
    unpriced = 0
    for call in calls:
        alike = by_rates[None if call.charges else call.rates]
        alike.add_output(call)
        if call.cost_usd is not None:
            alike.add_input(call)
        elif call.input_tokens is not None:
            by_rates[None].add_input(call)
        if call.charges:
            for part, usd in _charged(call, call.charges):
                costs[part] = costs.get(part, 0) + usd
        if call.billed_usd is not None:
            beyond_the_list += call.billed_usd - call.list_cost_usd
        unpriced += call.cost_status in (PARTIAL, UNKNOWN)

    tokens: dict[str, int] = {}
    for rates, alike in by_rates.items():
        for part, count, rate in alike.items(rates):
            tokens[part] = tokens.get(part, 0) + count
            if rate is not None:
                costs[part] = costs.get(part, 0) + count * rate
    rows = [BillRow(part, tokens.get(part), rounded(costs.get(part))) for part in BILL_PARTS]
    if costs.get(FEES):
        rows.append(BillRow(FEES, 0, rounded(costs[FEES])))
    other = rounded(beyond_the_list)
    if other:
        rows.append(BillRow(OTHER, 0, other))
    has_total = any(call.total_cost_usd is not None for call in calls)
    return Bill(
        rows,
        len(calls),
        rounded(sum(row.cost_usd or 0.0 for row in rows)) if has_total else None,
        unpriced,
        rounded(costs.get(OUTPUT)),
        tokens.get(_REASONING),
        rounded(costs.get(_REASONING)),
        lacks_spans,
    )


def _charged(call: ReportedCall, charges: Charges) -> Iterable[tuple[str, float]]:
    """Yield the parts and the dollars of a call whose rates alone do not give its cost."""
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
