"""The names that `--fail-on` takes: what each means, which calls it matches, and when nobody can tell."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from .. import attributes, cache
from ..call import ERROR, INCOMPLETE, NO_CONTENT, TOO_LARGE, UNSUPPORTED
from ..lineage import AMBIGUOUS, REPEATED, REWRITTEN, UNKNOWN, diagnosis
from .calls import ReportedCall
from .changes import CHANGES, Explanation
from .conversations import Conversation

LOOP, FAILED = "loop", "failed"
# Plain `reasoning_dropped` is the change, which a guard may forbid while it allows this.
ECHO_REASONING_DROPPED = "echo_reasoning_dropped"
_LOOP_TURNS = 3

_STATUSES = {
    REWRITTEN: Explanation("The call changed what had been sent before", "Only append to a conversation."),
    REPEATED: Explanation("The same request was sent again", "See why the first attempt was not used."),
    AMBIGUOUS: Explanation("Several calls fit as its parent", "Give each conversation an id."),
    UNKNOWN: Explanation(
        "No call fits as its parent", "Report on all the spans, and give conversations ids."
    ),
}
ECHOES = {
    diagnosis.ALTERED: Explanation("The reply came back changed", "Append the reply as it was received."),
    diagnosis.RESERIALIZED: CHANGES[diagnosis.RESERIALIZED],
    ECHO_REASONING_DROPPED: Explanation(
        "The reply came back without its reasoning", "Send the reasoning back, if the model takes it."
    ),
    diagnosis.UNVERIFIED: Explanation(
        "The reply and its return could not be compared",
        "Record replies whole, and serve a conversation from one process.",
    ),
}
_LOOPS = {
    LOOP: Explanation(
        f"The model repeated its tool calls for {_LOOP_TURNS} turns or more",
        "Cap the turns, and have the tool say that nothing has changed.",
    )
}
_FAILURES = {FAILED: Explanation("The call ended in an error", "See its `error.type`.")}
CAPTURES = {
    NO_CONTENT: Explanation("The span had no messages", "Have the instrumentation capture content."),
    INCOMPLETE: Explanation(
        "The messages were cut short or partly hidden", "Raise the limits on attributes."
    ),
    UNSUPPORTED: Explanation("The messages hold something that we cannot read", "Upgrade otel-capture."),
    TOO_LARGE: Explanation("The messages are past our limits", "See docs/attributes.md."),
    ERROR: Explanation("Reading the call failed", "See the application's log, and report it to us."),
}
_MISSES = {
    cache.MISS: Explanation("The provider read less from its cache than it could have", "See the cause."),
    **{name: Explanation.of(cause.meaning, cause.cure) for name, cause in cache.CAUSES.items()},
}
del _MISSES[REWRITTEN]

NAMES = _STATUSES | CHANGES | _MISSES | _LOOPS | ECHOES | _FAILURES | CAPTURES
"""Each name, with its meaning and advice."""


class _Need(NamedTuple):
    """What some call must have before a guard on these names may pass."""

    names: Iterable[str]
    is_met: Callable[[ReportedCall], bool]
    complaint: str


_NEEDS = (
    _Need(
        _STATUSES | CHANGES | ECHOES,
        lambda call: call.request is not None or call.parent_id is not None,
        f"no call has digests; see their `{attributes.STATUS}`",
    ),
    _Need(
        _MISSES,
        lambda call: call.cache.status not in (None, cache.UNREPORTED) and call.request is not None,
        f"no call has both digests and a cache figure; see their `{attributes.CACHE_STATUS}`",
    ),
    _Need(
        _LOOPS,
        lambda call: call.outcome.tool_call_streak is not None,
        f"no call has counts of its tool calls; see their `{attributes.STATUS}`",
    ),
)


def names_of(call: ReportedCall) -> set[str]:
    lineage, outcome = call.lineage, call.outcome
    names = {
        lineage.status,
        *lineage.changes,
        call.cache.status,
        call.cache.cause,
        echo_name(lineage.echo),
        lineage.joined and lineage.status != REPEATED and diagnosis.UNVERIFIED,
        is_loop(outcome.tool_call_streak, outcome.tool_cycle_turns) and LOOP,
        outcome.error and FAILED,
        outcome.capture in CAPTURES and outcome.capture,
    }
    return NAMES.keys() & names


def echo_name(echo: str | None) -> str | None:
    return ECHO_REASONING_DROPPED if echo == diagnosis.REASONING_DROPPED else echo


def is_loop(streak: int | None, cycle_turns: int | None) -> bool:
    return max(streak or 0, cycle_turns or 0) >= _LOOP_TURNS


def blind_spot(conversations: Sequence[Conversation], names: Iterable[str]) -> str | None:
    """Why a guard on these names could see nothing, and so must not pass."""
    guarded = set(names)
    for need in _NEEDS:
        calls = (call for conversation in conversations for call in conversation.calls)
        if guarded.intersection(need.names) and not any(map(need.is_met, calls)):
            return need.complaint
    return None
