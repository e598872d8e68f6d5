"""Build the page's table of misses, rewrites and other troubles. A click on a name filters the list."""

from dataclasses import dataclass
from typing import Any

from ....cache import MISS
from ....lineage import REWRITTEN, UNKNOWN
from ...analysis.conditions import troubles_of
from ...analysis.rankings import Cause, Miss
from ...analysis.summary import Report
from ...linking.changes import Explanation
from ...model.calls import ReportedCall
from ..wording import dollars, figure, remark, rewrite_remark

_MISS, _REWRITE, _OTHER = "miss", "rewrite", "other"

RowKeys = dict[tuple[str, str | None], str]
"""From a row's group and name to its key, which stands for it in the page's address."""


@dataclass(frozen=True, slots=True)
class FindingRow:
    group: str
    name: str
    tone: str
    description: Explanation
    calls: int
    tokens: str = ""
    cost: str = ""
    share: float = 0
    """The row's cost or tokens, as a fraction of the largest in its group."""
    remark: str = ""


@dataclass(frozen=True, slots=True)
class FindingGroup:
    title: str
    findings: list[FindingRow]
    tokens_title: str = ""
    cost_title: str = ""


def finding_groups(report: Report) -> list[FindingGroup]:
    missed = {miss.change: miss.calls for miss in report.misses}
    untold = [cause for cause in report.causes if cause.rewrites != missed.get(cause.change)]
    troubles = [
        FindingRow(_OTHER, each.name, "warning", each.description, each.calls) for each in report.troubles
    ]
    groups = [
        FindingGroup("Cache misses", _misses(report.misses), "Tokens missed", "Cost"),
        FindingGroup("Rewrites", _rewrites(untold), "Tokens lost (estimate)"),
        FindingGroup("Also found", troubles),
    ]
    return [group for group in groups if group.findings]


def row_keys(groups: list[FindingGroup]) -> RowKeys:
    """A row's key is its name. A second row of that name adds its group, as in `item_edited (rewrite)`."""
    keys: RowKeys = {}
    for row in (row for group in groups for row in group.findings):
        keys[row.group, row.name] = f"{row.name} ({row.group})" if row.name in keys.values() else row.name
    return keys


def _misses(misses: list[Miss]) -> list[FindingRow]:
    is_priced = any(miss.cost_usd for miss in misses)
    weights = [(miss.cost_usd or 0) if is_priced else miss.missed_tokens for miss in misses]
    return [
        FindingRow(
            _MISS,
            miss.name,
            "change",
            miss.description,
            miss.calls,
            tokens=figure(miss.missed_tokens),
            cost=_at_least(miss.cost_usd, miss.unpriced) + dollars(miss.cost_usd),
            share=weight / (max(weights) or 1),
            remark=remark(miss),
        )
        for miss, weight in zip(misses, weights, strict=True)
    ]


def _rewrites(causes: list[Cause]) -> list[FindingRow]:
    most = max((cause.lost_tokens or 0 for cause in causes), default=0)
    return [
        FindingRow(
            _REWRITE,
            cause.change,
            "" if cause.harmless == cause.rewrites else "change",
            cause.description._replace(advice="") if cause.harmless == cause.rewrites else cause.description,
            cause.rewrites,
            tokens=_at_least(cause.lost_tokens, cause.unmeasured) + figure(cause.lost_tokens),
            share=(cause.lost_tokens or 0) / (most or 1),
            remark=rewrite_remark(cause),
        )
        for cause in causes
    ]


def _at_least(total: float | None, left_out: int) -> str:
    return "at least " if left_out and total is not None else ""


def findings_of(call: ReportedCall, keys: RowKeys) -> dict[str, Any]:
    """Return the keys of the table's rows that count this call, and the `cause` of its miss or its loss."""
    lineage, cache = call.lineage, call.cache
    change = next(iter(lineage.changes), UNKNOWN) if lineage.status == REWRITTEN else None
    miss = None
    if cache.status == MISS:
        miss = change if cache.cause == REWRITTEN and lineage.changes else cache.cause or UNKNOWN
    rows = [(_MISS, miss), (_REWRITE, change), *((_OTHER, name) for name in troubles_of(call))]
    return {
        "cause": miss or (None if call.is_harmless else change),
        "findings": tuple(keys[row] for row in rows if row in keys),
    }
