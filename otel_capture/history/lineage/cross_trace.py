"""Extra checks before linking a rewritten call to a candidate that shares no conversation id or trace.

Unrelated conversations differ in what the user and the model said. A harness instead trims results, drops
or inserts items, and writes summaries. The more a difference looks like the first kind, the more content
the two calls must share after it.
"""

from itertools import islice

from ...calls.digests.chain import dialogue_marks
from ...calls.digests.item import MEDIA, ItemDigest, role_of
from ...calls.items import ASSISTANT, TOOL, USER
from .alignment import Stretch, is_variant, unpacked
from .index import DIALOGUE, key
from .query import Match, Scope, tail

# What must be in common, in the units of `_weight`, after a difference of each kind.
_HOUSEKEEPING = 60  # instructions, results, media, or items that the model did not write
_SHORTENED = 80  # whole turns went, or a summary took their place
_REWORDED = 600  # the user or the model says something else
_TOOL_WEIGHT, _MEDIA_WEIGHT, _MAX_USER_WEIGHT = 10, 60, 60
_MAX_OPENING_ITEMS, _MAX_ITEMS = 16, 128  # how many items are weighed in the first stretch, and in others
_MAX_READ = 64  # with more calls than this that sent a start of the request, refuse the link


def is_safe_across_traces(match: Match, turn: ItemDigest, scope: Scope) -> bool:
    return _has_enough_in_common(match, turn, scope) and not _was_sent_by_other_calls(match, scope)


def _has_enough_in_common(match: Match, turn: ItemDigest, scope: Scope) -> bool:
    """Whether the shared items weigh enough. After a suspicious difference, the count restarts at zero."""
    stretches = match.stretches()
    weight, has_shared_history, needed, adds_non_results = 0, False, _HOUSEKEEPING, False
    for stretch in stretches:
        if stretch.matches:
            items = unpacked(stretch.old[-(_MAX_OPENING_ITEMS if stretch is stretches[0] else _MAX_ITEMS) :])
            weight += sum(map(_weight, items))
            has_shared_history |= needed == _HOUSEKEEPING or any(item.role == ASSISTANT for item in items)
            continue
        adds_non_results |= any(role != TOOL for role in map(role_of, stretch.new))
        if (doubt := _weight_needed(stretch)) > _HOUSEKEEPING:
            needed, weight, has_shared_history = max(needed, doubt), 0, False
    if not adds_non_results and stretches and stretches[-1].matches:
        results = [
            item for item in unpacked(list(scope.rare_items(tail(stretches[-1].new)))) if item.role == TOOL
        ]
        weight += min(sum([item.chars for item in results]), _MAX_USER_WEIGHT)
    return has_shared_history and weight + _weight(turn) >= needed


def _weight_needed(gap: Stretch) -> int:
    """Return how much shared content must make up for this difference."""
    if gap.is_parallel:
        pairs = zip(unpacked(gap.old), unpacked(gap.new), strict=True)
        is_reworded = any(old.role in (USER, ASSISTANT) and not is_variant(old, new) for old, new in pairs)
        return _REWORDED if is_reworded else _HOUSEKEEPING
    old_roles, new_roles = set(map(role_of, gap.old)), set(map(role_of, gap.new))
    if ASSISTANT in new_roles or (USER in old_roles & new_roles and len(gap.new) >= len(gap.old)):
        return _REWORDED
    return _SHORTENED if ASSISTANT in old_roles else _HOUSEKEEPING


def _weight(item: ItemDigest) -> int:
    """Score a shared item. The model's text counts most, as unrelated conversations seldom share it."""
    if item.role == ASSISTANT:
        return item.text_chars + (_TOOL_WEIGHT if item.chars > item.text_chars else 0)
    if item.role == USER:
        return min(item.text_chars + _MEDIA_WEIGHT * item.kinds.count(MEDIA), _MAX_USER_WEIGHT)
    return _TOOL_WEIGHT


def _was_sent_by_other_calls(match: Match, scope: Scope) -> bool:
    """Whether the part of the request that differs from the candidate has a history of its own.

    It does if an unrelated call, or one that ended after the candidate, already sent some of it. The
    request then continues that call, and is not a rewrite of the candidate.
    """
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
