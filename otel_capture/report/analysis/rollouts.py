"""Judge whether each conversation is one token sequence, and cut it into the segments that are.

A *rollout* is a conversation without its failed attempts. A *break* is a call that is known not to continue
the sequence. A *segment* is a run of calls of which the token ids prove that each extends the one before.
"""

from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from ...calls.call import OK
from ...calls.token_ids import BLOCK
from ...history import tokens
from ...history.lineage import REPEATED, REWRITTEN, ROOT, diagnosis
from ..linking.changes import Explanation
from ..model.calls import Relation, ReportedCall
from .conversations import Conversation

CLEAN, BROKEN, UNVERIFIED = "clean", "broken", "unverified"
BROKEN_ROLLOUT, UNVERIFIED_ROLLOUT = "broken_rollout", "unverified_rollout"
CLIENT_REWROTE, REASONING_DROPPED, TRUNCATED = "client_rewrote", "reasoning_dropped", "truncated"
BRANCHED, RESTARTED, RERENDERED = "branched", "restarted", "rerendered"

CAUSES = {
    CLIENT_REWROTE: Explanation(
        "The agent changed a message, a reply or the tools",
        "Only append, and send each reply back as you received it.",
    ),
    REASONING_DROPPED: Explanation(
        "The model's earlier reasoning is not in the next prompt",
        "Send the reasoning back, and use a chat template that keeps it.",
    ),
    TRUNCATED: Explanation(
        "The server cut the prompt", "Raise its context limit, or end the rollout before it gets there."
    ),
    BRANCHED: Explanation(
        "Two calls continue the same call", "Give each branch a conversation id of its own."
    ),
    RESTARTED: Explanation(
        "A call began again from nothing",
        "Give each attempt and each sub-agent a conversation id of its own.",
    ),
    RERENDERED: Explanation(
        "The same messages gave other token ids",
        "Send token ids as the prompt, so that the server does not tokenize a reply again.",
    ),
}
NO_IDS = Explanation(
    "The server returned no token ids, or not all of them",
    "Set return_token_ids to true in each request. For a chat stream from SGLang, set "
    "return_input_ids_in_sglext and return_output_ids_in_sglext instead. For NeMo Gym, set "
    "return_token_id_information in the model server's configuration.",
)
NO_PARENT_IDS = Explanation(
    "The token ids of the call before were not known",
    "Serve each rollout from one process with a conversation id of its own, export all its spans, and raise "
    "OTEL_CAPTURE_LINEAGE_MAX_BYTES if many are open at once.",
)
CUT_OFF = Explanation(
    "Some of its calls are outside the window or the filter", "Widen --since, --until or --where."
)
DOUBTS = (NO_IDS, NO_PARENT_IDS, CUT_OFF)

_CHANGED_ECHOES = (diagnosis.ALTERED, diagnosis.RESERIALIZED)
_THINKING_TAG_TOKENS = 4  # a template may open the reasoning in the prompt, and close an empty one
_SHORT_REASONING_TOKENS = 32  # tool arguments that are spaced anew lose fewer


class Break(NamedTuple):
    call: ReportedCall
    token: int | None
    """Where the call leaves the sequence. Without ids, that is not known."""
    cause: str


@dataclass(slots=True)
class Step:
    """One call of a segment."""

    call: ReportedCall
    choice: int = 0

    @property
    def sampled_tokens(self) -> int | None:
        return _sampled_tokens(self.call, self.choice)


@dataclass(slots=True)
class Rollout:
    conversation: Conversation
    segments: list[list[Step]] = field(default_factory=list)
    breaks: list[Break] = field(default_factory=list)
    doubts: set[Explanation] = field(default_factory=set)

    @property
    def verdict(self) -> str:
        if self.breaks:
            return BROKEN
        return UNVERIFIED if self.doubts else CLEAN

    @property
    def ended_in_error(self) -> bool:
        """If so, the rollout may be one sequence, and yet unfinished."""
        last = self.conversation.calls[-1]
        return last.outcome.error is not None or last.tokens.is_aborted


