"""The causes of a miss, in the order in which they are tried."""

from collections.abc import Callable
from dataclasses import dataclass

from .facts import CacheUsage, Reference
from .providers import Rules

NOT_ENABLED, EXPIRED, CONCURRENT = "not_enabled", "expired", "concurrent"
MARKER_MISPLACED, REWRITTEN, OPENING_VARIES = "marker_misplaced", "rewritten", "opening_varies"
KEY_CHANGED, SERVER_CHANGED = "key_changed", "server_changed"
LOOKBACK, UNEXPLAINED = "lookback", "unexplained"


@dataclass(frozen=True, slots=True)
class MissCause:
    meaning: str
    cure: str
    applies: Callable[[Rules, CacheUsage, Reference], bool | None]


def _not_enabled(rules: Rules, usage: CacheUsage, reference: Reference) -> bool:
    """The call's own figures count too, for the first call after the markers were dropped."""
    return rules.on_request and any(
        figures is not None and figures.read == figures.written == 0 for figures in (reference.usage, usage)
    )


def _expired(rules: Rules, usage: CacheUsage, reference: Reference) -> bool:
    lifetime = reference.lifetime_seconds or rules.lifetime_seconds
    return lifetime is not None and (reference.age_seconds or 0) > lifetime


def _concurrent(rules: Rules, usage: CacheUsage, reference: Reference) -> bool:
    # Waiting cures nothing where the reference was writing another prompt.
    if not reference.was_running or reference.usage is None or reference.opening_varies:
        return False
    return reference.reusable_tokens - reference.usage.read >= rules.miss_tokens


def _marker_misplaced(rules: Rules, usage: CacheUsage, reference: Reference) -> bool | None:
    """What a call read and wrote ends at its last marker, so the usage shows where that lay."""
    if not rules.on_request or reference.usage is None or reference.usage.written is None:
        return False
    if not reference.is_parent:
        return reference.marked_only_the_unshared and not reference.opening_varies
    marker = reference.usage.read + reference.usage.written
    if reference.usage.input_tokens - marker < rules.miss_tokens:
        return reference.last_item_dropped
    return usage.read > max(marker - rules.miss_tokens, 0)


def _lookback(rules: Rules, usage: CacheUsage, reference: Reference) -> bool:
    # The marked block is itself the first of those that the provider tries.
    return rules.lookback_blocks is not None and (reference.blocks_added or 0) >= rules.lookback_blocks


CAUSES = {
    NOT_ENABLED: MissCause(
        "the model caches only on request, and was not asked to",
        "set cache_control on the request, or a marker on its last message",
        _not_enabled,
    ),
    EXPIRED: MissCause(
        "the call came after the cache's lifetime",
        "ask for a longer lifetime, or call again sooner",
        _expired,
    ),
    CONCURRENT: MissCause(
        "the call began while another was still filling the cache",
        "send one call first, and the rest once its reply has begun",
        _concurrent,
    ),
    MARKER_MISPLACED: MissCause(
        "no marker lay at the end of what came back",
        "mark the last block that the next call will send again",
        _marker_misplaced,
    ),
    REWRITTEN: MissCause(
        "the call changed what had been sent before",
        "only append to a conversation",
        lambda rules, usage, reference: reference.rewritten,
    ),
    OPENING_VARIES: MissCause(
        "the instructions or tools differ a little from one conversation to the next",
        "move what varies behind the shared part, into the first message",
        lambda rules, usage, reference: reference.opening_varies,
    ),
    KEY_CHANGED: MissCause(
        "the call had another prompt_cache_key",
        "keep one key for calls that share a prefix",
        lambda rules, usage, reference: reference.key_changed,
    ),
    SERVER_CHANGED: MissCause(
        "the call went to another server or service tier",
        "keep a conversation on one endpoint and tier",
        lambda rules, usage, reference: reference.server_changed,
    ),
    LOOKBACK: MissCause(
        "more blocks were added than the provider looks back over",
        "keep a second marker where the previous request ended",
        _lookback,
    ),
    UNEXPLAINED: MissCause(
        "nothing that we can see; often the provider's own routing or eviction",
        "if it is frequent, set a cache key or pin the route, and ask for the provider's diagnosis",
        lambda rules, usage, reference: True,
    ),
}

# The reasons in Anthropic's and OpenAI's own diagnoses.
DIAGNOSES = {
    "prompt_cache_key_changed": KEY_CHANGED,
    "service_tier_changed": SERVER_CHANGED,
    "model_changed": REWRITTEN,
    "system_changed": REWRITTEN,
    "tools_changed": REWRITTEN,
    "messages_changed": REWRITTEN,
    "input_changed": REWRITTEN,
    "context_compacted": REWRITTEN,
    "text_format_changed": REWRITTEN,
    "reasoning_effort_changed": REWRITTEN,
    "verbosity_changed": REWRITTEN,
}
