from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from .. import attributes
from ..cache import CacheUsage, Rules, judge
from ..cache.reference import Note, find_reference, note_of, remember
from ..call import Call
from ..digests.text_marks import BLOCK_CHARS, leading_chars
from ..items.caching import CacheOptions, CacheReceipt
from ..lineage import REPEATED
from ..readers import facts
from ..readers.cache_usage import cache_usage, rules_of
from ..redaction.names import is_identifier, is_name
from ..sdk import spans
from .shared_lineage import PlacingProcessor
from .state import SpanState

_NO_OPTIONS, _NO_RECEIPT = CacheOptions(), CacheReceipt()


class CacheProcessor(PlacingProcessor):
    """Puts ``otel_capture.cache.*`` on each model call: whether the provider's prompt cache hit, and why not.

    It shares one index of recent calls with ``LineageProcessor``, of at most ``max_bytes``.
    """

    def __init__(self, *, max_bytes: int | None = None) -> None:
        super().__init__(max_bytes)

    def _annotate(self, span: Any, state: SpanState, call: Call) -> None:
        fields = spans.attributes_of(span)
        if attributes.CACHE_STATUS in fields:  # a second processor would compare the call with itself
            return
        placed = verdict = self._verdict(span, state, call)
        if verdict.status == REPEATED and verdict.earlier:
            verdict = note_of(verdict.earlier).attempt or verdict
        options, receipt = call.cache_options or _NO_OPTIONS, call.cache_receipt or _NO_RECEIPT
        rules = rules_of(call, fields)
        if options.on_request:
            rules = replace(rules, on_request=True)
        tier = _tier(options, receipt, fields)
        earlier, reference, start = verdict.earlier, None, span.start_time
        usage = cache_usage(rules, call, spans.scope_name(span), fields, earlier)
        if call.request and call.render and call.request.supported:
            note = _note(call, usage, tier, fields)
            if usage:
                earlier, reference = find_reference(rules, usage, self._lineage, verdict, call, note, start)
            remember(self._lineage, placed, verdict, call, note)
        status, missed_tokens, cause = judge(rules, usage, reference, receipt.diagnosis)

        known = _billing(call, tier, receipt)
        known[attributes.CACHE_STATUS] = status
        if usage:
            known[attributes.CACHE_MISSED_TOKENS] = missed_tokens
            if long_writes := _long_writes(rules, usage, options, receipt):
                known[attributes.CACHE_LONG_WRITE_TOKENS] = long_writes
        if reference:
            known[attributes.CACHE_REUSABLE_TOKENS] = reference.reusable_tokens
        if cause:
            known[attributes.CACHE_CAUSE] = cause
        if earlier and call.request:
            known[attributes.CACHE_AGE_SECONDS] = max(start - earlier.origin.start, 0) / 1e9
            if earlier.instructions.digest != call.request.instructions.digest:
                same = leading_chars(earlier.instructions.blocks, call.request.instructions.blocks)
                known[attributes.CACHE_CHANGE_OFFSET] = same - same % BLOCK_CHARS
        spans.add_attributes(span, known)


def _tier(options: CacheOptions, receipt: CacheReceipt, fields: Mapping[str, Any]) -> str:
    """Return the tier that served the call, or else the one that it asked for; ``""`` if it is not known."""
    tier = receipt.tier or facts.text(fields, facts.SERVICE_TIER) or options.tier
    return "" if tier == "auto" else tier


def _billing(call: Call, tier: str, receipt: CacheReceipt) -> dict[str, Any]:
    """Return the attributes that say who served the call, and at what price."""
    known: dict[str, Any] = {}
    if tier and is_identifier(tier):
        known[attributes.SERVICE_TIER] = tier
    if receipt.backend and is_name(receipt.backend):
        known[attributes.BACKEND] = receipt.backend
    if call.billed_usd is not None:
        known[attributes.BILLED_USD] = call.billed_usd
    return known


def _note(call: Call, usage: CacheUsage | None, tier: str, fields: Mapping[str, Any]) -> Note:
    options, receipt = call.cache_options or _NO_OPTIONS, call.cache_receipt or _NO_RECEIPT
    server = facts.text(fields, facts.SERVER_ADDRESS)
    return Note(
        usage[:] if usage else None,
        receipt.lifetime_seconds or options.lifetime_seconds,
        options.key if call.cache_options else None,
        hash(server) if server else None,
        hash(tier) if tier else None,
        options.marks_opening,
    )


def _long_writes(rules: Rules, usage: CacheUsage, options: CacheOptions, receipt: CacheReceipt) -> int | None:
    if receipt.long_write_tokens is not None:
        return receipt.long_write_tokens
    is_long = options.lifetime_seconds is not None and options.lifetime_seconds == rules.long_lifetime_seconds
    return usage.written if is_long else None
