"""Read the spans of some sources, and give their calls: each one once, priced, and linked to its parent."""

from collections import defaultdict
from collections.abc import Collection, Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from ..calls.prices import OwnPrices
from .input.backends import load_backend
from .input.backends.inquiry import Inquiry, Sums
from .input.files import is_address
from .input.loader import ShowProgress, load
from .input.sections import Extractor, Tally
from .input.unseen import Kept, UnseenTraces, extract
from .linking.cache_verdicts import judge_after_join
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
    left_out: int = 0
    """How many calls there are that were not selected."""
    sums: Sums | None = None
    """Set if `calls` is a sample. `analysis/whole_bill.py` then bills these sums, and `unsummed`."""
    unsummed: Sequence[ReportedCall] = ()
    cut_off: Container[ReportedCall] = ()
    """Calls whose conversations have answered calls that were not selected."""


def read_calls(
    files: Sequence[str],
    prices: OwnPrices = (),
    show: ShowProgress = lambda step, size: None,
    selection: Selection = EVERYTHING,
) -> Reading:
    """Read files, folders and backends together."""
    tally = Tally()
    unseen = UnseenTraces(tally)
    # Several sources may share calls and processes, so then none may filter, count or sum for us.
    is_alone = len(files) == 1
    inquiry = Inquiry(selection if is_alone else selection.widened(), selection.keys)
    extractor = Extractor(partial(extract, selection.widened(), selection.keys))
    recorded = unseen.set_aside(_extracted(files, inquiry, extractor, tally, show))
    calls_by_id, duplicates = _deduplicate(with_prices(recorded, prices))
    found = list(with_prices(unseen.calls(calls_by_id.values(), selection, show), prices))
    calls_by_id |= {call.id: call for call in found if call.id not in calls_by_id}

    census = inquiry.census if is_alone else None
    missing = census.missing_calls if census else _missing_calls(calls_by_id.values(), selection)
    gateway_calls = _merge_gateway_calls(calls_by_id, selection)
    show(f"Linking {len(calls_by_id):,} calls", 0)
    calls = link(calls_by_id)
    read = max(len(calls), census.calls if census else 0)
    cut_off: Container[ReportedCall] = ()
    if selection.leaves_out:
        cut_off = _cut_off(calls, selection)
        calls = _selected(calls, selection)
    return Reading(
        calls=calls,
        files=tally.files,
        problems=tally.problems,
        spans=tally.spans,
        duplicates=duplicates + unseen.duplicates,
        gateway_calls=gateway_calls,
        missing_calls=missing,
        notes=[*inquiry.notes, *unseen.notes(list(filter(selection.takes, found)))],
        left_out=read - len(calls),
        sums=inquiry.sums,
        unsummed=list(filter(set(found).__contains__, calls)) if inquiry.sums else (),
        cut_off=cut_off,
    )


def _extracted(
    sources: Sequence[str], inquiry: Inquiry, extractor: Extractor[Kept], tally: Tally, show: ShowProgress
) -> Iterator[Kept]:
    yield from load([source for source in sources if not is_address(source)], extractor, tally, show)
    for address in filter(is_address, sources):
        yield from load_backend(address, inquiry, extractor, tally, show)


def _deduplicate(calls: Iterable[ReportedCall]) -> tuple[dict[bytes, ReportedCall], int]:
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
            if call.parent_id and (parent := by_id.get(call.parent_id)):
                call.follow(parent)
        else:
            duplicates += 1
    return by_id, duplicates


def _missing_calls(calls: Collection[ReportedCall], selection: Selection) -> int | None:
    """Count the holes in each process's call numbers, from its first call in the window to its last.

    `--where` plays no part: it makes no hole, and a call that is missing may have matched it.
    """
    if selection.has_window:
        calls = _numbered_within(calls, selection)
    missing = MissingSpans()
    for call in calls:
        missing.add(call)
    return missing.count()


def _numbered_within(calls: Collection[ReportedCall], selection: Selection) -> list[ReportedCall]:
    """Calls overlap, so one that began outside the window can have its number between two that are inside."""
    inside: defaultdict[str | None, list[int]] = defaultdict(list)
    for call in calls:
        if call.number is not None and selection.covers(call.start):
            inside[call.route.process_id].append(call.number)
    ranges = {process: range(min(numbers), max(numbers) + 1) for process, numbers in inside.items()}
    numbered = (call for call in calls if call.number is not None)
    return [call for call in numbered if call.number in ranges.get(call.route.process_id, ())]


def _merge_gateway_calls(calls_by_id: dict[bytes, ReportedCall], selection: Selection) -> int:
    """Count each call once. One whose span matches the filter stays, even if the other side's does not."""
    if not selection.leaves_out:
        return merge_gateway_calls(calls_by_id)
    matching = {call.id: call for call in calls_by_id.values() if selection.matches(call)}
    inner_sides = matching.copy()
    merge_gateway_calls(matching)
    for call_id in matching:
        del inner_sides[call_id]
    merge_gateway_calls(calls_by_id)
    calls_by_id |= matching
    return sum(selection.covers(call.start) for call in inner_sides.values())


def _cut_off(calls: list[ReportedCall], selection: Selection) -> set[ReportedCall]:
    """A filter may be meant to leave out a judge's calls that share the id. So for it, only a link counts."""
    left_out = [
        call for call in calls if not (selection.takes(call) or call.outcome.error or call.is_usage_only)
    ]
    ids = {call.conversation_id for call in left_out if call.conversation_id and selection.matches(call)}
    parents = {call.parent for call in left_out if call.parent}
    return parents | {call for call in calls if call.conversation_id in ids}


def _selected(calls: list[ReportedCall], selection: Selection) -> list[ReportedCall]:
    """Keep the selected calls. One whose parent is left out is judged by it first, and keeps its id."""
    selected = list(filter(selection.takes, calls))
    kept = set(selected)
    orphans = [call for call in selected if call.parent and call.parent not in kept]
    judge_after_join([*(call.parent for call in orphans if call.parent), *orphans])
    for call in orphans:
        call.parent = None
    return selected
