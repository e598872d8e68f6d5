"""Estimate how many of an earlier call's tokens a call sent again, and how many a rewrite made uncacheable.

We have no tokenizer, so we split the provider's token counts by sizes in characters.

Each earlier call of the conversation has measured the tokens up to the place where its request ended. We take
the nearest measurement on each side of a change, and interpolate. We assume that the tools come first.

Outside the instructions, the loss counts from the start of the changed item, so an edit at the end of a long
message is overestimated. We cannot see the chat template, and we count prose, JSON and code alike. A real
cache can lose more, by falling back to a block, or through eviction. Tokens that the provider says it read
are never counted as lost.
"""

from ...calls.call import Call
from ...calls.digests.render import Render
from ...calls.digests.text_marks import leading_chars
from ..lineage import REWRITTEN, Earlier, Extent, Verdict
from ..lineage.diagnosis import MODEL_CHANGED, OPTIONS_CHANGED, RESERIALIZED, TOOLS_CHANGED, TOOLS_REORDERED
from ..lineage.verdict import Measurement
from .providers import Rules

# The characters that we count for an item's role and delimiters, and for one piece of media.
_ITEM_CHARS, _MEDIA_CHARS = 16, 3000
# Characters per token: few texts have more than 5, and prose and code have at least 3.
SPARSE_CHARS, DENSE_CHARS = 5, 3


def size(extent: Extent) -> int:
    return extent.chars + _ITEM_CHARS * extent.items + _MEDIA_CHARS * extent.media


def request_size(call: Call) -> int:
    assert call.request is not None
    return size(Extent(call.request.count, call.request.chars, call.request.media))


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


def reusable_of_parent(verdict: Verdict, call: Call, parent_tokens: int, input_tokens: int) -> int:
    """Estimate how many of the parent's tokens the call sent again. A density is in tokens per character."""
    parent = verdict.earlier
    assert parent and parent.render and call.request and call.render
    whole = call.render.tool_chars + request_size(call)
    added = size(verdict.added)
    density = input_tokens / max(whole, 1)
    is_edited = verdict.status == REWRITTEN and not call.previous_response_id
    # Media, unrecorded tools and history on the server add tokens without characters, so cap the density.
    if not is_edited or call.request.media or not call.tools_recorded:
        density = min(density, 1 / DENSE_CHARS)
    cut = max(parent.render.tool_chars + size(parent.extent) - (whole - added), 0) if is_edited else 0
    cut_density = _density_at_change(verdict, Measurement(parent.extent, parent_tokens), cut) if cut else None
    return reusable_tokens(parent_tokens, input_tokens, added * density, cut * (cut_density or density))


def _density_at_change(verdict: Verdict, parent: Measurement, cut: int) -> float | None:
    """Return the tokens per character around the place where ``cut`` characters were removed.

    Two earlier requests that ended on either side of that place give exact token counts. We use the
    closest pair that is at least ``cut`` characters apart.
    """
    before = verdict.measured_before
    if before:
        for after in (verdict.measured_after or parent, parent):
            stretch = size(after.extent) - size(before.extent)
            if stretch >= cut:
                return max(after.tokens - before.tokens, 0) / stretch
    return None


def lost_tokens(rules: Rules, verdict: Verdict, call: Call, read: int = 0) -> int | None:
    """Return the tokens that a rewritten call lost, or ``None`` if the parent's token count is unknown.

    ``read`` is what the provider read from its cache. Those tokens are never counted as lost.
    """
    parent = verdict.earlier
    if parent is None or parent.render is None or parent.input_tokens is None:
        return None
    kept = kept_size(rules, verdict, call)
    if kept is None:
        tokens = 0.0
    elif kept >= size(parent.extent):
        return 0
    elif call.previous_response_id:  # the server holds most of the parent's items, so we cannot size them
        tokens = (parent.render.tool_chars + kept) / SPARSE_CHARS
    else:
        before, after = verdict.measured_before, verdict.measured_after
        if before is None or size(before.extent) > kept:
            before = Measurement(Extent(chars=-parent.render.tool_chars), 0)
        tokens = _interpolate(before, after or Measurement(parent.extent, parent.input_tokens), kept)
    return max(round(parent.input_tokens - max(tokens, read)), 0)


def kept_size(rules: Rules, verdict: Verdict, call: Call) -> int | None:
    """Return the size of the parent's items that are still cacheable.

    ``None`` means that even the tools are lost, for example because the model changed.
    """
    parent, render = verdict.earlier, call.render
    assert parent and parent.render and render and call.request
    options = changed_options(rules, parent.render, render) if OPTIONS_CHANGED in verdict.changes else set()
    has_other_tools = TOOLS_CHANGED in verdict.changes or TOOLS_REORDERED in verdict.changes
    if (
        MODEL_CHANGED in verdict.changes
        or (has_other_tools and parent.render.prompt_tools != render.prompt_tools)
        or (RESERIALIZED in verdict.changes and parent.render.serialization != render.serialization)
        or options - rules.message_options
    ):
        return None
    kept = size(verdict.intact)
    if verdict.intact.items < parent.instructions.count and not rules.whole_items:
        kept = max(kept, leading_chars(parent.instructions.blocks, call.request.instructions.blocks))
    return min(kept, instructions_size(parent)) if options else kept


def changed_options(rules: Rules, old: Render, new: Render) -> set[str]:
    """Return the names of the changed options that invalidate some of this provider's cache."""
    return {name for name, _ in set(old.options) ^ set(new.options)} - rules.free_options


def instructions_size(earlier: Earlier) -> int:
    return size(Extent(earlier.instructions.count, earlier.instructions.chars))


def _interpolate(before: Measurement, after: Measurement, kept: int) -> float:
    """Estimate the tokens in a prompt of size ``kept``, from a shorter and a longer measured prompt."""
    low, high = size(before.extent), size(after.extent)
    return before.tokens + (kept - low) / max(high - low, 1) * (after.tokens - before.tokens)
