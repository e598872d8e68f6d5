"""Build the page's lists of findings. A *chip* is a name in them that filters the conversations."""

from collections import defaultdict
from collections.abc import Container, Sequence
from dataclasses import dataclass
from typing import Any

from ....history.cache import MISS
from ....history.lineage import REWRITTEN
from ...analysis.baseline import Change, compare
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


@dataclass(frozen=True, slots=True)
class FindingItem:
    chips: list[Chip]
    """Misses by rewrites have one for each change. Everything else has one."""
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
    """Each finding that only the baseline has: its label, and what it was before."""


class Chips:
    """Gives each chip a key, which stands for it in the page's address, and finds the chips of a call."""

    def __init__(self, lists: FindingLists, held: Container[ReportedCall]) -> None:
        """`held` has the calls that are in the page."""
        self._keys: dict[tuple[str, str | None], str] = {}
        self._waste: defaultdict[ReportedCall, list[str]] = defaultdict(list)
        for chip in (chip for item in lists.to_fix + lists.others for chip in item.chips):
            # A key is the name. A second chip of that name adds its group, as in `item_edited (rewrite)`.
            key = f"{chip.name} ({chip.group})" if chip.name in self._keys.values() else chip.name
            self._keys[chip.group, chip.name] = key
            for call in filter(held.__contains__, chip.found_in):
                self._waste[call].append(key)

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
            "waste": waste,
        }


def list_findings(report: Report) -> FindingLists:
    changes = compare(report.baseline, report).findings if report.baseline else []
    before = {(each.label, each.name): _before(each) for each in changes}
    told = {miss for finding in report.findings for miss in finding.misses}
    return FindingLists(
        [_finding(each, report, before.get((each.kind, each.name), "")) for each in report.findings],
        [
            *(_miss(miss) for miss in report.misses if miss not in told),
            *map(_rewrite, report.causes_beyond_misses()),
            *map(_trouble, report.troubles),
        ],
        [
            (wording.finding_label(each.label, each.name), _before(each))
            for each in changes
            if each.before and not each.after
        ],
    )


def _before(change: Change) -> str:
    return f"before: {wording.amount(change.before)}" if change.before else "not found before"


def _finding(finding: Finding, report: Report, before: str) -> FindingItem:
    dearest = max(each.cost_usd or 0 for each in report.findings)
    return FindingItem(
        _chips(finding),
        wording.finding_saving(finding),
        wording.finding_note(finding),
        wording.percent(finding.cost_usd, report.bill.total_cost_usd),
        max(finding.cost_usd, 0) / dearest if finding.cost_usd and dearest > 0 else None,
        before,
    )


def _chips(finding: Finding) -> list[Chip]:
    if len(finding.misses) > 1:
        return list(map(_miss_chip, finding.misses))
    if finding.misses:
        return [Chip(MISS, finding.misses[0].name, finding.description)]
    label = wording.finding_label(finding.kind, finding.name)
    return [Chip(_WASTE, label, finding.description, found_in=finding.found_in)]


def _miss_chip(miss: Miss) -> Chip:
    return Chip(MISS, miss.name, miss.description)


def _miss(miss: Miss) -> FindingItem:
    tokens = f"{counted(miss.missed_tokens, 'token')} missed"
    cost = tokens if miss.cost_usd is None else f"{dollars(miss.cost_usd)} in misses{_or_more(miss.unpriced)}"
    note = f"Seen in {counted(miss.calls, 'call')}. {wording.remark(miss)}"
    return FindingItem([_miss_chip(miss)], cost, note)


def _rewrite(cause: Cause) -> FindingItem:
    note = f"{counted(cause.rewrites, 'rewrite')}. {wording.rewrite_remark(cause)}"
    if cause.harmless == cause.rewrites:
        chip = Chip(_REWRITE, cause.change, cause.description._replace(advice=""), tone="")
        return FindingItem([chip], "", note)
    lost = "tokens unknown"
    if cause.lost_tokens is not None:
        lost = f"about {counted(cause.lost_tokens, 'token')} lost{_or_more(cause.unmeasured)}"
    return FindingItem([Chip(_REWRITE, cause.change, cause.description)], lost, note)


def _trouble(trouble: Trouble) -> FindingItem:
    chip = Chip(_OTHER, trouble.name, trouble.description, "warning")
    return FindingItem([chip], counted(trouble.calls, "call"), "")


def _or_more(left_out: int) -> str:
    return ", or more" if left_out else ""
