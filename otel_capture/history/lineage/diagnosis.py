"""Name what a call changed in its parent's request, and how the parent's reply came back."""

from ...calls.digests.item import CALL_ID, HINT, REASONING, SEALED, ItemDigest, forgiving_of
from ...calls.digests.render import Render
from .alignment import Stretch, is_same_turn, is_variant, lost_only_media, lost_reasoning, unpacked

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
    changes: set[str] = set()
    if old is new:
        return changes
    if old.model != new.model:
        changes.add(MODEL_CHANGED)
    if old.tools_digest != new.tools_digest:
        changes.add(TOOLS_REORDERED if old.tool_set == new.tool_set else TOOLS_CHANGED)
    if old.options != new.options:
        changes.add(OPTIONS_CHANGED)
    if old.serialization != new.serialization and not changes - {MODEL_CHANGED}:
        changes.add(RESERIALIZED)
    return changes


def item_changes(stretches: list[Stretch]) -> set[str]:
    """Return the kinds of change in a diff of the parent's dialogue against the call's."""
    gaps = [stretch for stretch in stretches if not stretch.matches]
    moved = {forgiving_of(item) for gap in gaps for item in gap.old} & {
        forgiving_of(item) for gap in gaps for item in gap.new
    }
    changes = {ITEMS_REORDERED} if moved else set()
    if stretches and not stretches[-1].old:
        stretches = stretches[:-1]  # items appended after the parent's request are not a change
    for stretch in stretches:
        if moved and not stretch.matches:
            old = [item for item in stretch.old if forgiving_of(item) not in moved]
            stretch = Stretch(old, [item for item in stretch.new if forgiving_of(item) not in moved], False)
        if stretch.old != stretch.new:
            changes |= _stretch_changes(stretch)
    return changes


def _stretch_changes(stretch: Stretch) -> set[str]:
    if stretch.is_parallel:
        pairs = zip(stretch.old, stretch.new, strict=True)
        return {_edit(ItemDigest(*old), ItemDigest(*new)) for old, new in pairs if old != new}
    if not stretch.old or not stretch.new:
        return {ITEMS_REMOVED if stretch.old else ITEMS_INSERTED}
    old, new = unpacked(stretch.old), unpacked(stretch.new)
    # One gap can hold an edit next to a removal or insertion. First take the clear edits off both ends.
    changes: set[str] = set()
    for end, rest in ((0, slice(1, None)), (-1, slice(-1))):
        while old and new and is_variant(old[end], new[end]):
            changes.add(_edit(old[end], new[end]))
            old, new = old[rest], new[rest]
    if len(old) >= 2 and 0 < len(new) < len(old):
        return changes | {COMPACTED}
    if old and len(new) > len(old):
        roles = [item.role for item in old]
        if roles in ([item.role for item in new[: len(old)]], [item.role for item in new[-len(old) :]]):
            return changes | {ITEM_EDITED, ITEMS_INSERTED}
    return changes | {change for change, items in ((ITEMS_REMOVED, old), (ITEMS_INSERTED, new)) if items}


def _edit(old: ItemDigest, new: ItemDigest) -> str:
    if old.strict == new.strict:
        return RESERIALIZED
    if old.forgiving != new.forgiving:
        return MEDIA_REMOVED if lost_only_media(old, new) else ITEM_EDITED
    if old.marks_of(HINT) != new.marks_of(HINT):
        return ITEM_EDITED
    if old.marks_of(REASONING + SEALED) == new.marks_of(REASONING + SEALED):
        return RESERIALIZED
    return REASONING_DROPPED if lost_reasoning(old, new) else ITEM_EDITED


def echo(reply: ItemDigest, turn: ItemDigest, are_verbatim: bool) -> str:
    """Classify how the parent's ``reply`` came back as ``turn`` in the next request.

    ``are_verbatim`` says that both were recorded exactly as sent, not reformatted by an instrumentation.
    """
    if reply.lenient == turn.lenient:
        return _formatting_echo(reply, turn, are_verbatim)
    if not is_same_turn(reply, turn) or reply.marks_of(HINT) != turn.marks_of(HINT):
        return ALTERED
    sent, returned = reply.parts_without(CALL_ID), turn.parts_without(CALL_ID)
    if sent == returned:
        return _formatting_echo(reply, turn, are_verbatim)
    if lost_reasoning(reply, turn):
        # Removing a `<think>` block also removes the space around it, so the text need not match exactly.
        return REASONING_DROPPED
    # Some instrumentations record a turn's reasoning in requests, and leave it out of replies.
    return UNVERIFIED if lost_reasoning(turn, reply) else ALTERED


def _formatting_echo(reply: ItemDigest, turn: ItemDigest, are_verbatim: bool) -> str:
    """Compare the key order and spacing of two turns that have the same content.

    An instrumentation may respace tool arguments, or parse them on one side only. So spacing counts only
    if both are verbatim, and key order only if both are verbatim or in the same form (text or parsed).
    """
    is_one_form = reply.has_spelling == turn.has_spelling
    if reply.key_order != turn.key_order:
        return RESERIALIZED if is_one_form or are_verbatim else UNVERIFIED
    is_respaced = are_verbatim and is_one_form and reply.serialization != turn.serialization
    return RESERIALIZED if is_respaced else EXACT
