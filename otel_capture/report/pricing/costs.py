"""One call's money, in dollars. `None` is "not known", and never stands for 0."""

from ..model.calls import ReportedCall

_STEPS_IN_A_DOLLAR = 1e9


def input_cost(call: ReportedCall) -> float | None:
    rates, tokens, read = call.rates, call.input_tokens, call.cached_tokens or 0
    if rates is None or tokens is None or (read and rates.read is None) or read > tokens:
        return None
    if call.hides_its_reads:
        return None
    unread = _unread_cost(call, tokens - read)
    return None if unread is None else unread + read * (rates.read or 0)


def miss_cost(call: ReportedCall) -> float | None:
    missed = call.cache.missed_tokens
    return None if missed is None else surcharge(call, missed)


def surcharge(call: ReportedCall, tokens: int) -> float | None:
    """What so many tokens were billed at, less the price of reading them."""
    if call.rates is None or call.rates.read is None:
        return None
    if not tokens:
        return 0.0
    billed = _unread_cost(call, tokens)
    return None if billed is None else billed - tokens * call.rates.read


def _unread_cost(call: ReportedCall, tokens: int) -> float | None:
    """After what was read, a prompt has its long-lived writes, then the other writes, then plain input."""
    rates = call.rates
    assert rates is not None
    written = min(call.written_tokens, tokens) if call.written_tokens else 0
    long = min(call.cache.long_write_tokens, written) if call.cache.long_write_tokens else 0
    if long and rates.long_write is None:
        return None
    return long * (rates.long_write or 0) + (written - long) * rates.write + (tokens - written) * rates.plain


def rounded(dollars: float | None) -> float | None:
    """Without the dust of binary fractions."""
    return dollars and round(dollars * _STEPS_IN_A_DOLLAR) / _STEPS_IN_A_DOLLAR
