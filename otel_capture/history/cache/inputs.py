"""The inputs of ``judge``. They are plain numbers, so both a processor and the report can build them."""

from dataclasses import dataclass
from typing import NamedTuple


class CacheUsage(NamedTuple):
    """One request's tokens, as the provider counted them."""

    input_tokens: int  # includes the tokens read from and written to the cache
    read: int
    written: int | None


@dataclass(slots=True)
class Reference:
    """The earlier call whose prompt a call could have read from the cache, and how the two calls differ.

    A field is ``None`` if the spans do not show it. Such a field never counts as a cause.
    """

    reusable_tokens: int
    read_before: int = 0  # what the earlier call read, if this call only appended to it
    usage: CacheUsage | None = None
    age_seconds: float | None = None
    lifetime_seconds: int | None = None  # the cache lifetime that the earlier call asked for
    was_running: bool | None = None  # the earlier call had not ended when this one began
    is_parent: bool = True  # also true for a repeated call; false if the two share only an opening
    marked_only_the_unshared: bool | None = None  # the earlier call had markers only after the opening
    marked_the_end: bool | None = None  # the earlier call's request had a marker on its last block
    last_item_dropped: bool | None = None  # this call sends all of the earlier call's items but the last
    rewritten: bool | None = None  # the prompt changed in a way that invalidates this provider's cache
    opening_varies: bool | None = None
    key_changed: bool | None = None
    server_changed: bool | None = None
    server_rewrote: bool | None = None
    blocks_added: int | None = None


def checked_usage(
    input_tokens: int | None, read: int | None, written: int | None, omits_zero: bool = False
) -> CacheUsage | None:
    """Return the usage, or ``None`` if the counts are missing or impossible.

    Pass ``omits_zero`` if the source leaves out a count of 0. A missing cache count is then read as 0.
    """
    if omits_zero:
        written = written or 0
    if read is None and written is not None:
        read = 0
    if input_tokens is None or read is None:
        return None
    # Check each count, not their sum: a gateway may write and read the same tokens in one call.
    if 0 <= read <= input_tokens and 0 <= (written or 0) <= input_tokens:
        return CacheUsage(input_tokens, read, written)
    return None


def reusable_tokens(earlier_tokens: int, input_tokens: int, new_tokens: float, cut_tokens: float = 0) -> int:
    """Estimate how many of the earlier call's input tokens this call sent again.

    ``new_tokens`` (added to the history) and ``cut_tokens`` (removed from it) are rough estimates from
    characters. So we start from the provider's exact count for the earlier call, minus the cut. We cap
    that at ``input_tokens - new_tokens`` only if over a tenth was cut, or the input grew by under half of
    ``new_tokens``.

    For example, with 1,000 earlier tokens, 200 new and none cut, an input of 1,150 gives 1,000, and an
    input of 900 gives 700.
    """
    kept = earlier_tokens - cut_tokens
    if cut_tokens * 10 > earlier_tokens or input_tokens - kept < new_tokens / 2:
        kept = min(kept, input_tokens - new_tokens)
    return max(round(kept), 0)
