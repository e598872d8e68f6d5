"""What a call changed in its parent's request, how the parent's reply came back, and what that cost."""

from ..digests.item import CALL_ID, HINT, REASONING, SEALED, ItemDigest
from ..digests.render import Render
from .alignment import Stretch, align, is_same_turn, is_variant, lost_only_media, lost_reasoning
from .index import Node

CHANGES = (
    MODEL_CHANGED := "model_changed",
    TOOLS_REORDERED := "tools_reordered",
    TOOLS_CHANGED := "tools_changed",
    INSTRUCTIONS_CHANGED := "instructions_changed",
    OPTIONS_CHANGED := "options_changed",
    COMPACTED := "compacted",
    ITEMS_REMOVED := "items_removed",
    ITEMS_INSERTED := "items_inserted",
    ITEMS_REORDERED := "items_reordered",
    MEDIA_REMOVED := "media_removed",
    REASONING_DROPPED := "reasoning_dropped",
    ITEM_EDITED := "item_edited",
    RESERIALIZED := "reserialized",
)
EXACT, ALTERED, UNVERIFIED = "exact", "altered", "unverified"


def render_changes(old: Render, new: Render) -> set[str]:
    changes = set()
    if old.model != new.model:
        changes.add(MODEL_CHANGED)
    if old.tools_digest != new.tools_digest:
        changes.add(TOOLS_REORDERED if old.tool_set == new.tool_set else TOOLS_CHANGED)
    if old.options != new.options:
        changes.add(OPTIONS_CHANGED)
    if old.serialization != new.serialization and not changes - {MODEL_CHANGED}:
        changes.add(RESERIALIZED)
    return changes


def item_changes(old: Node, new: Node, intact: int) -> set[str]:
    """How ``old`` became ``new``, given that their first ``intact`` items are the same."""
    changes = {INSTRUCTIONS_CHANGED} if intact < max(old.instructions, new.instructions) else set()
    stretches = align(
        old.items_after(max(intact, old.instructions)), new.items_after(max(intact, new.instructions))
    )
    gaps = [stretch for stretch in stretches if not stretch.matches]
    moved = {item.forgiving for gap in gaps for item in gap.old} & {
        item.forgiving for gap in gaps for item in gap.new
    }
    if moved:
        changes.add(ITEMS_REORDERED)
    if stretches and not stretches[-1].old:
        stretches.pop()  # what follows the parent's whole request changes nothing in it
    for stretch in stretches:
        if moved and not stretch.matches:
            old_items = [item for item in stretch.old if item.forgiving not in moved]
            stretch = Stretch(old_items, [item for item in stretch.new if item.forgiving not in moved], False)
        changes |= _stretch_changes(stretch)
    return changes


def _stretch_changes(stretch: Stretch) -> set[str]:
    old, new = stretch.old, stretch.new
    if stretch.is_parallel:
        return {change for change in map(_edit, old, new) if change}
    # An edit beside a removal or an insertion is in the same gap. Take off the ends that are surely one.
    changes: set[str] = set()
    for end, rest in ((0, slice(1, None)), (-1, slice(-1))):
        while old and new and is_variant(old[end], new[end]):
            changes.add(_edit(old[end], new[end]) or ITEM_EDITED)
            old, new = old[rest], new[rest]
    if len(old) >= 2 and 0 < len(new) < len(old):
        return changes | {COMPACTED}
    if old and len(new) > len(old):
        roles = [item.role for item in old]
        if roles in ([item.role for item in new[: len(old)]], [item.role for item in new[-len(old) :]]):
            return changes | {ITEM_EDITED, ITEMS_INSERTED}
    return changes | {change for change, items in ((ITEMS_REMOVED, old), (ITEMS_INSERTED, new)) if items}


def _edit(old: ItemDigest, new: ItemDigest) -> str | None:
    if old.strict == new.strict:
        return None if old.serialization == new.serialization else RESERIALIZED
    if old.forgiving != new.forgiving:
        return MEDIA_REMOVED if lost_only_media(old, new) else ITEM_EDITED
    if old.marks_of(HINT) != new.marks_of(HINT):
        return ITEM_EDITED
    if old.marks_of(REASONING + SEALED) == new.marks_of(REASONING + SEALED):
        return RESERIALIZED
    return REASONING_DROPPED if lost_reasoning(old, new) else ITEM_EDITED


def echo(reply: ItemDigest, turn: ItemDigest) -> str:
    """How ``reply`` came back as ``turn``."""
    if reply.lenient == turn.lenient:
        return EXACT
    if not is_same_turn(reply, turn) or reply.marks_of(HINT) != turn.marks_of(HINT):
        return ALTERED
    sent, returned = reply.parts_without(CALL_ID), turn.parts_without(CALL_ID)
    if sent == returned:
        return EXACT
    if lost_reasoning(reply, turn):
        # White space around a `<think>` block goes with it, so the rest is compared as fingerprints do.
        return REASONING_DROPPED
    # Some instrumentations record a turn's reasoning in requests, and leave it out of replies.
    return UNVERIFIED if lost_reasoning(turn, reply) else ALTERED
