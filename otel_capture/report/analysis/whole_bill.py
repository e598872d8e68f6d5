"""Put the bill of all calls into a report that was made of a sample of them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from copy import copy
from dataclasses import replace
from itertools import chain, islice, tee
from typing import Any

from ...calls.prices import OwnPrices
from ...calls.prices.costs import PARTIAL, UNKNOWN
from ..input.backends.inquiry import CallGroup
from ..model.calls import ReportedCall
from ..model.selection import label_of
from ..model.values import label_text
from ..pricing import rounded, unused_rows, with_prices
from ..reading import Reading
from .bill import Bill, Split, bill_of, ranked, sum_of_bills
from .call_counts import CallCounts
from .estimates import Scale, scaled
from .gaps import list_gaps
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
    counts = CallCounts()
    unused_prices = set(report.totals.unused_prices)
    bills: dict[str | None, Bill] = {}
    groups = chain(_priced(reading.sums.groups, prices), (CallGroup(1, call) for call in reading.unsummed))
    while some := list(islice(groups, _GROUPS_AT_A_TIME)):
        unused_prices &= set(unused_rows([group.summed for group in some], prices))
        for calls, summed in some:
            counts.add(summed, calls)
        for name, alike in _by_label(some, by).items():
            bill = _bill_of_groups(alike, lacks_spans)
            bills[name] = sum_of_bills([bills[name], bill]) if name in bills else bill
    bill = sum_of_bills(list(bills.values()))
    sample = report.totals
    scale = Scale(
        bill.calls / sample.calls,
        _ratio(counts.input_tokens, sample.input_tokens),
        _ratio(counts.input_usd, sample.input_cost_usd),
    )
    totals = replace(
        scaled(sample, scale),
        spans=sample.spans - sample.calls - sample.duplicates + bill.calls + reading.sums.duplicates,
        duplicates=reading.sums.duplicates,
        calls=bill.calls,
        capture=dict(counts.capture.most_common()),
        input_tokens=counts.input_tokens,
        output_tokens=counts.output_tokens,
        cached_tokens=counts.cached_tokens,
        cached_share=counts.cached_share,
        input_cost_usd=rounded(counts.input_usd),
        unpriced=counts.unpriced,
        total_cost_usd=bill.total_cost_usd,
        output_cost_usd=bill.output_cost_usd,
        reasoning_tokens=bill.reasoning_tokens,
        reasoning_cost_usd=bill.reasoning_cost_usd,
        unknown_totals=bill.unpriced,
        unpriced_models=[model for model, _ in counts.unpriced_models.most_common()],
        assumed_prices=sorted(counts.assumed_prices),
        unused_prices=[glob for glob in report.totals.unused_prices if glob in unused_prices],
        complete=bill.is_complete,
        gaps=list_gaps(counts.gaps, reading.missing_calls, bill.calls, bill.known_cost_usd),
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
