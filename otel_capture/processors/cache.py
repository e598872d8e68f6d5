"""Judge a call's use of the provider's prompt cache. The rules are in `history/cache/`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from .. import attributes
from ..calls import facts
from ..calls.call import WIRE, Call
from ..calls.dialects.usage import SEARCHED_ENTRIES
from ..calls.digests.text_marks import BLOCK_CHARS, leading_chars
from ..calls.items.caching import CacheOptions, CacheReceipt
from ..history.cache import CacheUsage, Rules, judge
from ..history.cache.causes import is_switched_off
from ..history.cache.estimates import DENSE_CHARS, lost_tokens
from ..history.cache.inputs import Note
from ..history.cache.reference import find_reference, has_thinking, holds_thinking, note_of, remember
from ..history.lineage import CONTINUED, REPEATED, REWRITTEN, Lineage, Verdict
from ..readers.cache_usage import cache_usage, rules_of
from .pricing import tier_of
from .sdk import spans
from .sdk.spans import SdkSpan

_NO_OPTIONS, _NO_RECEIPT = CacheOptions(), CacheReceipt()


def judge_call(span: SdkSpan, call: Call, placed: Verdict, lineage: Lineage) -> dict[str, Any]:
    """Return the span's attributes, and leave a note of the call in the index for its children."""
    fields = spans.attributes_of(span)
    if attributes.CACHE_STATUS in fields:  # a second processor would compare the call with itself
        return {}
    verdict = placed
    if verdict.status == REPEATED and verdict.earlier:
        verdict = note_of(verdict.earlier).attempt or verdict
    options = call.cache_options or _NO_OPTIONS
    receipt = call.cache_receipt or _NO_RECEIPT
    rules = _rules(call, fields)
    if options.on_request:
        rules = replace(rules, on_request=True, at_markers=True)
    tier = tier_of(call, fields)
    earlier = verdict.earlier
    reference = None
    start = span.start_time
    usage = cache_usage(rules, call, spans.scope_name(span), fields, earlier)
    if call.request and call.render and call.request.supported:
        note = _note(rules, verdict, call, usage, tier)
        if usage:
            earlier, reference = find_reference(rules, usage, lineage, verdict, call, note, start)
        remember(lineage, placed, verdict, call, note)
    status, missed_tokens, cause = judge(rules, usage, reference, receipt.diagnosis)

    known: dict[str, Any] = {attributes.CACHE_STATUS: status}
    request_tokens = call.request_tokens
    if request_tokens not in (None, call.input_tokens):
        known[attributes.CACHE_REQUEST_TOKENS] = request_tokens
    if usage:
        known[attributes.CACHE_MISSED_TOKENS] = missed_tokens
        known |= _unusual(rules, call, usage)
    if usage and verdict.depth is None:  # another process may have served its parent
        known[attributes.CACHE_CONDITIONS] = _conditions(rules, usage, _lifetime(options, receipt))
    if reference:
        known[attributes.CACHE_REUSABLE_TOKENS] = reference.reusable_tokens
    if cause:
        known[attributes.CACHE_CAUSE] = cause
    if earlier and call.request:
        known[attributes.CACHE_AGE_SECONDS] = max(start - earlier.origin.start, 0) / 1e9
        if earlier.instructions.digest != call.request.instructions.digest and not call.continues_thread:
            same = leading_chars(earlier.instructions.blocks, call.request.instructions.blocks)
            known[attributes.CACHE_CHANGE_OFFSET] = same - same % BLOCK_CHARS
    return known


def tokens_lost(span: SdkSpan, call: Call, verdict: Verdict) -> int | None:
    """Estimate how many of its parent's tokens the call made uncacheable."""
    if verdict.status != REWRITTEN:
        return 0 if verdict.status == CONTINUED else None
    fields = spans.attributes_of(span)
    rules = _rules(call, fields)
    usage = cache_usage(rules, call, spans.scope_name(span), fields, verdict.earlier)
    return lost_tokens(rules, verdict, call, usage.read if usage else 0)


