"""The process's one exchange ring, and the guard under which it is used."""

from collections import deque

from ..guard import Guard
from .store import Entry, Ring

RING = Ring()
GUARD = Guard(RING.clear)
_waiting: deque[Entry] = deque()


def keep(entry: Entry) -> None:
    # An entry that the guard turns away must wait, not vanish: later ones would take its position.
    _waiting.append(entry)
    GUARD.run(_drain)


def _drain() -> None:
    while _waiting:
        RING.add(_waiting.popleft())
