"""What a call's input cost, in dollars. `None` is "not known", and never means 0."""

from typing import NamedTuple

_MILLION = 1_000_000


class Rates(NamedTuple):
    """Dollars for one token: of uncached input, read from the cache, written to it, or of output.

    `long_write` is for a write with the longer cache lifetime.
    """

    plain: float
    read: float | None
    write: float
    long_write: float | None
    output: float | None

    @property
    def of_input(self) -> tuple[float, float, float, float]:
        """The rate of each stretch that `split_input` returns. Use it only if `input_cost` is known."""
        return self.read or 0, self.long_write or 0, self.write, self.plain


def rates_of(*prices: float | None) -> Rates | None:
    """Make rates from dollars for a million tokens, in the order of the fields of `Rates`.

    A write without a price costs the same as plain input.
    """
    plain, read, write, long_write, output = (None if price is None else price / _MILLION for price in prices)
    if plain is None:
        return None
    return Rates(plain, read, plain if write is None else write, long_write, output)


def split_input(tokens: int, read: int, written: int, long: int) -> tuple[int, int, int, int]:
    """Split a prompt in the order of its billing: reads, writes with the long lifetime, other writes, plain.

    For example, if nothing was read and 3,000 tokens were written, 1,000 of them with the long lifetime, then
    5,000 tokens are 1,000 long writes, 2,000 writes and 2,000 plain tokens. A count that does not fit is cut.
    """
    if read + written > tokens or long > written:
        read = min(read, tokens)
        written = min(written, tokens - read)
        long = min(long, written)
    return read, long, written - long, tokens - read - written


def input_cost(rates: Rates, tokens: int, read: int, written: int, long: int) -> float | None:
    """Return the cost of an input. It is not known if a rate is missing, or more was read than it has."""
    if read > tokens or (read and rates.read is None):
        return None
    read, long, short, plain = split_input(tokens, read, written, long)
    if long and rates.long_write is None:
        return None
    unread = long * (rates.long_write or 0) + short * rates.write + plain * rates.plain
    return unread + read * (rates.read or 0)
