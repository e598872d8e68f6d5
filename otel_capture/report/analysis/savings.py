"""Two other worlds: one in which no history was trimmed, and one in which the cache lived longer."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ...cache import HIT, rules_for
from ...cache.causes import EXPIRED
from ...lineage import REWRITTEN
from ..linking.changes import trim_of
from ..model.calls import ReportedCall
from ..pricing.costs import surcharge
from .conversations import Conversation, total


@dataclass(slots=True)
class Saving:
    """What one kind of trim kept out of its own calls and of all that followed them."""

    tokens: int = 0
    usd: float | None = None

    def add(self, tokens: int, usd: float | None) -> None:
        self.tokens += tokens
        if usd is not None:
            self.usd = (self.usd or 0) + usd


def trim_savings(conversations: Iterable[Conversation]) -> dict[str, Saving]:
    savings: defaultdict[str, Saving] = defaultdict(Saving)
    for conversation in conversations:
        cuts = {call: cut for call in conversation.rewrites if (cut := _cut(call))}
        lacking: dict[ReportedCall | None, dict[str, int]] = {}
        for call in conversation.calls if cuts else ():
            lacks = lacking.get(call.parent, {})
            if call in cuts:
                change, tokens = cuts[call]
                lacks = lacks | {change: lacks.get(change, 0) + tokens}
                savings[change].add(0, _small_rebill(call))
            lacking[call] = lacks
            for change, tokens in lacks.items() if call.input_tokens is not None else ():
                rate = _rate_avoided(call)
                savings[change].add(tokens, None if rate is None else tokens * rate)
    return dict(savings)


def _cut(call: ReportedCall) -> tuple[str, int] | None:
    """The change that shortened the history, and by how many tokens."""
    before, after = call.parent and call.parent.input_tokens, call.cache.reusable_tokens
    change = trim_of(call)
    return (change, before - after) if change and before and after is not None and before > after else None


def _small_rebill(call: ReportedCall) -> float | None:
    """What a trim had billed again counts against it, also where that is too little to be a miss."""
    if call.cache.status != HIT:
        return None
    cost = surcharge(call, max((call.cache.reusable_tokens or 0) - (call.cached_tokens or 0), 0))
    return cost and -cost


def _rate_avoided(call: ReportedCall) -> float | None:
    """More history would have been read from the cache, unless the call missed for some other reason."""
    if call.rates is None or not call.cache.is_reported:
        return None
    is_the_trims_miss = call.cache.cause == REWRITTEN and trim_of(call) in call.lineage.changes[:1]
    if call.cache.status == HIT or is_the_trims_miss:
        return call.rates.read
    return call.rates.write if call.written_tokens else call.rates.plain


def long_lifetime_saving(calls: Sequence[ReportedCall], expired: Sequence[ReportedCall]) -> float | None:
    """Had each service asked for it on every call to the models that expired. Below 0, it would have cost."""
    askers = {(call.origin.service, call.setup.model) for call in expired}
    return total(_gain(call) for call in calls if (call.origin.service, call.setup.model) in askers)


def _gain(call: ReportedCall) -> float | None:
    rates, use = call.rates, call.cache
    lifetime = rules_for(call.setup.model or "").long_lifetime_seconds
    if lifetime is None or rates is None or rates.long_write is None or rates.read is None:
        return None
    in_time = use.cause == EXPIRED and (use.age_seconds or 0) <= lifetime
    rescued = (use.missed_tokens or 0) if in_time and call.lineage.status != REWRITTEN else 0
    still_short = max((call.written_tokens or 0) - max(rescued, use.long_write_tokens or 0), 0)
    return (surcharge(call, rescued) or 0) - still_short * (rates.long_write - rates.write)
