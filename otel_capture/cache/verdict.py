"""Classify a call as a hit, a miss, cold (nothing to read) or unreported (no usage).

The provider's usage and the reusable tokens decide whether a call missed. The causes only explain a miss.
"""

from typing import NamedTuple

from .causes import CAUSES, DIAGNOSES, OPENING_VARIES, REWRITTEN
from .inputs import CacheUsage, Reference
from .providers import Rules

STATUSES = (HIT := "hit", MISS := "miss", COLD := "cold", UNREPORTED := "unreported")


class CacheVerdict(NamedTuple):
    status: str
    missed_tokens: int | None = None
    cause: str | None = None


_HIT, _COLD, _UNREPORTED = CacheVerdict(HIT, 0), CacheVerdict(COLD, 0), CacheVerdict(UNREPORTED)


def judge(
    rules: Rules, usage: CacheUsage | None, reference: Reference | None, diagnosis: str | None = None
) -> CacheVerdict:
    """Return the verdict. ``diagnosis`` is the provider's own reason for a miss, and wins over ours."""
    if usage is None:
        return _UNREPORTED
    if reference is None or not is_miss(rules, usage, reference.reusable_tokens):
        return _HIT if usage.read else _COLD
    cause = DIAGNOSES.get(diagnosis or "")
    if cause == REWRITTEN and reference.opening_varies:
        cause = OPENING_VARIES
    cause = cause or next(name for name, row in CAUSES.items() if row.applies(rules, usage, reference))
    return CacheVerdict(MISS, reference.reusable_tokens - usage.read, cause)


def is_miss(rules: Rules, usage: CacheUsage, reusable_tokens: int) -> bool:
    return reusable_tokens - usage.read >= rules.miss_tokens and reusable_tokens >= rules.minimum_tokens
