"""What a backend is asked for, and what it may tell besides its rows."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from ...model.calls import ReportedCall
from ...model.selection import Selection


class CallGroup(NamedTuple):
    """Calls that are priced alike, so that their cost is that of their average, times their number."""

    calls: int
    summed: ReportedCall
    """Has what they have in common, and the sums of their tokens and of their stated costs."""


class Census(NamedTuple):
    """What a backend has counted itself, because it yields only some of its calls."""

    calls: int
    """Those in the window, whether or not they match the filter."""
    missing_calls: int | None
    """As in `Reading`."""


class Sums(NamedTuple):
    """All the selected calls that otel-capture recorded, where the rows are only a sample of those."""

    groups: Iterable[CallGroup]
    """To be read once. They come from the backend as they are read."""
    duplicates: int


@dataclass(slots=True)
class Inquiry:
    selection: Selection
    keys: tuple[str, ...]
    """The attributes to bring as labels."""
    notes: list[str] = field(default_factory=list)
    census: Census | None = None
    sums: Sums | None = None
