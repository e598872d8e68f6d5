"""A size-limited store of results, keyed by a hash of their input. It holds no message content."""

from contextlib import suppress
from itertools import filterfalse
from typing import Any

# A stored value: `(size, *fields)`. The size is in bytes, and includes what it shares with other values.
Sized = tuple[Any, ...]

_DROPS_PER_VALUE = 4


class Memo:
    """Keeps recently used values, in three generations that each get a third of ``max_bytes``.

    New and reused values go into the young generation. When that is full it becomes the old one, and the old
    one is dropped. Dropped values are freed a few at a time, so that no call has to wait for all of them.

    There is no lock, so a fork or a finaliser cannot deadlock here. At worst, a race causes a miss.
    """

    def __init__(self, max_bytes: int) -> None:
        self.resize(max_bytes)
        self._young: dict[bytes, Sized] = {}
        self._old: dict[bytes, Sized] = {}
        self._dropped: dict[bytes, Sized] = {}
        self._young_bytes = 0

    def resize(self, max_bytes: int) -> None:
        self._generation_bytes = max_bytes // 3

    def get(self, key: bytes) -> Sized | None:
        return self._young.get(key) or self._old.get(key)

    def take(self, key: bytes) -> Sized | None:
        """Remove a value and return it. If two threads try at once, only one gets it."""
        value = self._young.pop(key, None)
        if value is None:
            return self._old.pop(key, None)
        self._young_bytes -= value[0]
        return value

    def use(self, key: bytes, value: Sized) -> None:
        """Store ``value`` in the young generation, unless it is there already."""
        if key not in self._young:
            self.put({key: value}, value[0], {})

    def put(self, new: dict[bytes, Sized], size: int, used: dict[bytes, Sized]) -> None:
        """Store the ``new`` values, and move the ``used`` ones to the young generation.

        ``size`` is the memory that the new values take beyond what they share with the used ones. If together
        they do not fit in one generation, nothing is stored.
        """
        young = self._young
        added = size
        for key in filterfalse(young.__contains__, used):
            added += used[key][0]
        if self._young_bytes + added > self._generation_bytes:
            added = size + sum([value[0] for value in used.values()])
            if added > self._generation_bytes:
                return
            self._dropped, self._old, self._young, self._young_bytes = self._old, young, {}, 0
        self._young.update(used)
        self._young.update(new)
        self._young_bytes += added
        if self._dropped:
            with suppress(KeyError):
                for _ in range(_DROPS_PER_VALUE * len(new)):
                    self._dropped.popitem()
