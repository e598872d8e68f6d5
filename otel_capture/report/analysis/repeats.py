"""Find the requests that were answered and billed more than once."""

from collections.abc import Sequence
from operator import attrgetter

from ...history.lineage import REPEATED
from ..linking.join import index, may_share_a_tree
from ..model.calls import MICROSECONDS, ReportedCall
from .cache_waste import Waste


def repeated_requests(calls: Sequence[ReportedCall]) -> Waste:
    """Add up the whole cost of each answer after the first. `calls` are in time order."""
    waste = Waste()
    for equal in index(calls, attrgetter("request"))[1].values():
        latest: dict[object, ReportedCall] = {}
        for call in filter(_was_answered, equal):
            # Where the server holds the history, a request that says "yes" is the same only after one parent.
            request = call.setup, call.parent_id if call.history is None else None
            places = [(request, place) for place in (call.conversation_id, call.trace_id) if place]
            is_near = any(place in latest for place in places) and call.lineage.status == REPEATED
            if is_near or (request in latest and _follows_at_once(latest[request], call)):
                waste.add(
                    (call.input_tokens or 0) + (call.output_tokens or 0) or 1, call.total_cost_usd, [call]
                )
            latest |= dict.fromkeys([request, *places], call)
    return waste


def _was_answered(call: ReportedCall) -> bool:
    return call.outcome.error is None and (call.next_history is not None or bool(call.output_tokens))


def _follows_at_once(first: ReportedCall, second: ReportedCall) -> bool:
    """Whether an equal request of another trace had only just ended. Later, it may well be another user's."""
    is_soon = second.start < first.end + MICROSECONDS
    return is_soon and may_share_a_tree(first.conversation_id, second.conversation_id)
