"""Take the baseline from the same input as the report, as `--baseline-where` asks."""

from collections.abc import Callable
from dataclasses import replace

from ...calls.prices import OwnPrices
from ..model.calls import ReportedCall
from .summary import Report, summarize


def part_of_report(whole: Report, takes: Callable[[ReportedCall], bool], prices: OwnPrices) -> Report | None:
    """Report on some of the calls, if there are any. Each keeps the verdict that it got among all of them."""
    calls = list(filter(takes, whole.reading.calls))
    kept = set(calls)
    for call in calls:
        if call.parent not in kept:
            call.parent = None
    return summarize(replace(whole.reading, calls=calls), prices, whole.by) if calls else None
