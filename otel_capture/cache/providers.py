"""Each provider's rules for its prompt cache. docs/cache-misses.md shows this table."""

import re
from dataclasses import dataclass, replace
from functools import lru_cache

MINUTE, HOUR, DAY = 60, 3600, 86400


@dataclass(frozen=True, slots=True)
class Rules:
    """The defaults are for a model that we do not know, and claim nothing."""

    reports_reads: bool = False  # its usage always has a cache figure
    omits_zero: bool = False  # but for a zero
    on_request: bool = False  # it caches only where the request has a marker
    whole_items: bool = False  # an entry ends where a message or a block does, never inside one
    minimum_tokens: int = 1024  # a shorter prompt is not cached
    miss_tokens: int = 1024  # a smaller shortfall is no miss
    lifetime_seconds: int | None = None
    long_lifetime_seconds: int | None = None  # one that a request can ask for
    lookback_blocks: int | None = None
    # A change of any other render option loses the whole prompt.
    free_options: frozenset[str] = frozenset()
    message_options: frozenset[str] = frozenset()  # these lose the messages, and keep what is before them


_TOOL_CHOICE = frozenset({"tool_choice"})
_MARKED = Rules(reports_reads=True, on_request=True, whole_items=True, lifetime_seconds=5 * MINUTE)
_ANTHROPIC = replace(
    _MARKED,
    long_lifetime_seconds=HOUR,
    lookback_blocks=20,
    message_options=_TOOL_CHOICE | {"parallel_tool_calls", "thinking", "reasoning_effort"},
)
_OPENAI = Rules(reports_reads=True, lifetime_seconds=5 * MINUTE, free_options=_TOOL_CHOICE)
_GEMINI = Rules(reports_reads=True, omits_zero=True, lifetime_seconds=DAY)

# By the model's name, which says more than the host's: Claude has one cache at Anthropic, on Bedrock and
# behind a gateway. The first pattern that is found counts.
_MODELS = (
    (r"claude-(opus-4[-.][56]|haiku-4[-.]5)(?!\d)", replace(_ANTHROPIC, minimum_tokens=4096)),
    (r"claude-(opus-4[-.]7|3[-.](5-)?haiku|mythos-preview)", replace(_ANTHROPIC, minimum_tokens=2048)),
    (r"claude", _ANTHROPIC),
    (r"amazon[./]nova", _MARKED),
    (
        r"gpt-(5\.([6-9]|\d\d)|[6-9])",
        replace(_OPENAI, whole_items=True, lifetime_seconds=30 * MINUTE, long_lifetime_seconds=12 * HOUR),
    ),
    (r"gpt-5\.5", replace(_OPENAI, miss_tokens=2048, lifetime_seconds=DAY)),
    (r"gpt-(5|4\.1(?!-mini|-nano))", replace(_OPENAI, lifetime_seconds=DAY)),
    (r"gpt-4(o|\.1)|(^|/)o[134](-|$)", _OPENAI),
    (r"gemini-2\.5", replace(_GEMINI, minimum_tokens=2048, miss_tokens=2048)),
    (r"gemini-(?!1\.|2\.0)", replace(_GEMINI, minimum_tokens=4096, miss_tokens=4096)),
)
_UNKNOWN = Rules()


@lru_cache(maxsize=256)
def rules_for(model: str) -> Rules:
    name = model.lower()
    return next((rules for pattern, rules in _MODELS if re.search(pattern, name)), _UNKNOWN)
