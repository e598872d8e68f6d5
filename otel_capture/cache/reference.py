"""Find a call's reference: the earlier call whose prompt it could have read from the cache.

``find_reference`` compares a call with earlier ones. ``remember`` then stores a ``Note`` about the call in
the lineage index, so that later calls can be compared with it.
"""

from typing import NamedTuple

from ..call import Call
from ..lineage import REWRITTEN, Earlier, Lineage, Verdict
from ..lineage.diagnosis import ITEM_EDITED
from ..lineage.verdict import Measurement
from .inputs import CacheUsage, Reference, reusable_tokens
from .lost_tokens import kept_size, lost_tokens
from .openings import find_opening, keys_of, reusable_of_opening
from .providers import Rules
from .sizes import DENSE_CHARS, request_size, size
from .verdict import is_miss

_NOTE_BYTES, _ATTEMPT_BYTES = 500, 2000  # upper bounds on a note's memory in CPython


class Note(NamedTuple):
    """The cache settings and usage of a call, kept for later calls. ``None`` means not recorded."""

    usage: tuple[int, int, int | None] | None = None
    lifetime_seconds: int | None = None
    # Hashes of the prompt cache key, the server's address and the service tier.
    key: int | None = None
    server: int | None = None
    tier: int | None = None
    # Whether the request had a marker on its opening.
    marks_opening: bool | None = None
    attempt: Verdict | None = None  # the lineage verdict of a failed call, which its retry reuses


_BLANK = Note()


def note_of(earlier: Earlier) -> Note:
    return Note._make(earlier.note) if earlier.note else _BLANK


def find_reference(
    rules: Rules, usage: CacheUsage, lineage: Lineage, verdict: Verdict, call: Call, note: Note, start: int
) -> tuple[Earlier | None, Reference | None]:
    """Return the earlier call and its comparison with ``call``, whose request must be readable.

    Use the parent (or the repeated call) if its token count is known. Otherwise look for a shared opening.
    """
    if (parent := verdict.earlier) and parent.input_tokens is not None:
        reusable = _reusable_of_parent(verdict, call, parent.input_tokens, usage.input_tokens)
        if not is_miss(rules, usage, reusable):
            return parent, Reference(reusable)
        reference = _basic_reference(parent, note, start, reusable)
        _add_changes(reference, rules, usage, verdict, call)
        return parent, reference
    opening = find_opening(rules, lineage, verdict, call, start)
    if opening is None:
        return parent, None
    reference = _basic_reference(
        opening.earlier, note, start, reusable_of_opening(rules, opening, call, usage)
    )
    reference.is_parent, reference.opening_varies = False, opening.varies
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
        lineage.keep(placed, note[:], _NOTE_BYTES, keys_of(call, is_new))
    elif not call.replies and parent and parent.input_tokens is not None:
        lineage.keep(placed, Note(attempt=verdict)[:], _ATTEMPT_BYTES + len(parent.instructions.blocks))


def _basic_reference(earlier: Earlier, own: Note, start: int, reusable: int) -> Reference:
    """Compare what does not depend on the prompts: timing, cache key, server and tier."""
    note = note_of(earlier)
    return Reference(
        reusable,
        CacheUsage._make(note.usage) if note.usage else None,
        max(start - earlier.origin.start, 0) / 1e9,
        note.lifetime_seconds,
        start < earlier.origin.end,
        key_changed=_differ(note.key, own.key),
        server_changed=_differ(note.server, own.server) or _differ(note.tier, own.tier),
    )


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
    """Add to ``reference`` how the prompt differs from the parent's. Only a miss needs this, for its
    cause.
    """
    parent = verdict.earlier
    assert parent and parent.render and call.render
    reference.blocks_added = verdict.added.blocks
    if verdict.status != REWRITTEN:
        return
    if parent.render.model != call.render.model:
        reference.usage = None  # each model has its own cache, so the parent's usage explains nothing
    kept = kept_size(rules, verdict, call)
    reference.rewritten = kept is None or kept < size(parent.extent)
    if kept == size(verdict.intact) and verdict.intact.items == parent.extent.items - 1:
        # Only the last item changed. If it was edited, blame the marker only if earlier items were lost too.
        intact_tokens = (parent.input_tokens or 0) - (lost_tokens(rules, verdict, call) or 0)
        cost_more = intact_tokens - usage.read >= rules.miss_tokens
        reference.last_item_dropped = ITEM_EDITED not in verdict.changes or cost_more
