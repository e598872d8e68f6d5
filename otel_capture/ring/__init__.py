"""Keep the text of recent calls in memory for debugging. ``otel_capture.exchanges`` is the public API.

The *ring* is a bounded buffer that drops its oldest entries first. An *entry* is one call's prompt and
reply, and a *run* is the calls that share a run id. The process has one ring, ``RING``; use it only
through ``GUARD``.

Read ``store.py`` first. ``diff.py`` shows what a call changed in its parent's request.
"""

from collections import deque

from ..guard import Guard
from .store import Entry, Ring

RING = Ring()
GUARD = Guard(RING.clear)
_waiting: deque[Entry] = deque()


def keep(entry: Entry) -> None:
    # The guard refuses a nested call, say from a signal handler. Queue the entry so that it is not lost:
    # otherwise later entries would get the wrong position in their run.
    _waiting.append(entry)
    GUARD.run(_drain)


def _drain() -> None:
    while _waiting:
        RING.add(_waiting.popleft())
