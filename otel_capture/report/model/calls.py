"""What the report keeps of a model call.

A call's *parent* is the earlier call whose conversation it continues. A call is a *rewrite* if it changed
something that its parent had sent, where it could have only appended.

A million calls must fit in about a gigabyte. So digests are shortened to integers, and the fields that
many calls have in common are grouped in tuples, which those calls share.
"""

from dataclasses import dataclass, fields
from datetime import datetime, timezone
from operator import attrgetter
from typing import Any, NamedTuple

from ...calls.call import USAGE_ONLY
from ...calls.items.caching import Iteration
from ...calls.prices.costs import UNKNOWN as UNKNOWN_COST
from ...calls.prices.costs import Charges, Rates
from ...history.cache import HIT, UNREPORTED, Rules, rules_for
from ...history.lineage import AMBIGUOUS, CONTINUED, REPEATED, REWRITTEN, ROOT, UNKNOWN
from .contents import RequestContents

STATUSES = (ROOT, CONTINUED, REWRITTEN, REPEATED, AMBIGUOUS, UNKNOWN)

TRACE_ID_BYTES = 16
SPAN_ID_BYTES = 8
MICROSECONDS = 1_000_000
EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)
LOOP_TURNS = 3

Label = str | float | bool
"""The value of an attribute by which calls are selected or grouped, such as a tenant."""
Labels = tuple[tuple[str, Label], ...]


class SpanOrigin(NamedTuple):
    """The process and the instrumentation that made a span."""

    service: str | None = None
    process: str | None = None
    scope: str | None = None
    """`otel_capture` for every call that we read first hand, whichever library's span it is on."""
    source: str | None = None
    """Where the call was read: `direct`, `wire` or `span`."""
    agent: str | None = None
    labels: Labels = ()
    """The attributes of the span or its resource that `--where` and `--by` name."""


class Setup(NamedTuple):
    """What shapes a prompt besides its messages. All but `model` and `scheme` are digests."""

    model: str | None
    render: int | None
    tools: int | None
    options: int | None
    """Of the options that differ from their defaults. Spans of earlier releases have none."""
    instructions: int | None
    scheme: tuple[int | None, str | None]
    """The fingerprint version and key id. Two digests can be compared only if their schemes are equal."""


class Outcome(NamedTuple):
    """Whether a call failed, how well its messages were captured, and the counts that reveal a loop."""

    capture: str
    """The value of `otel_capture.status`."""
    error: str | None
    input_items: int | None
    tool_call_streak: int | None
    tool_cycle_turns: int | None

    @property
    def is_loop(self) -> bool:
        return (self.tool_call_streak or 0) >= LOOP_TURNS or (self.tool_cycle_turns or 0) >= LOOP_TURNS


class CacheUse(NamedTuple):
    """The verdict on a call's use of the provider's cache. Spans of release 0.1.0 have no `status`."""

    status: str | None = None
    cause: str | None = None
    missed_tokens: int | None = None
    long_write_tokens: int | None = None
    lifetime_seconds: int | None = None
    """The lifetime of the call's cache entry, if that is not the model's default."""
    request_tokens: int | None = None
    """The tokens of the request alone, if the input tokens are a sum over several runs of the model."""
    marks_end: bool = False
    """The request had a marker on its last block, although much of it was not cached."""
    reusable_tokens: int | None = None
    """The tokens that the provider could have read from its cache.

    This and `age_seconds` are set only for a miss or a rewrite, so that all other hits can share one tuple.
    """
    age_seconds: float | None = None
    is_diagnosed: bool = False
    """The provider itself said that the prompt had changed."""

    @property
    def is_reported(self) -> bool:
        """Whether the provider's figures for the cache are known."""
        return self.status not in (None, UNREPORTED)


class Endpoint(NamedTuple):
    """Who served a call."""

    provider: str | None
    server: str | None
    tier: str | None
    backend: str | None
    """The provider to which a gateway sent the call."""
    model: str | None
    """The model that the reply names. `Setup.model` is the request's."""
    region: str | None = None


class UsageDetails(NamedTuple):
    """What a call's totals of tokens do not show about its price."""

    units: tuple[tuple[str, int], ...]
    iterations: tuple[Iteration, ...]


class Route(NamedTuple):
    """Which process sent a call, and to which address."""

    process_id: str | None = None
    server: str | None = None
    port: int | None = None


