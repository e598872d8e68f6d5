"""The reference of a call without a parent: the recent call that shares the longest opening with it."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from ..call import Call
from ..digests.chain import Instructions
from ..digests.render import Render
from ..digests.text_marks import leading_chars, marks, shared_chars
from ..lineage import Earlier, Lineage, Verdict
from .facts import CacheUsage
from .lost_tokens import changed_options, instructions_size
from .providers import Rules
from .sizes import SPARSE_CHARS, request_size, size

_WORTH_CHARS = 1024  # a shorter opening cannot be a miss
_SIMILAR = 0.8  # the share of two instructions, or tool lists, that must be the same
_RECENT = 4  # the last calls to end may have begun after the one that asks


class Opening(NamedTuple):
    earlier: Earlier
    size: int  # with the tools
    varies: bool = False
    has_items: bool = False  # beyond the instructions


def keys_of(call: Call, is_new: bool) -> list[int]:
    """What a later call finds this one by. An opening that is not new has all but the first already."""
    assert call.request and call.render
    instructions, render = call.request.instructions, call.render
    keys = (
        [_exact_key(render, instructions)] if render.tool_chars + instructions.chars >= _WORTH_CHARS else []
    )
    return [*keys, *_item_keys(call), *_likeness_keys(render, instructions)] if is_new else keys


def find_opening(rules: Rules, lineage: Lineage, verdict: Verdict, call: Call, start: int) -> Opening | None:
    def openings(*keys: int) -> Iterator[Opening]:
        """The call that began last comes first, and none that began after this one."""
        found = {earlier.origin: earlier for key in keys for earlier in lineage.recall(key, _RECENT)}
        for origin in sorted(found, key=lambda origin: -origin.start):
            is_usable = origin.start <= start and found[origin].input_tokens
            if is_usable and (opening := _shared(rules, lineage, verdict, call, found[origin])):
                yield opening

    assert call.request and call.render
    same = [*openings(*_item_keys(call)), *islice(openings(*keys_of(call, is_new=False)), 1)]
    if best := max(same, key=_rank, default=None):
        return best if best.size >= _WORTH_CHARS else None
    best = max(openings(*_likeness_keys(call.render, call.request.instructions)), key=_rank, default=None)
    if best is None or best.earlier.render is None or best.size < _WORTH_CHARS:
        return None
    # That call's conversation may have gone on, and kept its opening in the cache.
    return next(openings(_exact_key(best.earlier.render, best.earlier.instructions)), best)


def reusable_of_opening(rules: Rules, opening: Opening, call: Call, usage: CacheUsage) -> int:
    """The opening's share of either call's tokens. An estimate is never what makes a miss."""
    earlier = opening.earlier
    assert earlier.render and earlier.input_tokens and call.render and call.request
    if call.previous_response_id or call.server_conversation:  # most of its tokens may be out of sight
        return min(opening.size // SPARSE_CHARS, usage.input_tokens, earlier.input_tokens)
    own_tokens = call.request_tokens or usage.input_tokens
    prompts = (
        (earlier.input_tokens, earlier.render.tool_chars + size(earlier.extent), earlier.extent.media),
        (own_tokens, call.render.tool_chars + request_size(call), call.request.media),
    )
    estimate = round(min(tokens * min(opening.size / whole, 1) for tokens, whole, _ in prompts))
    # The rest of a prompt may be far denser than its opening, but has no more tokens than characters.
    at_least = min(0 if media else tokens - (whole - opening.size) for tokens, whole, media in prompts)
    at_least = max(at_least, opening.size // SPARSE_CHARS)
    if at_least - usage.read >= rules.miss_tokens and at_least >= rules.minimum_tokens:
        return estimate
    return min(estimate, max(at_least, usage.read))


def _shared(rules: Rules, lineage: Lineage, verdict: Verdict, call: Call, earlier: Earlier) -> Opening | None:
    old, new = earlier.render, call.render
    assert old and new and call.request
    options = changed_options(rules, old, new)
    tools = shared_chars(old.prompt_tools, new.prompt_tools)
    if options - rules.message_options or not _is_similar(tools, old.tool_chars, new.tool_chars):
        return None
    other_tools = old.prompt_tools != new.prompt_tools
    before, now = earlier.instructions, call.request.instructions
    if before.digest == now.digest:
        instructions = instructions_size(earlier)
        items = instructions if options else max(size(lineage.shared(verdict, earlier)), instructions)
        return Opening(earlier, tools + items, other_tools, items > instructions)
    leading = leading_chars(before.blocks, now.blocks)
    shared = max(leading, shared_chars(before.sentences, now.sentences))
    if _is_similar(tools + shared, tools + before.chars, tools + now.chars):
        return Opening(earlier, tools + shared, varies=True)
    # Where an entry cannot end inside the instructions, a long start in common is lost to what follows it.
    return Opening(earlier, tools + leading, other_tools or (rules.whole_items and leading >= _WORTH_CHARS))


def _is_similar(shared: int, one: int, other: int) -> bool:
    return shared >= _SIMILAR * max(one, other) or max(one, other) - shared < _WORTH_CHARS


def _rank(opening: Opening) -> tuple[int, bool, int]:
    return opening.size, not opening.varies, opening.earlier.origin.start


def _exact_key(render: Render, instructions: Instructions) -> int:
    return hash((render.model, render.prompt_tools, instructions.digest))


def _item_keys(call: Call) -> list[int]:
    """For an opening that goes on into the messages: a document, or examples."""
    assert call.request and call.render
    if call.request.chars - call.request.instructions.chars < _WORTH_CHARS:
        return []
    return [hash((_exact_key(call.render, call.request.instructions), call.request.opening))]


def _likeness_keys(render: Render, instructions: Instructions) -> list[int]:
    """Marks of which a small change leaves at least one as it was, nearly always."""
    chosen = []
    if instructions.chars >= _WORTH_CHARS and instructions.blocks:
        sentences = marks(instructions.sentences)
        chosen += [marks(instructions.blocks)[0], min(sentences), max(sentences)]
    if render.tool_chars >= _WORTH_CHARS:
        chosen += [min(marks(render.prompt_tools)), max(marks(render.prompt_tools))]
    return [hash((render.model, mark)) for mark in chosen]
