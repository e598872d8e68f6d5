"""A bounded map from keyed hashes of content to what was computed from it. It holds no content."""

import os
import pickle
from collections.abc import Iterable
from types import SimpleNamespace
from typing import Any, Generic, TypeVar

from xxhash import xxh3_128

from ..items.errors import check_size
from ..items.values import unwrap

Value = TypeVar("Value")

# The hash is fast, not cryptographic. Whoever writes a message must not know how it will come out.
_SEED = int.from_bytes(os.urandom(8), "big")

# A tuple of four or more is pickled as a head, its values and a tail. The padding goes with the tail.
_PADDING, _HEAD_BYTES, _TAIL_BYTES = (None,) * 4, len(b"\x80\x03("), len(b"NNNNt.")


def new_hasher(data: bytes | memoryview = b"") -> xxh3_128:
    return xxh3_128(data, seed=_SEED)


class UnfreezableError(Exception):
    """The value cannot be hashed whole. The plain path may still read it, or will say what is wrong."""


class Freezer(pickle.Pickler):
    """Turns values into bytes that are equal only if the values are. Nothing ever unpickles them.

    JSON would be no faster, and writes NaN as null. Without its memo, pickle does not depend on which
    objects are shared, and it stops at a cycle.
    """

    def __init__(self) -> None:
        self._chunks: list[bytes] = []
        super().__init__(SimpleNamespace(write=self._chunks.append), protocol=3)  # the last without frames
        self.fast = True
        self.size = 0

    def reducer_override(self, value: Any) -> Any:
        return NotImplemented if value is tuple else (tuple, ((type(value).__name__, unwrap(value)),))

    def freeze(self, values: Iterable[Any]) -> memoryview:
        """The bytes of each value in turn, so those of a list's start are the start of the list's."""
        try:
            self.dump((*values, *_PADDING))
        except Exception:
            raise UnfreezableError from None
        frozen = memoryview(b"".join(self._chunks))[_HEAD_BYTES:-_TAIL_BYTES]
        self._chunks.clear()
        self.size += len(frozen)
        check_size(self.size)
        return frozen


class Memo(Generic[Value]):
    """Two generations, each of half the bytes. When the young one is full, the old one is dropped.

    It needs no lock, so a fork or a finaliser cannot deadlock on it. A race costs at worst a miss.
    """

    def __init__(self, max_bytes: int) -> None:
        self._generation_bytes = max_bytes // 2
        self._young: dict[bytes, Value] = {}
        self._old: dict[bytes, Value] = {}
        self._young_bytes = 0

    def get(self, key: bytes) -> Value | None:
        return self._young.get(key) or self._old.get(key)

    def put(self, values: dict[bytes, Value], size: int, base: bytes = b"", base_size: int = 0) -> None:
        """Keep ``values``. They hold ``size`` bytes, and share ``base_size`` with the value at ``base``."""
        if size > self._generation_bytes:
            return
        added = size - base_size if base in self._young else size
        if self._young_bytes + added > self._generation_bytes:
            self._old, self._young, self._young_bytes, added = self._young, {}, 0, size
        self._young.update(values)
        self._young_bytes += added
