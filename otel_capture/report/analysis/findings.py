"""List what is worth fixing, by what its cure saves. Findings may overlap, so never add their costs up.

A finding with no price is kept if it has 1% of the input tokens, and is ranked by those. If a cure pays only
once its calls stop rewriting their prompt, as a marker does behind a clock, the finding assumes both.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from ...history.cache import MISS
from ...history.lineage import REWRITTEN
from ..linking.changes import Explanation
from ..model.calls import ReportedCall
from ..model.contents import name_and_tool
from ..pricing import rounded
from . import conditions
from .advice import advice_on
from .cures import LEAST_SHARE, Cure, Evidence, plan_of
from .edits import Doubt
from .rankings import Miss
from .replay import Saving

AT_LEAST = "at least"
AT_MOST = "at most"
ABOUT = "about"
FindingKey = tuple[str, str | None, str | None]


@dataclass(frozen=True, slots=True)
class Estimate:
    """How much lower the bill would have been."""

    cost_usd: float | None
    tokens: int
    unpriced_tokens: int
    """Those of the tokens that `cost_usd` leaves out."""
    doubts: tuple[Doubt, ...]

    @property
    def may_be_lower(self) -> bool:
        return any(doubt.is_too_high for doubt in self.doubts)

    @property
    def may_be_higher(self) -> bool:
        return self.unpriced_tokens > 0 or not all(doubt.is_too_high for doubt in self.doubts)

    @property
    def qualifier(self) -> str:
        return qualifier_of(self.may_be_lower, self.may_be_higher)


def qualifier_of(may_be_lower: bool, may_be_higher: bool) -> str:
    """Return the words that stand before a figure that is not exact."""
    if may_be_lower:
        return ABOUT if may_be_higher else AT_MOST
    return AT_LEAST if may_be_higher else ""


def estimate_of(saving: Saving) -> Estimate:
    unpriced = round(saving.unpriced_tokens)
    usd = None if unpriced and (saving.usd or 0) <= 0 else rounded(saving.usd)
    return Estimate(usd, round(saving.tokens), unpriced, tuple(sorted(saving.doubts)))


@dataclass(frozen=True, slots=True)
class Finding:
    kind: str
    name: str | None
    """The cause of a `miss`, or the tool of a `large_result`."""
    change: str | None
    """For misses by rewrites: their first change."""
    calls: int
    saving: Estimate
    description: Explanation
    limit: int | None = None
    """The tokens that the cure names: the limit on a result, or a model's floor."""
    along_with: tuple[str, ...] = ()
    tools: tuple[str, ...] = ()
    """The names of the `unused_tools`, dearest first, but those in `used_elsewhere` last."""
    used_elsewhere: tuple[str, ...] = ()
    """Those of them that calls with another set of tools did use."""
    miss: Miss | None = None
    found_in: Sequence[ReportedCall] = field(default=(), repr=False, compare=False)
    """The calls themselves, for the page. It is empty in a baseline."""
    sources: Sequence[ReportedCall] = field(default=(), repr=False, compare=False)
    """For `large_result`: those of them that first sent a long result."""

    def without_calls(self) -> "Finding":
        return replace(self, found_in=(), sources=())

    @property
    def key(self) -> FindingKey:
        return self.kind, self.name, self.change

    @property
    def cost_usd(self) -> float | None:
        return self.saving.cost_usd


def key_of(cure: Cure) -> FindingKey:
    return cure.kind, cure.name, cure.change


def findings_of(cures: Iterable[Cure], misses: Sequence[Miss], evidence: Evidence) -> list[Finding]:
    """Return a finding for each cure of something that happened, however little it saves."""
    rows = {(MISS, miss.cause, miss.change): miss for miss in misses}
    findings = []
    for cure in cures:
        if not cure.found_in:
            continue
        finding = Finding(
            *key_of(cure),
            calls=len(cure.found_in),
            saving=estimate_of(cure.saving),
            description=_description(cure),
            limit=cure.limit,
            along_with=cure.along_with,
            miss=rows.get(key_of(cure)),  # type: ignore[arg-type]
            found_in=cure.found_in,
            sources=cure.sources,
        )
        findings.append(_with_tools(finding, evidence) if cure.kind == conditions.UNUSED_TOOLS else finding)
    return findings


def _description(cure: Cure) -> Explanation:
    name = (cure.change or cure.name or "") if cure.kind == MISS else cure.kind
    general = conditions.UNMATCHED_HISTORY if name == REWRITTEN else conditions.explain(name)
    return Explanation(general.meaning, advice_on(cure) or general.advice)


def _with_tools(finding: Finding, evidence: Evidence) -> Finding:
    weights: dict[str, float] = {}
    for digest, account in evidence.context.unused_tools.items():
        sizes = dict(evidence.tool_sets[digest].sizes)
        unused = evidence.tool_sets[digest].unused
        tokens_for_a_char = account.tokens / max(sum([sizes[tool] for tool in unused]), 1)
        for tool in unused:
            weights[tool] = weights.get(tool, 0) + sizes[tool] * tokens_for_a_char
    used = set[str | None]().union(*[each.use.used for each in evidence.tool_sets.values()])
    used.update(name_and_tool(part)[1] for part in evidence.result_parts())
    tools = tuple(sorted(weights, key=lambda tool: (tool in used, -weights[tool])))
    return replace(finding, tools=tools, used_elsewhere=tuple(filter(used.__contains__, tools)))


def rank_findings(findings: Iterable[Finding], tokens: int, priced_tokens: int, usd: float) -> list[Finding]:
    """Keep what saves 1% of the bill or more. Where the price is not known, the share of the tokens counts.

    `tokens` are all the input tokens, `priced_tokens` those of them with a price, and `usd` is the bill.
    """

    def matters(finding: Finding) -> bool:
        cost = finding.cost_usd or 0
        unpriced = finding.saving.unpriced_tokens
        return (cost > 0 and cost >= LEAST_SHARE * usd) or (unpriced > 0 and unpriced >= LEAST_SHARE * tokens)

    def weight(finding: Finding) -> float:
        tokens_for_a_dollar = max(priced_tokens, 1) / usd if usd else 0
        return (finding.cost_usd or 0) * tokens_for_a_dollar + finding.saving.unpriced_tokens

    return sorted(filter(matters, findings), key=weight, reverse=True)


def saving_of_all(findings: Sequence[Finding], cures: Iterable[Cure], evidence: Evidence) -> Estimate | None:
    """Replay the calls with all these findings cured at once."""
    if len(findings) < 2:
        return findings[0].saving if findings else None
    keys = {finding.key for finding in findings}
    plan = plan_of((cure for cure in cures if key_of(cure) in keys), evidence.conversations)
    together = estimate_of(evidence.replay.saving(plan))
    # Two cures can undo each other, as a marker and the lack of one do. Then one would make only the better.
    return max(together, *(finding.saving for finding in findings), key=lambda saving: saving.cost_usd or 0)