def rollouts_of(conversations: Iterable[Conversation], cut_off: Container[ReportedCall]) -> list[Rollout]:
    """Return the rollouts in the order in which they began. `cut_off` is that of the `Reading`."""
    ordered = sorted(conversations, key=lambda conversation: conversation.calls[0].start)
    rollouts = [rollout for rollout in map(_rollout, ordered) if rollout.segments]
    for rollout in rollouts:
        if any(call in cut_off for call in rollout.conversation.calls):
            rollout.doubts.add(CUT_OFF)
    return rollouts


def prompt_tokens(call: ReportedCall) -> int | None:
    return call.input_tokens if call.tokens.prompt is None else call.tokens.prompt


def _sampled_tokens(call: ReportedCall, choice: int) -> int | None:
    if choice < len(call.tokens.sampled):
        return call.tokens.sampled[choice]
    return call.output_tokens if call.tokens.choices <= 1 else None


def _rollout(conversation: Conversation) -> Rollout:
    rollout = Rollout(conversation)
    segments: dict[ReportedCall, list[Step]] = {}  # the segment of each call so far
    continued: set[ReportedCall] = set()
    # A retry's span says only that it is one. What the agent changed is on the first attempt's.
    first_attempts = {(call.request, call.parent): call for call in reversed(conversation.calls)}
    previous = None
    for call in _without_failed_attempts(conversation.calls):
        parent = call.parent if call.parent in segments else None
        status = _status(call, parent, previous)
        attempt = first_attempts[call.request, call.parent] if call.lineage.status == REPEATED else call
        change = _change_to_messages(attempt.lineage)
        if parent is None:
            found = _break_without_parent(call, previous, status, change)
        elif parent in continued:
            found = _break_from(parent, call, status, change) or _branch(parent, call)
        else:
            found = _break_from(parent, call, status, change)
            segments[parent][-1].choice = call.tokens.parent_choice
            continued.add(parent)

        if found:
            rollout.breaks.append(found)
        elif not call.tokens.sampled or (parent and not parent.tokens.sampled):
            rollout.doubts.add(NO_IDS)
        elif status not in (tokens.START, tokens.EXTENDS):
            rollout.doubts.add(NO_PARENT_IDS)

        if parent and status == tokens.EXTENDS and not found:
            segments[call] = segments[parent]
        else:
            segments[call] = []
            rollout.segments.append(segments[call])
        segments[call].append(Step(call))
        previous = call
    return rollout


def _without_failed_attempts(calls: list[ReportedCall]) -> list[ReportedCall]:
    """Leave out embeddings, calls that failed, and those that got no whole reply and were sent again."""
    last_attempts = {call.request: call for call in calls}
    resent = {call for call in calls if _is_unanswered(call) and last_attempts[call.request] is not call}
    return [
        call for call in calls if call.outcome.error is None and not (call.is_usage_only or call in resent)
    ]


def _is_unanswered(call: ReportedCall) -> bool:
    return call.outcome.capture == OK and call.next_history is None and not call.tokens.choices


def _status(call: ReportedCall, parent: ReportedCall | None, previous: ReportedCall | None) -> str | None:
    """What the call's process found, corrected by what the spans of all the processes show."""
    status = call.tokens.status
    if status == tokens.EXTENDS and (parent is None or call.lineage.joined):
        return tokens.UNVERIFIED  # the process compared the ids with another call's than the parent's
    if status == tokens.START and previous:
        return tokens.UNVERIFIED
    is_first = call.conversation_id is not None and previous is None and call.parent_id is None
    if status == tokens.UNVERIFIED and is_first and call.history is not None and call.outcome.capture == OK:
        return tokens.START  # it opens with example turns, which the process took for some call's replies
    return status


def _break_without_parent(
    call: ReportedCall, previous: ReportedCall | None, status: str | None, change: str | None
) -> Break | None:
    if status == tokens.DIVERGES:
        return Break(call, call.tokens.shared, change or (RERENDERED if call.parent_id else CLIENT_REWROTE))
    if previous is None or call.parent_id is not None:
        return None
    is_opening = call.history is None and call.lineage.status in (ROOT, REPEATED)
    # A text completion always looks like an opening, also if another process served its parent.
    if (is_opening and not call.tokens.is_completion) or _is_too_short(previous, call):
        return Break(call, 0, RESTARTED) if is_opening else Break(call, None, CLIENT_REWROTE)
    return None


