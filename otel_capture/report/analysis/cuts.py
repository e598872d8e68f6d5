"""Plan to take tokens out of the prompts: unused tools, repeated text, and the ends of long results.

A span lists each result of 10,000 characters or more. We take the shorter ones of one tool and turn to be
equal, which gives the least saving.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from math import ceil

from ...calls.digests.contents import LARGE_CHARS, MAX_LARGE_RESULTS
from ...history.lineage import REWRITTEN
from ...history.lineage.diagnosis import MEDIA_REMOVED, REASONING_DROPPED
from ..linking.changes import trim_of
from ..model.calls import ReportedCall
from ..model.contents import MEDIA, REASONING, TOOL_RESULTS, Part
from . import edits
from .conversations import Conversation
from .edits import Cut, Doubt, Edit, Plan
from .openings import Openings, OpeningSize
from .prompt_sizes import NOTHING, OPENING, UNSEEN, Prompt, Sizer, Tokens, results_of
from .tool_sets import ToolSet

_NO_ITEMS = (*OPENING, UNSEEN, REASONING, MEDIA)


def without_unused_tools(openings: Openings, tool_sets: Mapping[int | None, ToolSet]) -> Plan:
    idle = {digest: set(found.unused) for digest, found in tool_sets.items() if found.unused}
    known: dict[tuple[int | None, OpeningSize], Edit] = {}
    plan = Plan()
    for call, size in openings.sizes.items():
        digest = call.setup.tools
        if digest in idle and size.tool_tokens:
            if (digest, size) not in known:
                listed = tool_sets[digest].sizes
                whole = max(size.tool_chars, sum(chars for _, chars in listed), 1)
                share = sum(chars for tool, chars in listed if tool in idle[digest]) / whole
                known[digest, size] = Edit((Cut(0, size.tool_tokens, size.tool_tokens * share),))
            plan.edits[call] = known[digest, size]
    return plan


def without(tokens_by_call: Mapping[ReportedCall, float], openings: Openings) -> Plan:
    """Take so many tokens out of each call's history. Parents come first."""
    plan = Plan()
    for call, tokens in tokens_by_call.items():
        before = plan.edits.get(call.parent) if call.parent else None
        cut = _next_cut(call, before.cuts[0] if before else None, tokens, openings)
        plan.edits[call] = before if before and cut is before.cuts[0] else Edit((cut,))
    return plan


def _next_cut(call: ReportedCall, earlier: Cut | None, tokens: float, openings: Openings) -> Cut:
    """Return a cut of `tokens` in all. It keeps the parent's, as far as the call kept the parent's prompt."""
    end = call.input_tokens or 0
    kept = (call.parent and call.parent.input_tokens) or 0
    if call.lineage.status == REWRITTEN and trim_of(call):
        kept = call.reused_tokens or call.cached_tokens or 0
    while earlier and (earlier.end > kept or earlier.end > end or earlier.tokens > tokens):
        earlier = earlier.earlier
    more = tokens - (earlier.tokens if earlier else 0)
    if earlier and not more:
        return earlier
    start = max(kept, openings.tokens(call))
    return Cut(max(min(start, end - more), 0), end, tokens, earlier)


@dataclass(slots=True)
class Results:
    """One tool's results, each counted once."""

    limit: int
    sources: list[ReportedCall] = field(default_factory=list)
    """The calls that first sent a result over the limit."""
    doubts: set[Doubt] = field(default_factory=set)
    tokens: float = 0
    squares: float = 0
    """The sum of each result's tokens, squared."""
    short_tokens: float = 0
    """Those in results that are too short for the span to list them one by one."""
    short_excess: float = 0


