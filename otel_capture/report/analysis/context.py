"""Work out what fills the context, and what each part cost over all the calls that carried it."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from ..model.calls import ReportedCall
from ..model.contents import PARTS, TOOLS, UNKNOWN, Part, name_and_tool, part_of
from ..pricing import rounded
from .conversations import Conversation, total
from .ledger import Account, Ledger
from .openings import NOT_SIZED, OpeningSize
from .prompt_sizes import NOTHING, OPENING, UNSEEN, Prompt, Sizer, Tokens
from .tool_sets import ToolSet

_Key = TypeVar("_Key")
_ROUNDING = 1e-9
_AT_THE_FRONT = (*OPENING, UNSEEN)


class _Definitions(NamedTuple):
    """The account of one list of tools."""

    digest: int | None
    chars: int


@dataclass(frozen=True, slots=True)
class ContextRow:
    part: str
    tool: str | None
    """For `tools` and `tool_results`. `None` there stands for the tools whose names are not known."""
    tokens: int
    cost_usd: float | None


@dataclass(frozen=True, slots=True)
class ContextCosts:
    """The parts of the context, and what the search for waste needs to know of them."""

    parts: dict[Part, Account]
    unused_tools: dict[int | None, Account]
    """By the digest of their tool set."""
    openings: dict[ReportedCall, OpeningSize]
    repeated_tokens: dict[ReportedCall, float]
    """For the calls that have repeated text. Parents come first."""
    longest_results: dict[str | None, float]
    """The tokens of each tool's longest result, among those that the spans list one by one."""


def price_context(
    conversations: Iterable[Conversation], sizer: Sizer, tool_sets: dict[int | None, ToolSet]
) -> ContextCosts:
    ledger = Ledger()
    last = NOTHING
    was_priced = False
    opening = NOT_SIZED
    openings: dict[ReportedCall, OpeningSize] = {}
    repeated: dict[ReportedCall, float] = {}
    longest: dict[str | None, float] = {}
    for conversation in conversations:
        for call, before, prompt in sizer.prompts(conversation.calls):
            is_priced = call.cost_usd is not None
            start = before
            if before is NOTHING or before is not last or not prompt.is_appended or is_priced != was_priced:
                ledger.settle()
                start = before if prompt.is_appended else _unchanged_part(prompt)
                _place(ledger, call, NOTHING, start, _in_order(start))
                opening = _opening_of(prompt)
            _place(ledger, call, start, prompt, prompt.added if start is before else _new_history(prompt))
            ledger.charge(call, prompt.size)
            last = prompt
            was_priced = is_priced
            openings[call] = opening
            if prompt.repeated_tokens:
                repeated[call] = prompt.repeated_tokens
            if prompt.long_results != before.long_results:
                for (tool, _), tokens in zip(prompt.long_results, prompt.long_result_tokens, strict=True):
                    longest[tool or None] = max(tokens, longest.get(tool or None, 0))
    ledger.settle()
    return ContextCosts(*_split_by_tool(ledger.accounts(), tool_sets), openings, repeated, longest)


def _opening_of(prompt: Prompt) -> OpeningSize:
    tokens = sum([prompt.tokens.get(part, 0) for part in _AT_THE_FRONT])
    return OpeningSize(round(tokens), prompt.tokens.get(TOOLS, 0), prompt.chars.get(TOOLS, 0))


def _new_history(prompt: Prompt) -> Tokens:
    return {part: tokens for part, tokens in prompt.added.items() if part not in _AT_THE_FRONT}


def _unchanged_part(prompt: Prompt) -> Prompt:
    """Return a rewritten prompt without what it added to the history. That comes last, and is never read."""
    new = _new_history(prompt)
    tokens = {part: tokens - new.get(part, 0) for part, tokens in prompt.tokens.items()}
    return Prompt(sum(tokens.values()), prompt.chars, tokens, {}, False)


def _in_order(prompt: Prompt) -> Tokens:
    tokens = prompt.tokens
    return {part: tokens[part] for part in (*_AT_THE_FRONT, *prompt.chars, *tokens) if tokens.get(part)}


