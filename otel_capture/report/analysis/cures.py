"""Find each kind of waste, plan its cure, and have the replay price that."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from ...history.cache import MISS
from ...history.cache.causes import EXPIRED, MARKER_MISPLACED, NOT_ENABLED
from ...history.cache.providers import MISS_TOKENS
from ...history.cache.verdict import COLD
from ...history.lineage import CONTINUED, REWRITTEN, UNKNOWN
from ..linking.changes import trim_of
from ..model.calls import ReportedCall
from ..model.contents import TOOL_RESULTS, Part, name_and_tool
from . import conditions, cuts, edits
from .context import ContextCosts
from .conversations import Conversation, total
from .edits import Cut, Edit, Plan, combine
from .ledger import Account
from .openings import Openings
from .prompt_sizes import Sizer
from .replay import Replay, Saving
from .tool_sets import ToolSet
from .trims import TrimSaving, trim_saving, without_rewrites
from .waste import without_repeated_requests, without_unread_writes

LEAST_SHARE = 0.01
MARKER_CAUSES = frozenset({NOT_ENABLED, MARKER_MISPLACED})
# We advise this limit on a tool's results if one is large, or if together they are much of the input.
RESULT_TOKENS = 2000
_LARGE_TOKENS = 10_000
_MUCH = 1 / 4
# Results that are most of the input are worth halving, even if each is under the limit.
_MOST = 1 / 2
_FEWEST_RESULT_TOKENS = 200


@dataclass(frozen=True, slots=True)
class Evidence:
    """All that the search for waste looks at."""

    conversations: Sequence[Conversation]
    calls: Sequence[ReportedCall]
    """In time order, and without those that are no conversation."""
    context: ContextCosts
    tool_sets: dict[int | None, ToolSet]
    sizer: Sizer
    openings: Openings
    replay: Replay
    lacks_spans: bool
    bill_usd: float

    def result_parts(self) -> dict[Part, Account]:
        """Return the parts of the context that are one tool's results."""
        return {
            part: account for part, account in self.context.parts.items() if part.startswith(TOOL_RESULTS)
        }

    def share_of_input(self, account: Account) -> float:
        """By cost, unless some of the tokens have no price."""
        parts = self.context.parts.values()
        if account.unpriced_tokens or not account.usd:
            return account.tokens / max(sum([part.tokens for part in parts]), 1)
        return account.usd / max(sum([part.usd or 0 for part in parts]), account.usd)


@dataclass(slots=True)
class Cure:
    kind: str
    name: str | None
    """The cause of a `miss`, or the tool of a `large_result`."""
    plan: Plan
    saving: Saving
    found_in: Sequence[ReportedCall]
    change: str | None = None
    """For misses by rewrites: their first change."""
    limit: int | None = None
    """The tokens that the cure's text names: the limit on a result, or a model's floor."""
    along_with: tuple[str, ...] = ()
    """The rewrites that must stop too, or the cure would not pay."""
    sources: Sequence[ReportedCall] = ()
    """For `large_result`: the calls that first sent a long result."""
    trim: TrimSaving = field(default_factory=TrimSaving)
    longer_usd: float | None = None
    """For `expired`: what the longer lifetime would have saved, also where it does not pay."""


def find_cures(evidence: Evidence, result_limits: Mapping[str | None, int] | None = None) -> list[Cure]:
    """Return the cures, among them some that save little or nothing.

    Those that plainly cannot save 1% are skipped, unless `result_limits` is given. That may be empty, and has
    the limits on tools' results that an earlier run's findings named.
    """
    return [
        *_miss_cures(evidence),
        *_cut_cures(evidence, result_limits is not None),
        *_result_cures(evidence, result_limits),
        *_billing_cures(evidence),
    ]


