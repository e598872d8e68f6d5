"""A bounded map from hashes of content to what was computed from it. It holds no content."""

from contextlib import suppress
from itertools import filterfalse
from typing import Any

# The bytes that a value holds, with all that it shares, and then the value's fields.
Sized = tuple[Any, ...]

_DROPS_PER_VALUE = 4


class Memo:
    """Three generations, each of a third of the bytes: the young, the old, and one that is being dropped.

    What is in use moves to the young one. The third goes a little at a time, so that no call waits for it.
    It needs no lock, so a fork or a finaliser cannot deadlock on it. A race costs at worst a miss.
    """

    def __init__(self, max_bytes: int) -> None:
        self._generation_bytes = max_bytes // 3
        self._young: dict[bytes, Sized] = {}
        self._old: dict[bytes, Sized] = {}
        self._dropped: dict[bytes, Sized] = {}
        self._young_bytes = 0

    def get(self, key: bytes) -> Sized | None:
        return self._young.get(key) or self._old.get(key)

    def use(self, key: bytes, value: Sized) -> None:
        if key not in self._young:
            self.put({key: value}, value[0], {})

    def put(self, new: dict[bytes, Sized], size: int, used: dict[bytes, Sized]) -> None:
        """Keep the ``new`` values, which hold ``size`` bytes beyond what they share with the ``used``."""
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
