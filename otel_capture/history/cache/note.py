"""What we keep of a call's cache settings and usage, in the lineage index, to compare later calls with."""

from typing import NamedTuple

from ..lineage import Earlier, Verdict


class Note(NamedTuple):
    """``None`` means not recorded."""

    usage: tuple[int, int, int | None] | None = None
    output_tokens: int = 0  # estimated, if it was not recorded
    lifetime_seconds: int | None = None
    # Hashes of the cache key, the server's address, the service tier and a gateway's backend.
    key: int | None = None
    server: int | None = None
    tier: int | None = None
    backend: int | None = None
    # Whether the request had a marker on its opening, and on its last block.
    marks_opening: bool | None = None
    marks_end: bool = False
    edits: int = 0  # `CacheReceipt.edits`
    # Whether the reply has thinking, and whether the server holds some from since the last user message.
    has_thought: bool = False
    holds_thinking: bool = False
    attempt: Verdict | None = None  # the lineage verdict of a failed call, which its retry reuses


_BLANK = Note()


def note_of(earlier: Earlier) -> Note:
    return Note._make(earlier.note) if earlier.note else _BLANK
