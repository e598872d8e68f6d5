"""What a verdict is made from: plain figures, which a processor or the report can supply."""

from dataclasses import dataclass
from typing import NamedTuple


class CacheUsage(NamedTuple):
    """One request's tokens, as the provider counted them."""

    input_tokens: int  # those read and written included
    read: int
    written: int | None


@dataclass(slots=True)
class Reference:
    """The earlier call whose prompt a call could have read, and how the two differ.

    What was not seen stays ``None``, and gives no cause.
    """

    reusable_tokens: int
    usage: CacheUsage | None = None
    age_seconds: float | None = None
    lifetime_seconds: int | None = None  # the one that it asked for
    was_running: bool | None = None  # when the call began
    is_parent: bool = True  # or the call that was repeated; otherwise they share only an opening
    marked_only_the_unshared: bool | None = None  # its markers all lay after the opening
    last_item_dropped: bool | None = None  # all else came back
    rewritten: bool | None = None  # in a way that this provider's cache minds
    opening_varies: bool | None = None
    key_changed: bool | None = None
    server_changed: bool | None = None
    blocks_added: int | None = None


def checked_usage(
    input_tokens: int | None, read: int | None, written: int | None, omits_zero: bool = False
) -> CacheUsage | None:
    """``None`` unless there is a cache figure that can be true. With ``omits_zero``, an absent one is 0."""
    if omits_zero:
        written = written or 0
    if read is None and written is not None:
        read = 0
    if input_tokens is None or read is None:
        return None
    # Not their sum: a gateway that fills a cache and reads it in one call counts those tokens as both.
    if 0 <= read <= input_tokens and 0 <= (written or 0) <= input_tokens:
        return CacheUsage(input_tokens, read, written)
    return None


def reusable_tokens(earlier_tokens: int, input_tokens: int, new_tokens: float, cut_tokens: float = 0) -> int:
    """The reference's input tokens, but no more than this call's less its new items.

    ``new_tokens`` and ``cut_tokens``, by which the history shrank, are estimates from sizes. Where little
    was cut and the input grew about as it should, the provider's own two counts are better.
    """
    kept = earlier_tokens - cut_tokens
    if cut_tokens * 10 > earlier_tokens or input_tokens - kept < new_tokens / 2:
        kept = min(kept, input_tokens - new_tokens)
    return max(round(kept), 0)
