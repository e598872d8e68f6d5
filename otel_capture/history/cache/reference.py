"""Find a call's reference: the earlier call whose prompt it could have read from the cache.

``find_reference`` compares a call with its parent. For a call that has none, it takes the recent call that
shares the longest *opening*: the tools, the instructions and any first messages. ``remember`` then stores a
``Note`` about the call in the lineage index, so that later calls can be compared with it.

Openings are shared only by whole messages, or within the instructions. So we do not see a shared document
that stands in one message with a question. We compare openings only within one process, and only with calls
that have ended.
"""

from collections.abc import Iterator
from itertools import islice, takewhile
from typing import NamedTuple

from ...calls.call import Call
from ...calls.digests.chain import Instructions
from ...calls.digests.item import REASONING, SEALED, ItemDigest, role_of
from ...calls.digests.render import Render
from ...calls.digests.text_marks import leading_chars, marks, shared_chars
from ...calls.items import USER
from ..lineage import REWRITTEN, UNKNOWN, Earlier, Lineage, Verdict
from ..lineage.diagnosis import ITEM_EDITED
from .estimates import (
    DENSE_CHARS,
    SPARSE_CHARS,
    changed_options,
    instructions_size,
    kept_size,
    lost_tokens,
    request_size,
    reusable_of_parent,
    reusable_tokens,
    size,
)
from .inputs import CacheUsage, Note, Reference, add_circumstances
from .providers import Rules
from .verdict import is_miss, new_reference

_NOTE_BYTES, _ATTEMPT_BYTES = 600, 2100  # upper bounds on a note's memory in CPython
_MIN_OPENING_CHARS = 1024  # a shorter opening is too small to cause a miss
_SIMILAR = 0.8  # two tool lists or instructions are similar if this share of their text is the same
_RECENT = 4  # calls to fetch per key; more than one, as the latest may have begun after this call
_BLANK = Note()


def find_reference(
    rules: Rules, usage: CacheUsage, lineage: Lineage, verdict: Verdict, call: Call, note: Note, start: int
) -> tuple[Earlier | None, Reference | None]:
    """Return the earlier call and its comparison with ``call``, whose request must be readable.

    Use the parent (or the repeated call) if its token count is known, or the latest call of a conversation
    that the server holds. Otherwise look for a shared opening.
    """
    parent = verdict.earlier
    if parent and parent.input_tokens is not None:
        if parent.is_summed and call.previous_response_id:
            reusable = _reusable_on_server(parent, call, usage, verdict.reused_chars or 0)
        else:
            reusable = reusable_of_parent(verdict, call, parent.input_tokens, usage.input_tokens)
        before = note_of(parent)
        reference = new_reference(reusable, before.usage, parent.is_summed, verdict.status == REWRITTEN)
        if is_miss(rules, usage, reference):
            _add_circumstances(reference, parent, note, start, verdict.changes)
            _add_changes(reference, rules, usage, verdict, call)
            reference.server_rewrote = _server_rewrote(rules, verdict, call, note, before)
        return parent, reference
    latest = _latest_on_server(lineage, call, start)
    if latest:
        reusable = _reusable_on_server(latest, call, usage)
        reference = new_reference(reusable, note_of(latest).usage, latest.is_summed, is_rewritten=False)
        _add_circumstances(reference, latest, note, start)
        reference.rewritten = _has_other_opening(rules, latest, call)
        return latest, reference
    opening = _find_opening(rules, lineage, verdict, call, start)
    if opening is None:
        return parent, None
    reference = Reference(_reusable_of_opening(rules, opening, call, usage), is_parent=False)
    reference.may_have_parent = verdict.status == UNKNOWN
    _add_circumstances(reference, opening.earlier, note, start)
    reference.opening_varies = _is_variation_to_blame(rules, opening, reference.reusable_tokens, usage.read)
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
        keys = _opening_keys(call, is_new)
        if call.server_conversation:
            keys.append(hash(call.server_conversation))
        lineage.keep(placed, note[:], _NOTE_BYTES, keys)
    elif not call.replies and parent and parent.input_tokens is not None:
        lineage.keep(placed, Note(attempt=verdict)[:], _ATTEMPT_BYTES + len(parent.instructions.blocks))


def note_of(earlier: Earlier) -> Note:
    return Note._make(earlier.note) if earlier.note else _BLANK


def _add_circumstances(
    reference: Reference, earlier: Earlier, own: Note, start: int, changes: tuple[str, ...] = ()
) -> None:
    add_circumstances(reference, note_of(earlier), own, (start - earlier.origin.start) / 1e9, changes)
    reference.was_running = start < earlier.origin.end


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


