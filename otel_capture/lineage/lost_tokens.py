"""An estimate of the parent's input tokens that a prefix cache cannot reuse. See docs/lost-tokens.md."""

from ..digests.render import Render
from .verdict import CONTINUED, REWRITTEN, Extent, Verdict

# To share out tokens by size: what an item's framing and a piece of media weigh, in characters.
_ITEM_CHARS, _MEDIA_CHARS = 16, 3000


def lost_tokens(verdict: Verdict, render: Render | None) -> int | None:
    """Interpolated by size between the two measurements that are nearest to the change."""
    parent, before, after = verdict.earlier, verdict.measured_before, verdict.measured_after
    if verdict.status != REWRITTEN or parent is None or parent.render is None:
        return 0 if verdict.status == CONTINUED else None
    # The model, the tools and the options come before any item, so with them the whole prefix goes.
    if parent.input_tokens is None or after is None or parent.render != render:
        return parent.input_tokens
    low, low_tokens = (_weight(before.extent), before.tokens) if before else (-parent.render.tool_chars, 0)
    share = (_weight(verdict.intact) - low) / max(_weight(after.extent) - low, 1)
    kept = low_tokens + share * (after.tokens - low_tokens)
    return min(max(round(parent.input_tokens - kept), 0), parent.input_tokens)


def _weight(extent: Extent) -> int:
    return extent.chars + _ITEM_CHARS * extent.items + _MEDIA_CHARS * extent.media
