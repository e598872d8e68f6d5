"""Put the bill of all calls into a report that was made of a sample of them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from copy import copy
from dataclasses import dataclass, field, replace
from itertools import chain, islice, tee
from typing import Any

from ...calls.prices import OwnPrices
from ...calls.prices.costs import PARTIAL, UNKNOWN
from ..input.backends.inquiry import CallGroup
from ..model.calls import ReportedCall
from ..model.selection import label_of
from ..model.values import label_text
from ..pricing import rounded, unpriced_model, unused_rows, with_prices
from ..reading import Reading
from .bill import Bill, Split, bill_of, ranked, sum_of_bills
from .conversations import total
from .estimates import Scale, scaled
from .gaps import GAPS, Gap, find_gaps, reason_of
from .summary import Report

_SAMPLED = (
    "ClickHouse added up the bill of all {calls:,} calls. The findings, the context and the misses are "
    "estimates from a sample of {sampled:,} calls, and only its conversations are listed. They are whole, "
    "but those without an id come from stretches of time, and may be cut."
)
_ESTIMATED = ("findings", "all_cured", "context", "misses", "causes", "troubles")
_GROUPS_AT_A_TIME = 20_000
_TOKENS = ("input_tokens", "output_tokens", "reasoning_tokens", "cached_tokens", "written_tokens")


def with_whole_bill(report: Report, reading: Reading, prices: OwnPrices) -> Report:
    """The bill, its splits and the totals of calls, tokens and dollars become those of all calls."""
    if reading.sums is None:
        return report
    by = report.by
    lacks_spans = reading.missing_calls is not None
    counts = _GroupCounts(unused_prices=set(report.totals.unused_prices))
    bills: dict[str | None, Bill] = {}
    groups = chain(_priced(reading.sums.groups, prices), (CallGroup(1, call) for call in reading.unsummed))
    while some := list(islice(groups, _GROUPS_AT_A_TIME)):
        counts.add(some, prices)
        for name, alike in _by_label(some, by).items():
            bill = _bill_of_groups(alike, lacks_spans)
            bills[name] = sum_of_bills([bills[name], bill]) if name in bills else bill
    bill = sum_of_bills(list(bills.values()))
    gaps = [Gap(name, counts.gaps[name], gap.advice) for name, gap in GAPS.items() if counts.gaps[name]]
    sample = report.totals
    scale = Scale(
        bill.calls / sample.calls,
        _ratio(counts.sums.get("input_tokens"), sample.input_tokens),
        _ratio(counts.input_usd, sample.input_cost_usd),
    )
    totals = replace(
        scaled(sample, scale),
        spans=sample.spans - sample.calls - sample.duplicates + bill.calls + reading.sums.duplicates,
        duplicates=reading.sums.duplicates,
        calls=bill.calls,
        capture=dict(counts.capture.most_common()),
        input_tokens=counts.sums.get("input_tokens"),
        output_tokens=counts.sums.get("output_tokens"),
        cached_tokens=counts.sums.get("cached_tokens"),
        cached_share=counts.reported_reads / counts.reported_input if counts.reported_input else None,
        input_cost_usd=rounded(counts.input_usd),
        unpriced=counts.unpriced,
        total_cost_usd=bill.total_cost_usd,
        output_cost_usd=bill.output_cost_usd,
        reasoning_tokens=bill.reasoning_tokens,
        reasoning_cost_usd=bill.reasoning_cost_usd,
        unknown_totals=bill.unpriced,
        unpriced_models=[model for model, _ in counts.unpriced_models.most_common()],
        assumed_prices=sorted(counts.assumed_prices),
        unused_prices=[glob for glob in report.totals.unused_prices if glob in counts.unused_prices],
        complete=bill.is_complete,
        gaps=gaps + find_gaps([], reading.missing_calls, bill.calls, bill.known_cost_usd),
    )
    return replace(
        report,
        totals=totals,
        bill=bill,
        splits=ranked([Split(name, each) for name, each in bills.items()], by) if by else [],
        notes=[*report.notes, _SAMPLED.format(calls=bill.calls, sampled=sample.calls)],
        **{name: scaled(getattr(report, name), scale) for name in _ESTIMATED},
    )


def _ratio(whole: float | None, part: float | None) -> float:
    return whole / part if whole and part else 1


def _priced(groups: Iterable[CallGroup], prices: OwnPrices) -> Iterator[CallGroup]:
    """Price each group's average call, since a price depends on a call's size, and multiply."""
    one, other = tee(groups)
    averages = with_prices(map(_average, one), prices)
    for (calls, summed), average in zip(other, averages, strict=True):
        summed.cost_status = average.cost_status
        summed.rates = average.rates
        summed.has_assumed_price = average.has_assumed_price
        summed.cost_usd = _times(average.cost_usd, calls)
        if charges := average.charges:
            parts = charges.input_parts
            summed.charges = charges._replace(
                input=_times(charges.input, calls),
                output=_times(charges.output, calls),
                fees=charges.fees * calls,
                input_parts=parts and (parts[0] * calls, parts[1] * calls, parts[2] * calls),
            )
        yield CallGroup(calls, summed)


def _average(group: CallGroup) -> ReportedCall:
    """Its counts are fractions."""
    call = copy(group.summed)
    for name in (*_TOKENS, "billed_usd"):
        setattr(call, name, _share(getattr(call, name), group.calls))
    call.cache = call.cache._replace(long_write_tokens=_share(call.cache.long_write_tokens, group.calls))
    return call


def _share(figure: Any, calls: int) -> Any:
    return figure and figure / calls


def _times(dollars: float | None, calls: int) -> float | None:
    return dollars and dollars * calls


def _by_label(groups: Iterable[CallGroup], by: str | None) -> dict[str | None, list[CallGroup]]:
    found: defaultdict[str | None, list[CallGroup]] = defaultdict(list)
    for group in groups:
        label = dict(group.summed.origin.labels).get(by, label_of(group.summed, by)) if by else None
        found[None if label is None else label_text(label)].append(group)
    return found


def _bill_of_groups(groups: list[CallGroup], lacks_spans: bool) -> Bill:
    return replace(
        bill_of([group.summed for group in groups], lacks_spans),
        calls=sum(group.calls for group in groups),
        unpriced=sum(calls for calls, summed in groups if summed.cost_status in (PARTIAL, UNKNOWN)),
    )


@dataclass(slots=True)
class _GroupCounts:
    """The totals that a bill does not hold. `summarize` works the same ones out from single calls."""

    unused_prices: set[str]
    sums: dict[str, int] = field(default_factory=dict)
    input_usd: float | None = None
    reported_input: int = 0
    reported_reads: int = 0
    unpriced: int = 0
    capture: Counter[str] = field(default_factory=Counter)
    gaps: Counter[str | None] = field(default_factory=Counter)
    unpriced_models: Counter[str] = field(default_factory=Counter)
    assumed_prices: set[str] = field(default_factory=set)

    def add(self, groups: list[CallGroup], prices: OwnPrices) -> None:
        self.unused_prices &= set(unused_rows([group.summed for group in groups], prices))
        for calls, summed in groups:
            self.capture[summed.outcome.capture] += calls
            self.gaps[reason_of(summed)] += calls
            for name in _TOKENS:
                if (tokens := getattr(summed, name)) is not None:
                    self.sums[name] = self.sums.get(name, 0) + tokens
            if summed.input_tokens is not None:
                self.input_usd = total([self.input_usd, summed.cost_usd])
                self.unpriced += calls if summed.cost_usd is None else 0
            if summed.cache.is_reported and not summed.span_omits_reads and not summed.is_usage_only:
                self.reported_input += summed.input_tokens or 0
                self.reported_reads += summed.cached_tokens or 0
            if model := unpriced_model(summed):
                self.unpriced_models[model] += calls
            if summed.has_assumed_price:
                self.assumed_prices.add(summed.endpoint.server or UNKNOWN)