def excess_of_results(
    conversations: Iterable[Conversation], sizer: Sizer, limited: Mapping[Part, Results]
) -> Iterator[tuple[ReportedCall, Tokens]]:
    """Yield each call that carries results over their limit, with the tokens beyond it. Parents come first.

    `limited` has the parts to look at, such as `tool_results/search`. This fills in their `Results`.
    """
    for conversation in conversations:
        known: dict[ReportedCall | None, Tokens] = {}
        for call, before, prompt in sizer.prompts(conversation.calls):
            old = known.get(call.parent, {}) if before is not NOTHING else {}
            has_grown = prompt.is_appended or _only_grew(call, before, prompt)
            new = old.copy() if has_grown else {}
            for part in limited.keys() & (prompt.added if has_grown else prompt.tokens):
                results = limited[part]
                if has_grown:
                    excess = old.get(part, 0) + _new_excess(call, before, prompt, part, results)
                else:
                    excess = _whole_excess(prompt, part, results)
                if excess > old.get(part, 0):
                    results.sources.append(call)
                if excess > 0:
                    new[part] = excess
            if new:
                known[call] = new
                yield call, new


def _only_grew(call: ReportedCall, before: Prompt, prompt: Prompt) -> bool:
    """Whether the call still sends all of its parent's results, whatever else it changed."""
    if before is NOTHING or trim_of(call) not in (None, REASONING_DROPPED, MEDIA_REMOVED):
        return False
    results = [part for part in before.chars if part.startswith(TOOL_RESULTS)]
    return all(prompt.chars.get(part, 0) >= before.chars[part] for part in results)


def _listed(prompt: Prompt, part: Part) -> list[tuple[int, float]]:
    """Return the characters and the tokens of each of the part's results that the span lists by itself."""
    return [
        (chars, tokens)
        for (tool, chars), tokens in zip(prompt.long_results, prompt.long_result_tokens, strict=True)
        if (results_of(tool) if results_of(tool) in prompt.chars else TOOL_RESULTS) == part
    ]


def _new_excess(call: ReportedCall, before: Prompt, prompt: Prompt, part: Part, results: Results) -> float:
    """Return the tokens over the limit in the results that this call added."""
    tokens = prompt.added[part]
    chars = prompt.chars.get(part, 0) - before.chars.get(part, 0)
    if chars <= 0:
        return 0
    listed = []
    if chars >= LARGE_CHARS:
        listed = [size for size, _ in _listed(prompt, part)]
        for size, _ in _listed(before, part):
            if size in listed:
                listed.remove(size)
    excess = sum([max(size * tokens / chars - results.limit, 0) for size in listed])
    results.tokens += tokens
    results.squares += sum([(size * tokens / chars) ** 2 for size in listed])
    rest = max(chars - sum(listed), 0)
    if rest:
        count = max(_new_results(call, prompt) - len(listed), 1)
        if len(prompt.long_results) < MAX_LARGE_RESULTS:
            count = max(count, ceil(rest / LARGE_CHARS))
        rest_tokens = rest * tokens / chars
        rest_excess = max(rest_tokens - count * results.limit, 0)
        if count > 1 and rest_tokens > results.limit:
            results.doubts.add(edits.SEVERAL_RESULTS)
        results.squares += rest_tokens**2 / count
        results.short_tokens += rest_tokens
        results.short_excess += rest_excess
        excess += rest_excess
    return excess


def _new_results(call: ReportedCall, prompt: Prompt) -> int:
    """Return the most results that one tool can have added: each other part that grew took an item too."""
    items = call.outcome.input_items or 0
    if call.history is not None and call.parent:
        items -= call.parent.outcome.input_items or 0
    others = [part for part in prompt.added if part not in _NO_ITEMS]
    return items - (len(others) - 1)


def _whole_excess(prompt: Prompt, part: Part, results: Results) -> float:
    """Return the tokens over the limit in a history that we did not see grow, such as a trimmed one.

    Results that the span does not list are taken to be like the earlier ones of that tool.
    """
    listed = [tokens for _, tokens in _listed(prompt, part)]
    excess = sum([max(tokens - results.limit, 0) for tokens in listed])
    rest = max(prompt.tokens[part] - sum(listed), 0)
    if results.short_tokens:
        return excess + rest * results.short_excess / results.short_tokens
    if rest > results.limit:
        results.doubts.add(edits.UNSIZED)
    return excess
