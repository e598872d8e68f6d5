"""A call's parent, or the call that it repeats, as its reference."""

from ..call import Call
from ..lineage import REWRITTEN, Earlier, Verdict
from ..lineage.diagnosis import ITEM_EDITED
from .facts import CacheUsage, Reference, reusable_tokens
from .lost_tokens import kept_size, lost_tokens
from .providers import Rules
from .sizes import DENSE_CHARS, request_size, size


def reusable_of_parent(verdict: Verdict, call: Call, parent_tokens: int, input_tokens: int) -> int:
    assert verdict.earlier and call.request and call.render
    whole, added = request_size(call), size(verdict.added)
    density = (call.request_tokens or input_tokens) / max(call.render.tool_chars + whole, 1)
    # Tokens that we cannot see, or cannot weigh, would make every character seem dear.
    if call.previous_response_id or call.request.media or not call.tools_recorded:
        density = min(density, 1 / DENSE_CHARS)
    cut = 0.0
    if verdict.status == REWRITTEN and not call.previous_response_id:
        cut = max(_prompt_size(verdict.earlier) - (call.render.tool_chars + whole - added), 0) * density
    return reusable_tokens(parent_tokens, input_tokens, added * density, cut)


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


def _prompt_size(earlier: Earlier) -> int:
    return (earlier.render.tool_chars if earlier.render else 0) + size(earlier.extent)
