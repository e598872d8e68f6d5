from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from .. import attributes
from ..cache import CacheUsage, Reference, Rules, judge, rules_for
from ..cache.note import ATTEMPT_BYTES, NOTE_BYTES, Note, compared, note_of
from ..cache.openings import find_opening, keys_of, reusable_of_opening
from ..cache.parent import add_changes, reusable_of_parent
from ..cache.verdict import is_miss
from ..call import Call
from ..digests.outline import BLOCK_CHARS, leading_chars
from ..items.caching import CacheOptions, CacheReceipt
from ..lineage import REPEATED, Earlier, Verdict
from ..readers import facts
from ..readers.cache_usage import cache_usage
from ..sdk import spans
from .placing import PlacingProcessor
from .state import SpanState

_NO_OPTIONS, _NO_RECEIPT = CacheOptions(), CacheReceipt()


class CacheProcessor(PlacingProcessor):
    """Puts ``otel_capture.cache.*`` on each model call: whether the provider's prompt cache hit, and why not.

    It shares one index of recent calls with ``LineageProcessor``, of at most ``max_bytes``.
    """

    def __init__(self, *, max_bytes: int | None = None) -> None:
        super().__init__(max_bytes)

    def _annotate(self, span: Any, state: SpanState, call: Call) -> None:
        placed = verdict = self._verdict(span, state, call)
        if verdict.status == REPEATED and verdict.earlier:
            verdict = note_of(verdict.earlier).attempt or verdict
        earlier, fields = verdict.earlier, spans.attributes_of(span)
        options, receipt = call.cache_options or _NO_OPTIONS, call.cache_receipt or _NO_RECEIPT
        rules = rules_for(call.model)
        if options.on_request:
            rules = replace(rules, on_request=True)
        has_reported = earlier is not None and note_of(earlier).usage is not None
        usage = cache_usage(rules, call, spans.scope_name(span), fields, has_reported)
        note = _note(call, usage, fields)

        reference = None
        if usage and call.request and call.render and call.request.supported:
            earlier, reference = self._reference(rules, usage, verdict, call, note, span.start_time)
        status, missed_tokens, cause = judge(rules, usage, reference, receipt.diagnosis)

        known: dict[str, Any] = {attributes.CACHE_STATUS: status}
        if usage:
            known[attributes.CACHE_MISSED_TOKENS] = missed_tokens
            if long_writes := _long_writes(rules, usage, options, receipt):
                known[attributes.CACHE_LONG_WRITE_TOKENS] = long_writes
        if reference:
            known[attributes.CACHE_REUSABLE_TOKENS] = reference.reusable_tokens
        if cause:
            known[attributes.CACHE_CAUSE] = cause
        if earlier and call.request:
            known[attributes.CACHE_AGE_SECONDS] = max(span.start_time - earlier.origin.start, 0) / 1e9
            if earlier.instructions.digest != call.request.instructions.digest:
                same = leading_chars(earlier.instructions.blocks, call.request.instructions.blocks)
                known[attributes.CACHE_CHANGE_OFFSET] = same - same % BLOCK_CHARS
        spans.add_attributes(span, known)
        self._keep(placed, verdict, call, note)

    def _reference(
        self, rules: Rules, usage: CacheUsage, verdict: Verdict, call: Call, note: Note, start: int
    ) -> tuple[Earlier | None, Reference | None]:
        if (parent := verdict.earlier) and parent.input_tokens is not None:
            reusable = reusable_of_parent(verdict, call, parent.input_tokens, usage.input_tokens)
            if not is_miss(rules, usage, reusable):
                return parent, Reference(reusable)
            reference = compared(parent, note, start, reusable)
            add_changes(reference, rules, usage, verdict, call)
            return parent, reference
        opening = find_opening(rules, self._lineage, verdict, call, start)
        if opening is None:
            return parent, None
        reference = compared(opening.earlier, note, start, reusable_of_opening(rules, opening, call, usage))
        reference.is_parent, reference.opening_varies = False, opening.varies
        if not opening.has_items:
            reference.marked_only_the_unshared = note_of(opening.earlier).marks_opening is False
        return opening.earlier, reference

    def _keep(self, placed: Verdict, verdict: Verdict, call: Call, note: Note) -> None:
        if call.request is None or call.render is None or not call.request.supported:
            return
        parent = verdict.earlier
        if call.input_tokens is not None:
            is_new = parent is None or parent.input_tokens is None or verdict.change_index == 0
            self._lineage.keep(placed, tuple(note), NOTE_BYTES, keys_of(call, is_new))
        elif not call.replies and parent and parent.input_tokens is not None:
            held = ATTEMPT_BYTES + len(parent.instructions.blocks)
            self._lineage.keep(placed, tuple(Note(attempt=verdict)), held)


def _note(call: Call, usage: CacheUsage | None, fields: Mapping[str, Any]) -> Note:
    options, receipt = call.cache_options or _NO_OPTIONS, call.cache_receipt or _NO_RECEIPT
    server = facts.text(fields, facts.SERVER_ADDRESS)
    tier = receipt.tier or facts.text(fields, facts.SERVICE_TIER) or options.tier
    return Note(
        usage[:] if usage else None,
        receipt.lifetime_seconds or options.lifetime_seconds,
        options.key if call.cache_options else None,
        hash(server) if server else None,
        hash(tier) if tier not in ("", "auto") else None,
        options.marks_opening,
    )


def _long_writes(rules: Rules, usage: CacheUsage, options: CacheOptions, receipt: CacheReceipt) -> int | None:
    if receipt.long_write_tokens is not None:
        return receipt.long_write_tokens
    is_long = options.lifetime_seconds is not None and options.lifetime_seconds == rules.long_lifetime_seconds
    return usage.written if is_long else None
