"""The inputs of ``judge``. They are plain numbers, so both a processor and the report can build them."""

from dataclasses import dataclass
from typing import NamedTuple

from ..lineage import Verdict
from ..lineage.diagnosis import MODEL_CHANGED


class CacheUsage(NamedTuple):
    """One request's tokens, as the provider counted them."""

    input_tokens: int  # includes the tokens read from and written to the cache
    read: int
    written: int | None


class Note(NamedTuple):
    """A call's cache settings and usage, to compare later calls with. ``None`` means not recorded."""

    usage: tuple[int, int, int | None] | None = None
    output_tokens: int = 0  # estimated, if it was not recorded
    lifetime_seconds: int | None = None
    # The cache key, the server's address, the service tier and a gateway's backend, or hashes of them.
    key: int | str | None = None
    server: int | str | None = None
    tier: int | str | None = None
    backend: int | str | None = None
    # Whether the request had a marker on its opening, and on its last block.
    marks_opening: bool | None = None
    marks_end: bool = False
    edits: int = 0  # `CacheReceipt.edits`
    # Whether the reply has thinking, and whether the server holds some from since the last user message.
    has_thought: bool = False
    holds_thinking: bool = False
    attempt: Verdict | None = None  # the lineage verdict of a failed call, which its retry reuses


@dataclass(slots=True)
class Reference:
    """The earlier call whose prompt a call could have read from the cache, and how the two calls differ.

    A field is ``None`` if the spans do not show it. Such a field never counts as a cause.
    """

    reusable_tokens: int
    read_before: int = 0  # what the earlier call read, if this call only appended to it
    usage: CacheUsage | None = None
    age_seconds: float | None = None
    lifetime_seconds: int | None = None  # the cache lifetime that the earlier call asked for
    was_running: bool | None = None  # the earlier call had not ended when this one began
    is_parent: bool = True  # also true for a repeated call; false if the two share only an opening
    may_have_parent: bool = False  # the call continues a conversation, but we have not seen its last call
    marked_only_the_unshared: bool | None = None  # the earlier call had markers only after the opening
    marked_the_end: bool | None = None  # the earlier call's request had a marker on its last block
    last_item_dropped: bool | None = None  # this call sends all of the earlier call's items but the last
    rewritten: bool | None = None  # the prompt changed in a way that invalidates this provider's cache
    opening_varies: bool | None = None
    key_changed: bool | None = None
    server_changed: bool | None = None
    server_rewrote: bool | None = None
    blocks_added: int | None = None


def add_circumstances(
    reference: Reference, earlier: Note, own: Note, age_seconds: float, changes: tuple[str, ...]
) -> None:
    """Add what explains a miss apart from the prompts: usage, timing, marker, cache key and server."""
    # Each model has its own cache, so the usage of another model explains nothing.
    if earlier.usage and MODEL_CHANGED not in changes:
        reference.usage = CacheUsage._make(earlier.usage)
    reference.age_seconds = max(age_seconds, 0.0)
    reference.lifetime_seconds = earlier.lifetime_seconds
    reference.marked_the_end = earlier.marks_end
    if _differ(earlier.backend, own.backend):  # that backend has another cache, whatever the key
        reference.server_changed = True
    else:
        reference.key_changed = _differ(earlier.key, own.key)
        reference.server_changed = _differ(earlier.server, own.server) or _differ(earlier.tier, own.tier)


def _differ(one: object, other: object) -> bool | None:
    return None if one is None or other is None else one != other
