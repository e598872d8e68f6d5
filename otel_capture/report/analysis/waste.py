"""Find what bought nothing, and plan to do without it: writes that nobody read, and repeated requests.

Writes are judged together for all calls that begin alike. If one of those calls read a conversation's
history, none of the writes counts, because nobody knows beforehand which call of a conversation is the last.
"""

from collections.abc import Sequence
from operator import attrgetter

from ...history.lineage import REPEATED
from ..linking.join import index, may_share_a_tree
from ..model.calls import MICROSECONDS, ReportedCall, Setup
from .edits import DROP, Edit, Plan
from .openings import Openings, is_first


def without_unread_writes(calls: Sequence[ReportedCall], openings: Openings) -> Plan:
    """Move the marker back to what is shared, for those kinds of call whose writes nobody read.

    Calls are of one *kind* if they have the same model, tools and instructions. A conversation's last write
    is never read either, but nobody knows beforehand which call is the last. So one read clears the kind.
    """
    were_read = set()
    read_again: dict[int | None, int] = {}
    for call in calls:
        if not call.cached_tokens or is_first(call):
            continue
        if call.history is None and call.parent_id is None:  # it repeats a first call
            read_again[call.request] = call.cached_tokens
        elif call.cached_tokens > openings.shared(call):
            were_read.add(call.opening)
    unread = [call for call in calls if call.written_tokens and call.opening not in were_read]
    in_doubt = _perhaps_read_under_another_key(unread, calls) if unread else set()
    plan = Plan()
    for call in unread:
        if call.setup not in in_doubt:
            read = call.cached_tokens or 0
            useful = max(openings.shared(call), read_again.get(call.request, 0), read)
            if useful < min(read + (call.written_tokens or 0), call.input_tokens or 0):
                plan.edits[call] = Edit(marker=useful)
    return plan


def _perhaps_read_under_another_key(
    writers: Sequence[ReportedCall], calls: Sequence[ReportedCall]
) -> set[Setup]:
    """Digests with different keys cannot be compared, so any reader of the same model may be of this kind."""
    readers = {
        (call.setup.model, call.setup.scheme)
        for call in calls
        if call.cached_tokens and call.request is not None
    }
    return {
        writer
        for writer in {call.setup for call in writers}
        if any(model == writer.model and scheme != writer.scheme for model, scheme in readers)
    }


def without_repeated_requests(calls: Sequence[ReportedCall]) -> Plan:
    """Drop each answer after the first. `calls` are in time order."""
    plan = Plan()
    for equal in index(calls, attrgetter("request"))[1].values():
        latest: dict[object, ReportedCall] = {}
        for call in filter(_was_answered, equal):
            # Where the server holds the history, a request that says "yes" is the same only after one parent.
            request = call.setup, call.parent_id if call.history is None else None
            places = [(request, place) for place in (call.conversation_id, call.trace_id) if place]
            is_near = any(place in latest for place in places) and call.lineage.status == REPEATED
            if is_near or (request in latest and _follows_at_once(latest[request], call)):
                plan.edits[call] = DROP
            latest |= dict.fromkeys([request, *places], call)
    return plan


def _was_answered(call: ReportedCall) -> bool:
    return call.outcome.error is None and (call.next_history is not None or bool(call.output_tokens))


def _follows_at_once(first: ReportedCall, second: ReportedCall) -> bool:
    """Whether an equal request of another trace had only just ended. Later, it may well be another user's."""
    is_soon = second.start < first.end + MICROSECONDS
    return is_soon and may_share_a_tree(first.conversation_id, second.conversation_id)
