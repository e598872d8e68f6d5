"""Bill the recorded calls again, with a plan's edits. This prices every finding and every `--what-if`.

A prompt is billed in stretches: cache reads, then writes, then plain input. To replay a call is to move the
borders between them. What the provider really did stands, unless an edit gives a reason for it to differ. So
an eviction, which no rule predicts, is still there after the change.

If a reply stated its cost, that changes by the same factor as the list price. A call in which the provider
ran the model several times keeps its tokens. Where the spans cannot tell, the plan gets a *doubt*, which
makes its saving a bound.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from ...calls.prices import OwnPrices
from ...history.cache import HIT, Rules, rules_for
from ...history.cache.causes import EXPIRED, NOT_ENABLED
from ...history.cache.providers import MISS_TOKENS
from ...history.lineage import CONTINUED, REPEATED, REWRITTEN
from ..model.calls import MICROSECONDS, ReportedCall
from ..pricing import billed_tokens
from . import edits
from .edits import NO_EDIT, Doubt, Edit, Plan
from .ledger import Account
from .openings import Openings, is_first
from .repricing import InputCounts, Repricer, stated_share

_SMALL_STEP = 128


@dataclass(slots=True)
class Saving(Account):
    """How much lower the bill is with a plan. `tokens` are those that it spares, or makes cheaper."""

    list_usd: float = 0
    """The same by the price list, even where the replies stated their cost."""
    doubts: set[Doubt] = field(default_factory=set)


class Replay:
    def __init__(self, openings: Openings, prices: OwnPrices) -> None:
        self._openings = openings
        self._repricer = Repricer(prices)

    def saving(self, plan: Plan) -> Saving:
        """Replay only the calls that the plan touches. It must keep their models."""
        saving = Saving(doubts=set(plan.doubts))
        for call, edit in plan.edits.items():
            if edit.is_dropped:
                tokens = (call.input_tokens or 0) + (call.output_tokens or 0)
                saving.add(tokens or 1, call.total_cost_usd)
                saving.list_usd += call.total_cost_usd or 0
            elif call.input_tokens:
                self._add_call(saving, call, edit)
        return saving

    def calls(self, calls: Sequence[ReportedCall], plan: Plan) -> Iterator[ReportedCall]:
        """Yield each call as it would have been, with its price. This adds to the plan's doubts."""
        for call in calls:
            edit = plan.edits.get(call, NO_EDIT)
            if not edit.is_dropped:
                counts = (
                    self._counts(call, billed_tokens(call), edit, plan.doubts) if call.input_tokens else None
                )
                yield self._repricer.changed(call, counts, edit.model)

    def _add_call(self, saving: Saving, call: ReportedCall, edit: Edit) -> None:
        billed = billed_tokens(call)
        read, long, short, plain = billed
        whole = read + long + short + plain
        counts = self._counts(call, billed, edit, saving.doubts)
        if counts == (whole, read, long + short, long):
            return
        tokens, now_read, now_written, now_long = counts
        unread_spared = (whole - read) - (tokens - now_read)
        spared = max(whole - tokens, unread_spared, long + short - now_written, long - now_long, 0)
        is_guess = edit.restored and not call.cache.is_reported
        usd = None if is_guess else self._repricer.saving(call, counts)
        if usd is not None:
            saving.list_usd += usd
            if call.billed_usd is not None:
                usd *= stated_share(call)
        saving.add(spared, usd)

    def _counts(
        self, call: ReportedCall, billed: tuple[int, int, int, int], edit: Edit, doubts: set[Doubt]
    ) -> InputCounts:
        """Return the call's input after the edit. `billed` has its stretches before."""
        read, long, short, plain = billed
        tokens = read + long + short + plain
        if call.details and call.details.iterations and edit is not NO_EDIT:
            doubts.add(edits.SUMMED)
            return tokens, read, long + short, long
        rules = call.rules if edit.model is None else rules_for(edit.model)
        if edit.lifetime and edit.lifetime not in (rules.lifetime_seconds, rules.long_lifetime_seconds):
            edit = edit._replace(lifetime=None)

        # The places where the long writes and all writes end. 0 means that the call makes none.
        long_end = read + long if long else 0
        stored = read + long + short if long or short or rules.on_request else 0
        floor = rules.minimum_tokens if rules.reports_reads else 0
        if edit.model is None and 0 < (read or stored) < floor:  # the provider has shown a lower one
            floor = 0
        if edit.marker is not None:
            stored = edit.marker
        if edit.model is not None and not rules.at_markers:
            stored = 0

        reads_history = call.cache.status == HIT
        if edit.cured or edit.lifetime or edit.model:
            read, reads_history = self._read(call, edit, rules, doubts)
            if rules.on_request and (call.written_tokens is not None or edit.marker is not None):
                read = min(read, stored)
        if (edit.cuts or edit.model) and not call.cache.is_reported and call.rates and call.rates.read:
            doubts.add(edits.NO_CACHE_FIGURE)
        if edit.cuts or edit.restored:
            stores_history = reads_history or stored + MISS_TOKENS > tokens
            restored = self._restored(call, edit, tokens) if edit.cuts else edit.restored
            moved = self._moved(tokens, call, edit)
            if stored:
                stored = moved if stored == tokens else min(self._moved(stored, call, edit), moved)
                stored += restored * stores_history
            read = (read and min(self._moved(read, call, edit), moved)) + restored * reads_history
            tokens = moved + restored
            long_end = long_end and self._moved(long_end, call, edit)

        if read < floor:
            read = 0
        written = max(stored - read, 0) if stored >= floor else 0
        if not written or (edit.lifetime or edit.model):
            long = written if edit.lifetime and edit.lifetime == rules.long_lifetime_seconds else 0
        elif not short and lifetime_of(call) == rules.long_lifetime_seconds is not None:
            long = written
        else:
            long = min(max(long_end - read, 0), written)
        return tokens, read, written, long

    def _moved(self, place: int, call: ReportedCall, edit: Edit) -> int:
        """Return where a place of the recorded prompt lies after the cuts."""
        moved = float(place)
        for cut in edit.cuts:
            moved -= cut.before(place)
        if len(edit.cuts) > 1:  # cuts that overlap cannot take more than the whole history
            opening = min(self._openings.tokens(call), place)
            moved = max(moved, opening - sum([cut.before(opening) for cut in edit.cuts]))
        return round(moved) if moved > 0 else 0

    def _restored(self, call: ReportedCall, edit: Edit, tokens: int) -> int:
        """What is put back into the history would have been cut like the rest of it."""
        if not edit.restored:
            return 0
        opening = min(self._openings.tokens(call), tokens)
        left = self._moved(tokens, call, edit) - self._moved(opening, call, edit)
        return round(edit.restored * max(left, 0) / max(tokens - opening, 1))

    def _read(self, call: ReportedCall, edit: Edit, rules: Rules, doubts: set[Doubt]) -> tuple[int, bool]:
        """Return the place up to which the call would read, and whether that takes in its whole history."""
        use = call.cache
        changes = call.lineage.changes
        recorded = call.cached_tokens or 0
        has_new_cache = NOT_ENABLED in edit.cured or edit.model is not None
        may_expire = use.cause or has_new_cache or self._is_shortened(call, edit, rules)
        if may_expire and EXPIRED not in edit.cured and not _lasts(self._age(call), call, edit, rules):
            opening = self._warm_opening(call, edit, rules, doubts)
            if use.cause and not (edit.lifetime or edit.model):
                return max(recorded, opening if has_new_cache else 0), False
            return (opening if has_new_cache or use.cause else min(opening, recorded)), False

        is_mended = use.cause in edit.cured or not edit.cured.isdisjoint(changes)
        is_explained = use.cause in (None, EXPIRED) or (use.cause == REWRITTEN and changes)
        if not (is_explained or use.cause in edit.cured):
            return recorded, False
        if not (has_new_cache or is_mended or use.cause == EXPIRED):
            return recorded, use.status == HIT
        if edit.model is None and not use.is_reported:
            return recorded, False

        read = self._reusable(call, edit, rules, doubts)
        is_whole = edit.cured.issuperset(changes)
        if not is_whole:
            read = min(read, self._intact(call, edit, rules, doubts))
        if rules.reports_reads and not rules.whole_items and not edit.restored:
            read -= read % (_SMALL_STEP if rules.miss_tokens == MISS_TOKENS else rules.miss_tokens)
        return (read if edit.model else max(read, recorded)), is_whole

    def _reusable(self, call: ReportedCall, edit: Edit, rules: Rules, doubts: set[Doubt]) -> int:
        """Return how many tokens an earlier call had left in the cache for this one, rewrites aside."""
        parent = call.parent
        keeps_markers = NOT_ENABLED not in edit.cured
        reusable = call.cache.reusable_tokens or (call.cached_tokens or 0) + (call.cache.missed_tokens or 0)
        if call.lineage.status == REPEATED:
            return reusable if call.cache.cause else call.input_tokens or 0
        if parent is None or parent.input_tokens is None:
            if call.cache.cause != EXPIRED:
                return max(reusable, self._warm_opening(call, edit, rules, doubts))
            if rules.at_markers and keeps_markers and is_first(call) and not self._openings.shared(call):
                doubts.add(edits.UNSHARED_OPENING)
            return reusable
        if call.lineage.status == CONTINUED and not (call.cache.cause or parent.cache.request_tokens):
            reusable = min(parent.input_tokens, call.input_tokens or 0)
        shows_marker = parent.written_tokens is not None and parent.setup.model == call.setup.model
        if rules.on_request and keeps_markers and shows_marker and not parent.cache.marks_end:
            return min(reusable, (parent.cached_tokens or 0) + (parent.written_tokens or 0))
        return reusable

    def _intact(self, call: ReportedCall, edit: Edit, rules: Rules, doubts: set[Doubt]) -> int:
        """Return how far a call can read that still rewrites its prompt."""
        lineage = call.lineage
        opening = self._openings.tokens(call)
        if lineage.first_change in edit.cured:
            doubts.add(edits.TRIM_REMAINS)
            return opening
        intact = call.reused_tokens
        if intact is None:
            doubts.add(edits.UNMEASURED_REWRITE)
            return call.input_tokens or 0
        if lineage.change_index is None:
            return intact
        if rules.at_markers and lineage.change_index == 0 and intact < opening:
            return 0  # no marker stands before the end of the system prompt
        items_after = (call.outcome.input_items or 0) - lineage.change_index
        is_out_of_reach = rules.lookback_blocks is not None and items_after >= rules.lookback_blocks
        return min(intact, opening) if is_out_of_reach else intact

    def _warm_opening(self, call: ReportedCall, edit: Edit, rules: Rules, doubts: set[Doubt]) -> int:
        """Return the tokens of the opening, if another call had left it in the cache."""
        age = self._openings.age(call)
        if age is None or not _lasts(age, call, edit, rules):
            return 0
        shared = self._openings.shared(call)
        tokens = self._openings.tokens(call)
        if shared or NOT_ENABLED in edit.cured or not rules.at_markers:
            return shared or tokens
        if rules.minimum_tokens <= tokens < call.rules.minimum_tokens:  # so a marker there left no trace
            doubts.add(edits.UNSHARED_OPENING)
            return tokens
        return 0

    def _age(self, call: ReportedCall) -> float:
        """Return the seconds since the call began whose prompt this one could read."""
        if call.cache.age_seconds is not None:
            return call.cache.age_seconds
        if call.parent and call.lineage.status != REPEATED:
            return (call.start - call.parent.start) / MICROSECONDS
        return self._openings.age(call) or 0

    def _is_shortened(self, call: ReportedCall, edit: Edit, rules: Rules) -> bool:
        if edit.lifetime is None or edit.lifetime == rules.long_lifetime_seconds:
            return False
        return self._openings.lives_long(call)


def _lasts(seconds: float, call: ReportedCall, edit: Edit, rules: Rules) -> bool:
    """Whether an entry that this call could read would live so long."""
    lifetime = edit.lifetime or (rules.lifetime_seconds if edit.model else lifetime_of(call.parent or call))
    return lifetime is None or seconds <= lifetime


def lifetime_of(call: ReportedCall) -> int | None:
    """Return the lifetime that the call asked for. Spans of earlier releases show it only by their writes."""
    rules = call.rules
    if call.cache.long_write_tokens and call.cache.long_write_tokens == call.written_tokens:
        return rules.long_lifetime_seconds
    return call.cache.lifetime_seconds or rules.lifetime_seconds
