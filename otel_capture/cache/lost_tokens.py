"""An estimate of the parent's input tokens that a prefix cache cannot reuse. See docs/lost-tokens.md."""

from ..call import Call
from ..digests.render import Render
from ..digests.text_marks import leading_chars
from ..lineage import Earlier, Extent, Verdict
from ..lineage.diagnosis import RESERIALIZED
from ..lineage.verdict import Measurement
from .providers import Rules
from .sizes import SPARSE_CHARS, size


def lost_tokens(rules: Rules, verdict: Verdict, call: Call, read: int = 0) -> int | None:
    """For a rewritten call. What the provider is known to have ``read`` is not lost."""
    parent = verdict.earlier
    if parent is None or parent.render is None or parent.input_tokens is None:
        return None
    kept = kept_size(rules, verdict, call)
    if kept is None:
        tokens = 0.0
    elif kept >= size(parent.extent):
        return 0
    elif call.previous_response_id:  # the parent's tokens are mostly of items that we did not see
        tokens = (parent.render.tool_chars + kept) / SPARSE_CHARS
    else:
        before, after = verdict.measured_before, verdict.measured_after
        if before is None or size(before.extent) > kept:
            before = Measurement(Extent(chars=-parent.render.tool_chars), 0)
        tokens = _between(before, after or Measurement(parent.extent, parent.input_tokens), kept)
    return max(round(parent.input_tokens - max(tokens, read)), 0)


def kept_size(rules: Rules, verdict: Verdict, call: Call) -> int | None:
    """The size of the parent's items that stay in the prefix; ``None`` if not even its tools do."""
    parent, render = verdict.earlier, call.render
    assert parent and parent.render and render and call.request
    options = changed_options(rules, parent.render, render)
    if (
        parent.render.model != render.model
        or parent.render.prompt_tools != render.prompt_tools
        or (RESERIALIZED in verdict.changes and parent.render.serialization != render.serialization)
        or options - rules.message_options
    ):
        return None
    kept = size(verdict.intact)
    if verdict.intact.items < parent.instructions.count and not rules.whole_items:
        kept = max(kept, leading_chars(parent.instructions.blocks, call.request.instructions.blocks))
    return min(kept, instructions_size(parent)) if options else kept


def changed_options(rules: Rules, old: Render, new: Render) -> set[str]:
    """Those that this provider's cache minds."""
    return {name for name, _ in set(old.options) ^ set(new.options)} - rules.free_options


def instructions_size(earlier: Earlier) -> int:
    return size(Extent(earlier.instructions.count, earlier.instructions.chars))


def _between(before: Measurement, after: Measurement, kept: int) -> float:
    low, high = size(before.extent), size(after.extent)
    return before.tokens + (kept - low) / max(high - low, 1) * (after.tokens - before.tokens)