def plan_of(cures: Iterable[Cure], conversations: Iterable[Conversation]) -> Plan:
    """Return one plan with all these cures."""
    by_kind: defaultdict[str, list[Plan]] = defaultdict(list)
    for cure in cures:
        by_kind[cure.kind].append(cure.plan)
    unread = by_kind[conditions.UNREAD_WRITES]
    if unread and by_kind[MISS]:
        # Once its misses are cured, a conversation's writes are read after all.
        cured = {call for plan in by_kind[MISS] for call in plan.edits}
        helped = {call for each in conversations if not cured.isdisjoint(each.calls) for call in each.calls}
        unread[0] = Plan({call: edit for call, edit in unread[0].edits.items() if call not in helped})
    plan = combine(plan for plans in by_kind.values() for plan in plans)
    if by_kind[conditions.REPEATED_TEXT] and by_kind[conditions.LARGE_RESULT]:
        plan.doubts.add(edits.OVERLAP)
    return plan


def _priced(evidence: Evidence, kind: str, name: str | None, plan: Plan) -> Cure:
    return Cure(kind, name, plan, evidence.replay.saving(plan), list(plan.edits))


def _miss_cures(evidence: Evidence) -> Iterator[Cure]:
    by_cause: defaultdict[str, list[ReportedCall]] = defaultdict(list)
    by_change: defaultdict[str, list[ReportedCall]] = defaultdict(list)
    for conversation in evidence.conversations:
        for call in conversation.misses:
            if call.cache.cause == REWRITTEN and call.lineage.changes:
                by_change[call.lineage.first_change].append(call)
            else:
                by_cause[call.cache.cause or UNKNOWN].append(call)
    for change, plan in without_rewrites(evidence.conversations, evidence.calls).items():
        saving = evidence.replay.saving(plan)
        trim = trim_saving(change, plan, saving)
        yield Cure(MISS, REWRITTEN, plan, saving, by_change[change], change, trim=trim)
    for cause, missed in by_cause.items():
        if cause == EXPIRED:
            cure = _longer_lifetime(evidence, missed)
        elif cause in MARKER_CAUSES:
            cure = _paying(evidence, _markers(evidence, cause, missed))
        else:
            cure = _paying(evidence, _without_misses(evidence, cause, missed))
        cure.found_in = missed
        yield cure


def _without_misses(evidence: Evidence, cause: str, missed: Iterable[ReportedCall]) -> Cure:
    return _priced(evidence, MISS, cause, Plan(dict.fromkeys(missed, Edit(cured=frozenset({cause})))))


def _pays(cure: Cure) -> bool:
    return (cure.saving.usd or 0) > 0 or cure.saving.unpriced_tokens > 0


def _paying(evidence: Evidence, cure: Cure) -> Cure:
    """One fault can hide another: a marker saves nothing while a clock changes the prompt on every call.

    So if a cure does not pay by itself, but would with its calls' rewrites cured too, return that.
    """
    if _pays(cure):
        return cure
    rewrites = [call for call in cure.plan.edits if call.lineage.changes and not trim_of(call)]
    if not any(call.cache.cause == cure.name for call in rewrites):
        return cure
    mended = Plan({call: Edit(cured=frozenset(call.lineage.changes)) for call in rewrites})
    both = _priced(evidence, MISS, cure.name, combine([cure.plan, mended]))
    both.along_with = tuple(dict.fromkeys(call.lineage.first_change for call in rewrites))
    both.limit = cure.limit
    return both if (both.saving.usd or 0) > (evidence.replay.saving(mended).usd or 0) else cure


def well_marked(conversation: Conversation, call: ReportedCall, openings: Openings) -> int:
    """Return the best place for the last marker: the end, but in a single call only what others share."""
    if len(conversation.calls) > 1 or call.parent_id:
        return call.input_tokens or 0
    shared = max(openings.tokens(call), call.cache.reusable_tokens or 0, call.cached_tokens or 0)
    return min(shared, call.input_tokens or 0)


def _marking(evidence: Evidence, found_in: Iterable[ReportedCall]) -> Plan:
    """Put the markers right in these calls' conversations, and in all that begin alike."""
    calls = set(found_in)
    alike = {call.opening for call in calls}
    models = {call.setup.model for call in calls}
    plan = Plan()
    for conversation in evidence.conversations:
        if conversation.calls[0].opening in alike or not calls.isdisjoint(conversation.calls):
            for call in conversation.calls:
                if call.setup.model in models:
                    marker = well_marked(conversation, call, evidence.openings)
                    plan.edits[call] = Edit(cured=MARKER_CAUSES, marker=marker)
    return plan


