"""Estimate what the bill would have been without trimming, with a longer cache lifetime, or without a miss.

A *trim* is a rewrite that shortens the history, such as dropping old messages. It usually causes one cache
miss, but makes that call and every later one smaller.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from operator import attrgetter

from ...history.cache import HIT
from ...history.cache.causes import EXPIRED, MARKER_MISPLACED, NOT_ENABLED
from ...history.lineage import REPEATED, REWRITTEN, UNKNOWN
from ...history.lineage.diagnosis import COMPACTED
from ..linking.changes import trim_of
from ..model.calls import ReportedCall
from ..pricing import billed_tokens, surcharge
from .conversations import Conversation, total
from .ledger import Account

_CURED_BY_A_MARKER = (NOT_ENABLED, MARKER_MISPLACED)


@dataclass(slots=True)
class Saving(Account):
    """The tokens that one kind of trim spared its own calls and all later ones, and their price."""

    summaries_usd: float | None = None
    """What the calls cost that wrote the summaries for a compaction."""
    summaries_unseen: int = 0
    """The number of compactions for which we found no such call, or not its price."""

    def net_of(self, miss_cost: float | None) -> float | None:
        """Return by how much this trim raised the bill, if its misses cost `miss_cost`."""
        if miss_cost is None or self.usd is None:
            return None
        return miss_cost + (self.summaries_usd or 0) - self.usd


def trim_savings(conversations: Iterable[Conversation], calls: Sequence[ReportedCall]) -> dict[str, Saving]:
    """Return the saving of each kind of trim, by the name of its change.

    For example, a trim that removes 1,000 tokens and is followed by four more calls saves 5,000 tokens.
    """
    savings: defaultdict[str, Saving] = defaultdict(Saving)
    for conversation in conversations:
        cuts = {call: cut for call in conversation.rewrites if (cut := _trimmed_tokens(call))}
        lacking: dict[ReportedCall | None, dict[str, int]] = {}
        for call in conversation.calls if cuts else ():
            lacks = lacking.get(call.parent, {})
            if call in cuts:
                change, tokens = cuts[call]
                lacks = lacks | {change: lacks.get(change, 0) + tokens}
                savings[change].add(0, _rebilled_despite_hit(call))
            lacking[call] = lacks
            for change, tokens in lacks.items() if call.input_tokens is not None else ():
                rate = _rate_avoided(call)
                savings[change].add(tokens, None if rate is None else tokens * rate)
    for writer in _summary_writers(calls):
        saving = savings[COMPACTED]
        if writer is None or writer.total_cost_usd is None:
            saving.summaries_unseen += 1
        else:
            saving.summaries_usd = (saving.summaries_usd or 0) + writer.total_cost_usd
    return dict(savings)


def _summary_writers(calls: Sequence[ReportedCall]) -> list[ReportedCall | None]:
    """For each compaction, return the call that wrote its summary, or `None` if we cannot tell.

    That is the last call of the same conversation or trace that ran between the compacting call and its
    parent, and that no call continued. `calls` are in time order.
    """
    compactions = [call for call in calls if COMPACTED in call.lineage.changes]
    if not compactions:
        return []
    continued = {call.parent for call in calls}
    dead_ends: defaultdict[object, list[ReportedCall]] = defaultdict(list)
    for call in calls:
        if call not in continued and call.outcome.error is None and call.lineage.status != REPEATED:
            dead_ends[call.conversation_id].append(call)
            dead_ends[call.trace_id].append(call)
    writers = []
    for call in compactions:
        between = []
        for place in filter(None, (call.conversation_id, call.trace_id)):
            near = dead_ends.get(place, [])
            last = bisect_left(near, call.start, key=attrgetter("start"))
            if last:
                between.append(near[last - 1])
        since = call.parent.start if call.parent else call.start
        in_time = (each for each in between if each.start > since and each.end <= call.start)
        writers.append(next(in_time, None))
    return writers


def _trimmed_tokens(call: ReportedCall) -> tuple[str, int] | None:
    """Return the change that shortened the call's history and the tokens that it removed, if any did."""
    before = call.parent and call.parent.input_tokens
    after = call.cache.reusable_tokens
    change = trim_of(call)
    return (change, before - after) if change and before and after is not None and before > after else None


def _rebilled_despite_hit(call: ReportedCall) -> float | None:
    """Return, as a negative saving, the extra cost of the tokens that a trim caused to be billed again.

    This is only for a trim that still counts as a hit because those tokens were few. If the trim missed, they
    are already in the cost of the miss.
    """
    if call.cache.status != HIT:
        return None
    cost = surcharge(call, max((call.cache.reusable_tokens or 0) - (call.cached_tokens or 0), 0))
    return cost and -cost


