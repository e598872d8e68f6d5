"""Compare a call with its parent: what the call changed, and how the parent's reply came back.

Start at ``compare``.

A moved cache marker, a deferred tool, and an option that is spelled out with its default are no changes.
Instrumentations leave things out and change spacing. So between a call from a library's span and one from its
body, we do not compare tools, options, reasoning or formatting.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from ...calls.digests.item import (
    CALL_ID,
    HINT,
    REASONING,
    SEALED,
    ItemDigest,
    forgiving_of,
    match_result,
    role_of,
)
from ...calls.digests.plain_tuples import Flat, getter
from ...calls.digests.render import Render
from ...calls.items import SYSTEM, TOOL
from .alignment import Stretch, common_length, is_variant, lost_only_media, lost_reasoning, unpacked
from .index import Record
from .query import Match, is_same_turn, tail
from .verdict import CONTINUED, NOTHING, REWRITTEN, Extent, Measurement, Verdict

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
_MAX_OTHER_SETTINGS = 8  # stop after skipping this many requests with another render or instructions
_sizes = getter(ItemDigest, "chars", "media", "blocks")


def extent_of(items: Sequence[Flat]) -> Extent:
    chars = media = blocks = 0
    for more_chars, more_media, more_blocks in map(_sizes, items):
        chars += more_chars
        media += more_media
        blocks += more_blocks
    return Extent(len(items), chars, media, blocks)


def compare(match: Match) -> tuple[Verdict, int]:
    """Return the verdict, and how many leading dialogue items the call shares with its parent."""
    query = match.query
    parent = match.parent
    child = query.call
    request = query.request
    earlier = query.index.as_earlier(parent)
    depth = parent.depth + 1 if parent.depth is not None and match.is_direct else None
    verdict = Verdict(CONTINUED, earlier.origin, depth, earlier=earlier, intact=earlier.extent)
    verdict.added = extent_of(
        request.items_from(request.instructions.count if match.place is None else match.place)
    )
    # The model, tools and options come before every item in the prompt, so a change to them reuses nothing.
    old_render = query.index.render(parent)
    is_retold = parent.is_verbatim != child.is_verbatim
    if is_retold:  # a library records only some tools and options, and may spell the model in its own way
        ahead = set() if old_render.bare_model == query.render.bare_model else {MODEL_CHANGED}
    else:
        ahead = render_changes(old_render, query.render)
    changes: set[str] = set()
    kept = 0
    if match.place is None:
        verdict.echo = EXACT  # the server sends its own reply back
        child.chars += parent.chars + parent.reply_chars - parent.outer_chars
        if parent.outer_instructions != child.outer_instructions:
            changes = {INSTRUCTIONS_CHANGED}
            verdict.change_index, verdict.change_role, verdict.intact = 0, SYSTEM, NOTHING
    else:
        verdict.echo = _echo_of(match)
        if is_retold and _has_the_same_fingerprints(match):
            kept = match.sides()[2]
        elif _has_kept_the_dialogue(match):
            kept = earlier.extent.items - len(parent.instruction_items)
            if parent.instruction_items != child.instruction_items:
                changes = {INSTRUCTIONS_CHANGED}
                intact = common_length(parent.instruction_items, child.instruction_items)
                _locate_change(match, verdict, SYSTEM, extent_of(parent.instruction_items[:intact]))
        else:
            changes = _compare_items(match, verdict)
            kept = match.sides()[2]
    verdict.reused_chars = parent.chars
    if ahead or verdict.change_index is not None:
        verdict.status = REWRITTEN
        verdict.changes = tuple(filter((ahead | changes).__contains__, CHANGES))
        verdict.reused_chars = 0 if ahead else verdict.intact.chars
    elif not parent.is_prefilled:  # the parent's count includes the prefill, which may not have come back
        verdict.dropped_tokens = dropped_tokens(_input_count(parent), _input_count(child))
    return verdict, kept


@dataclass(slots=True)
class InputCount:
    """The size of one call's input. Both the process and the report can build it."""

    tokens: int | None
    size: int  # of its text, in any unit
    is_summed: bool  # the tokens may be a sum over several runs of the model
    counted_by: object  # the server, a gateway's backend, and what recorded the call: each counts in its way


def dropped_tokens(before: InputCount, after: InputCount) -> int | None:
    """Return how much smaller the input of a call that only appended is, if the counts can be compared."""
    if not before.tokens or not after.tokens or after.tokens >= before.tokens:
        return None
    if before.is_summed or after.is_summed or before.counted_by != after.counted_by:
        return None
    # Fingerprints overlook reasoning that the application dropped, so the text must not have shrunk.
    return before.tokens - after.tokens if after.size >= before.size else None


