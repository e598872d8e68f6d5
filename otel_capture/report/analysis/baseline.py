"""Set a report's bill, context and findings beside those of an earlier run, the *baseline*."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TypeVar

from ..model.contents import UNKNOWN
from .bill import BillRow
from .context import ContextRow, by_part
from .findings import Finding
from .summary import Summary

_Row = TypeVar("_Row", BillRow, ContextRow, Finding)


@dataclass(frozen=True, slots=True)
class Amount:
    tokens: int | None
    cost_usd: float | None


@dataclass(frozen=True, slots=True)
class Change:
    """One row of both runs. A side is `None` if that run has no such row."""

    label: str
    """A part, or a finding's kind."""
    name: str | None
    """A finding's name."""
    before: Amount | None
    after: Amount | None

    @property
    def sides(self) -> tuple[Amount, Amount]:
        """Before and after, with 0 for a row that a run lacks."""
        return self.before or Amount(0, 0), self.after or Amount(0, 0)

    @property
    def has_amount(self) -> bool:
        return any(side.tokens or side.cost_usd for side in self.sides)


@dataclass(frozen=True, slots=True)
class Comparison:
    bill: list[Change]
    context: list[Change]
    """By part, with the tools added up."""
    findings: list[Change]


def compare(before: Summary, after: Summary) -> Comparison:
    return Comparison(
        _changes(before.bill.rows, after.bill.rows, lambda row: (row.part, None)),
        _context_changes(before.context, after.context),
        _changes(before.findings, after.findings, lambda finding: (finding.kind, finding.name)),
    )


def _context_changes(before: list[ContextRow], after: list[ContextRow]) -> list[Change]:
    """A part that one run lacks may lie in that run's `unknown`, so it is then not known to be 0."""
    old, new = (
        Amount(None, None) if any(row.part == UNKNOWN for row in rows) else None for rows in (before, after)
    )
    changes = _changes(by_part(before), by_part(after), lambda row: (row.part, None))
    return [Change(each.label, None, each.before or old, each.after or new) for each in changes]


def _changes(
    before: Iterable[_Row], after: Iterable[_Row], key: Callable[[_Row], tuple[str, str | None]]
) -> list[Change]:
    old, new = ({key(row): Amount(row.tokens, row.cost_usd) for row in rows} for rows in (before, after))
    return [Change(*label, old.get(label), new.get(label)) for label in old | new]
