"""What the search found out about a call, as plain facts. Nothing here is a part of the index."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from ..digests.chain import Instructions
from ..digests.render import Render

ROOT, CONTINUED, REWRITTEN = "root", "continued", "rewritten"
REPEATED, AMBIGUOUS, UNKNOWN = "repeated", "ambiguous", "unknown"


class Origin(NamedTuple):
    """Which span a call is."""

    trace_id: int
    span_id: int
    trace_flags: int
    start: int
    end: int


class Extent(NamedTuple):
    """The size of some items."""

    items: int = 0
    chars: int = 0
    media: int = 0
    blocks: int = 0


NOTHING = Extent()


class Measurement(NamedTuple):
    """A request's items, and the input tokens that the provider counted for it."""

    extent: Extent
    tokens: int


@dataclass(slots=True)
class Earlier:
    """A call that the index still holds."""

    origin: Origin
    render: Render | None  # None: the call could not be read
    extent: Extent  # of the items that it sent
    input_tokens: int | None
    note: Any  # what `Lineage.keep` was given for it, or None
    instructions: Instructions
    serial: int


@dataclass(slots=True)
class Verdict:
    """What is not known is ``None``."""

    status: str
    parent: Origin | None = None
    depth: int | None = None
    changes: tuple[str, ...] = ()
    change_index: int | None = None
    change_role: str | None = None
    echo: str | None = None
    reused_chars: int | None = None
    earlier: Earlier | None = None  # the parent, or the call that this one repeats
    # The items with which this call and the earlier one both begin, whatever became of the render.
    intact: Extent = NOTHING
    added: Extent = NOTHING  # the parent's reply and all after it
    # Where items were rewritten: the nearest requests, with the parent's render, that ended on the
    # parent's path at or before the end of `intact`, and after it. The parent's own counts.
    measured_before: Measurement | None = None
    measured_after: Measurement | None = None
    serial: int = 0  # this call's number in the index
