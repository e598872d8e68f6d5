"""What the report keeps of a call.

A million of these must fit in well under a gigabyte. So digests are shortened to integers, and the parts
that many calls have in common are tuples, which they share.
"""

from dataclasses import dataclass, fields
from datetime import datetime, timezone
from operator import attrgetter
from typing import Any, NamedTuple

from ...cache import HIT, UNREPORTED
from ...lineage import AMBIGUOUS, CONTINUED, REPEATED, REWRITTEN, ROOT, UNKNOWN

STATUSES = (ROOT, CONTINUED, REWRITTEN, REPEATED, AMBIGUOUS, UNKNOWN)

TRACE_ID_BYTES = 16
SPAN_ID_BYTES = 8
MICROSECONDS = 1_000_000
EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)
LOOP_TURNS = 3


class SpanOrigin(NamedTuple):
    """The process and the instrumentation that made a span."""

    service: str | None = None
    process: str | None = None
    scope: str | None = None


class Setup(NamedTuple):
    """What shapes a prompt besides its messages, and how its digests were made."""

    model: str | None
    render: int | None
    tools: int | None
    instructions: int | None
    scheme: tuple[int | None, str | None]
    """The fingerprint version and key id. Digests compare only within one scheme."""


class Outcome(NamedTuple):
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
    """The verdict on the provider's cache. A span from before there were verdicts has no status."""

    status: str | None = None
    cause: str | None = None
    missed_tokens: int | None = None
    long_write_tokens: int | None = None
    reusable_tokens: int | None = None
    """Kept only of a miss or a rewrite, like the age, so that all plain hits share one tuple."""
    age_seconds: float | None = None
    is_diagnosed: bool = False
    """The provider itself said that the prompt had changed."""

    @property
    def is_reported(self) -> bool:
        return self.status not in (None, UNREPORTED)


class Endpoint(NamedTuple):
    """Who served a call."""

    provider: str | None
    server: str | None
    tier: str | None


class Rates(NamedTuple):
    """Dollars for one input token. `None` is "not known"."""

    plain: float
    read: float | None
    write: float
    long_write: float | None


class Relation(NamedTuple):
    """How a call relates to its parent. `None` is "not known"."""

    status: str
    changes: tuple[str, ...] = ()
    change_index: int | None = None
    change_role: str | None = None
    echo: str | None = None
    lost_tokens: int | None = None
    joined: bool = False
    """The report found the parent; the call's own process did not."""


@dataclass(slots=True, eq=False, repr=False)
class ReportedCall:
    """One model call. Linking sets `parent`, and replaces what it finds wrong in the two fields before it."""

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
    """Its characters, in a unit so coarse that calls share the figures."""
    input_tokens: int | None
    """With those read from the cache and written to it."""
    output_tokens: int | None
    cached_tokens: int | None
    written_tokens: int | None
    request: int | None
    history: int | None
    assistant: int | None
    next_history: int | None
    next_assistant: int | None
    cache: CacheUse
    lineage: Relation
    parent_id: bytes | None
    parent: "ReportedCall | None" = None
    """Absent where `parent_id` names a call that is not in the files."""
    rates: Rates | None = None
    cost_usd: float | None = None
    """Of its input."""

    def __reduce__(self) -> tuple[object, ...]:
        """Travel from a worker as a plain tuple, which is several times faster than the default."""
        return ReportedCall, _FIELDS(self)

    @property
    def trace_id(self) -> bytes:
        return self.id[:TRACE_ID_BYTES]

    @property
    def reused_tokens(self) -> int | None:
        """An estimate of the input that is an intact prefix of the parent's."""
        lost = self.lineage.lost_tokens
        if lost is None or self.parent is None or self.parent.input_tokens is None:
            return None
        reused = max(0, self.parent.input_tokens - lost)
        return reused if self.input_tokens is None else min(reused, self.input_tokens)

    @property
    def idle_seconds(self) -> float | None:
        """The time since the parent ended; not known where the clocks put that after this call's start."""
        if self.parent is None or self.parent.end > self.start:
            return None
        return (self.start - self.parent.end) / MICROSECONDS

    @property
    def is_harmless(self) -> bool:
        """A rewrite after which the provider still read what it could."""
        return (
            self.lineage.status == REWRITTEN
            and self.cache.status == HIT
            and self.cache.reusable_tokens is not None
        )

    @property
    def hides_its_reads(self) -> bool:
        """Its process found them in the reply, and the instrumentation left them off the span."""
        return not self.cached_tokens and self.cache.status == HIT

    def share_values(self, seen: dict[Any, Any]) -> None:
        """Save memory: use the copies that were seen before of equal values."""
        first = seen.setdefault
        self.setup = first(self.setup, self.setup)
        self.conversation_id = first(self.conversation_id, self.conversation_id)
        self.input_size = first(self.input_size, self.input_size)
        self.input_tokens = first(self.input_tokens, self.input_tokens)
        self.output_tokens = first(self.output_tokens, self.output_tokens)
        self.cached_tokens = first(self.cached_tokens, self.cached_tokens)
        self.written_tokens = first(self.written_tokens, self.written_tokens)

    def follow(self, parent: "ReportedCall") -> None:
        """Take the parent that its span names, and that one's copies of equal values."""
        self.parent, self.parent_id = parent, parent.id
        if self.history == parent.next_history and self.assistant == parent.next_assistant:
            self.history, self.assistant = parent.next_history, parent.next_assistant

    def link(self, parent: "ReportedCall | None", lineage: Relation) -> None:
        self.parent = parent
        self.parent_id = parent.id if parent else None
        self.lineage = lineage


_FIELDS = attrgetter(*(field.name for field in fields(ReportedCall)))


def hex_ids(call_id: bytes) -> tuple[str, str]:
    """The trace id and the span id, as backends show them."""
    digits = call_id.hex()
    return digits[: 2 * TRACE_ID_BYTES], digits[2 * TRACE_ID_BYTES :]
