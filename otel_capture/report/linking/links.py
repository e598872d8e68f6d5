"""Give every call its parent, whichever process served it.

Across processes, these calls stay unlinked: a rewrite that has no conversation id, or that drops or edits
model turns; a call whose history the provider keeps; and one whose parent's reply came back altered, or as an
`item_reference`.
"""

from collections.abc import Sequence
from operator import attrgetter

from ...history.lineage import AMBIGUOUS, REPEATED, REWRITTEN, ROOT
from ..model.calls import Relation, ReportedCall
from .changes import compare
from .join import index, is_candidate, join, may_share_a_tree


def link(calls_by_id: dict[bytes, ReportedCall]) -> list[ReportedCall]:
    """Link the calls and return them in time order. The dict is emptied, to free its memory."""
    calls = sorted(calls_by_id.values(), key=attrgetter("start", "id"))
    for call in calls:
        if call.parent_id and not call.parent and (parent := calls_by_id.get(call.parent_id)):
            call.follow(parent)
    calls_by_id.clear()
    join(calls)
    _link_rewrites(calls)
    _, equal_requests = index(calls, attrgetter("request"))
    for attempts in equal_requests.values():
        _link_repeats(attempts)
    return calls


def _link_rewrites(calls: Sequence[ReportedCall]) -> None:
    """Link the calls that edited their history, which the join cannot match.

    The parent is the last answered call with the same conversation id, if the model's turns are unchanged.
    For example, a call that shortened an old tool result has a new `history` digest, but the same `assistant`
    digest.
    """
    last_reply: dict[str, ReportedCall] = {}
    for call in calls:
        # A shared trace is not enough. Parallel agents share one, and their model turns may all be "OK".
        if call.conversation_id is None:
            continue
        parent = last_reply.get(call.conversation_id)
        if (
            parent
            and parent is not call.parent
            and _has_same_turns(parent, call)
            and _lacks_a_sure_parent(call)
        ):
            call.link(parent, compare(parent, call))
        if call.next_history is not None:
            last_reply[call.conversation_id] = call


def _lacks_a_sure_parent(call: ReportedCall) -> bool:
    if call.assistant is None or call.history is None or call.lineage.status == AMBIGUOUS:
        return False
    parent = call.parent
    return parent is None or not (parent.next_assistant == call.assistant or is_candidate(parent, call))


def _has_same_turns(parent: ReportedCall, child: ReportedCall) -> bool:
    return (
        parent.next_assistant == child.assistant
        and parent.setup.scheme == child.setup.scheme
        and parent.origin.scope == child.origin.scope
    )


def _was_measured(call: ReportedCall) -> bool:
    """Whether the call is a rewrite that its own process recorded, or whose lost tokens the join found."""
    return call.lineage.status == REWRITTEN and (
        not call.lineage.joined or call.lineage.lost_tokens is not None
    )


def _link_repeats(equal_requests: Sequence[ReportedCall]) -> None:
    """Mark the retries that went to another process than the first attempt."""
    first_attempts: dict[tuple[object, ...], ReportedCall] = {}
    for call in equal_requests:
        # If the provider keeps the history, a request holds only the new message. Two requests that both say
        # "yes" are then equal, but the second is no retry.
        if call.history is None and call.lineage.status not in (ROOT, REPEATED):
            continue
        places = (call.conversation_id, call.trace_id) if call.conversation_id else (call.trace_id,)
        attempts = [first_attempts.setdefault((call.setup, place), call) for place in places]
        first = attempts[0] if attempts[0] is not call else attempts[-1]
        if first is call or not may_share_a_tree(first.conversation_id, call.conversation_id):
            continue
        # Only this call's process saw the parent. Marking the call as a repeat would discard the only
        # measurement of the rewrite.
        if call.lineage.status == REWRITTEN and not call.lineage.joined and not _was_measured(first):
            continue
        if first.parent and first.parent is not call.parent:
            call.link(first.parent, Relation(REPEATED, joined=True))
        elif call.lineage.status != REPEATED:
            call.lineage = Relation(REPEATED, joined=call.lineage.joined)