class TokenCheck(NamedTuple):
    """What a call's span says of its token ids, and what else tells whether it continues a token sequence."""

    status: str | None = None
    """`None` if the call had no ids."""
    shared: int | None = None
    shift: int | None = None
    prompt: int | None = None
    sampled: tuple[int, ...] = ()
    """The number of sampled ids in each choice."""
    parent_choice: int = 0
    choices: int = 0
    """The number of choices that finished."""
    is_aborted: bool = False
    """Whether the server stopped it, as vLLM and SGLang do for new weights. A later call may continue it."""
    is_completion: bool = False
    sends_reasoning: bool = False


class Relation(NamedTuple):
    """How a call relates to its parent. `None` is "not known"."""

    status: str
    changes: tuple[str, ...] = ()
    change_index: int | None = None
    change_role: str | None = None
    echo: str | None = None
    lost_tokens: int | None = None
    change_tool: str | None = None
    dropped_tokens: int | None = None
    joined: bool = False
    """True if the report found the parent, and false if the call's own process recorded it."""

    @property
    def first_change(self) -> str:
        return self.changes[0] if self.changes else UNKNOWN


NO_ROUTE = Route()
NO_LINEAGE = Relation("none")  # of a call that is no conversation


@dataclass(slots=True, eq=False, repr=False)
class ReportedCall:
    """One model call. Linking sets `parent`, and may correct `cache`, `lineage` and `parent_id`."""

    id: bytes
    """The trace id, then the span id."""
    start: int
    """In microseconds since 1970, like `end`."""
    end: int
    conversation_id: str | None
    origin: SpanOrigin
    setup: Setup
    endpoint: Endpoint
    outcome: Outcome
    input_size: int | None
    """The input's characters divided by 16. The coarse unit lets many calls share one integer."""
    input_tokens: int | None
    """All input tokens, including those read from the cache and written to it."""
    output_tokens: int | None
    reasoning_tokens: int | None
    """Those of the output tokens that were reasoning."""
    cached_tokens: int | None
    written_tokens: int | None
    billed_usd: float | None
    """What the reply said that the whole call cost."""
    request: int | None
    """A digest of the whole request. A retry has the same one."""
    history: int | None
    """A digest of the input up to the model's last turn. `assistant` covers only the model's turns."""
    assistant: int | None
    next_history: int | None
    """The `history` that a call will have if it continues this one. `next_assistant` is its `assistant`."""
    next_assistant: int | None
    cache: CacheUse
    lineage: Relation
    parent_id: bytes | None
    contents: RequestContents | None
    sizes: bytes
    """Four bytes for each of `contents.parts`: its characters, or for media their number. Then four more for
    the characters of repeated text."""
    tokens: TokenCheck
    response_id: str | None
    details: UsageDetails | None
    parent: "ReportedCall | None" = None
    """`None` if the call has no parent, or if `parent_id` names a call that is not in the files."""
    rates: Rates | None = None
    cost_usd: float | None = None
    """The cost of the input, at list prices or the user's own."""
    cost_status: str = UNKNOWN_COST
    charges: Charges | None = None
    """Set only if `rates` and the totals of tokens do not give the cost, or if a price is missing."""
    has_assumed_price: bool = False
    gap: str | None = None
    """Why the call's own process knew that the usage is not whole."""
    route: Route = NO_ROUTE
    number: int | None = None
    unsampled_before: int | None = None
    dimensions: Labels = ()

    def __reduce__(self) -> tuple[object, ...]:
        """Pickle as a plain tuple. Workers send calls back several times faster that way."""
        return ReportedCall, _FIELDS(self)

    @property
    def trace_id(self) -> bytes:
        return self.id[:TRACE_ID_BYTES]

    @property
    def model(self) -> str | None:
        """The model that the request names, or else the reply."""
        return self.setup.model or self.endpoint.model

    @property
    def fees_usd(self) -> float:
        return self.charges.fees if self.charges else 0.0

    @property
    def output_cost_usd(self) -> float | None:
        if self.charges:
            return self.charges.output
        if self.rates is None or self.rates.output is None or self.output_tokens is None:
            return None
        return self.output_tokens * self.rates.output

    @property
    def list_cost_usd(self) -> float:
        """The known part of the cost by the prices, whatever the reply said."""
        return (self.cost_usd or 0) + (self.output_cost_usd or 0) + self.fees_usd

    @property
    def total_cost_usd(self) -> float | None:
        """What the reply said that the call cost, or else the cost of its input, output and fees."""
        if self.billed_usd is not None:
            return self.billed_usd
        output = self.output_cost_usd
        return None if self.cost_usd is None or output is None else self.cost_usd + output + self.fees_usd

    @property
    def is_usage_only(self) -> bool:
        """Whether the call is no conversation, such as an embedding."""
        return self.outcome.capture == USAGE_ONLY

    @property
    def is_unanswered(self) -> bool:
        """Whether the call failed without any usage."""
        return self.outcome.error is not None and self.input_tokens is None

    @property
    def is_refused(self) -> bool:
        """Whether the call failed and is free. One that timed out, say, may have been billed."""
        return self.is_unanswered and self.gap is None and self.billed_usd is None

    @property
    def opening(self) -> tuple[object, ...]:
        """Equal for calls with the same model, tools and instructions."""
        return self.setup.model, self.setup.tools, self.setup.instructions

    @property
    def rules(self) -> Rules:
        """How the cache of this call's model works."""
        by = self.endpoint
        return rules_for(self.setup.model or "", by.model or "", by.provider or "", by.server or "")

    @property
    def reused_tokens(self) -> int | None:
        """An estimate of how many tokens at the start of the input are unchanged from the parent's."""
        lost = self.lineage.lost_tokens
        if lost is None or self.parent is None or self.parent.input_tokens is None:
            return None
        reused = max(0, self.parent.input_tokens - lost)
        return reused if self.input_tokens is None else min(reused, self.input_tokens)

    @property
    def idle_seconds(self) -> float | None:
        """The time since the parent ended, or `None` if the clocks say that it ended after this start."""
        if self.parent is None or self.parent.end > self.start:
            return None
        return (self.start - self.parent.end) / MICROSECONDS

    @property
    def is_harmless(self) -> bool:
        """Whether this call is a rewrite that hit the provider's cache anyway."""
        is_measured_hit = self.cache.status == HIT and self.cache.reusable_tokens is not None
        return is_measured_hit and self.lineage.status == REWRITTEN

    @property
    def span_omits_reads(self) -> bool:
        """Whether the call hit the cache, but its span has no count of the tokens that were read.

        That happens when our processor saw the count in the reply, and the instrumentation did not record it.
        """
        return not self.cached_tokens and self.cache.status == HIT

    @property
    def shows_reads(self) -> bool:
        """Whether we know how many tokens the call read from the cache."""
        return self.cache.is_reported and not self.span_omits_reads

    def share_values(self, seen: dict[Any, Any]) -> None:
        """Save memory: replace each common value with the equal object in `seen`, or add it there."""
        first = seen.setdefault
        self.dimensions = first(self.dimensions, self.dimensions)
        self.conversation_id = first(self.conversation_id, self.conversation_id)
        self.input_size = first(self.input_size, self.input_size)
        self.input_tokens = first(self.input_tokens, self.input_tokens)
        self.output_tokens = first(self.output_tokens, self.output_tokens)
        self.reasoning_tokens = first(self.reasoning_tokens, self.reasoning_tokens)
        self.cached_tokens = first(self.cached_tokens, self.cached_tokens)
        self.written_tokens = first(self.written_tokens, self.written_tokens)

    def follow(self, parent: "ReportedCall") -> None:
        """Set the parent that this call's span names. To save memory, share its equal ids and digests."""
        self.parent = parent
        self.parent_id = parent.id
        if self.history == parent.next_history and self.assistant == parent.next_assistant:
            self.history = parent.next_history
            self.assistant = parent.next_assistant

    def link(self, parent: "ReportedCall | None", lineage: Relation) -> None:
        """Replace the recorded parent and relation with those that the report found."""
        self.parent = parent
        self.parent_id = parent.id if parent else None
        self.lineage = lineage


_FIELDS = attrgetter(*(field.name for field in fields(ReportedCall)))


def hex_ids(call_id: bytes) -> tuple[str, str]:
    """The trace id and the span id, as backends show them."""
    digits = call_id.hex()
    return digits[: 2 * TRACE_ID_BYTES], digits[2 * TRACE_ID_BYTES :]