def _break_from(
    parent: ReportedCall, call: ReportedCall, status: str | None, change: str | None
) -> Break | None:
    if status == tokens.EXTENDS:
        return None
    if status == tokens.DIVERGES:
        return Break(call, call.tokens.shared, change or _servers_cause(parent, call))
    if _is_too_short(parent, call):
        return Break(call, None, change or _cause_by_counts(parent, call))
    # The ids of both calls may have agreed, although no process got to compare them.
    has_ids = status is not None and parent.tokens.sampled
    return Break(call, None, change) if change and not has_ids else None


def _branch(parent: ReportedCall, call: ReportedCall) -> Break:
    if not parent.tokens.sampled:
        return Break(call, None, BRANCHED)
    sampled = _sampled_tokens(parent, call.tokens.parent_choice) or 0
    return Break(call, (parent.tokens.prompt or 0) + sampled, BRANCHED)


def _is_too_short(before: ReportedCall, call: ReportedCall) -> bool:
    """Whether the counts prove that the call's prompt cannot hold the earlier call's prompt and reply."""
    is_counted_alike = before.endpoint == call.endpoint and before.origin.scope == call.origin.scope
    is_summed = before.cache.request_tokens is not None or call.cache.request_tokens is not None
    earlier = prompt_tokens(before)
    own = prompt_tokens(call)
    if not earlier or not own or is_summed or not is_counted_alike:
        return False
    return own < earlier + (min(before.tokens.sampled, default=0) or _sampled_tokens(before, 0) or 0)


def _change_to_messages(lineage: Relation) -> str | None:
    """Name the change that the agent made to the messages, if it made one."""
    others = set(lineage.changes) - {diagnosis.REASONING_DROPPED}
    if others or lineage.echo in _CHANGED_ECHOES:
        return CLIENT_REWROTE
    if lineage.changes or lineage.echo == diagnosis.REASONING_DROPPED:
        return REASONING_DROPPED
    return CLIENT_REWROTE if lineage.status == REWRITTEN else None


def _servers_cause(parent: ReportedCall, call: ReportedCall) -> str:
    """Tell from the place of a break, and from what is missing, why the same messages gave other ids."""
    shared = call.tokens.shared or 0
    shift = call.tokens.shift
    has_lost_tokens = _is_too_short(parent, call) if shift is None else shift >= _THINKING_TAG_TOKENS
    if shift is None or has_lost_tokens:
        # Without a reasoning parser, only the size of the loss shows that a reply began with reasoning.
        has_lost_much = shared > 0 and has_lost_tokens and (shift is None or shift >= _SHORT_REASONING_TOKENS)
        if any(has_lost_much or _has_reasoned(one, call) for one in _replying_near(call, shared)):
            return REASONING_DROPPED
    is_in_prompt = shared + BLOCK <= (parent.tokens.prompt or 0)
    is_at_the_end = shared + BLOCK > (call.tokens.prompt or 0)
    return TRUNCATED if has_lost_tokens and (is_in_prompt or is_at_the_end) else RERENDERED


def _replying_near(call: ReportedCall, shared: int) -> Iterator[ReportedCall]:
    """Yield the call's ancestors whose replies begin in the block after ``shared``."""
    ancestor = call.parent
    while ancestor and (ancestor.tokens.prompt or 0) >= shared - _THINKING_TAG_TOKENS:
        if (ancestor.tokens.prompt or 0) < shared + BLOCK + _THINKING_TAG_TOKENS:
            yield ancestor
        ancestor = ancestor.parent


def _has_reasoned(parent: ReportedCall, call: ReportedCall) -> bool:
    return bool(parent.reasoning_tokens) or call.tokens.sends_reasoning


def _cause_by_counts(parent: ReportedCall, call: ReportedCall) -> str:
    if _has_reasoned(parent, call):
        return REASONING_DROPPED
    return TRUNCATED if (prompt_tokens(call) or 0) <= (prompt_tokens(parent) or 0) else RERENDERED
