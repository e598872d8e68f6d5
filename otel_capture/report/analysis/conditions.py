"""The names that `--fail-on` takes: what each means, which calls it matches, and what data it needs.

A *guard* is a check that no call matches some of these names. An *echo* is the copy of a model's reply that
the next call sends back in its history.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from ... import attributes
from ...calls.call import ERROR, INCOMPLETE, NO_CONTENT, OK, TOO_LARGE, UNSUPPORTED, USAGE_ONLY
from ...history import cache
from ...history.lineage import AMBIGUOUS, REPEATED, REWRITTEN, UNKNOWN, diagnosis
from ..linking.changes import CHANGES, Explanation
from ..model.calls import LOOP_TURNS, Outcome, ReportedCall
from ..model.values import memoized
from .conversations import Conversation
from .rollouts import BROKEN_ROLLOUT, UNVERIFIED_ROLLOUT

UNUSED_TOOLS = "unused_tools"
REPEATED_TEXT = "repeated_text"
LARGE_RESULT = "large_result"
UNREAD_WRITES = "unread_writes"
LIFETIME_TOO_LONG = "lifetime_too_long"
REPEATED_REQUEST = "repeated_request"
BELOW_FLOOR = "below_floor"
LOOP = "loop"
FAILED = "failed"
DROPPED_TOKENS = "dropped_tokens"
# This echo needs its own name, because `reasoning_dropped` already names a rewrite. A user may want to forbid
# the rewrite and allow the echo.
ECHO_REASONING_DROPPED = "echo_reasoning_dropped"

# The kinds of finding besides a cache miss.
KINDS = {
    UNUSED_TOOLS: Explanation(
        "Every call paid for the definitions of tools that the model never used",
        'Remove those that the task does not need, or set `"defer_loading": true` on them.',
    ),
    REPEATED_TEXT: Explanation(
        "The same lines appear more than once in a request",
        "Send a reminder or a file once. After that, refer to it in a few words.",
    ),
    LARGE_RESULT: Explanation(
        "This tool's results cost much, because every later call sent them again",
        "Have the tool page or filter its output, or write it to a file and return the path.",
    ),
    UNREAD_WRITES: Explanation(
        "These calls paid extra to write to the cache, and nothing read what they wrote",
        "Take the cache markers off one-shot calls, or mark only the part that they share.",
    ),
    LIFETIME_TOO_LONG: Explanation(
        "These calls paid for a long cache lifetime, but the default would have cost less",
        "Leave `ttl` out of the cache markers.",
    ),
    REPEATED_REQUEST: Explanation(
        "The same request was answered and billed more than once",
        "Look for a handler that fires twice, or a retry whose timeout is too short.",
    ),
    BELOW_FLOOR: Explanation(
        "These calls cached nothing, because what they share is shorter than the model's floor for its cache",
        "Lengthen the system prompt until it reaches the floor.",
    ),
}
# A miss by a rewrite whose change is not known.
UNMATCHED_HISTORY = Explanation(
    "The history no longer matched the one that the conversation's previous call had sent",
    "Only append to a conversation.",
)
LINEAGE = {
    REWRITTEN: Explanation(
        "The call changed something that had already been sent", "Only append to a conversation."
    ),
    REPEATED: Explanation("The same request was sent again", "Find out why the first answer was not used."),
    AMBIGUOUS: Explanation(
        "This call could continue several earlier calls",
        "Put a parent span around each task, or give it a conversation id.",
    ),
    UNKNOWN: Explanation(
        "The call that this one continues was not found",
        "Put a parent span around each task, and report on the spans of all processes together.",
    ),
}
ECHOES = {
    diagnosis.ALTERED: Explanation(
        "The agent changed the model's reply before sending it back", "Append the reply as you received it."
    ),
    diagnosis.RESERIALIZED: CHANGES[diagnosis.RESERIALIZED],
    ECHO_REASONING_DROPPED: Explanation(
        "The agent sent the model's reply back without its reasoning",
        "Send the reasoning back, if the model accepts it.",
    ),
    diagnosis.UNVERIFIED: Explanation(
        "We could not check whether the model's reply was sent back unchanged",
        "Leave the wire on, and run each conversation in one process.",
    ),
}
_LOOPS = {
    LOOP: Explanation(
        f"The model repeated its tool calls for {LOOP_TURNS} turns or more",
        "Limit the number of turns, and have the tool say that nothing has changed.",
    )
}
_DROPS = {
    DROPPED_TOKENS: Explanation(
        "The input shrank although the messages only grew, so the server dropped something",
        "Check the server's chat template and context limit, and whether it drops earlier thinking.",
    )
}
ROLLOUTS = {
    BROKEN_ROLLOUT: Explanation("The rollout is not one token sequence", "Run `otel-capture rollouts`."),
    UNVERIFIED_ROLLOUT: Explanation(
        "The token ids do not show whether the rollout is one sequence", "Run `otel-capture rollouts`."
    ),
}
_FAILURES = {FAILED: Explanation("The call ended in an error", "See the `error.type` of its span.")}
CAPTURES = {
    NO_CONTENT: Explanation(
        "The span had no messages",
        "Leave the wire on. If it cannot see this client, switch on its instrumentation's content capture.",
    ),
    INCOMPLETE: Explanation(
        "The messages were cut short or partly hidden",
        "Leave the wire on. If it cannot see this client, raise the SDK's limits on attributes.",
    ),
    UNSUPPORTED: Explanation("The messages hold something that we cannot read", "Upgrade otel-capture."),
    TOO_LARGE: Explanation(
        "The request is too large for us to read",
        "Keep it under 128 MiB, 100,000 messages and 128 levels of nesting.",
    ),
    ERROR: Explanation("The messages have the wrong shape", "Check what the instrumentation records."),
}
MISSES = {
    cache.MISS: Explanation(
        "The provider read less from its cache than it could have", "Apply the cure of its cause."
    ),
    **{name: Explanation.of(cause.meaning, cause.cure) for name, cause in cache.CAUSES.items()},
}
del MISSES[REWRITTEN]

TROUBLES = _LOOPS | _DROPS | _FAILURES
NAMES = LINEAGE | CHANGES | MISSES | ECHOES | TROUBLES | CAPTURES | KINDS | ROLLOUTS
"""Each name, with its meaning and advice."""


def explain(name: str) -> Explanation:
    return NAMES.get(name, Explanation("Not known to this version of the report", ""))


class _Requirement(NamedTuple):
    """Data that some call must have, or a guard on one of `names` would pass without seeing anything."""

    names: Iterable[str]
    is_met: Callable[[ReportedCall], bool]
    complaint: str


_REQUIREMENTS = (
    _Requirement(
        [*LINEAGE, *CHANGES, *ECHOES, REPEATED_REQUEST],
        lambda call: call.request is not None or call.parent_id is not None,
        f"no call has digests; see their `{attributes.STATUS}`",
    ),
    _Requirement(
        [*MISSES, UNREAD_WRITES, LIFETIME_TOO_LONG, BELOW_FLOOR],
        lambda call: call.cache.is_reported and call.request is not None,
        f"no call has both digests and a cache figure; see their `{attributes.CACHE_STATUS}`",
    ),
    _Requirement(
        _DROPS,
        lambda call: call.request is not None and call.input_tokens is not None,
        f"no call has both digests and its input tokens; see their `{attributes.STATUS}`",
    ),
    _Requirement(
        (UNUSED_TOOLS, REPEATED_TEXT, LARGE_RESULT),
        lambda call: bool(call.contents and call.contents.is_detailed and call.input_tokens),
        "no call has both its input tokens and the counts of its contents; earlier releases wrote too few",
    ),
    _Requirement(
        (UNUSED_TOOLS,),
        lambda call: bool(call.contents and call.contents.shows_tools),
        "the instrumentation recorded the tools of no call",
    ),
    _Requirement(
        (LIFETIME_TOO_LONG,),
        lambda call: call.cost_usd is not None,
        "no call has a price",
    ),
    _Requirement(
        _LOOPS,
        lambda call: call.outcome.tool_call_streak is not None,
        f"no call has counts of its tool calls; see their `{attributes.STATUS}`",
    ),
)


def names_of(call: ReportedCall) -> set[str]:
    """Return the `--fail-on` names that this call matches."""
    lineage = call.lineage
    names = {
        lineage.status,
        *lineage.changes,
        call.cache.status,
        call.cache.cause,
        lineage.joined and lineage.status != REPEATED and diagnosis.UNVERIFIED,
        *troubles_of(call),
    }
    return NAMES.keys() & names


def troubles_of(call: ReportedCall) -> tuple[str, ...]:
    """Name a call's problems besides rewrites and misses, such as a loop, an inexact echo or an error."""
    return _troubles(call.outcome, call.lineage.echo, call.lineage.dropped_tokens is not None)


@memoized
def _troubles(outcome: Outcome, echo: str | None, has_dropped: bool) -> tuple[str, ...]:
    found = {
        LOOP: outcome.is_loop,
        ECHO_REASONING_DROPPED if echo == diagnosis.REASONING_DROPPED else echo: echo != diagnosis.EXACT,
        DROPPED_TOKENS: has_dropped,
        FAILED: outcome.error,
        outcome.capture: outcome.capture not in (OK, USAGE_ONLY),
    }
    return tuple(name for name, applies in found.items() if name and applies)


def blind_spot(conversations: Sequence[Conversation], names: Iterable[str]) -> str | None:
    """Say which data the calls lack for a guard on these names, or return `None` if they have it."""
    guarded = set(names)
    for need in _REQUIREMENTS:
        calls = (call for conversation in conversations for call in conversation.calls)
        if guarded.intersection(need.names) and not any(map(need.is_met, calls)):
            return need.complaint
    return None
