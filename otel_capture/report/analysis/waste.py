"""Find what bought nothing: writes that nobody read, a lifetime that nobody needed, repeated requests."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import compress
from operator import attrgetter

from ...history.lineage import REPEATED
from ..linking.join import index, may_share_a_tree
from ..model.calls import MICROSECONDS, ReportedCall, Setup
from ..pricing import billed_tokens
from .ledger import Account


@dataclass(slots=True)
class Waste:
    calls: list[ReportedCall] = field(default_factory=list)
    account: Account = field(default_factory=Account)

    def add(self, tokens: float, usd: float | None, calls: Iterable[ReportedCall]) -> None:
        self.calls += calls
        self.account.add(tokens, usd)


def shared_openings(calls: Sequence[ReportedCall]) -> dict[object, int]:
    """For each opening, return the most that a conversation's first call read of what others had written."""
    shared: dict[object, int] = {}
    for call in calls:
        if call.history is None and call.cached_tokens and _is_first(call):
            shared[call.opening] = max(call.cached_tokens, shared.get(call.opening, 0))
    return shared


def _is_first(call: ReportedCall) -> bool:
    return call.history is None and call.parent_id is None and call.lineage.status != REPEATED


def unread_writes(calls: Sequence[ReportedCall], shared: dict[object, int]) -> Waste:
    """Add up the premium on the writes of those kinds of call whose writes nobody read.

    Calls are of one *kind* if they have the same model, tools and instructions. A conversation's last write
    is never read either, but nobody knows beforehand which call is the last. So one read clears the kind.
    """
    by_setup: dict[object, ReportedCall] = {}
    read_again: dict[int | None, int] = {}
    for call in calls:
        if not call.cached_tokens or _is_first(call):
            continue
        if call.history is None and call.parent_id is None:  # it repeats a first call
            read_again[call.request] = call.cached_tokens
        elif call.cached_tokens >= by_setup.get(call.setup, call).cached_tokens:  # type: ignore[operator]
            by_setup[call.setup] = call
    were_read = {call.opening for call in by_setup.values() if _read_history(call, shared)}
    in_doubt = _perhaps_read_under_another_key(calls)
    waste = Waste()
    for call in calls:
        if in_doubt and call.setup in in_doubt:
            continue
        if call.written_tokens and call.input_tokens and call.opening not in were_read:
            read, long, short, _ = billed_tokens(call)
            useful = max(shared.get(call.opening, 0), read_again.get(call.request, 0), read) - read
            short = max(short - max(useful - long, 0), 0)
            long = max(long - useful, 0)
            if long + short:
                waste.add(long + short, _premium(call, long, short), [call])
    return waste


def _perhaps_read_under_another_key(calls: Sequence[ReportedCall]) -> set[Setup]:
    """Digests with different keys cannot be compared, so any reader of the same model may be of this kind."""
    writers = {call.setup for call in calls if call.written_tokens}
    reading = {call.setup for call in calls if call.cached_tokens and call.request is not None}
    readers = {(setup.model, setup.scheme) for setup in reading}
    return {
        writer
        for writer in writers
        if any(model == writer.model and scheme != writer.scheme for model, scheme in readers)
    }


def _read_history(call: ReportedCall, shared: dict[object, int]) -> bool:
    """Whether the call read more than the opening that conversations share."""
    return (call.cached_tokens or 0) > shared.get(call.opening, 0)


def _premium(call: ReportedCall, long: int, short: int) -> float | None:
    rates = call.rates
    if rates is None or call.cost_usd is None:
        return None
    return long * ((rates.long_write or 0) - rates.plain) + short * (rates.write - rates.plain)


def needless_lifetime(calls: Sequence[ReportedCall], shared: dict[object, int]) -> Waste:
    """Add up what the usual lifetime would have saved, for each service and model where it is the cheaper.

    Its writes cost less. But after a longer pause a call would have written again what it read.
    """
    askers = {(call.origin.service, call.setup.model) for call in calls if call.cache.long_write_tokens}
    groups: defaultdict[object, list[ReportedCall]] = defaultdict(list)
    for call in calls if askers else ():
        if (asker := (call.origin.service, call.setup.model)) in askers and call.input_tokens:
            groups[asker].append(call)
    waste = Waste()
    for group in groups.values():
        long_writes = [billed_tokens(call)[1] for call in group]
        expiring = _tokens_that_would_expire(group, shared)
        gains = list(map(_short_lifetime_gain, group, long_writes, expiring))
        gain = None if None in gains else sum(filter(None, gains))
        if (not any(expiring)) if gain is None else gain > 0:
            waste.add(sum(long_writes), gain, compress(group, long_writes))
    return waste


def _tokens_that_would_expire(calls: Sequence[ReportedCall], shared: dict[object, int]) -> list[int]:
    """For each call, return how many tokens it read that would not have outlived the usual lifetime."""
    last_used: dict[object, int] = {}
    asked_for_long = {call.opening for call in calls if call.cache.long_write_tokens}
    expiring = []
    for call in calls:
        earliest = call.start - (call.rules.lifetime_seconds or 0) * MICROSECONDS
        opening = call.opening
        read = call.cached_tokens or 0
        if opening not in asked_for_long or (call.parent and call.parent.start >= earliest):
            read = 0
        elif last_used.get(opening, earliest - 1) >= earliest:
            read = max(read - shared.get(opening, 0), 0) if call.parent else 0
        expiring.append(read)
        last_used[opening] = call.start
    return expiring


def _short_lifetime_gain(call: ReportedCall, long_writes: int, expiring: int) -> float | None:
    rates = call.rates
    if rates is None or call.cost_usd is None:
        return None
    read, long_write, write, _ = rates.of_input
    return long_writes * (long_write - write) - expiring * (write - read)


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
                tokens = (call.input_tokens or 0) + (call.output_tokens or 0)
                waste.add(tokens or 1, call.total_cost_usd, [call])
            latest |= dict.fromkeys([request, *places], call)
    return waste


def _was_answered(call: ReportedCall) -> bool:
    return call.outcome.error is None and (call.next_history is not None or bool(call.output_tokens))


def _follows_at_once(first: ReportedCall, second: ReportedCall) -> bool:
    """Whether an equal request of another trace had only just ended. Later, it may well be another user's."""
    is_soon = second.start < first.end + MICROSECONDS
    return is_soon and may_share_a_tree(first.conversation_id, second.conversation_id)