def _rules(call: Call, fields: Mapping[str, Any]) -> Rules:
    """Google's own API leaves out a count of 0. A library that traces Vertex AI may leave out any count."""
    rules = rules_of(call, fields)
    is_on_vertex = call.source == WIRE and fields.get(facts.PROVIDER[0]) == facts.VERTEX_AI
    if is_on_vertex and fields.get(facts.OPERATION) == "generate_content":
        return replace(rules, omits_zero=True)
    return rules


def _note(rules: Rules, verdict: Verdict, call: Call, usage: CacheUsage | None, tier: str) -> Note:
    assert call.request
    options = call.cache_options or _NO_OPTIONS
    receipt = call.cache_receipt or _NO_RECEIPT
    reply = call.replies[0] if call.replies else call.request
    return Note(
        usage[:] if usage else None,
        call.output_tokens or (reply.chars - call.request.chars) // DENSE_CHARS,
        _lifetime(options, receipt),
        hash((options.key, rules.routes_by_user and options.user)) if call.cache_options else None,
        hash(call.server) if call.server else None,
        hash(tier) if tier else None,
        hash(receipt.backend) if receipt.backend else None,
        _marks_opening(rules, call, options),
        options.marks_end,
        receipt.edits,
        bool(call.replies and reply.turn and has_thinking(reply.turn.item)),
        holds_thinking(verdict, call),
    )


def _lifetime(options: CacheOptions, receipt: CacheReceipt) -> int | None:
    """Return the lifetime of the request's entry. A server's own tool makes short-lived writes beside it."""
    return max(options.lifetime_seconds or 0, receipt.lifetime_seconds or 0) or None


def _marks_opening(rules: Rules, call: Call, options: CacheOptions) -> bool | None:
    """Whether the tools or instructions have a marker, or ``None`` if we may have overlooked one."""
    assert call.request
    if options.marks_opening:
        return True
    listed = call.request.instructions.count - bool(call.outer_instructions.chars)
    if listed > 1 and call.request.count > SEARCHED_ENTRIES:
        return None
    # Where the provider sets the last marker itself, a request with no marker at all is the usual case.
    return False if call.is_verbatim and not rules.on_request else options.marks_opening


def _conditions(rules: Rules, usage: CacheUsage, lifetime: int | None) -> list[str]:
    """What `lineage.sql` needs to judge the call, once it has found the parent that we have not seen."""
    conditions = {
        "miss_tokens": rules.miss_tokens,
        "minimum_tokens": rules.minimum_tokens,
        "lifetime_seconds": lifetime or rules.lifetime_seconds,
        "not_enabled": int(is_switched_off(rules, usage)),
    }
    return [f"{name}={value}" for name, value in conditions.items() if value]


def _unusual(rules: Rules, call: Call, usage: CacheUsage) -> dict[str, Any]:
    """Return what the token counts would hide from the report, which compares calls across processes."""
    options = call.cache_options or _NO_OPTIONS
    receipt = call.cache_receipt or _NO_RECEIPT
    known: dict[str, Any] = {}
    if long_writes := _long_writes(rules, usage, options, receipt):
        known[attributes.CACHE_LONG_WRITE_TOKENS] = long_writes
    if (lifetime := _lifetime(options, receipt)) not in (None, rules.lifetime_seconds):
        known[attributes.CACHE_LIFETIME_SECONDS] = lifetime
    if options.marks_end and usage.input_tokens - usage.read - (usage.written or 0) >= rules.miss_tokens:
        known[attributes.CACHE_MARKS_END] = True
    return known


def _long_writes(rules: Rules, usage: CacheUsage, options: CacheOptions, receipt: CacheReceipt) -> int | None:
    if receipt.long_write_tokens is not None:
        return receipt.long_write_tokens
    is_long = options.lifetime_seconds is not None and options.lifetime_seconds == rules.long_lifetime_seconds
    return usage.written if is_long else None
