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


@dataclass(frozen=True, slots=True)
class FindingRow:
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
    troubles = [FindingRow(each.name, "warning", each.description, each.calls) for each in report.troubles]
    groups = [
        FindingGroup("Cache misses", _misses(report.misses), "Tokens missed", "Cost"),
        FindingGroup("Rewrites", _rewrites(untold), "Tokens lost"),
        FindingGroup("Also found", troubles),
    ]
    return [group for group in groups if group.findings]


def _misses(misses: list[Miss]) -> list[FindingRow]:
    is_priced = any(miss.cost_usd for miss in misses)
    weights = [(miss.cost_usd or 0) if is_priced else miss.missed_tokens for miss in misses]
    return [
        FindingRow(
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


def findings_of(call: ReportedCall) -> dict[str, Any]:
    """Return the names of the table's rows that include this call, and the one that its loss counts under.

    For a miss, `cause` is the miss's row and `loss` is the missed tokens. For any other rewrite that is not
    harmless, they are its first change and its lost tokens.
    """
    lineage, cache = call.lineage, call.cache
    change = next(iter(lineage.changes), UNKNOWN) if lineage.status == REWRITTEN else None
    cause, loss = None if call.is_harmless else change, lineage.lost_tokens
    if cache.status == MISS:
        is_the_change = cache.cause == REWRITTEN and lineage.changes
        cause, loss = change if is_the_change else cache.cause or UNKNOWN, cache.missed_tokens
    names = dict.fromkeys((cause, change, *troubles_of(call)))
    return {"cause": cause, "loss": loss if cause else 0, "findings": tuple(filter(None, names))}