def _rate_avoided(call: ReportedCall) -> float | None:
    """Return the price that each trimmed token would have had in this call, had it not been trimmed.

    - If the call hit the cache, or missed only because of the trim, the token would have been read.
    - If the call missed for another reason, say because the cache had expired, the token would have been
      billed like the rest: as a write if the call wrote to the cache, and otherwise as plain input.
    """
    if call.rates is None or not call.cache.is_reported:
        return None
    is_the_trims_miss = call.cache.cause == REWRITTEN and trim_of(call) in call.lineage.changes[:1]
    if call.cache.status == HIT or is_the_trims_miss:
        return call.rates.read
    return call.rates.write if call.written_tokens else call.rates.plain


def long_lifetime_saving(calls: Sequence[ReportedCall], expired: Sequence[ReportedCall]) -> float | None:
    """Estimate what the longer cache lifetime would have saved. A negative result is a cost.

    `expired` are the calls that missed because the cache had expired. We assume that each of their services
    asks for the longer lifetime on every call to the same model, and so pays more for all those writes.
    """
    askers = {(call.origin.service, call.setup.model) for call in expired}
    return total(
        _long_lifetime_gain(call) for call in calls if (call.origin.service, call.setup.model) in askers
    )


def _long_lifetime_gain(call: ReportedCall) -> float | None:
    """Return what the longer lifetime would have saved on this call, less its higher price for writes.

    It prevents a miss only if the cache had expired, the pause fits in the longer lifetime, and the call is
    no rewrite. With a lifetime of an hour, it helps after a pause of 10 minutes, but not after one of 2
    hours.
    """
    rates = call.rates
    use = call.cache
    lifetime = call.rules.long_lifetime_seconds
    if lifetime is None or rates is None or rates.long_write is None or rates.read is None:
        return None
    in_time = use.cause == EXPIRED and (use.age_seconds or 0) <= lifetime
    rescued = (use.missed_tokens or 0) if in_time and call.lineage.status != REWRITTEN else 0
    still_short = max((call.written_tokens or 0) - max(rescued, use.long_write_tokens or 0), 0)
    return (surcharge(call, rescued) or 0) - still_short * (rates.long_write - rates.write)


@dataclass(slots=True)
class Gain(Account):
    is_upper_bound: bool = False
    """Some of the calls also rewrote their history, and we do not know how much that alone would lose."""


def gains_by_cause(conversations: Iterable[Conversation]) -> dict[str, Gain]:
    """Estimate how much lower the bill would have been without the misses of each cause.

    That can be less than what the misses cost. A call that rewrote its history would miss even with the right
    marker. And the right marker makes plain tokens into dearer writes.
    """
    gains: defaultdict[str, Gain] = defaultdict(Gain)
    for conversation in conversations:
        for call in conversation.misses:
            cause = call.cache.cause or UNKNOWN
            tokens = call.cache.missed_tokens or 0
            if cause != REWRITTEN and call.lineage.status == REWRITTEN:
                gains[cause].is_upper_bound |= call.reused_tokens is None
                tokens = min(tokens, _intact_but_unread(call, tokens))
            gains[cause].add(tokens, _gain(call, tokens, cause in _CURED_BY_A_MARKER))
        causes = {call.cache.cause for call in conversation.misses}
        cause = next(filter(causes.__contains__, _CURED_BY_A_MARKER), "")
        if cause:  # the new marker is on the conversation's other calls too
            for call in conversation.calls:
                if call.cache.cause not in _CURED_BY_A_MARKER and call.cost_usd is not None:
                    tokens = 0 if call.cache.cause else _intact_but_unread(call, 0)
                    gains[cause].add(0, _gain(call, tokens, is_marked=True))
    return gains


def _intact_but_unread(call: ReportedCall, if_unknown: int) -> int:
    reused = call.reused_tokens
    return if_unknown if reused is None else max(reused - (call.cached_tokens or 0), 0)


def _gain(call: ReportedCall, tokens: int, is_marked: bool) -> float | None:
    """Return the gain from reading `tokens` more. With `is_marked`, all other plain tokens are written."""
    gain = surcharge(call, tokens)
    rates = call.rates
    if gain is None or rates is None or not (is_marked and call.rules.on_request and call.input_tokens):
        return gain
    _, long, short, plain = billed_tokens(call)
    return gain - max(min(plain, long + short + plain - tokens), 0) * (rates.write - rates.plain)
