"""Answer `--what-if`: make one plan of all the changes, and bill its replay."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ...history.cache import CAUSES, MISS, rules_for
from ...history.cache.causes import LOOKBACK
from ...history.lineage import REWRITTEN
from ..linking.changes import CHANGES
from ..model.calls import ReportedCall
from ..model.contents import name_and_tool
from ..pricing import rounded
from . import conditions, cuts, edits
from .advice import duration
from .bill import Bill, Split, bill_of, split_bill
from .cures import MARKER_CAUSES, Cure, Evidence, find_cures, plan_of, well_marked
from .edits import Edit, Plan, combine
from .findings import Estimate, key_of
from .replay import lifetime_of
from .summary import Report

CURABLE = tuple(dict.fromkeys([MISS, *CAUSES, *CHANGES, *conditions.KINDS]))
"""What `cure=` takes."""


class WhatIf(NamedTuple):
    model: str | None = None
    lifetime: int | None = None
    """In seconds."""
    tool_results: int | None = None
    cure: tuple[str, ...] = ()

    @property
    def options(self) -> list[str]:
        """The changes, as `--what-if` takes them."""
        values = (
            self.model,
            self.lifetime and duration(self.lifetime),
            self.tool_results,
            ",".join(self.cure),
        )
        return [f"{name}={value}" for name, value in zip(self._fields, values, strict=True) if value]


@dataclass(frozen=True, slots=True)
class Forecast:
    changes: list[str]
    bill: Bill
    splits: list[Split]
    saving: Estimate
    """Its cost is `None` unless both bills leave out the same calls."""
    notes: list[str]
    """Sentences on the changes that could not be made."""


def forecast(report: Report, what_if: WhatIf) -> Forecast:
    evidence = report.evidence
    notes: list[str] = []
    plan = combine(_plans(report, what_if, notes))
    if what_if.tool_results and conditions.REPEATED_TEXT in what_if.cure:
        plan.doubts.add(edits.OVERLAP)
    recorded = list(report.calls())
    calls = list(evidence.replay.calls(recorded, plan))
    bill = bill_of(calls, evidence.lacks_spans)
    splits = split_bill(calls, report.by, evidence.lacks_spans) if report.by else []

    dropped = [call for call, edit in plan.edits.items() if edit.is_dropped]
    is_alike = bill.unpriced == report.bill.unpriced - sum(call.total_cost_usd is None for call in dropped)
    if what_if.model and report.totals.unpriced_models:
        is_alike = False
    usd = None
    if is_alike and bill.total_cost_usd is not None and report.bill.total_cost_usd is not None:
        usd = rounded(report.bill.total_cost_usd - bill.total_cost_usd)
    tokens = (report.totals.input_tokens or 0) - sum([call.input_tokens or 0 for call in calls])
    saving = Estimate(usd, tokens, 0, tuple(sorted(plan.doubts)))
    return Forecast(what_if.options, bill, splits, saving, notes)


def _plans(report: Report, what_if: WhatIf, notes: list[str]) -> Iterator[Plan]:
    """Yield a plan for each change. The lifetime comes last, so that it wins over a cure's."""
    evidence = report.evidence
    if what_if.model:
        if not rules_for(what_if.model).reports_reads:
            notes.append(
                f"We do not know the cache of {what_if.model}, so we assume that it keeps any prefix."
            )
        yield _on_model(evidence, what_if.model)
    cures = _chosen_cures(report, what_if.cure, notes) if what_if.cure else []
    if what_if.tool_results:
        # A tool can have only one limit, so the lower one counts.
        lower = {cure.name: cure.limit for cure in cures if cure.kind == conditions.LARGE_RESULT}
        cures = [cure for cure in cures if cure.kind != conditions.LARGE_RESULT]
        yield _with_short_results(evidence, what_if.tool_results, lower)
    yield plan_of(cures, evidence.conversations)
    if what_if.lifetime:
        notes += _unoffered(evidence.calls, what_if.lifetime, what_if.model)
        yield Plan(dict.fromkeys(evidence.calls, Edit(lifetime=what_if.lifetime)))


def _on_model(evidence: Evidence, model: str) -> Plan:
    """A call keeps its markers if both models need them. Otherwise it gets what the new model needs."""
    rules = rules_for(model)
    cured = MARKER_CAUSES if rules.lookback_blocks else MARKER_CAUSES | {LOOKBACK}
    plan = Plan()
    for conversation in evidence.conversations:
        for call in conversation.calls:
            if call.is_usage_only or call.model == model:
                continue
            old = call.rules
            asked = lifetime_of(call)
            lifetime = None if asked == old.lifetime_seconds else asked
            if rules.on_request and old.on_request:
                marker = call.input_tokens if call.cache.marks_end else None
                plan.edits[call] = Edit(marker=marker, lifetime=lifetime, model=model)
            else:
                marker = (
                    well_marked(conversation, call, evidence.openings)
                    if rules.on_request
                    else call.input_tokens
                )
                plan.edits[call] = Edit((), 0, cured, marker, lifetime, model)
    return plan


def _chosen_cures(report: Report, names: Sequence[str], notes: list[str]) -> list[Cure]:
    """A kind stands for those of its cures that pay. A cause or a change is cured even if that costs."""
    # A finding keeps the limit that the report names for it.
    limits = {each.name: each.limit or 0 for each in report.findings if each.kind == conditions.LARGE_RESULT}
    listed = {finding.key for finding in report.findings}
    cures = [cure for cure in find_cures(report.evidence, limits) if cure.plan.edits]
    chosen: dict[int, Cure] = {}
    for name in names:
        if name in (MISS, REWRITTEN, conditions.LARGE_RESULT):
            of_kind = [cure for cure in cures if name in _names_of(cure)]
            found = [cure for cure in of_kind if key_of(cure) in listed]
            found = found or [cure for cure in of_kind if (cure.saving.usd or 0) > 0]
        else:
            found = [cure for cure in cures if name in _names_of(cure)]
        if not found:
            notes.append(f"There is no {name} whose cure would pay, so that changes nothing.")
        chosen |= {id(cure): cure for cure in found}
    return list(chosen.values())


def _names_of(cure: Cure) -> tuple[str | None, ...]:
    return key_of(cure) if cure.kind == MISS else (cure.kind,)


def _with_short_results(evidence: Evidence, limit: int, others: Mapping[str | None, int | None]) -> Plan:
    limited = {
        part: cuts.Results(min(limit, others.get(name_and_tool(part)[1]) or limit))
        for part in evidence.result_parts()
    }
    excess = cuts.excess_of_results(evidence.conversations, evidence.sizer, limited)
    plan = cuts.without({call: sum(by_part.values()) for call, by_part in excess}, evidence.openings)
    plan.doubts.update(*(results.doubts for results in limited.values()))
    if any(
        call.input_tokens and not (call.contents and call.contents.is_detailed) for call in evidence.calls
    ):
        plan.doubts.add(edits.UNSIZED)
    return plan


def _unoffered(calls: Sequence[ReportedCall], lifetime: int, model: str | None) -> Iterator[str]:
    """Yield a sentence for each model that does not offer this lifetime."""
    examples = {call.model or "unknown": call for call in calls}
    by_model = {model: rules_for(model)} if model else {name: call.rules for name, call in examples.items()}
    for name, rules in by_model.items():
        offered = list(filter(None, (rules.lifetime_seconds, rules.long_lifetime_seconds)))
        if lifetime not in offered:
            known = f": it has {' or '.join(map(duration, offered))}" if offered else " that we know of"
            yield f"{name} has no lifetime of {duration(lifetime)}{known}. Its calls keep theirs."
