"""Which calls a report is about."""

from collections.abc import Callable
from datetime import timedelta
from typing import NamedTuple

from .calls import EPOCH, MICROSECONDS, Label, ReportedCall
from .values import label_text, memoized

DAY = 86_400 * MICROSECONDS
_MARGIN = 3600 * MICROSECONDS


@memoized
def _date(days: int) -> str:
    return f"{EPOCH + timedelta(days):%Y-%m-%d}"


SHORT_NAMES: dict[str, Callable[[ReportedCall], str | None]] = {
    "model": lambda call: call.model,
    "service": lambda call: call.origin.service,
    "agent": lambda call: call.origin.agent,
    "day": lambda call: _date(call.start // DAY),
}
"""What `--by` and `--where` take besides the keys of attributes."""


class Selection(NamedTuple):
    since: int | None = None
    """In microseconds since 1970, like `until`. A call is in the window if it starts at or after `since`, and
    before `until`."""
    until: int | None = None
    where: tuple[tuple[str, str], ...] = ()
    """Keys of a span or of its resource, each with the value that it must have."""
    by: str | None = None
    """What to split the bill by."""
    allows_sample: bool = False
    """Whether a backend with very many calls may give their sums and a sample. A guard needs every call."""

    @property
    def keys(self) -> tuple[str, ...]:
        """The attributes that must be read into `SpanOrigin.labels`."""
        named = dict.fromkeys([*(key for key, _ in self.where), self.by])
        return tuple(key for key in named if key and key not in SHORT_NAMES)

    @property
    def has_window(self) -> bool:
        return self.since is not None or self.until is not None

    @property
    def leaves_out(self) -> bool:
        return self.has_window or bool(self.where)

    def covers(self, start: int) -> bool:
        return (self.since is None or self.since <= start) and (self.until is None or start < self.until)

    def overlaps(self, start: int, end: int) -> bool:
        return (self.since is None or self.since <= end) and (self.until is None or start < self.until)

    def widened(self) -> "Selection":
        """The window with a margin on each side, for the parents of its calls and their neighbours."""
        since = None if self.since is None else max(self.since - _MARGIN, 0)
        until = None if self.until is None else self.until + _MARGIN
        return Selection(since, until)

    def matches(self, call: ReportedCall) -> bool:
        return all(_is_equal(label_of(call, key), wanted) for key, wanted in self.where)

    def takes(self, call: ReportedCall) -> bool:
        return self.covers(call.start) and self.matches(call)


EVERYTHING = Selection()


def label_of(call: ReportedCall, key: str) -> Label | None:
    if key in SHORT_NAMES:
        return SHORT_NAMES[key](call)
    for own_key, label in call.origin.labels:
        if own_key == key:
            return label
    return None


def _is_equal(label: Label | None, wanted: str) -> bool:
    """A call that lacks the key matches the empty text. A number matches however it is written."""
    if label is None:
        return not wanted
    if type(label) is float:
        try:
            return label == float(wanted)
        except ValueError:
            return False
    return label_text(label) == (wanted.lower() if type(label) is bool else wanted)