def _markers(evidence: Evidence, cause: str, missed: Sequence[ReportedCall]) -> Cure:
    cure = _priced(evidence, MISS, cause, _marking(evidence, missed))
    floor = missed[0].rules.minimum_tokens
    if floor > MISS_TOKENS and evidence.openings.tokens(missed[0]) < floor:
        cure.limit = floor
    return cure


def _askers(calls: Iterable[ReportedCall], among: Iterable[ReportedCall]) -> list[list[ReportedCall]]:
    """A lifetime is set in a service's code. So group the calls by the service and model of those `among`."""
    groups: dict[object, list[ReportedCall]] = {(call.origin.service, call.setup.model): [] for call in among}
    for call in calls if groups else ():
        group = groups.get((call.origin.service, call.setup.model))
        if group is not None:
            group.append(call)
    return list(groups.values())


def _longer_lifetime(evidence: Evidence, expired: Sequence[ReportedCall]) -> Cure:
    """Ask for the longer lifetime wherever it pays. Where a model has none, the cure is to call sooner."""
    sooner = [call for call in expired if call.rules.long_lifetime_seconds is None]
    cures = [_paying(evidence, _without_misses(evidence, EXPIRED, sooner))]
    gains = []
    for group in _askers(evidence.calls, [call for call in expired if call.rules.long_lifetime_seconds]):
        edit = Edit(lifetime=group[0].rules.long_lifetime_seconds)
        cure = _priced(evidence, MISS, EXPIRED, Plan(dict.fromkeys(group, edit)))
        is_priced = group[0].rates is not None and group[0].rates.long_write is not None
        gains.append((cure.saving.usd or 0) if is_priced else None)
        cures.append(_paying(evidence, cure))
    whole = _joined(MISS, EXPIRED, list(filter(_pays, cures)))
    whole.longer_usd = total(gains)
    return whole


def _joined(kind: str, name: str | None, cures: Sequence[Cure]) -> Cure:
    """Add up cures that share no call."""
    saving = Saving()
    for cure in cures:
        saving.add_share(cure.saving, 1)
        saving.doubts |= cure.saving.doubts
    found_in = [call for cure in cures for call in cure.found_in]
    along_with = tuple(dict.fromkeys(change for cure in cures for change in cure.along_with))
    plan = combine(cure.plan for cure in cures)
    return Cure(kind, name, plan, saving, found_in, along_with=along_with)


def _cut_cures(evidence: Evidence, is_thorough: bool) -> Iterator[Cure]:
    context = evidence.context
    unused = Account()
    for account in context.unused_tools.values():
        unused.add_share(account, 1)
    if unused.tokens and (is_thorough or _may_matter(unused, evidence)):
        plan = cuts.without_unused_tools(evidence.openings, evidence.tool_sets)
        yield _priced(evidence, conditions.UNUSED_TOOLS, None, plan)
    if context.repeated_tokens:
        plan = cuts.without(context.repeated_tokens, evidence.openings)
        yield _priced(evidence, conditions.REPEATED_TEXT, None, plan)


def _may_matter(part: Account, evidence: Evidence) -> bool:
    """To cut a part of the context saves about what that part cost, at the most."""
    return part.unpriced_tokens > 0 or (part.usd or 0) >= 0.9 * LEAST_SHARE * evidence.bill_usd


def _result_cures(evidence: Evidence, earlier_limits: Mapping[str | None, int] | None) -> Iterator[Cure]:
    limited = {}
    halvable = []
    for part, account in evidence.result_parts().items():
        tool = name_and_tool(part)[1]
        share = evidence.share_of_input(account)
        is_large = evidence.context.longest_results.get(tool, 0) > _LARGE_TOKENS
        if earlier_limits and tool in earlier_limits:
            limited[part] = cuts.Results(earlier_limits[tool])
        elif earlier_limits is not None or share >= _MUCH or (is_large and _may_matter(account, evidence)):
            limited[part] = cuts.Results(RESULT_TOKENS)
            halvable += [part] if share >= _MOST else []
    excess = _excess_by_part(evidence, limited)
    halved = {part: cuts.Results(_half_of(limited[part])) for part in halvable if limited[part].tokens}
    halved = {part: results for part, results in halved.items() if results.limit < RESULT_TOKENS}
    excess |= _excess_by_part(evidence, halved)
    for part, results in (limited | halved).items():
        plan = cuts.without(excess[part], evidence.openings)
        plan.doubts |= results.doubts
        cure = _priced(evidence, conditions.LARGE_RESULT, name_and_tool(part)[1], plan)
        cure.limit = results.limit
        cure.sources = results.sources
        yield cure


