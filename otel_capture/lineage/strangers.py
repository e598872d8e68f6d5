"""What more it takes to link a rewrite to a call of no common conversation or trace.

Strangers differ in what the user and the model said; a harness trims results, drops and inserts items, and
writes summaries. So the more a difference looks like a stranger's, the more must be in common after it.
"""

from itertools import islice

from ..digests.chain import dialogue_marks
from ..digests.item import MEDIA, ItemDigest, role_of
from ..items import ASSISTANT, TOOL, USER
from .alignment import Stretch, is_variant, unpacked
from .query import Match
from .record import DIALOGUE, key
from .scope import Scope, tail

# What must be in common, in the units of `_weight`, after a difference of each kind.
_HOUSEKEEPING = 60  # instructions, results, media, or items that the model did not write
_SHORTENED = 80  # whole turns went, or a summary took their place
_REWORDED = 600  # the user or the model says something else
_TOOL_WEIGHT, _MEDIA_WEIGHT, _MAX_USER_WEIGHT = 10, 60, 60
_MAX_OPENING_ITEMS, _MAX_ITEMS = 16, 128  # that are weighed of one stretch
_MAX_READ = 64  # calls that sent some start of the request


def is_no_stranger(match: Match, turn: ItemDigest, scope: Scope) -> bool:
    return _has_enough_in_common(match, turn, scope) and not _has_other_past(match, scope)


def _has_enough_in_common(match: Match, turn: ItemDigest, scope: Scope) -> bool:
    stretches = match.stretches()
    weight, has_run_up, needed, says_more = 0, False, _HOUSEKEEPING, False
    for stretch in stretches:
        if stretch.matches:
            items = unpacked(stretch.old[-(_MAX_OPENING_ITEMS if stretch is stretches[0] else _MAX_ITEMS) :])
            weight += sum(map(_weight, items))
            has_run_up |= needed == _HOUSEKEEPING or any(item.role == ASSISTANT for item in items)
            continue
        says_more |= any(role != TOOL for role in map(role_of, stretch.new))
        if (doubt := _doubt(stretch)) > _HOUSEKEEPING:
            needed, weight, has_run_up = max(needed, doubt), 0, False
    if not says_more and stretches and stretches[-1].matches:
        results = [
            item for item in unpacked(list(scope.rare_items(tail(stretches[-1].new)))) if item.role == TOOL
        ]
        weight += min(sum([item.chars for item in results]), _MAX_USER_WEIGHT)
    return has_run_up and weight + _weight(turn) >= needed


def _doubt(gap: Stretch) -> int:
    if gap.is_parallel:
        pairs = zip(unpacked(gap.old), unpacked(gap.new), strict=True)
        is_reworded = any(old.role in (USER, ASSISTANT) and not is_variant(old, new) for old, new in pairs)
        return _REWORDED if is_reworded else _HOUSEKEEPING
    old_roles, new_roles = set(map(role_of, gap.old)), set(map(role_of, gap.new))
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


def _has_other_past(match: Match, scope: Scope) -> bool:
    """Whether what the request does not share with the candidate was sent before, and so is no rewrite."""
    candidate, new = match.parent, match.sides()[1]
    shared = 0
    for stretch in match.stretches():
        if not stretch.matches:
            break
        shared += len(stretch.new)
    if shared == len(new):
        return False
    starts = islice(dialogue_marks(new), shared + 1, None)
    records = (record for start in starts for record in scope.records(key(DIALOGUE, start)))
    return any(
        number == _MAX_READ or record.family != candidate.family or record.origin.end > candidate.origin.end
        for number, record in enumerate(records)
    )
