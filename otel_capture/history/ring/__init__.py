"""Keep the text of recent calls in memory for debugging. ``exchanges.py`` has the public API.

The *ring* is a bounded buffer that drops its oldest entries first. An *entry* is one call's prompt and
reply, and a *run* is the calls that share a run id. The process has one ring, ``RING``; use it only
through ``GUARD``.

Read ``store.py`` first. ``diff.py`` shows what a call changed in its parent's request.
"""

from collections import deque
from collections.abc import Callable

from ...calls.guard import Guard
from .diff import explain
from .store import Entry, Ring

RING = Ring()
GUARD = Guard(RING.clear)
watchers: list[Callable[[Entry], None]] = []
"""Each is called with every entry that is kept."""
_waiting: deque[Entry] = deque()


def keep(entry: Entry) -> None:
    # The guard refuses a nested call, say from a signal handler. Queue the entry so that it is not lost:
    # otherwise later entries would get the wrong position in their run.
    _waiting.append(entry)
    GUARD.run(_drain)
    for watcher in watchers:
        watcher(entry)


def diff_of(entry: Entry) -> str | None:
    """What this call changed. ``None`` if it rewrote nothing, or if its parent has left the ring."""
    if not entry.rewrite:
        return None
    rewrite = entry.rewrite[0]
    parent = GUARD.run(RING.find_span, rewrite.parent_span_id)
    return explain(rewrite, parent.transcript, entry.transcript) if parent else None


def _drain() -> None:
    while _waiting:
        RING.add(_waiting.popleft())
