"""What is kept of a call for the verdicts on later ones: figures and marks."""

from typing import NamedTuple

from ..lineage import Earlier, Verdict
from .facts import CacheUsage, Reference

NOTE_BYTES, ATTEMPT_BYTES = 500, 2000  # upper bounds in CPython


class Note(NamedTuple):
    """``None`` is not seen."""

    usage: tuple[int, int, int | None] | None = None
    lifetime_seconds: int | None = None
    key: int | None = None
    server: int | None = None
    tier: int | None = None
    marks_opening: bool | None = None
    attempt: Verdict | None = None  # a failed call's place, which a retry takes over


_BLANK = Note()


def note_of(earlier: Earlier) -> Note:
    return Note._make(earlier.note) if earlier.note else _BLANK


def compared(earlier: Earlier, own: Note, start: int, reusable_tokens: int) -> Reference:
    """What any two calls can be compared in, whatever their prompts."""
    note = note_of(earlier)
    return Reference(
        reusable_tokens,
        CacheUsage._make(note.usage) if note.usage else None,
        max(start - earlier.origin.start, 0) / 1e9,
        note.lifetime_seconds,
        start < earlier.origin.end,
        key_changed=_differ(note.key, own.key),
        server_changed=_differ(note.server, own.server) or _differ(note.tier, own.tier),
    )


def _differ(one: int | None, other: int | None) -> bool | None:
    return None if one is None or other is None else one != other
