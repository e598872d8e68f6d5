"""Classify a call as a hit, a miss, cold (nothing to read) or unreported (no usage).

The provider's usage and the reusable tokens decide whether a call missed. The causes only explain a miss.

A call that only appends is a miss on every model if it read 1,024 tokens fewer than its parent read. If a
call's lineage is unknown, its parent may be in another worker, and could disprove a cause that rests on
another conversation's call. Such a miss has a cause only if the provider or the call itself shows it.
"""

from typing import NamedTuple

from .causes import CAUSES, DIAGNOSES, NOT_ENABLED, OPENING_VARIES, REWRITTEN, SERVER_REWROTE, is_switched_off
from .inputs import CacheUsage, Reference
from .providers import MISS_TOKENS, Rules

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
    if reference is None or not is_miss(rules, usage, reference):
        return _HIT if usage.read else _COLD
    cause = DIAGNOSES.get(diagnosis or "")
    missed_tokens = reference.reusable_tokens - usage.read
    if reference.may_have_parent:  # it could disprove any cause that rests on another conversation
        own_cause = NOT_ENABLED if is_switched_off(rules, usage) else None
        return CacheVerdict(MISS, missed_tokens, cause or own_cause)
    if cause == REWRITTEN and reference.opening_varies:
        cause = OPENING_VARIES
    elif cause == REWRITTEN and reference.server_rewrote and not reference.rewritten:
        cause = SERVER_REWROTE  # the provider saw another prompt, but the application had not changed it
    cause = cause or next(name for name, row in CAUSES.items() if row.applies(rules, usage, reference))
    return CacheVerdict(MISS, missed_tokens, cause)


def checked_usage(
    input_tokens: int | None, read: int | None, written: int | None, omits_zero: bool = False
) -> CacheUsage | None:
    """Return the usage, or ``None`` if the counts are missing or impossible.

    Pass ``omits_zero`` if the source leaves out a count of 0. A missing cache count is then read as 0.
    """
    if omits_zero:
        written = written or 0
    if read is None and written is not None:
        read = 0
    if input_tokens is None or read is None:
        return None
    # Check each count, not their sum: a gateway may write and read the same tokens in one call.
    if 0 <= read <= input_tokens and 0 <= (written or 0) <= input_tokens:
        return CacheUsage(input_tokens, read, written)
    return None


def new_reference(
    reusable_tokens: int, usage: tuple[int, int, int | None] | None, is_summed: bool, is_rewritten: bool
) -> Reference:
    """Return a reference that has enough for ``is_miss``. ``add_circumstances`` adds what explains a miss.

    ``usage`` is the earlier call's. What that call read is the least that this one should read, unless the
    figure is a sum over several runs of the model, or this call rewrote the prompt.
    """
    if usage is None or is_summed or is_rewritten:
        return Reference(reusable_tokens)
    _, read, _ = usage
    return Reference(reusable_tokens, read)


def is_miss(rules: Rules, usage: CacheUsage, reference: Reference) -> bool:
    """Whether the call read too little.

    A provider that caches in coarse steps may leave a whole step unread. But the step cannot explain why a
    call that only appended reads less than its parent did.
    """
    missed = reference.reusable_tokens - usage.read
    if missed > 0 and reference.read_before - usage.read >= MISS_TOKENS:
        return True
    return missed >= rules.miss_tokens and reference.reusable_tokens >= rules.minimum_tokens
