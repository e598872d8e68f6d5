"""Build the page's lists of findings. A *chip* is a name in them that filters the conversations."""

from collections import defaultdict
from collections.abc import Container, Sequence
from dataclasses import dataclass
from typing import Any

from ....history.cache import MISS
from ....history.lineage import REWRITTEN
from ...analysis.baseline import CALL, CONVERSATION, GONE, Change
from ...analysis.conditions import troubles_of
from ...analysis.findings import Finding
from ...analysis.rankings import Cause, Miss, Trouble, cause_and_change
from ...analysis.summary import Report
from ...linking.changes import Explanation
from ...model.calls import ReportedCall
from .. import wording
from ..wording import counted, dollars

_REWRITE, _WASTE, _OTHER = "rewrite", "waste", "other"


@dataclass(frozen=True, slots=True)
class Chip:
    group: str
    name: str
    description: Explanation
    tone: str = "change"
    found_in: Sequence[ReportedCall] = ()
    """Only for waste that a call does not show by itself, such as unused tools."""
    sources: Sequence[ReportedCall] = ()
    """Where that waste begins. If this is empty, it begins in each call whose parent does not have it."""


@dataclass(frozen=True, slots=True)
class FindingItem:
    chip: Chip
    amount: str
    note: str
    share: str = ""
    """Of the bill."""
    bar: float | None = None
    """As a fraction of the dearest finding."""
    before: str = ""
    """What the baseline had."""


@dataclass(frozen=True, slots=True)
class FindingLists:
    to_fix: list[FindingItem]
    others: list[FindingItem]
    """What is too cheap to fix first, or has no price: misses, rewrites, loops and the like."""
    gone: list[tuple[str, str]]
    """Each finding of the baseline that this run is known not to have: its label, and what it was before."""
    unlisted: list[tuple[str, str]]
    """The baseline's other findings that this run does not list, because they are small or cannot be seen."""


class Chips:
    """Gives each chip a key, which stands for it in the page's address, and finds the chips of a call."""

    def __init__(self, lists: FindingLists, held: Container[ReportedCall]) -> None:
        """`held` has the calls that are in the page."""
        self._keys: dict[tuple[str, str | None], str] = {}
        self._waste: defaultdict[ReportedCall, list[str]] = defaultdict(list)
        self._begins: defaultdict[ReportedCall, list[str]] = defaultdict(list)
        for chip in (item.chip for item in lists.to_fix + lists.others):
            # A key is the name. A second chip of that name adds its group, as in `item_edited (rewrite)`.
            key = f"{chip.name} ({chip.group})" if chip.name in self._keys.values() else chip.name
            self._keys[chip.group, chip.name] = key
            found_in = set(filter(held.__contains__, chip.found_in))
            for call in found_in:
                self._waste[call].append(key)
            for call in chip.sources or [call for call in found_in if call.parent not in found_in]:
                self._begins[call].append(key)

    def key(self, chip: Chip) -> str:
        return self._keys[chip.group, chip.name]

    def of_call(self, call: ReportedCall) -> dict[str, Any]:
        """Return the keys of the `findings` that count this call, and the `cause` of its miss or its loss."""
        change = call.lineage.first_change if call.lineage.status == REWRITTEN else None
        miss = None
        if call.cache.status == MISS:
            cause, rewritten_by = cause_and_change(call)
            miss = change if rewritten_by else cause
        chips = [(MISS, miss), (_REWRITE, change), *((_OTHER, name) for name in troubles_of(call))]
        waste = tuple(self._waste.get(call, ()))
        return {
            "cause": miss or (None if call.is_harmless else change),
            "findings": (*(self._keys[chip] for chip in chips if chip in self._keys), *waste),
            "begins": tuple(self._begins.get(call, ())),
        }


def list_findings(report: Report) -> FindingLists:
    compared = report.comparison.findings if report.comparison else []
    changes = {(each.label, each.name, each.change): each for each in compared}
    to_fix = [_finding(each, report, changes.pop(each.key, None)) for each in report.findings]
    told = {finding.miss for finding in report.findings}
    others = [
        *(_miss(miss) for miss in report.misses if miss not in told),
        *map(_rewrite, report.causes_beyond_misses()),
        *map(_trouble, report.troubles),
    ]
    gone = [(wording.change_label(each), _before(each)) for each in changes.values() if each.status == GONE]
    unlisted = [(wording.change_label(each), _both(each)) for each in changes.values() if each.status != GONE]
    return FindingLists(to_fix, others, gone, unlisted)


def _before(change: Change) -> str:
    return f"before: {wording.amount(change.before)}" if change.before else "not found before"


def _both(change: Change) -> str:
    now = wording.amount(change.sides[1])
    return f"{_before(change)} · now: {now} · change: {wording.difference(change)}"


def _finding(finding: Finding, report: Report, change: Change | None) -> FindingItem:
    dearest = max(each.cost_usd or 0 for each in report.findings)
    before = _before(change) if change else ""
    if change and change.before and report.per in (CONVERSATION, CALL):
        before = f"per {report.per}, {_both(change)}"
    return FindingItem(
        _chip(finding),
        wording.finding_saving(finding),
        wording.finding_note(finding),
        wording.finding_share(finding, report.bill),
        max(finding.cost_usd, 0) / dearest if finding.cost_usd and dearest > 0 else None,
        before,
    )


def _chip(finding: Finding) -> Chip:
    if finding.miss:
        return Chip(MISS, finding.miss.name, finding.description)
    label = wording.finding_label(finding.kind, finding.name)
    return Chip(_WASTE, label, finding.description, found_in=finding.found_in, sources=finding.sources)


def _miss_chip(miss: Miss) -> Chip:
    return Chip(MISS, miss.name, miss.description)


def _miss(miss: Miss) -> FindingItem:
    tokens = f"{counted(miss.missed_tokens, 'token')} missed"
    cost = tokens if miss.cost_usd is None else f"{dollars(miss.cost_usd)} in misses{_or_more(miss.unpriced)}"
    note = f"Seen in {counted(miss.calls, 'call')}. {wording.remark(miss)}"
    return FindingItem(_miss_chip(miss), cost, note)


def _rewrite(cause: Cause) -> FindingItem:
    note = f"{counted(cause.rewrites, 'rewrite')}. {wording.rewrite_remark(cause)}"
    if cause.harmless == cause.rewrites:
        chip = Chip(_REWRITE, cause.change, cause.description._replace(advice=""), tone="")
        return FindingItem(chip, "", note)
    lost = "tokens unknown"
    if cause.lost_tokens is not None:
        lost = f"about {counted(cause.lost_tokens, 'token')} lost{_or_more(cause.unmeasured)}"
    return FindingItem(Chip(_REWRITE, cause.change, cause.description), lost, note)


def _trouble(trouble: Trouble) -> FindingItem:
    chip = Chip(_OTHER, trouble.name, trouble.description, "warning")
    return FindingItem(chip, counted(trouble.calls, "call"), "")


def _or_more(left_out: int) -> str:
    return ", or more" if left_out else ""
