"""Estimate how much lower the bill would have been without the misses of each cause.

That can be less than what the misses cost. A trim also makes later calls smaller. A call that rewrote its
history would miss even with the right marker. And the right marker makes plain tokens into dearer writes.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from ...history.cache.causes import MARKER_MISPLACED, NOT_ENABLED
from ...history.lineage import REWRITTEN, UNKNOWN
from ..model.calls import ReportedCall
from ..pricing import billed_tokens, surcharge
from .conversations import Conversation
from .ledger import Account
from .rankings import Miss

_CURED_BY_A_MARKER = (NOT_ENABLED, MARKER_MISPLACED)


@dataclass(slots=True)
class Gain:
    account: Account = field(default_factory=Account)
    is_upper_bound: bool = False
    """Some of the calls also rewrote their history, and we do not know how much that alone would lose."""


def gains_by_cause(conversations: Iterable[Conversation], misses: Sequence[Miss]) -> dict[str, Gain]:
    gains: defaultdict[str, Gain] = defaultdict(Gain)
    for conversation in conversations if misses else ():
        missed = conversation.misses
        for call in missed:
            cause = call.cache.cause or UNKNOWN
            tokens = call.cache.missed_tokens or 0
            if cause != REWRITTEN and call.lineage.status == REWRITTEN:
                gains[cause].is_upper_bound |= call.reused_tokens is None
                tokens = min(tokens, _intact_but_unread(call, tokens))
            gains[cause].account.add(tokens, _gain(call, tokens, cause in _CURED_BY_A_MARKER))
        causes = {call.cache.cause for call in missed}
        if cause := next(filter(causes.__contains__, _CURED_BY_A_MARKER), ""):
            # The new marker is on the conversation's other calls too.
            for call in conversation.calls:
                if call.cache.cause not in _CURED_BY_A_MARKER and call.cost_usd is not None:
                    tokens = 0 if call.cache.cause else _intact_but_unread(call, 0)
                    gains[cause].account.add(0, _gain(call, tokens, is_marked=True))
    for miss in misses:  # a trim that pays for itself must not hide what another change costs
        if miss.cost_usd is not None and miss.net_usd is not None:
            gains[miss.cause].account.add(0, max(miss.net_usd, 0) - miss.cost_usd)
    return gains


def _intact_but_unread(call: ReportedCall, if_unknown: int) -> int:
    reused = call.reused_tokens
    return if_unknown if reused is None else max(reused - (call.cached_tokens or 0), 0)


def _gain(call: ReportedCall, tokens: int, is_marked: bool) -> float | None:
    """Return the gain from reading `tokens` more. With `is_marked`, all other plain tokens are written."""
    gain, rates = surcharge(call, tokens), call.rates
    if gain is None or rates is None or not (is_marked and call.rules.on_request and call.input_tokens):
        return gain
    _, long, short, plain = billed_tokens(call)
    return gain - max(min(plain, long + short + plain - tokens), 0) * (rates.write - rates.plain)
