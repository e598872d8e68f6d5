"""Every name that a report or a span can show, with its meaning and its cure, for `otel-capture explain`.

A test holds the manual's tables to the same texts.
"""

from collections.abc import Iterator

from ...calls.call import OK, USAGE_ONLY
from ...calls.prices import costs
from ...history import cache, lineage, tokens
from ...history.cache.causes import NOT_ENABLED
from ...history.cache.verdict import COLD
from ...history.lineage.diagnosis import EXACT
from ..analysis import bill, conditions, gaps, rollouts
from ..linking.changes import CHANGES, Explanation

_MISS = conditions.MISSES[cache.MISS]


def _needing_no_cure(meanings: dict[str, str]) -> dict[str, Explanation]:
    return {name: Explanation(meaning, "") for name, meaning in meanings.items()}


_CAPTURES = {
    OK: "The request was read. A call that failed can still be `ok`",
    USAGE_ONLY: "The call is no conversation, such as an embedding. It has a cost, but no digests",
}
_LINEAGE = {
    lineage.ROOT: "The request has no model turn yet",
    lineage.CONTINUED: "The call only appended to the request of the call before",
}
_CACHE = {
    cache.HIT: "The provider read about as much from its cache as it could have",
    COLD: "Nothing was read from the cache, and there was too little to reuse to call that a miss",
    cache.UNREPORTED: "The provider did not say how much it read from its cache",
}
_COSTS = {
    costs.STATED: "The reply stated the call's cost",
    costs.PRICED: "The call was priced by the list, or by your price file",
    costs.PARTIAL: "Part of the call's cost is not known. The report names the gap",
    costs.UNKNOWN: "None of the call's cost is known. The report names the gap",
}
_BILL = {
    bill.INPUT: "Input tokens that were neither read from the provider's cache nor written to it",
    bill.CACHE_READ: "Input tokens that the provider read from its cache",
    bill.CACHE_WRITE: "Input tokens that the provider wrote to its cache",
    bill.OUTPUT: "The tokens that the model made, including its reasoning",
    bill.FEES: "What is billed by the piece, such as web searches",
    bill.OTHER: "The difference between what the replies said that they cost, and the list prices",
}
_REMARKS = {
    "harmless": "The agent rewrote its history, but the provider read from its cache anyway",
    "joined": "The report found the call before by its digests, as between two processes",
}
_TOKENS = {
    tokens.START: "The call's token ids begin a sequence",
    tokens.EXTENDS: "The prompt's ids begin with the prompt ids and the sampled ids of the call before",
    tokens.DIVERGES: "The prompt's ids do not begin with all the ids of the call before",
}

GLOSSARY = {
    "a finding": {cache.MISS: _MISS} | conditions.KINDS,
    "a cause of a cache miss": {
        name: Explanation.of(row.meaning, row.cure) for name, row in cache.CAUSES.items()
    },
    "a change to what had been sent": CHANGES,
    "a remark on a call": _needing_no_cure(_REMARKS),
    "a row of the bill": _needing_no_cure(_BILL),
    "a gap in the bill": gaps.GAPS,
    "a trouble": conditions.TROUBLES,
    "how the model's reply came back": _needing_no_cure({EXACT: "The agent sent it back unchanged"})
    | conditions.ECHOES,
    "how a call was read": _needing_no_cure(_CAPTURES) | conditions.CAPTURES,
    "how a call follows the one before": _needing_no_cure(_LINEAGE) | conditions.LINEAGE,
    "how a call used the cache": _needing_no_cure(_CACHE),
    "how well a cost is known": _needing_no_cure(_COSTS),
    "a verdict on a rollout": {
        rollouts.CLEAN: Explanation("The token ids prove that the rollout is one sequence", ""),
        rollouts.BROKEN: conditions.ROLLOUTS[rollouts.BROKEN_ROLLOUT],
        rollouts.UNVERIFIED: conditions.ROLLOUTS[rollouts.UNVERIFIED_ROLLOUT],
    }
    | conditions.ROLLOUTS,
    "a cause of a break in a rollout": rollouts.CAUSES,
    "how a call's token ids follow those before": _needing_no_cure(_TOKENS)
    | {tokens.UNVERIFIED: rollouts.NO_PARENT_IDS},
}
"""What each kind of name is, and the names of that kind. One name may be of several kinds."""

CACHE_SWITCHES = {
    "Anthropic's client": '`cache_control={"type": "ephemeral"}` in `messages.create`',
    "LangChain": "`middleware=[AnthropicPromptCachingMiddleware()]` in `create_agent`",
    "LiteLLM": '`cache_control_injection_points=[{"location": "message", "index": -1}]` in `completion`',
    "Pydantic AI": '`model_settings={"cache": True}` in `Agent`',
    "Vercel AI SDK": '`providerOptions: {anthropic: {cacheControl: {type: "ephemeral"}}}` in `generateText`',
}


def paragraphs_on(name: str) -> Iterator[str]:
    """Yield nothing for a name that is not ours."""
    for kind, explanations in GLOSSARY.items():
        if name in explanations:
            meaning, cure = explanations[name]
            yield f"{name} ({kind}): {meaning}."
            if cure:
                yield f"  Fix: {cure}"
    if name == NOT_ENABLED:
        yield from (f"  {library}: {switch}" for library, switch in CACHE_SWITCHES.items())


def all_names() -> Iterator[str]:
    for kind, explanations in GLOSSARY.items():
        yield f"{kind.capitalize()}:"
        yield f"  {', '.join(explanations)}"
