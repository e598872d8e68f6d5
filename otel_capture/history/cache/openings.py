"""Find a reference for a call that has no parent: the recent call that shares the longest opening with it.

An opening is the tools, the instructions and any first messages that two conversations have in common.
"""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from ...calls.call import Call
from ...calls.digests.chain import Instructions
from ...calls.digests.render import Render
from ...calls.digests.text_marks import leading_chars, marks, shared_chars
from ..lineage import Earlier, Lineage, Verdict
from .inputs import CacheUsage
from .lost_tokens import changed_options, instructions_size
from .providers import Rules
from .sizes import SPARSE_CHARS, request_size, size

_MIN_OPENING_CHARS = 1024  # a shorter opening is too small to cause a miss
_SIMILAR = 0.8  # two tool lists or instructions are similar if this share of their text is the same
_RECENT = 4  # calls to fetch per key; more than one, as the latest may have begun after this call


class Opening(NamedTuple):
    """What a call has in common with the call ``earlier``."""

    earlier: Earlier
    size: int  # in characters, tools included
    # The two openings are nearly the same, but not quite: say, the instructions contain a job id.
    varies: bool = False
    has_items: bool = False  # the calls also share messages after the instructions
    intact: int = 0  # if it varies: the characters before the first difference


def keys_of(call: Call, is_new: bool) -> list[int]:
    """Return the index keys under which later calls can find this call's opening.

    If the opening is not new, an earlier call of the conversation is already indexed under all of its
    keys. This call then needs only the exact key, which records when the opening was last sent.
    """
    assert call.request and call.render
    instructions, render = call.request.instructions, call.render
    keys = (
        [_exact_key(render, instructions)]
        if render.tool_chars + instructions.chars >= _MIN_OPENING_CHARS
        else []
    )
    return [*keys, *_item_keys(call), *_similarity_keys(render, instructions)] if is_new else keys


def find_opening(rules: Rules, lineage: Lineage, verdict: Verdict, call: Call, start: int) -> Opening | None:
    """Return the longest opening shared with a recent call. Try identical openings, then similar ones."""

    def openings(*keys: int) -> Iterator[Opening]:
        """Yield the openings found under ``keys``, latest first, skipping calls that began after ours."""
        found = {earlier.origin: earlier for key in keys for earlier in lineage.recall(key, _RECENT)}
        for origin in sorted(found, key=lambda origin: -origin.start):
            is_usable = origin.start <= start and found[origin].input_tokens
            if is_usable and (opening := _shared_opening(rules, lineage, verdict, call, found[origin])):
                yield opening

    assert call.request and call.render
    same = [*openings(*_item_keys(call)), *islice(openings(*keys_of(call, is_new=False)), 1)]
    if best := max(same, key=_rank, default=None):
        return best if best.size >= _MIN_OPENING_CHARS else None
    best = max(openings(*_similarity_keys(call.render, call.request.instructions)), key=_rank, default=None)
    if best is None or best.earlier.render is None or best.size < _MIN_OPENING_CHARS:
        return None
    # A later call may have sent that similar opening again and refreshed the cache, so prefer the latest.
    return next(openings(_exact_key(best.earlier.render, best.earlier.instructions)), best)


def reusable_of_opening(rules: Rules, opening: Opening, call: Call, usage: CacheUsage) -> int:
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


def is_variation_to_blame(rules: Rules, opening: Opening, reusable: int, read: int) -> bool:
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
