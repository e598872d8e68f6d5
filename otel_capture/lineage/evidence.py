"""Whether a call is the parent of a request that holds its reply, but another history.

Either the harness rewrote the history, or two strangers got the same reply. Strangers differ in what the
user and the model said; a harness trims results, drops and inserts items, and writes summaries. So the
more a difference looks like a stranger's, the more must be in common after it.
"""

from dataclasses import dataclass

from ..digests.item import MEDIA, ItemDigest
from ..items import ASSISTANT, USER
from .alignment import Stretch, align, common_dialogue, is_variant
from .index import Node

# What must be in common, in the units of `_weight`, after a difference of each kind.
_HOUSEKEEPING = 60  # instructions, results, media, or items that the model did not write
_SHORTENED = 80  # whole turns went, or a summary took their place
_REWORDED = 600  # the user or the model says something else
_IN_ONE_TRACE = 40
_TOOL_WEIGHT, _MEDIA_WEIGHT, _MAX_USER_WEIGHT = 10, 60, 60
_MAX_OPENING_ITEMS = 16


@dataclass(frozen=True, slots=True)
class Evidence:
    shared: int  # the items after the instructions with which both begin
    common: int  # the items after the instructions that both have
    differing: int  # the items that only one has
    is_enough_alone: bool
    is_enough_in_a_trace: bool


def weigh(old: Node, new: Node, turn: ItemDigest) -> Evidence:
    """Compare the request ``old``, which got ``turn`` as its reply, with the history ``new`` before it."""
    old_shared, new_shared = common_dialogue(old, new)
    opening = old_shared.items_after(max(old.instructions, old_shared.count - _MAX_OPENING_ITEMS))
    stretches = align(old.items_after(old_shared.count), new.items_after(new_shared.count))

    total = since_doubt = sum(map(_weight, opening))
    shared = old_shared.count - old.instructions
    turns_since_doubt, needed, differing, matched = 0, _HOUSEKEEPING, 0, shared
    for stretch in stretches:
        if stretch.matches:
            total += _weight(stretch.old[0])
            since_doubt += _weight(stretch.old[0])
            turns_since_doubt += stretch.old[0].role == ASSISTANT
            matched += 1
            continue
        differing += len(stretch.old) + len(stretch.new)
        if (doubt := _doubt(stretch)) > _HOUSEKEEPING:
            needed, since_doubt, turns_since_doubt = max(needed, doubt), 0, 0
    has_run_up = turns_since_doubt > 0 if needed > _HOUSEKEEPING else matched > 0
    return Evidence(
        shared=shared,
        common=matched,
        differing=differing,
        is_enough_alone=has_run_up and since_doubt + _weight(turn) >= needed,
        is_enough_in_a_trace=total + _weight(turn) >= _IN_ONE_TRACE or (matched > 0 and needed < _REWORDED),
    )


def _doubt(gap: Stretch) -> int:
    if gap.is_parallel:
        pairs = zip(gap.old, gap.new, strict=True)
        is_reworded = any(old.role in (USER, ASSISTANT) and not is_variant(old, new) for old, new in pairs)
        return _REWORDED if is_reworded else _HOUSEKEEPING
    old_roles, new_roles = {item.role for item in gap.old}, {item.role for item in gap.new}
    if ASSISTANT in new_roles or (USER in old_roles & new_roles and len(gap.new) >= len(gap.old)):
        return _REWORDED
    return _SHORTENED if ASSISTANT in old_roles else _HOUSEKEEPING


def _weight(item: ItemDigest) -> int:
    """The model's prose is what strangers least often share. Tool calls and results count for little."""
    if item.role == ASSISTANT:
        return item.text_chars + (_TOOL_WEIGHT if item.chars > item.text_chars else 0)
    if item.role == USER:
        return min(item.text_chars + _MEDIA_WEIGHT * item.kinds.count(MEDIA), _MAX_USER_WEIGHT)
    return _TOOL_WEIGHT