def _place(ledger: Ledger, call: ReportedCall, before: Prompt, after: Prompt, added: Tokens) -> None:
    """Place the tokens that make `before` into `after`."""
    if TOOLS in added:
        tools = _Definitions(call.setup.tools, after.chars[TOOLS])
        ledger.place(before.size, {tools if part == TOOLS else part: more for part, more in added.items()})
    else:
        ledger.place(before.size, added)


def _split_by_tool(
    accounts: dict[Hashable, Account], tool_sets: dict[int | None, ToolSet]
) -> tuple[dict[Part, Account], dict[int | None, Account]]:
    """Return the accounts of the parts, with one for each tool's definition, and those of unused tools."""
    parts: defaultdict[Part, Account] = defaultdict(Account)
    unused: defaultdict[int | None, Account] = defaultdict(Account)
    for key, account in accounts.items():
        if isinstance(key, _Definitions):
            found = tool_sets.get(key.digest)
            sizes, idle = (found.sizes, set(found.unused)) if found else ((), set())
            listed = sum([chars for _, chars in sizes])
            whole = max(key.chars, listed, 1)
            parts[TOOLS].add_share(account, (whole - listed) / whole)
            for tool, chars in sizes:
                parts[part_of(TOOLS, tool or None)].add_share(account, chars / whole)
                if tool in idle:
                    unused[key.digest].add_share(account, chars / whole)
        elif isinstance(key, Part):
            parts[part_of(*name_and_tool(key))].add_share(account, 1)
    return parts, unused


def context_rows(parts: dict[Part, Account], tokens: int | None, usd: float | None) -> list[ContextRow]:
    """Return rows, dearest first, that add up to the input's `tokens` and `usd`. The rest is `unknown`."""
    known = {part: account for part, account in parts.items() if part != UNKNOWN}
    if (rest := (tokens or 0) - sum([account.tokens for account in known.values()])) > 0:
        rest_usd = (usd or 0) - sum([account.usd or 0 for account in known.values()])
        known[UNKNOWN] = Account(rest, rest_usd if rest_usd > _ROUNDING * max(usd or 0, 1) else None)
    whole = _whole_numbers({part: account.tokens for part, account in known.items()})
    costs = {part: rounded(known[part].usd) for part in whole}
    if usd is not None and costs:  # what rounding has left over goes to the dearest row
        dearest = max(costs, key=lambda part: costs[part] or 0)
        costs[dearest] = rounded(usd - sum([cost or 0 for part, cost in costs.items() if part != dearest]))
    rows = [ContextRow(*name_and_tool(part), whole[part], costs[part]) for part in whole]
    return sorted(rows, key=lambda row: (-(row.cost_usd or 0), -row.tokens, row.part, row.tool or ""))


def by_part(rows: Sequence[ContextRow]) -> list[ContextRow]:
    """Add up the tools' rows, so that there is one row for each part. They are in the order of `PARTS`."""
    totals = []
    for part in PARTS:
        own = [row for row in rows if row.part == part]
        if own:
            cost = rounded(total(row.cost_usd for row in own))
            totals.append(ContextRow(part, None, sum(row.tokens for row in own), cost))
    return totals


def context_by_call(calls: Sequence[ReportedCall], sizer: Sizer) -> list[dict[str, int] | None]:
    """For the calls of one conversation, return the input tokens by part, or `None` if they are not known."""
    prompts = {call: prompt for call, _, prompt in sizer.prompts(calls)}
    return [
        None if call.input_tokens is None else _tokens_by_part(prompts.get(call, NOTHING), call.input_tokens)
        for call in calls
    ]


def _tokens_by_part(prompt: Prompt, input_tokens: int) -> dict[str, int]:
    tokens: dict[str, float] = dict.fromkeys(PARTS, 0)
    tokens[UNKNOWN] = input_tokens - prompt.size
    for part, more in prompt.tokens.items():
        tokens[name_and_tool(part)[0]] += more
    return _whole_numbers(tokens)


def _whole_numbers(amounts: dict[_Key, float]) -> dict[_Key, int]:
    """Round the amounts so that their sum stays the same, and leave out those that become 0."""
    whole, exact, given = {}, 0.0, 0
    for key, amount in amounts.items():
        exact += amount
        if more := round(exact) - given:
            whole[key], given = more, given + more
    return whole
