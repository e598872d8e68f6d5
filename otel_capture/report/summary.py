"""The report itself: conversations and causes, worst first, with their totals."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial

from ..lineage import UNKNOWN
from .calls import STATUSES, ReportedCall
from .changes import CHANGES, Explanation
from .conversations import Conversation, gather, total
from .errors import Problems
from .files import STANDARD_INPUT
from .links import link
from .loader import Loader
from .values import printable


@dataclass(frozen=True, slots=True)
class Cause:
    """The rewrites that have one first change. The prefix breaks there, so their lost tokens are its."""

    change: str
    rewrites: int
    conversations: int
    lost_tokens: int | None
    unmeasured: int
    """Rewrites whose lost tokens are not known."""

    @property
    def description(self) -> Explanation:
        return CHANGES.get(self.change, Explanation("Not known to this version of the report", ""))


@dataclass(frozen=True, slots=True)
class Totals:
    spans: int
    duplicates: int
    calls: int
    conversations: int
    joined: int
    statuses: dict[str, int]
    capture: dict[str, int]
    input_tokens: int | None
    output_tokens: int | None
    cached_tokens: int | None
    lost_tokens: int | None
    unmeasured: int


@dataclass(frozen=True, slots=True)
class Report:
    files: list[str]
    problems: Problems
    totals: Totals
    causes: list[Cause]
    conversations: list[Conversation]

    def calls(self) -> Iterator[ReportedCall]:
        for conversation in self.conversations:
            yield from conversation.calls


def report_on(files: Sequence[str], show: Callable[[str, int], None] = lambda step, size: None) -> Report:
    """Read the files, and `show` each step with the bytes just read. It needs no extra."""
    with closing(Loader()) as loader:
        for file in files:
            label = "<stdin>" if file == STANDARD_INPUT else printable(file)
            loader.read(file, label, partial(show, f"Reading {label}"))
    show(f"Linking {len(loader.calls):,} calls", 0)
    return _summarize(loader)


def _summarize(loader: Loader) -> Report:
    """Link what a loader has collected, which uses it up."""
    calls = link(loader.calls)
    conversations = gather(calls)
    # The sort is stable, so conversations that are equally bad stay in time order.
    conversations.sort(key=lambda each: (each.lost_tokens or 0, len(each.rewrites)), reverse=True)
    causes = _causes(conversations)
    totals = Totals(
        spans=loader.spans,
        duplicates=loader.duplicates,
        calls=len(calls),
        conversations=len(conversations),
        joined=sum(call.lineage.joined for call in calls),
        statuses=dict.fromkeys(STATUSES, 0) | Counter(call.lineage.status for call in calls),
        capture=dict(Counter(call.outcome.capture for call in calls).most_common()),
        input_tokens=total(call.input_tokens for call in calls),
        output_tokens=total(call.output_tokens for call in calls),
        cached_tokens=total(call.cached_tokens for call in calls),
        lost_tokens=total(cause.lost_tokens for cause in causes) if causes else 0,
        unmeasured=sum(cause.unmeasured for cause in causes),
    )
    return Report(loader.files, loader.problems, totals, causes, conversations)


def _causes(conversations: Sequence[Conversation]) -> list[Cause]:
    losses: defaultdict[str, list[int | None]] = defaultdict(list)
    touched: Counter[str] = Counter()
    for conversation in conversations:
        if rewrites := conversation.rewrites:
            changes = [call.lineage.changes[0] if call.lineage.changes else UNKNOWN for call in rewrites]
            touched.update(set(changes))
            for change, call in zip(changes, rewrites, strict=True):
                losses[change].append(call.lineage.lost_tokens)
    causes = [
        Cause(change, len(lost), touched[change], total(lost), lost.count(None))
        for change, lost in losses.items()
    ]
    return sorted(causes, key=lambda cause: (-(cause.lost_tokens or 0), -cause.rewrites, cause.change))
