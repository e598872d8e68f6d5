"""Find a call's reference: the earlier call whose prompt it could have read from the cache.

``find_reference`` compares a call with earlier ones. ``remember`` then stores a ``Note`` about the call in
the lineage index, so that later calls can be compared with it.
"""

from ...calls.call import Call
from ..lineage import REWRITTEN, Earlier, Lineage, Verdict
from ..lineage.diagnosis import ITEM_EDITED
from ..lineage.verdict import Measurement
from .inputs import CacheUsage, Reference, reusable_tokens
from .lost_tokens import changed_options, kept_size, lost_tokens
from .note import Note, note_of
from .openings import find_opening, is_variation_to_blame, keys_of, reusable_of_opening
from .providers import Rules
from .server_edits import server_rewrote
from .sizes import DENSE_CHARS, SPARSE_CHARS, request_size, size
from .verdict import is_miss

_NOTE_BYTES, _ATTEMPT_BYTES = 600, 2100  # upper bounds on a note's memory in CPython


def find_reference(
    rules: Rules, usage: CacheUsage, lineage: Lineage, verdict: Verdict, call: Call, note: Note, start: int
) -> tuple[Earlier | None, Reference | None]:
    """Return the earlier call and its comparison with ``call``, whose request must be readable.

    Use the parent (or the repeated call) if its token count is known, or the latest call of a conversation
    that the server holds. Otherwise look for a shared opening.
    """
    if (parent := verdict.earlier) and parent.input_tokens is not None:
        if parent.is_summed and call.previous_response_id:
            reference = Reference(_reusable_on_server(parent, call, usage, verdict.reused_chars or 0))
        else:
            reference = Reference(_reusable_of_parent(verdict, call, parent.input_tokens, usage.input_tokens))
        if verdict.status != REWRITTEN:
            reference.read_before = _read_by(parent)
        if is_miss(rules, usage, reference):
            _add_circumstances(reference, parent, note, start)
            _add_changes(reference, rules, usage, verdict, call)
            reference.server_rewrote = server_rewrote(rules, verdict, call, note, note_of(parent))
        return parent, reference
    if latest := _latest_on_server(lineage, call, start):
        reference = Reference(_reusable_on_server(latest, call, usage), _read_by(latest))
        _add_circumstances(reference, latest, note, start)
        reference.rewritten = _has_other_opening(rules, latest, call)
        return latest, reference
    opening = find_opening(rules, lineage, verdict, call, start)
    if opening is None:
        return parent, None
    reference = Reference(reusable_of_opening(rules, opening, call, usage), is_parent=False)
    _add_circumstances(reference, opening.earlier, note, start)
    reference.opening_varies = is_variation_to_blame(rules, opening, reference.reusable_tokens, usage.read)
    if not opening.has_items:
        reference.marked_only_the_unshared = note_of(opening.earlier).marks_opening is False
    return opening.earlier, reference


def remember(lineage: Lineage, placed: Verdict, verdict: Verdict, call: Call, note: Note) -> None:
    """Store a note about the call for later calls.

    ``placed`` is the call's own lineage verdict. ``verdict`` is the same, except for the retry of a failed
    call, where it is the failed call's verdict.
    """
    parent = verdict.earlier
    if call.input_tokens is not None:
        is_new = parent is None or parent.input_tokens is None or verdict.change_index == 0
        keys = keys_of(call, is_new)
        if call.server_conversation:
            keys.append(hash(call.server_conversation))
        lineage.keep(placed, note[:], _NOTE_BYTES, keys)
    elif not call.replies and parent and parent.input_tokens is not None:
        lineage.keep(placed, Note(attempt=verdict)[:], _ATTEMPT_BYTES + len(parent.instructions.blocks))


def _read_by(earlier: Earlier) -> int:
    """Return how many tokens of its request the call read from the cache, or 0 if that is not known."""
    usage = note_of(earlier).usage
    return usage[1] if usage and not earlier.is_summed else 0


