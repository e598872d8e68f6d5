"""Estimate how many tokens each part of a prompt has.

A span has the parts in characters, and only the whole in tokens. But base64 has three times the tokens of
prose with as many characters. So we go call by call: what the parent had sent keeps its tokens, and the rest
of the provider's count is shared out among the parts that grew.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from ...history.lineage import REWRITTEN, ROOT
from ..model.calls import ReportedCall
from ..model.contents import (
    INSTRUCTIONS,
    MEDIA,
    MODEL,
    REASONING,
    TOOL_RESULTS,
    TOOLS,
    UNKNOWN,
    USER,
    Part,
    ToolSizes,
    part_of,
)

OPENING = (TOOLS, INSTRUCTIONS)
# Tokens that no characters explain, such as those of tools that the instrumentation did not record.
UNSEEN = part_of(UNKNOWN, "")
# Tokens for each character: the fewest that we believe, those of prose, and the most that prose has.
_SPARSE, _PROSE, _DENSE_PROSE = 1 / 8, 1 / 4, 1 / 2
_FRAMING_TOKENS = 200  # roles and delimiters may add this many to what a call appends

Tokens = dict[Part, float]


@dataclass(slots=True)
class Prompt:
    """One request's parts, in the order of the prompt. A part that is absent has no tokens."""

    size: float
    chars: dict[Part, int]
    tokens: Tokens
    added: Tokens
    """Those of the tokens that the parent had not sent."""
    is_appended: bool
    """Whether all other tokens are the parent's, unchanged."""
    repeated_chars: int = 0
    repeated_tokens: float = 0
    long_results: ToolSizes = ()
    long_result_tokens: tuple[float, ...] = ()


NOTHING = Prompt(0, {}, {}, {}, False)


class Sizer:
    """Sizes the prompts of one report."""

    def __init__(self, calls: Iterable[ReportedCall]) -> None:
        # A first message may be denser than the opening. The sparsest first call shows the opening best.
        self._opening_density: dict[object, float] = {}
        for call in calls:
            if not call.parent and call.contents and call.input_tokens and not _hides_tokens(call):
                chars = sum(_chars_of(call).values())
                density, key = _size_of(call) / max(chars, 1), call.opening
                self._opening_density[key] = min(density, self._opening_density.get(key, density))

    def prompts(self, calls: Iterable[ReportedCall]) -> Iterator[tuple[ReportedCall, Prompt, Prompt]]:
        """Yield each call that can be sized, with its parent's prompt and its own. Parents come first."""
        known: dict[ReportedCall | None, Prompt] = {}
        for call in calls:
            if call.contents and call.input_tokens:
                # Each model has its own tokenizer.
                is_comparable = call.parent and call.parent.setup.model == call.setup.model
                before = known.get(call.parent, NOTHING) if is_comparable else NOTHING
                known[call] = prompt = self._size(call, before)
                yield call, before, prompt

    def _size(self, call: ReportedCall, before: Prompt) -> Prompt:
        assert call.contents
        size = _size_of(call)
        chars, long_results = _chars_of(call), call.contents.large_results
        repeated_chars = memoryview(call.sizes).cast("I")[-1]
        if call.history is None and call.parent and before is not NOTHING:
            chars, long_results = _with_held_history(chars, long_results, before, call.parent)
            repeated_chars += before.repeated_chars
        kept, grown = _compare(before, chars)
        rest = size - (before.size if kept is before.tokens else sum(kept.values()))
        counted = (
            _reply_tokens(call.parent, grown, rest) if before.size else self._opening_tokens(call, grown)
        )
        if before.size and rest > _DENSE_PROSE * sum(grown.values()):
            counted = _prose_beside_results(grown) | counted
        added, density, surplus = _share_out(rest, grown, counted, call, before)
        tokens = kept.copy()
        for part, more in added.items():
            tokens[part] = tokens.get(part, 0) + more
        if surplus:
            tokens = _fit(tokens, size, call)
            added = {part: min(more, tokens[part]) for part, more in added.items()}
        is_appended = kept is before.tokens and not surplus and call.lineage.status != REWRITTEN
        prompt = Prompt(size, chars, tokens, added, is_appended)
        if repeated_chars:
            old_chars = min(repeated_chars, before.repeated_chars)
            old_tokens = old_chars and before.repeated_tokens * old_chars / before.repeated_chars
            prompt.repeated_chars = repeated_chars
            prompt.repeated_tokens = old_tokens + (repeated_chars - old_chars) * density
        if long_results:
            prompt.long_results = long_results
            prompt.long_result_tokens = _result_tokens(prompt, before, grown)
        return prompt

    def _opening_tokens(self, call: ReportedCall, grown: dict[Part, int]) -> Tokens:
        """Return the tokens of the tools and instructions, if another first call was sparser."""
        density = self._opening_density.get(call.opening)
        if density is None or density * sum(grown.values()) >= _size_of(call) - 1:
            return {}
        return {part: grown[part] * density for part in OPENING if part in grown}


def _size_of(call: ReportedCall) -> int:
    """Return the tokens of the request itself. A server's own tool can add more to the input."""
    tokens = call.input_tokens or 0
    return min(call.cache.request_tokens, tokens) if call.cache.request_tokens else tokens


def _chars_of(call: ReportedCall) -> dict[Part, int]:
    assert call.contents
    return dict(zip(call.contents.parts, memoryview(call.sizes).cast("I"), strict=False))


def results_of(tool: str) -> Part:
    return part_of(TOOL_RESULTS, tool or None)


