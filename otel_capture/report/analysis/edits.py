"""Describe a change to the recorded calls, for `replay.py` to bill. A *plan* has an *edit* for each call."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from ..model.calls import ReportedCall


class Doubt(NamedTuple):
    """Something that the spans cannot tell, and that makes a saving a bound."""

    is_too_high: bool
    """Whether the true saving may be lower. Otherwise it may be higher."""
    sentence: str


UNMEASURED_REWRITE = Doubt(True, "Some of the calls also changed their history, and may miss anyway.")
NO_CACHE_FIGURE = Doubt(True, "Some of the calls have no cache figure, so we price their input as uncached.")
UNSHARED_OPENING = Doubt(True, "We assume that a marker follows the system prompt.")
OVERLAP = Doubt(True, "The repeated text may lie within the tool results that are cut.")
TRIM_REMAINS = Doubt(False, "Some of the calls also cut their history, so we count only their opening.")
SEVERAL_RESULTS = Doubt(False, "Where a turn had several short results, we assume that they were equal.")
UNSIZED = Doubt(False, "The spans of some calls do not show what filled them, so those stay as they were.")
SUMMED = Doubt(False, "Calls in which the provider ran the model several times keep their tokens.")
UNSEEN_SUMMARIES = Doubt(False, "")  # the remark on a compaction says so


@dataclass(slots=True, eq=False)
class Cut:
    """Tokens that are taken out of a prompt, evenly between two places. Fewer than 0 are put in.

    A call's cut has those of the calls before it as `earlier`, so the whole list costs one object a call.
    """

    start: float
    end: float
    tokens: float
    """Including those of `earlier`."""
    earlier: "Cut | None" = field(default=None, repr=False)

    def before(self, place: float) -> float:
        """Return how many of the tokens lay before this place in the prompt."""
        cut = self
        while place < cut.start and cut.earlier:
            cut = cut.earlier
        if place >= cut.end:
            return cut.tokens
        passed = cut.earlier.tokens if cut.earlier else 0
        if place <= cut.start:
            return passed
        return passed + (cut.tokens - passed) * (place - cut.start) / (cut.end - cut.start)


class Edit(NamedTuple):
    """What is different about one call. Places count the tokens of the prompt as it was recorded."""

    cuts: tuple[Cut, ...] = ()
    restored: int = 0
    """The tokens that trims had taken out of its history, and that it now sends."""
    cured: frozenset[str] = frozenset()
    """The causes of a miss, and the changes of a rewrite, that no longer happen."""
    marker: int | None = None
    """The place of its last cache marker, or 0 for none."""
    lifetime: int | None = None
    """In seconds."""
    model: str | None = None
    is_dropped: bool = False

    def merged(self, other: "Edit") -> "Edit":
        """Return both edits as one. Where they disagree on the lifetime, `other` wins."""
        return Edit(
            self.cuts + other.cuts,
            self.restored + other.restored,
            self.cured | other.cured if self.cured and other.cured else self.cured or other.cured,
            other.marker if self.marker is None else max(self.marker, other.marker or 0),
            other.lifetime or self.lifetime,
            other.model or self.model,
            self.is_dropped or other.is_dropped,
        )


NO_EDIT = Edit()
DROP = Edit(is_dropped=True)


@dataclass(slots=True)
class Plan:
    edits: dict[ReportedCall, Edit] = field(default_factory=dict)
    """A call that is absent stays as it was."""
    doubts: set[Doubt] = field(default_factory=set)


def combine(plans: Iterable[Plan]) -> Plan:
    """Return one plan that makes all these changes, so that a saving which two share counts once."""
    whole = Plan()
    edits = whole.edits
    for plan in plans:
        both = {call: edits[call].merged(edit) for call, edit in plan.edits.items() if call in edits}
        edits |= plan.edits
        edits |= both
        whole.doubts |= plan.doubts
    return whole
