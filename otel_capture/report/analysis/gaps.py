"""What the bill leaves out. A *gap* is one reason for which the bill is too low, with its cure."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from ...calls.call import BATCH, CUT_STREAM, UNREAD
from ...calls.prices.costs import PRICED, STATED
from ..model.calls import ReportedCall
from ..pricing import rounded

NO_PRICE = "no_price"
NO_USAGE = "no_usage"
MISSING_SPANS = "missing_spans"

CURES = {
    NO_PRICE: "Add a row for the model to a price file, and pass that with --prices.",
    NO_USAGE: (
        'For a Chat Completions stream, send stream_options={"include_usage": True}. '
        "Otherwise leave the wire on, so that we read the reply itself."
    ),
    CUT_STREAM: "Read each stream to its end: the provider counts the output in the last events.",
    BATCH: "Add the cost of the batch from the provider's own usage page.",
    UNREAD: "Trace those calls with otel_capture.model_call, or look up their cost at the provider.",
    MISSING_SPANS: (
        "Report on all the span files together. If you sample traces, use otel-capture run, "
        "which sees every call."
    ),
}


@dataclass(frozen=True, slots=True)
class Gap:
    reason: str
    calls: int
    """For `MISSING_SPANS`, those that we know of. It is 0 if a sampler may have dropped some unseen."""
    cure: str
    estimated_total_usd: float | None = None
    """For `MISSING_SPANS`: the bill, if the missing calls cost as much on average as the others."""


def reason_of(call: ReportedCall) -> str | None:
    """Say why the call's whole cost is not known, or return `None` if it is."""
    if call.gap is not None:
        return call.gap if call.gap in CURES else UNREAD
    if call.cost_status in (STATED, PRICED):
        return None
    lacks_output = call.output_tokens is None and not call.is_usage_only
    return NO_USAGE if call.input_tokens is None or lacks_output or call.span_omits_reads else NO_PRICE


@dataclass(slots=True)
class _Numbers:
    """The call numbers that were read of one process."""

    first: int
    last: int
    count: int = 0
    unsampled_before_first: int = 0
    is_sample: bool = False


class MissingSpans:
    """Finds the holes in each process's call numbers.

    A file may begin at any number, as a rotated one does. So calls before the first count as missing only if
    its span says that the sampler dropped them.
    """

    def __init__(self) -> None:
        self._processes: dict[str, _Numbers] = {}

    def add(self, call: ReportedCall) -> None:
        """Give each span once. Its numbers are dropped, to save memory."""
        process, number, unsampled = call.route.process_id, call.number, call.unsampled_before
        call.number = None
        if process is None or number is None:
            return
        numbers = self._processes.get(process)
        if numbers is None:
            numbers = self._processes[process] = _Numbers(number, number)
        numbers.count += 1
        numbers.last = max(numbers.last, number)
        numbers.is_sample = numbers.is_sample or unsampled is not None
        if number <= numbers.first:
            numbers.first = number
            numbers.unsampled_before_first = unsampled or 0

    def count(self) -> int | None:
        """How many calls are missing for certain. `None` if there is no sign that any is."""
        processes = self._processes.values()
        holes = sum(max(each.last - each.first + 1 - each.count, 0) for each in processes)
        missing = holes + sum(each.unsampled_before_first for each in processes)
        return missing if missing or any(each.is_sample for each in processes) else None


def find_gaps(calls: Sequence[ReportedCall], missing: int | None, spans: int, known_usd: float) -> list[Gap]:
    """`missing` is the result of `MissingSpans.count`, and `spans` is the number of those that are there."""
    gaps = list(_gaps_in(calls))
    if missing is not None:
        estimate = rounded(known_usd * (spans + missing) / spans) if missing and known_usd else None
        gaps.append(Gap(MISSING_SPANS, missing, CURES[MISSING_SPANS], estimate))
    return gaps


def _gaps_in(calls: Iterable[ReportedCall]) -> Iterator[Gap]:
    counts = Counter(map(reason_of, calls))
    return (Gap(reason, counts[reason], cure) for reason, cure in CURES.items() if counts[reason])
