"""List what is worth fixing, dearest first. Findings may overlap, so never add their costs up."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from ...history.cache import MISS
from ..linking.changes import Explanation
from ..model.calls import ReportedCall
from ..pricing import rounded
from . import conditions
from .context import ContextCosts
from .conversations import Conversation
from .ledger import Account
from .rankings import Miss
from .savings import gains_by_cause
from .tool_sets import ToolSet
from .waste import needless_lifetime, repeated_requests, shared_openings, unread_writes

_LEAST_SHARE = 0.01


@dataclass(frozen=True, slots=True)
class Finding:
    kind: str
    name: str | None
    """The cause of a `miss`, or the tool of a `large_result`."""
    calls: int
    cost_usd: float | None
    """How much lower the bill would have been without it."""
    tokens: int
    unpriced_tokens: int
    """Those of the tokens that `cost_usd` leaves out."""
    is_upper_bound: bool = False
    tools: tuple[str, ...] = ()
    """The names of the `unused_tools`, dearest first, but those in `used_elsewhere` last."""
    used_elsewhere: tuple[str, ...] = ()
    """Those of them that calls with another set of tools did use."""
    misses: tuple[Miss, ...] = ()
    """The rows of `Report.misses` with this cause. Only `rewritten` has several, one for each change."""
    found_in: Sequence[ReportedCall] = field(default=(), repr=False, compare=False)
    """The calls themselves, for the page. It is empty for a miss, and in a baseline."""

    @property
    def description(self) -> Explanation:
        if not self.misses:
            return conditions.KINDS[self.kind]
        dearest = max(self.misses, key=lambda miss: miss.net_usd or miss.cost_usd or 0)
        if (dearest.long_lifetime_saved_usd or 0) < 0:
            return dearest.description._replace(advice="Call again sooner. A longer lifetime would not pay.")
        return dearest.description


def _finding(kind: str, name: str | None, calls: int, account: Account) -> Finding:
    unpriced = round(account.unpriced_tokens)
    return Finding(kind, name, calls, rounded(account.usd), round(account.tokens), unpriced)


def find_waste(
    conversations: Sequence[Conversation],
    calls: Sequence[ReportedCall],
    misses: Sequence[Miss],
    context: ContextCosts,
    tool_sets: dict[int | None, ToolSet],
) -> Iterator[Finding]:
    """Yield every finding, however small. `calls` are in time order."""
    gains = gains_by_cause(conversations) if misses else {}
    for miss in misses:  # a trim that pays for itself must not hide what another change costs
        if miss.cost_usd is not None and miss.net_usd is not None:
            gains[miss.cause].add(0, max(miss.net_usd, 0) - miss.cost_usd)
    for cause, gain in gains.items():
        rows = tuple(miss for miss in misses if miss.cause == cause and not _pays_for_itself(miss))
        found = _finding(MISS, cause, sum(miss.calls for miss in rows), gain)
        yield replace(found, is_upper_bound=gain.is_upper_bound, misses=rows)
    with_unused = [call for call in calls if call.setup.tools in context.unused_tools]
    yield replace(_unused_tools(context, tool_sets), found_in=with_unused)
    shared = shared_openings(calls)
    for kind, name, waste in (
        (conditions.REPEATED_TEXT, None, context.repeated_text),
        *((conditions.LARGE_RESULT, tool, waste) for tool, waste in context.large_results.items()),
        (conditions.UNREAD_WRITES, None, unread_writes(calls, shared)),
        (conditions.LIFETIME_TOO_LONG, None, needless_lifetime(calls, shared)),
        (conditions.REPEATED_REQUEST, None, repeated_requests(calls)),
    ):
        yield replace(_finding(kind, name, len(waste.calls), waste.account), found_in=waste.calls)


def _pays_for_itself(miss: Miss) -> bool:
    return miss.net_usd is not None and miss.net_usd <= 0 and not miss.unpriced


def _unused_tools(context: ContextCosts, tool_sets: dict[int | None, ToolSet]) -> Finding:
    total, weights = Account(), dict[str, float]()
    for digest, account in context.unused_tools.items():
        total.add_share(account, 1)
        sizes, unused = dict(tool_sets[digest].sizes), tool_sets[digest].unused
        tokens_for_a_char = account.tokens / max(sum([sizes[tool] for tool in unused]), 1)
        for tool in unused:
            weights[tool] = weights.get(tool, 0) + sizes[tool] * tokens_for_a_char
    calls = sum(use.calls for use in {tool_sets[digest].use for digest in context.unused_tools})
    used = set[str | None]().union(*[each.use.used for each in tool_sets.values()])
    tools = tuple(sorted(weights, key=lambda tool: (tool in used, -weights[tool])))
    elsewhere = tuple(filter(used.__contains__, tools))
    found = _finding(conditions.UNUSED_TOOLS, None, calls, total)
    return replace(found, tools=tools, used_elsewhere=elsewhere)


def rank_findings(findings: Iterator[Finding], tokens: int, priced_tokens: int, usd: float) -> list[Finding]:
    """Keep what costs 1% of the bill or more. Where the price is not known, the share of the tokens counts.

    `tokens` are all the input tokens, `priced_tokens` those of them with a price, and `usd` is the bill.
    """

    def matters(finding: Finding) -> bool:
        cost, unpriced = finding.cost_usd or 0, finding.unpriced_tokens
        return (cost > 0 and cost >= _LEAST_SHARE * usd) or (
            unpriced > 0 and unpriced >= _LEAST_SHARE * tokens
        )

    def weight(finding: Finding) -> float:
        return (finding.cost_usd or 0) * (max(priced_tokens, 1) / usd if usd else 0) + finding.unpriced_tokens

    return sorted(filter(matters, findings), key=weight, reverse=True)
