"""Each provider's rules for its prompt cache. They come from its guides and clients of December 2026."""

import re
from dataclasses import dataclass, replace
from functools import lru_cache

from ...calls.facts import is_azure, model_names

MINUTE, HOUR, DAY = 60, 3600, 86400
MISS_TOKENS = 1024


@dataclass(frozen=True, slots=True)
class Rules:
    """How one model's prompt cache works. The defaults are for an unknown model."""

    reports_reads: bool = False  # the provider's usage always includes a count of cached tokens
    omits_zero: bool = False  # except that it leaves out a count of 0
    on_request: bool = False  # the provider caches only up to a marker in the request
    at_markers: bool = False  # it caches only up to a marker, which it may set itself at the prompt's end
    whole_items: bool = False  # the provider caches whole messages or blocks, never a part of one
    minimum_tokens: int = 1024  # a shorter prompt is not cached
    miss_tokens: int = MISS_TOKENS  # a call misses if it reads at least this many fewer than it could
    lifetime_seconds: int | None = None
    long_lifetime_seconds: int | None = None  # the longer lifetime that a request can ask for
    lookback_blocks: int | None = None
    strips_thinking: bool = False  # by default, a new user message removes all earlier thinking
    routes_by_user: bool = False  # the request's `user` is a cache key
    # Request options that can change without a loss. A change to an option in neither set loses the whole
    # prompt.
    free_options: frozenset[str] = frozenset()
    # Request options whose change loses the messages, but keeps the tools and instructions.
    message_options: frozenset[str] = frozenset()


_TOOL_CHOICE = frozenset({"tool_choice"})
_MARKED = Rules(
    reports_reads=True, on_request=True, at_markers=True, whole_items=True, lifetime_seconds=5 * MINUTE
)
_ANTHROPIC = replace(
    _MARKED,
    long_lifetime_seconds=HOUR,
    lookback_blocks=20,
    message_options=_TOOL_CHOICE | {"parallel_tool_calls", "thinking", "reasoning_effort"},
)
_EARLY_CLAUDE = replace(_ANTHROPIC, strips_thinking=True)
_OPENAI = Rules(
    reports_reads=True,
    lifetime_seconds=5 * MINUTE,
    strips_thinking=True,
    routes_by_user=True,
    free_options=_TOOL_CHOICE,
)
# OpenAI's extended retention. An entry may last for a day, but usually goes after about half an hour.
_EXTENDED = replace(_OPENAI, lifetime_seconds=30 * MINUTE)
_BREAKPOINTS = replace(
    _EXTENDED, at_markers=True, whole_items=True, long_lifetime_seconds=12 * HOUR, strips_thinking=False
)
_GEMINI = Rules(reports_reads=True, omits_zero=True, lifetime_seconds=DAY)

# Rules are chosen by model name, not by host: Claude caches the same way at Anthropic, on Bedrock and
# behind a gateway. The first matching pattern wins.
_MODELS = (
    (r"claude-opus-4[-.][56](?!\d)", replace(_ANTHROPIC, minimum_tokens=4096)),
    (r"claude-haiku-4[-.]5(?!\d)", replace(_EARLY_CLAUDE, minimum_tokens=4096)),
    (r"claude-(opus-4[-.]7|3[-.](5-)?haiku|mythos-preview)", replace(_ANTHROPIC, minimum_tokens=2048)),
    (r"claude-(3[-.]7|(sonnet|opus)-4(?![-.]([6-9]|\d\d)(?!\d)))", _EARLY_CLAUDE),
    (r"claude", _ANTHROPIC),
    (r"amazon[./]nova", _MARKED),
    (r"gpt-(5\.([6-9]|\d\d)|[6-9])", _BREAKPOINTS),
    (r"gpt-5\.5", replace(_EXTENDED, miss_tokens=2048)),
    (r"gpt-(5|4\.1(?!-mini|-nano))", _EXTENDED),
    (r"gpt-4(o|\.1)|(^|/)o[134](-|$)", _OPENAI),
    (r"gemini-2\.5", replace(_GEMINI, minimum_tokens=2048, miss_tokens=2048)),
    (r"gemini-(?!1\.|2\.0)", replace(_GEMINI, minimum_tokens=4096, miss_tokens=4096)),
)
_UNKNOWN = Rules()


@lru_cache(maxsize=256)
def rules_for(asked: str, answered: str = "", provider: str = "", server: str = "") -> Rules:
    """Return the rules for a call whose request names the model ``asked``, and its reply ``answered``."""
    names = model_names(asked, answered, provider, server)
    found = next(
        (rules for name in names for pattern, rules in _MODELS if re.search(pattern, name)), _UNKNOWN
    )
    # Up to GPT-5.4, Azure extends the retention only on request.
    return _OPENAI if found is _EXTENDED and is_azure(provider, server) else found
