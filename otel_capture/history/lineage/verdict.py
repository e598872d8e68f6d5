"""The results of the search. They are plain data, and safe to use outside the index's lock."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from ...calls.digests.chain import Instructions
from ...calls.digests.render import Render

ROOT, CONTINUED, REWRITTEN = "root", "continued", "rewritten"
REPEATED, AMBIGUOUS, UNKNOWN = "repeated", "ambiguous", "unknown"


class Origin(NamedTuple):
    """The ids and times of a call's span. Times are in nanoseconds."""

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
    is_summed: bool  # `input_tokens` is only an estimate: see `Call.is_summed`


@dataclass(slots=True)
class Verdict:
    """How a call relates to its parent. A field is ``None`` if it is not known."""

    status: str
    parent: Origin | None = None
    depth: int | None = None
    changes: tuple[str, ...] = ()
    change_index: int | None = None
    change_role: str | None = None
    change_tool: str | None = None
    dropped_tokens: int | None = None
    echo: str | None = None
    reused_chars: int | None = None
    earlier: Earlier | None = None  # the parent, or the call that this one repeats
    # The items that this call and the earlier one both begin with, even if the render changed.
    intact: Extent = NOTHING
    added: Extent = NOTHING  # the parent's reply and all after it
    # Set if items were rewritten. These are the two requests, of the parent or its ancestors, that ended
    # closest before (or at) and after the end of `intact`. Both have the parent's render and instructions.
    measured_before: Measurement | None = None
    measured_after: Measurement | None = None
    serial: int = 0  # this call's number in the index
