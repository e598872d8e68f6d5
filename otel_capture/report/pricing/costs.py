"""What one call's input and its cache miss cost, in dollars. `None` is "not known", and never means 0."""

from ..model.calls import ReportedCall

_STEPS_IN_A_DOLLAR = 1e9


def input_cost(call: ReportedCall) -> float | None:
    """Return the cost of the call's input.

    It is not known if a price or a count is missing, or if the counts contradict each other: more tokens were
    read from the cache than the input has.
    """
    rates, tokens, read = call.rates, call.input_tokens, call.cached_tokens or 0
    if rates is None or tokens is None or (read and rates.read is None) or read > tokens:
        return None
    if call.span_omits_reads:
        return None
    unread = _unread_cost(call, tokens - read)
    return None if unread is None else unread + read * (rates.read or 0)


def billed_tokens(call: ReportedCall) -> tuple[int, int, int, int]:
    """Split the input in the prompt's order: reads, writes with the long lifetime, other writes, plain."""
    tokens = call.input_tokens or 0
    read, written, long = call.cached_tokens or 0, call.written_tokens or 0, call.cache.long_write_tokens or 0
    if read + written > tokens or long > written:  # the counts contradict each other
        read = min(read, tokens)
        written = min(written, tokens - read)
        long = min(long, written)
    return read, long, written - long, tokens - read - written


def miss_cost(call: ReportedCall) -> float | None:
    missed = call.cache.missed_tokens
    return None if missed is None else surcharge(call, missed)


def surcharge(call: ReportedCall, tokens: int) -> float | None:
    """Return how much more `tokens` of the call's uncached tokens cost than reading them would have."""
    if call.rates is None or call.rates.read is None:
        return None
    if not tokens:
        return 0.0
    billed = _unread_cost(call, tokens)
    return None if billed is None else billed - tokens * call.rates.read


def _unread_cost(call: ReportedCall, tokens: int) -> float | None:
    """Return the cost of the first `tokens` tokens after those that were read from the cache.

    A prompt is billed in this order: reads, writes with the long lifetime, other writes, plain input. For
    example, if 3,000 tokens were written, 1,000 of them with the long lifetime, then 5,000 tokens are 1,000
    long writes, 2,000 writes and 2,000 plain tokens.
    """
    rates = call.rates
    assert rates is not None
    written = min(call.written_tokens, tokens) if call.written_tokens else 0
    long = min(call.cache.long_write_tokens, written) if call.cache.long_write_tokens else 0
    if long and rates.long_write is None:
        return None
    return long * (rates.long_write or 0) + (written - long) * rates.write + (tokens - written) * rates.plain


def rounded(dollars: float | None) -> float | None:
    """Round to a billionth of a dollar, so that 0.1 + 0.2 is shown as 0.3."""
    return dollars and round(dollars * _STEPS_IN_A_DOLLAR) / _STEPS_IN_A_DOLLAR
