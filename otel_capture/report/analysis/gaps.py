"""What the bill leaves out. A *gap* is one reason for which the bill is too low, with its cure."""

from collections import Counter
from dataclasses import dataclass

from ...calls.call import BATCH, CUT_STREAM, UNREAD
from ...calls.prices.costs import PRICED, STATED
from ..linking.changes import Explanation
from ..model.calls import ReportedCall
from ..pricing import rounded

NO_PRICE = "no_price"
NO_USAGE = "no_usage"
MISSING_SPANS = "missing_spans"

GAPS = {
    NO_PRICE: Explanation(
        "A price is missing", "Add a row for the model to a price file, and pass that with `--prices`."
    ),
    NO_USAGE: Explanation(
        "A count of tokens is missing",
        'For a Chat Completions stream, send `stream_options={"include_usage": True}`. '
        "Some replies, such as speech, never state their usage.",
    ),
    CUT_STREAM: Explanation(
        "The stream ended early", "Read each stream to its end, because the last events count the output."
    ),
    BATCH: Explanation(
        "A batch is billed later, when it has run", "Add its cost from the provider's usage page."
    ),
    UNREAD: Explanation(
        "The request or its reply could not be read", "Trace those calls with `otel_capture.model_call`."
    ),
    MISSING_SPANS: Explanation(
        "Each process numbers its calls, and some numbers are absent",
        "Report on all the span files together. If you sample traces, use `otel-capture run`, which sees "
        "every call.",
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
        return call.gap if call.gap in GAPS else UNREAD
    if call.cost_status in (STATED, PRICED):
        return None
    lacks_output = call.output_tokens is None and not call.is_usage_only
    lacks_input = call.input_tokens is None and not (call.is_usage_only and call.details)
    return NO_USAGE if lacks_input or lacks_output or call.span_omits_reads else NO_PRICE


def list_gaps(reasons: Counter[str | None], missing: int | None, spans: int, known_usd: float) -> list[Gap]:
    """`missing` is the result of `MissingSpans.count`, and `spans` is the number of those that are there."""
    gaps = [Gap(reason, reasons[reason], GAPS[reason].advice) for reason in GAPS if reasons[reason]]
    if missing is not None:
        estimate = rounded(known_usd * (spans + missing) / spans) if missing and known_usd else None
        gaps.append(Gap(MISSING_SPANS, missing, GAPS[MISSING_SPANS].advice, estimate))
    return gaps