def _hides_tokens(call: ReportedCall) -> bool:
    """Whether a call with no parent may have more in its prompt than its span shows."""
    assert call.contents
    return not call.contents.shows_tools or (call.history is None and call.lineage.status != ROOT)


def _with_held_history(
    new: dict[Part, int], long_results: ToolSizes, before: Prompt, parent: ReportedCall
) -> tuple[dict[Part, int], ToolSizes]:
    """Add what the server holds, for a request that has only the new items: the parent's, and its reply."""
    called = parent.contents.called if parent.contents else ()
    if len(called) == 1:  # the request does not show the call that a result answers
        new[results_of(called[0])] = new.pop(TOOL_RESULTS)
        long_results = tuple([(called[0], chars) for _, chars in long_results])
    new[MODEL] += round(((parent.output_tokens or 0) - (parent.reasoning_tokens or 0)) / _PROSE)
    new[REASONING] += bool(parent.reasoning_tokens)
    chars = before.chars.copy()
    for part, more in new.items():
        chars[part] = (more or chars.get(part, 0)) if part in OPENING else chars.get(part, 0) + more
    return chars, before.long_results + long_results


def _compare(before: Prompt, chars: dict[Part, int]) -> tuple[Tokens, dict[Part, int]]:
    """Return the parent's tokens that are still there, and by how many characters each part grew."""
    old, grown = before.chars, {}
    intact = 0
    for part, now in chars.items():
        had = old.get(part)
        if had is None:
            had = 0
        elif now >= had:
            intact += 1
        if now > had:
            grown[part] = now - had
    if intact == len(old):
        return before.tokens, grown
    left = {part: min(chars.get(part, 0) / had, 1) for part, had in old.items() if had}
    return {part: tokens * left.get(part, 1) for part, tokens in before.tokens.items()}, grown


def _reply_tokens(parent: ReportedCall | None, grown: dict[Part, int], rest: float) -> Tokens:
    """Return the tokens of the parent's reply as the provider counted them, where they fit what came back."""
    assert parent
    counted: Tokens = {}
    reasoning = parent.reasoning_tokens or 0
    if reasoning and REASONING in grown:
        counted[REASONING] = float(reasoning)
    visible, chars = (parent.output_tokens or 0) - reasoning, grown.get(MODEL, 0)
    if chars * _SPARSE < visible <= chars * _DENSE_PROSE and (reasoning or REASONING not in grown):
        counted[MODEL] = visible
    if not counted:
        return counted
    other_chars = sum(grown.values()) - sum(map(grown.__getitem__, counted))
    return counted if other_chars * _SPARSE <= rest - sum(counted.values()) else {}


def _prose_beside_results(grown: dict[Part, int]) -> Tokens:
    """What a call added is denser than prose. If most of it is tool results, take its messages for prose."""
    results = sum([chars for part, chars in grown.items() if part.startswith(TOOL_RESULTS)])
    if MEDIA in grown or 2 * results <= sum(grown.values()):
        return {}
    return {part: grown[part] * _PROSE for part in (USER, MODEL) if part in grown}


def _share_out(
    rest: float, grown: dict[Part, int], counted: Tokens, call: ReportedCall, before: Prompt
) -> tuple[Tokens, float, float]:
    """Share `rest` tokens out among the parts that grew. Those in `counted` get just what it says.

    Return each part's share, the tokens for each character of the others, and the tokens that did not fit.
    """
    chars = sum(grown.values()) - grown.get(MEDIA, 0)
    for part, tokens in counted.items():
        rest, chars = rest - tokens, chars - grown[part]
    is_rewrite = bool(before.size) and call.lineage.status == REWRITTEN
    most = chars if is_rewrite else chars + _FRAMING_TOKENS
    has_more = MEDIA in grown or (not before.size and _hides_tokens(call))
    fits = chars and (chars * _SPARSE <= rest or not before.size) and rest <= most
    density = rest / chars if fits and not (has_more and rest > chars * _PROSE) else _PROSE
    added = {part: more * density for part, more in grown.items()}
    added.update(counted)
    if MEDIA in added:
        added[MEDIA] = 0
    surplus = rest - chars * density
    if abs(surplus) < 0.001:
        return added, density, 0
    if surplus > 0 and (has_more or not is_rewrite):
        return added | {MEDIA if MEDIA in grown else UNSEEN: surplus}, density, 0
    return added, density, surplus


def _fit(tokens: Tokens, size: int, call: ReportedCall) -> Tokens:
    """Scale some parts so that all add up to `size`.

    If the messages only grew and the tokens did not, the server probably dropped the reasoning.
    """
    suspects = [] if call.lineage.status == REWRITTEN else [REASONING, UNSEEN]
    for parts in (suspects, [part for part in tokens if part not in OPENING], list(tokens)):
        if had := sum([tokens.get(part, 0) for part in parts]):
            factor = max(1 + (size - sum(tokens.values())) / had, 0)
            tokens = tokens | {part: tokens[part] * factor for part in parts if part in tokens}
    return tokens


def _result_tokens(prompt: Prompt, before: Prompt, grown: dict[Part, int]) -> tuple[float, ...]:
    """Return the tokens of each long result. A new one is as dense as what its tool's results grew by."""
    known = dict(zip(before.long_results, before.long_result_tokens, strict=True))
    for tool, chars in set(prompt.long_results) - known.keys():
        part = results_of(tool) if results_of(tool) in prompt.chars else TOOL_RESULTS
        tokens, of = (prompt.added, grown) if grown.get(part, 0) >= chars else (prompt.tokens, prompt.chars)
        known[tool, chars] = chars * tokens.get(part, 0) / max(of.get(part, 0), chars, 1)
    return tuple([known[result] for result in prompt.long_results])