def _add_changes(reference: Reference, rules: Rules, usage: CacheUsage, verdict: Verdict, call: Call) -> None:
    """Add to ``reference`` how the prompt differs from the parent's. Only a miss needs this."""
    parent = verdict.earlier
    assert parent
    reference.blocks_added = verdict.added.blocks
    if verdict.status != REWRITTEN:
        return
    kept = kept_size(rules, verdict, call)
    reference.rewritten = kept is None or kept < size(parent.extent)
    intact_tokens = (parent.input_tokens or 0) - (lost_tokens(rules, verdict, call) or 0)
    cost_more = intact_tokens - usage.read >= rules.miss_tokens
    if cost_more and reference.server_changed:
        reference.rewritten = False  # the other server did not read even what the rewrite left intact
    elif kept == size(verdict.intact) and verdict.intact.items == parent.extent.items - 1:
        # Only the last item changed. If it was edited, blame the marker only if earlier items were lost too.
        reference.last_item_dropped = ITEM_EDITED not in verdict.changes or cost_more


def _server_rewrote(rules: Rules, verdict: Verdict, call: Call, own: Note, parent: Note) -> bool:
    """Whether the input shrank, the reply lists other edits than the parent's, or thinking was stripped.

    A server applies its edits afresh to each request, so equal edits leave the prompt as it was.
    """
    if verdict.dropped_tokens or (call.cache_receipt and own.edits != parent.edits):
        return True
    return _strips_thinking(rules, call) and _ends_a_turn_with_thinking(verdict, call, parent)


def _strips_thinking(rules: Rules, call: Call) -> bool:
    for said in (call.cache_receipt, call.cache_options):
        if said and said.keeps_thinking is not None:
            return not said.keeps_thinking
    return rules.strips_thinking


def _ends_a_turn_with_thinking(verdict: Verdict, call: Call, parent: Note) -> bool:
    """Whether the call adds a user message, and the parent's prompt had thinking after its last one."""
    assert call.closed
    items = call.closed.items_from(0)
    split = len(items) - verdict.added.items
    if USER not in map(role_of, items[split:]):
        return False
    turn = takewhile(lambda item: role_of(item) != USER, reversed(items[:split]))
    return parent.holds_thinking or any(has_thinking(ItemDigest(*item)) for item in turn)


def has_thinking(item: ItemDigest) -> bool:
    return REASONING in item.kinds or SEALED in item.kinds


def holds_thinking(verdict: Verdict, call: Call) -> bool:
    """Whether the history that the server holds for this call has thinking after its last user message."""
    if not (call.previous_response_id and verdict.earlier and call.closed):
        return False
    parent = note_of(verdict.earlier)
    has_thought = parent.has_thought or parent.holds_thinking
    return has_thought and USER not in map(role_of, call.closed.items_from(0))


class Opening(NamedTuple):
    """What a call has in common with the call ``earlier``."""

    earlier: Earlier
    size: int  # in characters, tools included
    # The two openings are nearly the same, but not quite: say, the instructions contain a job id.
    varies: bool = False
    has_items: bool = False  # the calls also share messages after the instructions
    intact: int = 0  # if it varies: the characters before the first difference


def _opening_keys(call: Call, is_new: bool) -> list[int]:
    """Return the index keys under which later calls can find this call's opening.

    If the opening is not new, an earlier call of the conversation is already indexed under all of its
    keys. This call then needs only the exact key, which records when the opening was last sent.
    """
    assert call.request and call.render
    instructions = call.request.instructions
    keys = []
    if call.render.tool_chars + instructions.chars >= _MIN_OPENING_CHARS:
        keys.append(_exact_key(call.render, instructions))
    if is_new:
        keys += _item_keys(call) + _similarity_keys(call.render, instructions)
    return keys


def _find_opening(rules: Rules, lineage: Lineage, verdict: Verdict, call: Call, start: int) -> Opening | None:
    """Return the longest opening shared with a recent call. Try identical openings, then similar ones."""

    def openings(*keys: int) -> Iterator[Opening]:
        """Yield the openings found under ``keys``, latest first, skipping calls that began after ours."""
        found = {earlier.origin: earlier for key in keys for earlier in lineage.recall(key, _RECENT)}
        for origin in sorted(found, key=lambda origin: -origin.start):
            is_usable = origin.start <= start and found[origin].input_tokens
            if is_usable and (opening := _shared_opening(rules, lineage, verdict, call, found[origin])):
                yield opening

    assert call.request and call.render
    same = [*openings(*_item_keys(call)), *islice(openings(*_opening_keys(call, is_new=False)), 1)]
    if best := max(same, key=_rank, default=None):
        return best if best.size >= _MIN_OPENING_CHARS else None
    best = max(openings(*_similarity_keys(call.render, call.request.instructions)), key=_rank, default=None)
    if best is None or best.earlier.render is None or best.size < _MIN_OPENING_CHARS:
        return None
    # A later call may have sent that similar opening again and refreshed the cache, so prefer the latest.
    return next(openings(_exact_key(best.earlier.render, best.earlier.instructions)), best)


