"""The causes of a cache miss. ``judge`` reports the first one in ``CAUSES`` that applies.

If the reply has the provider's own diagnosis, that comes first. Some breaks have no cause of their own: on
Claude, a first image and a change of citations. Claude's own API counts a run of tool calls as one block and
we count each, so we may name ``lookback`` for a miss that had another cause.

Most instrumentations record no markers or cache key. We then infer the last marker's place from the tokens
that were read and written.
"""

from collections.abc import Callable
from dataclasses import dataclass

from .inputs import CacheUsage, Reference
from .providers import Rules

NOT_ENABLED, EXPIRED, CONCURRENT = "not_enabled", "expired", "concurrent"
MARKER_MISPLACED, REWRITTEN, OPENING_VARIES = "marker_misplaced", "rewritten", "opening_varies"
KEY_CHANGED, SERVER_CHANGED, SERVER_REWROTE = "key_changed", "server_changed", "server_rewrote"
LOOKBACK, UNEXPLAINED = "lookback", "unexplained"


@dataclass(frozen=True, slots=True)
class MissCause:
    meaning: str
    cure: str
    applies: Callable[[Rules, CacheUsage, Reference], bool | None]


def _not_enabled(rules: Rules, usage: CacheUsage, reference: Reference) -> bool:
    """Whether the model caches only on request, and either call neither read nor wrote a token.

    Checking this call's usage too catches the first call after the application stopped sending markers.
    """
    return is_switched_off(rules, usage) or is_switched_off(rules, reference.usage)


def is_switched_off(rules: Rules, usage: CacheUsage | None) -> bool:
    return rules.on_request and usage is not None and usage.read == usage.written == 0


def _expired(rules: Rules, usage: CacheUsage, reference: Reference) -> bool:
    lifetime = reference.lifetime_seconds or rules.lifetime_seconds
    return lifetime is not None and (reference.age_seconds or 0) > lifetime


def _concurrent(rules: Rules, usage: CacheUsage, reference: Reference) -> bool:
    """Whether the call began while its reference was still writing the shared prompt to the cache."""
    # If the openings differ, the reference was caching another prompt, so waiting would not have helped.
    if not reference.was_running or reference.usage is None or reference.opening_varies:
        return False
    return reference.reusable_tokens - reference.usage.read >= rules.miss_tokens


def _marker_misplaced(rules: Rules, usage: CacheUsage, reference: Reference) -> bool | None:
    """Whether the reference's last marker was too early, or on content that this call does not send.

    The tokens that a call read and wrote end at its last marker, so their sum gives the marker's position,
    unless the request shows it.
    """
    if not reference.is_parent:
        return rules.at_markers and reference.marked_only_the_unshared and not reference.opening_varies
    if not rules.on_request or reference.usage is None or reference.usage.written is None:
        return False
    marker = reference.usage.read + reference.usage.written
    if reference.marked_the_end or reference.usage.input_tokens - marker < rules.miss_tokens:
        # The marker was at the end of the prompt, which is only wrong if that item was not sent again.
        return reference.last_item_dropped
    # The marker was early, say on the system prompt. Blame it if this call read about that far and stopped.
    return usage.read > max(marker - rules.miss_tokens, 0)


def _lookback(rules: Rules, usage: CacheUsage, reference: Reference) -> bool:
    # The provider counts the marked block as one of those it looks back over, hence `>=`.
    return rules.lookback_blocks is not None and (reference.blocks_added or 0) >= rules.lookback_blocks


CAUSES = {
    NOT_ENABLED: MissCause(
        "this model caches only if the request asks it to, and the request did not",
        'put `"cache_control": {"type": "ephemeral"}` on the system prompt and on the last message',
        _not_enabled,
    ),
    EXPIRED: MissCause(
        "the cache entry had expired by the time of the next call",
        'call again sooner, or ask for a longer lifetime, as with `"ttl": "1h"`. That makes writes dearer',
        _expired,
    ),
    CONCURRENT: MissCause(
        "calls with the same beginning started at once, before the first had filled the cache",
        "send one call first, and the rest once its reply has begun",
        _concurrent,
    ),
    MARKER_MISPLACED: MissCause(
        "the cache marker is too early in the prompt, or on a message that the next call does not send",
        "mark the end of the system prompt, and the last message that you will send again",
        _marker_misplaced,
    ),
    REWRITTEN: MissCause(
        "the call changed something that had already been sent",
        "only append to a conversation",
        lambda rules, usage, reference: reference.rewritten,
    ),
    OPENING_VARIES: MissCause(
        "the system prompt or the tools differ a little from one conversation to the next",
        "move what varies, such as the user's name, into the first user message",
        lambda rules, usage, reference: reference.opening_varies,
    ),
    KEY_CHANGED: MissCause(
        "the call had a different `prompt_cache_key`, `session_id`, `user` or `cache_salt`",
        "use one value for all calls that begin alike",
        lambda rules, usage, reference: reference.key_changed,
    ),
    SERVER_CHANGED: MissCause(
        "the call went to another host or service tier, or a gateway sent it to another provider",
        "keep a conversation on one host and one `service_tier`. On OpenRouter, set `provider.only`",
        lambda rules, usage, reference: reference.server_changed,
    ),
    SERVER_REWROTE: MissCause(
        "the provider changed the prompt: it dropped earlier thinking, or cleared or compacted the context",
        'keep earlier thinking, with `"keep": "all"` in Claude\'s `clear_thinking` edit or '
        'OpenAI\'s `"reasoning": {"context": "all_turns"}`. Raise the `trigger` that clears the context',
        lambda rules, usage, reference: reference.server_rewrote,
    ),
    LOOKBACK: MissCause(
        "the call added 20 content blocks or more, so Claude did not find the earlier cache entry",
        "keep a second cache marker where the previous request ended",
        _lookback,
    ),
    UNEXPLAINED: MissCause(
        "nothing in the requests explains it. Often the provider evicted the entry, or used another machine",
        "if it is frequent, set a cache key such as `prompt_cache_key`",
        lambda rules, usage, reference: True,
    ),
}

# Anthropic and OpenAI can name the reason for a miss in the reply. This maps their reasons to our causes.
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
