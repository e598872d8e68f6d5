"""The verdict on the cache for the calls whose own process did not see their parent, or gave none."""

from collections.abc import Iterable

from ... import cache
from ...cache.verdict import is_miss
from ...lineage import REPEATED, REWRITTEN
from ...readers.cache_usage import OMITS_ZERO
from ..model.calls import MICROSECONDS, CacheUse, Endpoint, ReportedCall
from ..model.values import remembered
from .changes import trim_of

_cache_use = remembered(CacheUse)


def judge_after_join(calls: Iterable[ReportedCall]) -> None:
    """Any other verdict stays: its process saw markers, keys and the provider's own diagnosis."""
    for call in calls:
        if call.cache.status is None:
            call.cache = _judge(call, _usage(call), _reference_of(call))
        elif call.lineage.joined and (parent := _reference_of(call)) and (usage := _usage(call)):
            call.cache = _judge(call, usage, parent)


def _reference_of(call: ReportedCall) -> ReportedCall | None:
    """A repeat has its parent from the first attempt, and how it differs from that is not on its span."""
    parent = call.parent
    is_of_use = parent and parent.input_tokens is not None and call.lineage.status != REPEATED
    return parent if is_of_use else None


def _judge(call: ReportedCall, usage: cache.CacheUsage | None, parent: ReportedCall | None) -> CacheUse:
    rules = cache.rules_for(call.setup.model or "")
    reference = _reference(rules, call, usage, parent) if usage and parent else None
    status, missed_tokens, cause = cache.judge(rules, usage, reference)
    use = _cache_use(status, cause, missed_tokens, call.cache.long_write_tokens)
    if reference and (cause or call.lineage.status == REWRITTEN):
        return use._replace(reusable_tokens=reference.reusable_tokens, age_seconds=reference.age_seconds)
    return use


def _usage(call: ReportedCall) -> cache.CacheUsage | None:
    """A verdict on the span shows that there were figures, so that one that is absent was a zero."""
    if call.cache.status == cache.UNREPORTED or call.hides_its_reads:
        return None
    omits_zero = call.cache.is_reported and (
        call.cached_tokens is None or (call.origin.scope or "").startswith(OMITS_ZERO)
    )
    return cache.checked_usage(call.input_tokens, call.cached_tokens, call.written_tokens, omits_zero)


def _reference(
    rules: cache.Rules, call: ReportedCall, usage: cache.CacheUsage, parent: ReportedCall
) -> cache.Reference:
    """The call holds the parent's reply, so that had ended, whatever two machines' clocks say."""
    assert parent.input_tokens is not None
    is_rewritten = call.lineage.status == REWRITTEN
    growth = 0.0
    if call.input_size and parent.input_size:
        growth = usage.input_tokens * (call.input_size - parent.input_size) / call.input_size
    new_tokens = max(growth, _usual_step(parent) if trim_of(call) else 0)
    reference = cache.Reference(
        cache.reusable_tokens(parent.input_tokens, usage.input_tokens, new_tokens, new_tokens - growth)
    )
    if not (is_rewritten or is_miss(rules, usage, reference.reusable_tokens)):
        return reference
    reference.usage = _usage(parent) if parent.setup.model == call.setup.model else None
    reference.age_seconds = max(call.start - parent.start, 0) / MICROSECONDS
    if parent.cache.long_write_tokens and parent.cache.long_write_tokens == parent.written_tokens:
        reference.lifetime_seconds = rules.long_lifetime_seconds
    reference.rewritten = is_rewritten or call.cache.is_diagnosed
    reference.server_changed = _server_changed(parent.endpoint, call.endpoint)
    if call.outcome.input_items is not None and parent.outcome.input_items is not None:
        reference.blocks_added = call.outcome.input_items - parent.outcome.input_items  # or more
    return reference


def _usual_step(parent: ReportedCall) -> int:
    """Sizes cannot tell what a call added from what its rewrite cut, so the step before stands in."""
    before = parent.parent and parent.parent.input_tokens
    step = (parent.input_tokens or 0) - before if before else 0
    return max(step, parent.output_tokens or 0)


def _server_changed(before: Endpoint, after: Endpoint) -> bool:
    pairs = ((before.server, after.server), (before.tier, after.tier))
    return any(one and other and one != other for one, other in pairs)