def _input_count(record: Record) -> InputCount:
    return InputCount(
        record.input_tokens, record.chars, record.is_summed, (record.backend, record.is_verbatim)
    )


def _echo_of(match: Match) -> str:
    if not match.reply or not match.returned:
        return UNVERIFIED
    are_verbatim = match.parent.is_verbatim and match.query.call.is_verbatim
    found = echo(match.reply, match.returned, are_verbatim)
    if found != EXACT:
        # Choices that differ only in their reasoning have one fingerprint, so the match may name another.
        choices = (ItemDigest(*turn) for _, turn, _ in match.parent.choices)
        if any(echo(choice, match.returned, are_verbatim) == EXACT for choice in choices):
            return EXACT
    # A prefill is the start of a reply, written by the harness. Joining the two is not an alteration.
    return UNVERIFIED if match.parent.is_prefilled and found == ALTERED else found


def _has_kept_the_dialogue(match: Match) -> bool:
    """Whether the items before the request's last turn are exactly the parent's dialogue, by hash."""
    request, parent = match.query.request, match.parent
    return (
        request.turn is not None
        and request.turn.identity == parent.dialogue_identity
        and request.instructions.count == len(parent.instruction_items)
    )


def _has_the_same_fingerprints(match: Match) -> bool:
    """Whether the parent's request is intact, but for reasoning and formatting, which libraries leave out."""
    turn, parent, child = match.query.request.turn, match.parent, match.query.call
    old, new = (list(map(forgiving_of, record.instruction_items)) for record in (parent, child))
    return turn is not None and turn.dialogue == parent.dialogue and old == new


def _compare_items(match: Match, verdict: Verdict) -> set[str]:
    """Record the first changed item in ``verdict``, and return the kinds of change."""
    instructions, own = match.parent.instruction_items, match.query.call.instruction_items
    old, _, common = match.sides()
    items = [*instructions, *old]
    intact = len(own) + common if instructions == own else common_length(instructions, own)
    if intact == len(items):
        return set()
    if match.is_merged and intact == len(items) - len(tail(old)) - 1:
        intact += 1  # the parent's last turn is still there, as the start of the merged one
    _locate_change(match, verdict, role_of(items[intact]), _start_of(items, intact, verdict.intact))
    if verdict.change_role == TOOL:
        verdict.change_tool = _tool_of(items[: intact + 1], match.query.render.tool_names)
    changes = _item_changes(match.stretches()) if common < len(old) else set()
    # If the diff names no change, some of the parent's items are no longer before its reply: call that
    # removal.
    return changes | {INSTRUCTIONS_CHANGED} if instructions != own else changes or {ITEMS_REMOVED}


def _tool_of(items: list[Flat], defined: dict[bytes, str]) -> str | None:
    """Name the tool whose result is the last item, if the request defines it. A model can make a name up."""
    after = tail(items)
    if len(after) == len(items):
        return None
    tool, calls = b"", ItemDigest(*items[-len(after) - 1]).tools
    for item in after:
        if role_of(item) == TOOL:
            tool, calls = match_result(calls, ItemDigest(*item).refers_to)
    return defined.get(tool)


def _start_of(items: list[Flat], count: int, whole: Extent) -> Extent:
    """Return the size of the first ``count`` items, summing whichever side of the split is shorter."""
    if 2 * count < len(items):
        return extent_of(items[:count])
    return Extent(*map(int.__sub__, whole, extent_of(items[count:])))


def _locate_change(match: Match, verdict: Verdict, role: str, intact: Extent) -> None:
    """Record where the change is, and the token counts of the earlier requests that ended closest to it."""
    verdict.change_index, verdict.change_role, verdict.intact = intact.items, role, intact
    parent = match.parent
    if parent.input_tokens is None:
        return
    others = 0
    for setting, extent, tokens in match.query.index.dialogues.measurements(parent.serial):
        if setting != parent.setting:
            if (others := others + 1) > _MAX_OTHER_SETTINGS:
                break
        elif extent[0] <= verdict.intact.items:
            verdict.measured_before = Measurement(Extent._make(extent), tokens)
            break
        else:
            verdict.measured_after = Measurement(Extent._make(extent), tokens)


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


def _item_changes(stretches: list[Stretch]) -> set[str]:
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
