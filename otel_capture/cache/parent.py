"""A call's parent, or the call that it repeats, as its reference."""

from ..call import Call
from ..lineage import REWRITTEN, Verdict
from ..lineage.diagnosis import ITEM_EDITED
from ..lineage.verdict import Measurement
from .facts import CacheUsage, Reference, reusable_tokens
from .lost_tokens import kept_size, lost_tokens
from .providers import Rules
from .sizes import DENSE_CHARS, request_size, size


def reusable_of_parent(verdict: Verdict, call: Call, parent_tokens: int, input_tokens: int) -> int:
    parent = verdict.earlier
    assert parent and parent.render and call.request and call.render
    whole, added = call.render.tool_chars + request_size(call), size(verdict.added)
    density = input_tokens / max(whole, 1)
    is_edited = verdict.status == REWRITTEN and not call.previous_response_id
    # Tokens that we cannot see, or cannot weigh, would make every character seem dear.
    if not is_edited or call.request.media or not call.tools_recorded:
        density = min(density, 1 / DENSE_CHARS)
    cut = max(parent.render.tool_chars + size(parent.extent) - (whole - added), 0) if is_edited else 0
    cut_density = _density_at_change(verdict, Measurement(parent.extent, parent_tokens), cut) if cut else None
    return reusable_tokens(parent_tokens, input_tokens, added * density, cut * (cut_density or density))


def _density_at_change(verdict: Verdict, parent: Measurement, cut: int) -> float | None:
    """Tokens to a character, in the shortest measured stretch that can hold what was cut."""
    if before := verdict.measured_before:
        for after in (verdict.measured_after or parent, parent):
            if (stretch := size(after.extent) - size(before.extent)) >= cut:
                return max(after.tokens - before.tokens, 0) / stretch
    return None


def add_changes(reference: Reference, rules: Rules, usage: CacheUsage, verdict: Verdict, call: Call) -> None:
    """What only a miss needs to know."""
    parent = verdict.earlier
    assert parent and parent.render and call.render
    reference.blocks_added = verdict.added.blocks
    if verdict.status != REWRITTEN:
        return
    if parent.render.model != call.render.model:
        reference.usage = None  # it was another cache's
    kept = kept_size(rules, verdict, call)
    reference.rewritten = kept is None or kept < size(parent.extent)
    if kept == size(verdict.intact) and verdict.intact.items == parent.extent.items - 1:
        # An edit is the marker's fault only if it cost the items before it as well.
        intact_tokens = (parent.input_tokens or 0) - (lost_tokens(rules, verdict, call) or 0)
        cost_more = intact_tokens - usage.read >= rules.miss_tokens
        reference.last_item_dropped = ITEM_EDITED not in verdict.changes or cost_more
