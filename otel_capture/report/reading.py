"""Read the spans of some sources, and give their calls: each one once, priced, and linked to its parent."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ..calls.prices import OwnPrices
from .input.loader import ShowProgress, load
from .input.sections import Extractor, Tally
from .input.spans import read_call, set_call_origins
from .linking.gateways import merge_gateway_calls
from .linking.links import link
from .linking.missing import MissingSpans
from .model.calls import ReportedCall
from .model.errors import Problems
from .model.selection import EVERYTHING, Selection
from .pricing import with_prices

_MOST_VALUES_SHARED = 1 << 18


@dataclass(frozen=True, slots=True)
class Reading:
    calls: list[ReportedCall]
    """In time order."""
    files: list[str]
    problems: Problems
    spans: int
    duplicates: int
    gateway_calls: int
    missing_calls: int | None
    """How many calls are missing for certain. `None` if there is no sign that any is."""
    notes: list[str]
    """Sentences about the sources, with which the report ends."""


def read_calls(
    files: Sequence[str],
    prices: OwnPrices = (),
    show: ShowProgress = lambda step, size: None,
    selection: Selection = EVERYTHING,
) -> Reading:
    tally = Tally()
    loaded = load(files, Extractor(read_call, None, set_call_origins), tally, show)
    missing = MissingSpans()
    calls_by_id, duplicates = _deduplicate(with_prices(loaded, prices), missing)
    gateway_calls = merge_gateway_calls(calls_by_id)
    show(f"Linking {len(calls_by_id):,} calls", 0)
    calls = link(calls_by_id)
    return Reading(
        calls, tally.files, tally.problems, tally.spans, duplicates, gateway_calls, missing.count(), []
    )


def _deduplicate(
    calls: Iterable[ReportedCall], missing: MissingSpans
) -> tuple[dict[bytes, ReportedCall], int]:
    """Return the calls by id, and the number of duplicates that were dropped.

    A call whose recorded parent has already been read is linked to it at once, which saves memory.
    """
    by_id: dict[bytes, ReportedCall] = {}
    seen: dict[object, object] = {}
    duplicates = 0
    for call in calls:
        if len(seen) > _MOST_VALUES_SHARED:
            seen.clear()
        if by_id.setdefault(call.id, call) is call:
            call.share_values(seen)
            missing.add(call)
            if call.parent_id and (parent := by_id.get(call.parent_id)):
                call.follow(parent)
        else:
            duplicates += 1
    return by_id, duplicates