def _half_of(results: cuts.Results) -> int:
    """Return half the size of a typical result, as a round number. A result weighs as much as it is long."""
    return max(int(round(results.squares / results.tokens / 2, -2)), _FEWEST_RESULT_TOKENS)


def _excess_by_part(
    evidence: Evidence, limited: Mapping[Part, cuts.Results]
) -> dict[Part, dict[ReportedCall, float]]:
    by_part: dict[Part, dict[ReportedCall, float]] = {part: {} for part in limited}
    if limited:
        for call, excess in cuts.excess_of_results(evidence.conversations, evidence.sizer, limited):
            for part, tokens in excess.items():
                by_part[part][call] = tokens
    return by_part


def _billing_cures(evidence: Evidence) -> Iterator[Cure]:
    calls = evidence.calls
    if not evidence.lacks_spans:  # a missing call may be the one that read what the others wrote
        yield _priced(
            evidence, conditions.UNREAD_WRITES, None, without_unread_writes(calls, evidence.openings)
        )
    yield _priced(evidence, conditions.REPEATED_REQUEST, None, without_repeated_requests(calls))
    yield _shorter_lifetime(evidence)
    yield _reaching_the_floor(evidence)


def _shorter_lifetime(evidence: Evidence) -> Cure:
    """The usual lifetime makes writes cheaper. But after a longer pause a call writes its prompt again."""
    paying = []
    for group in _askers(evidence.calls, [call for call in evidence.calls if call.cache.long_write_tokens]):
        plan = Plan(dict.fromkeys(group, Edit(lifetime=group[0].rules.lifetime_seconds)))
        cure = _priced(evidence, conditions.LIFETIME_TOO_LONG, None, plan)
        cure.found_in = [call for call in group if call.cache.long_write_tokens]
        if (cure.saving.usd or 0) > 0:
            paying.append(cure)
    return _joined(conditions.LIFETIME_TOO_LONG, None, paying)


def below_floor(calls: Iterable[ReportedCall], openings: Openings) -> list[ReportedCall]:
    """Return the calls that cached nothing because of their model's *floor*: its shortest cache entry."""
    cold = (call for call in calls if call.cache.status == COLD and not call.written_tokens)
    return [
        call for call in cold if call.rules.minimum_tokens > MISS_TOKENS and _is_too_short(call, openings)
    ]


def _is_too_short(call: ReportedCall, openings: Openings) -> bool:
    """Whether what the call marked, or shares with an earlier call, is worth caching but under the floor."""
    if call.cache.marks_end:
        tokens = call.input_tokens
    elif call.parent and call.lineage.status == CONTINUED:
        tokens = call.parent.input_tokens
    else:
        tokens = openings.tokens(call)
        if tokens < MISS_TOKENS or openings.age(call) is None:
            return False
    return MISS_TOKENS <= (tokens or 0) < call.rules.minimum_tokens


def _reaching_the_floor(evidence: Evidence) -> Cure:
    """A longer opening can cost less, because it is read from the cache."""
    short = [call for call in below_floor(evidence.calls, evidence.openings) if call.rules.on_request]
    plan = _marking(evidence, short) if short else Plan()
    for call, edit in plan.edits.items():
        opening = evidence.openings.tokens(call)
        lacking = call.rules.minimum_tokens - opening
        if opening and lacking > 0:
            plan.edits[call] = edit._replace(cuts=(Cut(0, opening, -lacking),))
    cure = _priced(evidence, conditions.BELOW_FLOOR, None, plan)
    cure.found_in = short
    cure.limit = max((call.rules.minimum_tokens for call in short), default=None)
    return cure
