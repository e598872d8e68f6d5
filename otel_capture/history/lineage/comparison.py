"""Compare a call with the parent that the search found, and build the verdict."""

from collections.abc import Sequence

from ...calls.digests.item import ItemDigest, forgiving_of, match_result, role_of
from ...calls.digests.plain_tuples import Flat, getter
from ...calls.items import SYSTEM, TOOL
from . import diagnosis
from .alignment import common_length
from .query import Match, tail
from .record import Record
from .verdict import CONTINUED, NOTHING, REWRITTEN, Extent, Measurement, Verdict

_MAX_OTHER_SETTINGS = 8  # stop after skipping this many requests with another render or instructions
_sizes = getter(ItemDigest, "chars", "media", "blocks")


def extent_of(items: Sequence[Flat]) -> Extent:
    chars = media = blocks = 0
    for more_chars, more_media, more_blocks in map(_sizes, items):
        chars, media, blocks = chars + more_chars, media + more_media, blocks + more_blocks
    return Extent(len(items), chars, media, blocks)


def compare(match: Match) -> tuple[Verdict, int]:
    """Return the verdict, and how many leading dialogue items the call shares with its parent."""
    query, parent = match.query, match.parent
    request, child, earlier = query.request, query.call, query.index.as_earlier(parent)
    depth = parent.depth + 1 if parent.depth is not None and match.is_direct else None
    verdict = Verdict(CONTINUED, earlier.origin, depth, earlier=earlier, intact=earlier.extent)
    verdict.added = extent_of(
        request.items_from(request.instructions.count if match.place is None else match.place)
    )
    # The model, tools and options come before every item in the prompt, so a change to them reuses nothing.
    old_render, is_retold = query.index.render(parent), parent.is_verbatim != child.is_verbatim
    if is_retold:  # a library records only some tools and options, and may spell the model in its own way
        ahead = set() if old_render.bare_model == query.render.bare_model else {diagnosis.MODEL_CHANGED}
    else:
        ahead = diagnosis.render_changes(old_render, query.render)
    changes, kept = set[str](), 0
    if match.place is None:
        verdict.echo = diagnosis.EXACT  # the server sends its own reply back
        child.chars += parent.chars + parent.reply_chars - parent.outer_chars
        if parent.outer_instructions != child.outer_instructions:
            changes = {diagnosis.INSTRUCTIONS_CHANGED}
            verdict.change_index, verdict.change_role, verdict.intact = 0, SYSTEM, NOTHING
    else:
        verdict.echo = _echo(match)
        if is_retold and _has_the_same_fingerprints(match):
            kept = match.sides()[2]
        elif _has_kept_the_dialogue(match):
            kept = earlier.extent.items - len(parent.instruction_items)
            if parent.instruction_items != child.instruction_items:
                changes = {diagnosis.INSTRUCTIONS_CHANGED}
                intact = common_length(parent.instruction_items, child.instruction_items)
                _locate_change(match, verdict, SYSTEM, extent_of(parent.instruction_items[:intact]))
        else:
            changes, kept = _compare_items(match, verdict), match.sides()[2]
    verdict.reused_chars = parent.chars
    if ahead or verdict.change_index is not None:
        verdict.status = REWRITTEN
        verdict.changes = tuple(filter((ahead | changes).__contains__, diagnosis.CHANGES))
        verdict.reused_chars = 0 if ahead else verdict.intact.chars
    else:
        verdict.dropped_tokens = _dropped_tokens(parent, child)
    return verdict, kept


def _dropped_tokens(parent: Record, child: Record) -> int | None:
    """Return how much smaller the input of a call that only appended is, if the counts can be compared."""
    if parent.input_tokens is None or not child.input_tokens or child.input_tokens >= parent.input_tokens:
        return None
    if (parent.backend, parent.is_verbatim) != (child.backend, child.is_verbatim):
        return None
    if parent.is_summed or child.is_summed or parent.is_prefilled:
        return None
    return parent.input_tokens - child.input_tokens


def _echo(match: Match) -> str:
    if not match.reply or not match.returned:
        return diagnosis.UNVERIFIED
    echo = diagnosis.echo(
        match.reply, match.returned, match.parent.is_verbatim and match.query.call.is_verbatim
    )
    # A prefill is the start of a reply, written by the harness. Joining the two is not an alteration.
    return diagnosis.UNVERIFIED if match.parent.is_prefilled and echo == diagnosis.ALTERED else echo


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
    changes = diagnosis.item_changes(match.stretches()) if common < len(old) else set()
    # If the diff names no change, some of the parent's items are no longer before its reply: call that
    # removal.
    return (
        changes | {diagnosis.INSTRUCTIONS_CHANGED}
        if instructions != own
        else changes or {diagnosis.ITEMS_REMOVED}
    )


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