def _add_circumstances(reference: Reference, earlier: Earlier, own: Note, start: int) -> None:
    """Add to ``reference`` what does not depend on the prompts: timing, marker, cache key and server."""
    note = note_of(earlier)
    reference.usage = CacheUsage._make(note.usage) if note.usage else None
    reference.age_seconds = max(start - earlier.origin.start, 0) / 1e9
    reference.lifetime_seconds, reference.marked_the_end = note.lifetime_seconds, note.marks_end
    reference.was_running = start < earlier.origin.end
    if _differ(note.backend, own.backend):  # that backend has another cache, whatever the key
        reference.server_changed = True
    else:
        reference.key_changed = _differ(note.key, own.key)
        reference.server_changed = _differ(note.server, own.server) or _differ(note.tier, own.tier)


def _latest_on_server(lineage: Lineage, call: Call, start: int) -> Earlier | None:
    """Return the latest call that we saw of the server's conversation, if it ended before this one began."""
    recent = lineage.recall(hash(call.server_conversation)) if call.server_conversation else []
    return recent[0] if recent and recent[0].origin.end <= start else None


def _has_other_opening(rules: Rules, earlier: Earlier, call: Call) -> bool:
    old, new = earlier.render, call.render
    assert old and new and call.request
    return (
        (old.model, old.prompt_tools) != (new.model, new.prompt_tools)
        or bool(changed_options(rules, old, new))
        or earlier.instructions.digest != call.request.instructions.digest
    )


def _reusable_on_server(earlier: Earlier, call: Call, usage: CacheUsage, held_chars: int = 0) -> int:
    """Estimate how many of the earlier call's tokens are in the history that the server holds for this one.

    If the server ran a tool for the earlier call, that call's usage is a sum, and too high. This call's input
    shows the history instead, less what was added since. If that is a sum too, only characters are left.
    """
    assert call.request and earlier.input_tokens is not None
    note = note_of(earlier)
    new_tokens = (request_size(call) - call.request.instructions.chars) / DENSE_CHARS
    if not earlier.is_summed:
        return reusable_tokens(earlier.input_tokens, usage.input_tokens, new_tokens)
    held = (
        held_chars / SPARSE_CHARS if call.is_summed else usage.input_tokens - new_tokens - note.output_tokens
    )
    billed = note.usage[0] if note.usage else earlier.input_tokens
    return min(max(round(held), earlier.input_tokens), billed, usage.input_tokens)


def _differ(one: int | None, other: int | None) -> bool | None:
    return None if one is None or other is None else one != other


def _reusable_of_parent(verdict: Verdict, call: Call, parent_tokens: int, input_tokens: int) -> int:
    """Estimate how many of the parent's tokens the call sent again. A density is in tokens per character."""
    parent = verdict.earlier
    assert parent and parent.render and call.request and call.render
    whole, added = call.render.tool_chars + request_size(call), size(verdict.added)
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
    if before := verdict.measured_before:
        for after in (verdict.measured_after or parent, parent):
            if (stretch := size(after.extent) - size(before.extent)) >= cut:
                return max(after.tokens - before.tokens, 0) / stretch
    return None


def _add_changes(reference: Reference, rules: Rules, usage: CacheUsage, verdict: Verdict, call: Call) -> None:
    """Add to ``reference`` how the prompt differs from the parent's. Only a miss needs this."""
    parent = verdict.earlier
    assert parent and parent.render and call.render
    reference.blocks_added = verdict.added.blocks
    if verdict.status != REWRITTEN:
        return
    if parent.render.model != call.render.model:
        reference.usage = None  # each model has its own cache, so the parent's usage explains nothing
    kept = kept_size(rules, verdict, call)
    reference.rewritten = kept is None or kept < size(parent.extent)
    intact_tokens = (parent.input_tokens or 0) - (lost_tokens(rules, verdict, call) or 0)
    cost_more = intact_tokens - usage.read >= rules.miss_tokens
    if cost_more and reference.server_changed:
        reference.rewritten = False  # the other server did not read even what the rewrite left intact
    elif kept == size(verdict.intact) and verdict.intact.items == parent.extent.items - 1:
        # Only the last item changed. If it was edited, blame the marker only if earlier items were lost too.
        reference.last_item_dropped = ITEM_EDITED not in verdict.changes or cost_more
