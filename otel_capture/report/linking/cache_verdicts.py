"""Decide whether a call hit or missed the cache, where the report knows more than the call's process did.

Spans hold no markers or cache keys, so we claim no cause that needs those. When a call trims its history, the
span does not show how many tokens are new. We assume the same number as in the call before.
"""

from collections.abc import Sequence

from ...history import cache
from ...history.cache.estimates import reusable_tokens
from ...history.cache.inputs import Note, add_circumstances
from ...history.cache.verdict import is_miss, new_reference
from ...history.lineage import REPEATED, REWRITTEN, UNKNOWN
from ...readers.cache_usage import OMITS_ZERO
from ..model.calls import MICROSECONDS, CacheUse, ReportedCall
from ..model.values import memoized
from .changes import trim_of

_cache_use = memoized(CacheUse)


def judge_after_join(calls: Sequence[ReportedCall]) -> None:
    """Judge the calls that have no verdict, and those to which the join gave a new parent.

    Every other call keeps its verdict. Its process saw the cache markers, the cache keys and the provider's
    own diagnosis, which are not on the span.
    """
    unmatched = set()
    for call in calls:
        if call.is_usage_only:
            continue
        if call.parent_id is None and call.lineage.status == UNKNOWN and call.conversation_id:
            unmatched.add(call.conversation_id)
        if call.cache.status is None:
            call.cache = _judge(call, _usage(call), _comparable_parent(call))
        elif call.lineage.joined and (parent := _comparable_parent(call)) and (usage := _usage(call)):
            call.cache = _judge(call, usage, parent)
    if unmatched:
        _judge_unmatched([call for call in calls if call.conversation_id in unmatched])


def _judge_unmatched(calls: Sequence[ReportedCall]) -> None:
    """Judge the calls whose history matches no earlier call, as when old tool calls get new ids each time.

    Such a call has no parent, so its process compared only its opening, and may have called it a hit. We
    compare it with the previous call of its conversation that has the same opening, if nothing else continued
    that one and this call is longer. `calls` are in time order.
    """
    continued = {call.parent for call in calls}
    latest: dict[object, ReportedCall] = {}
    for call in calls:
        if not call.input_tokens or call.next_history is None:
            continue
        place = call.conversation_id, call.opening, call.setup.scheme
        previous = latest.get(place)
        latest[place] = call
        is_unmatched = call.parent_id is None and call.lineage.status == UNKNOWN and call.history is not None
        if is_unmatched and previous and previous not in continued and _may_continue(previous, call):
            usage = _usage(call)
            use = _judge(call, usage, previous, is_unmatched=True)
            if (use.missed_tokens or 0) > (call.cache.missed_tokens or 0):
                call.cache = use


def _may_continue(previous: ReportedCall, call: ReportedCall) -> bool:
    has_more_items = (call.outcome.input_items or 0) > (previous.outcome.input_items or 0)
    has_more_tokens = (call.input_tokens or 0) > (previous.input_tokens or 0)
    return has_more_items and has_more_tokens and previous.end <= call.start


def _comparable_parent(call: ReportedCall) -> ReportedCall | None:
    """Return the parent, if the call's use of the cache can be measured against it.

    That needs the parent's input tokens. It is also impossible for a repeat, which takes over the parent of
    its first attempt: its span does not say how it differs from that parent.
    """
    parent = call.parent
    is_of_use = parent and parent.input_tokens is not None and call.lineage.status != REPEATED
    return parent if is_of_use else None


def _judge(
    call: ReportedCall,
    usage: cache.CacheUsage | None,
    parent: ReportedCall | None,
    is_unmatched: bool = False,
) -> CacheUse:
    rules = call.rules
    reference = _reference(rules, call, usage, parent) if usage and parent else None
    if reference and is_unmatched:
        reference.rewritten = True
    status, missed_tokens, cause = cache.judge(rules, usage, reference)
    own = call.cache
    use = _cache_use(
        status,
        cause,
        missed_tokens,
        own.long_write_tokens,
        own.lifetime_seconds,
        own.request_tokens,
        own.marks_end,
    )
    if reference and (cause or call.lineage.status == REWRITTEN):
        return use._replace(reusable_tokens=reference.reusable_tokens, age_seconds=reference.age_seconds)
    return use


def _usage(call: ReportedCall) -> cache.CacheUsage | None:
    """Return the call's token counts, or `None` if they are not known.

    Some instrumentations omit a count of zero. If the span has a verdict, its process did see the counts, so
    an absent one is taken as zero.
    """
    if call.cache.status == cache.UNREPORTED or call.span_omits_reads:
        return None
    omits_zero = call.cache.is_reported and (
        call.cached_tokens is None or (call.origin.scope or "").startswith(OMITS_ZERO)
    )
    return cache.checked_usage(call.input_tokens, call.cached_tokens, call.written_tokens, omits_zero)


def _reference(
    rules: cache.Rules, call: ReportedCall, usage: cache.CacheUsage, parent: ReportedCall
) -> cache.Reference:
    """Describe what the parent left in the cache, for `cache.judge` to compare the call with.

    The call contains the parent's reply. So the parent had ended, even if two machines' clocks say otherwise.
    """
    assert parent.input_tokens is not None
    is_rewritten = call.lineage.status == REWRITTEN
    tokens = call.cache.request_tokens or usage.input_tokens
    growth = 0.0
    if call.input_size and parent.input_size:
        growth = tokens * (call.input_size - parent.input_size) / call.input_size
    new_tokens = max(growth, _tokens_added_by(parent) if trim_of(call) else 0)
    before = parent.cache.request_tokens or parent.input_tokens
    reusable = reusable_tokens(before, tokens, new_tokens, new_tokens - growth)
    reference = new_reference(reusable, _usage(parent), bool(parent.cache.request_tokens), is_rewritten)
    if not (is_rewritten or is_miss(rules, usage, reference)):
        return reference
    age_seconds = (call.start - parent.start) / MICROSECONDS
    add_circumstances(reference, _note(rules, parent), _note(rules, call), age_seconds, call.lineage.changes)
    reference.rewritten = is_rewritten or call.cache.is_diagnosed
    reference.server_rewrote = call.lineage.dropped_tokens is not None
    if call.outcome.input_items is not None and parent.outcome.input_items is not None:
        # This is a lower bound, because one item can hold several blocks.
        reference.blocks_added = call.outcome.input_items - parent.outcome.input_items
    return reference


def _note(rules: cache.Rules, call: ReportedCall) -> Note:
    """Return as much of the note that the call's process kept as the span shows."""
    lifetime = call.cache.lifetime_seconds
    # Spans of earlier releases show the lifetime only by their writes.
    if call.cache.long_write_tokens and call.cache.long_write_tokens == call.written_tokens:
        lifetime = rules.long_lifetime_seconds
    return Note(
        usage=_usage(call),
        lifetime_seconds=lifetime,
        server=call.endpoint.server or None,
        tier=call.endpoint.tier or None,
        backend=call.endpoint.backend or None,
        marks_end=call.cache.marks_end,
    )


def _tokens_added_by(parent: ReportedCall) -> int:
    """Estimate how many tokens `parent` added to its own parent's input: at least its output tokens.

    When a call trims its history, the span does not show how many tokens are new. We assume the same number
    as in the call before.
    """
    before = parent.parent and parent.parent.input_tokens
    step = (parent.input_tokens or 0) - before if before else 0
    return max(step, parent.output_tokens or 0)
