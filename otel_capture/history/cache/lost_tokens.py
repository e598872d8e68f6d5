"""Estimate how many of the parent's input tokens a rewrite made uncacheable. See README.md here."""

from ...calls.call import Call
from ...calls.digests.render import Render
from ...calls.digests.text_marks import leading_chars
from ..lineage import Earlier, Extent, Verdict
from ..lineage.diagnosis import MODEL_CHANGED, OPTIONS_CHANGED, RESERIALIZED, TOOLS_CHANGED, TOOLS_REORDERED
from ..lineage.verdict import Measurement
from .providers import Rules
from .sizes import SPARSE_CHARS, size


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