def _reusable_of_opening(rules: Rules, opening: Opening, call: Call, usage: CacheUsage) -> int:
    """Estimate the opening's tokens from its share of each call's characters, and take the smaller result.

    The estimate can be too high. Unless a safe lower bound also shows a miss, it is reduced so that it
    cannot cause one.
    """
    earlier = opening.earlier
    assert earlier.render and earlier.input_tokens and call.render and call.request
    if call.previous_response_id or call.server_conversation:  # the server holds items that we cannot size
        return min(opening.size // SPARSE_CHARS, usage.input_tokens, earlier.input_tokens)
    own_tokens = call.request_tokens or usage.input_tokens
    prompts = (
        (earlier.input_tokens, earlier.render.tool_chars + size(earlier.extent), earlier.extent.media),
        (own_tokens, call.render.tool_chars + request_size(call), call.request.media),
    )
    estimate = round(min(tokens * min(opening.size / whole, 1) for tokens, whole, _ in prompts))
    # The lower bound assumes the worst case: every character after the opening is a whole token.
    at_least = min(0 if media else tokens - (whole - opening.size) for tokens, whole, media in prompts)
    at_least = max(at_least, opening.size // SPARSE_CHARS)
    if at_least - usage.read >= rules.miss_tokens and at_least >= rules.minimum_tokens:
        return estimate
    return min(estimate, max(at_least, usage.read))


def _is_variation_to_blame(rules: Rules, opening: Opening, reusable: int, read: int) -> bool:
    """Whether the opening varies, and that explains the larger part of what was not read.

    Most providers cache any prefix. If only the last line of the instructions varies, they can read nearly
    all, so a read of 0 has another cause.
    """
    unread_before = reusable * opening.intact / opening.size - read
    is_refuted = unread_before >= max(rules.miss_tokens, (reusable - read) / 2)
    return opening.varies and (rules.whole_items or not is_refuted)


def _shared_opening(
    rules: Rules, lineage: Lineage, verdict: Verdict, call: Call, earlier: Earlier
) -> Opening | None:
    """Measure what two calls share. Return ``None`` if their options or tools rule out any reuse."""
    old, new = earlier.render, call.render
    assert old and new and call.request
    options = changed_options(rules, old, new)
    tools = shared_chars(old.prompt_tools, new.prompt_tools)
    if options - rules.message_options or not _is_similar(tools, old.tool_chars, new.tool_chars):
        return None
    other_tools = old.prompt_tools != new.prompt_tools
    before, now = earlier.instructions, call.request.instructions
    intact = leading_chars(old.prompt_tools, new.prompt_tools)
    if before.digest == now.digest:
        instructions = instructions_size(earlier)
        items = instructions if options else max(size(lineage.shared(verdict, earlier)), instructions)
        return Opening(earlier, tools + items, other_tools, items > instructions, intact)
    leading = leading_chars(before.blocks, now.blocks)
    intact += 0 if other_tools else leading
    shared = max(leading, shared_chars(before.sentences, now.sentences))
    if _is_similar(tools + shared, tools + before.chars, tools + now.chars):
        return Opening(earlier, tools + shared, varies=True, intact=intact)
    # Some providers cache only whole messages. There, instructions that start alike and end differently are
    # not reused at all, so they count as an opening that varies.
    varies = other_tools or (rules.whole_items and leading >= _MIN_OPENING_CHARS)
    return Opening(earlier, tools + leading, varies, intact=intact)


def _is_similar(shared: int, one: int, other: int) -> bool:
    return shared >= _SIMILAR * max(one, other) or max(one, other) - shared < _MIN_OPENING_CHARS


def _rank(opening: Opening) -> tuple[int, bool, int]:
    return opening.size, not opening.varies, opening.earlier.origin.start


def _exact_key(render: Render, instructions: Instructions) -> int:
    return hash((render.model, render.prompt_tools, instructions.digest))


def _item_keys(call: Call) -> list[int]:
    """Return the key for an opening that extends into the messages, such as a shared document."""
    assert call.request and call.render
    if call.request.chars - call.request.instructions.chars < _MIN_OPENING_CHARS:
        return []
    return [hash((_exact_key(call.render, call.request.instructions), call.request.opening))]


def _similarity_keys(render: Render, instructions: Instructions) -> list[int]:
    """Return keys from hashes of a few pieces of the instructions and tools.

    A small edit nearly always leaves one piece unchanged, so similar openings share a key.
    """
    chosen = []
    if instructions.chars >= _MIN_OPENING_CHARS and instructions.blocks:
        sentences = marks(instructions.sentences)
        chosen += [marks(instructions.blocks)[0], min(sentences), max(sentences)]
    if render.tool_chars >= _MIN_OPENING_CHARS:
        chosen += [min(marks(render.prompt_tools)), max(marks(render.prompt_tools))]
    return [hash((render.model, mark)) for mark in chosen]
