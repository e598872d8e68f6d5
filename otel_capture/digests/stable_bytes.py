"""Values as bytes that are equal only if the values are. Nothing ever unpickles them.

JSON would be no faster, and writes NaN as null. Without its memo, pickle does not depend on which objects
are shared, and it stops at a cycle. It writes every 64 KiB, which is where we stop a value that explodes.
"""

import pickle
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

from ..items.errors import MAX_BYTES, check_size
from ..items.values import unwrap

# A tuple of four or more is pickled as a head, its values and a tail. The padding goes with the tail.
_PADDING, _HEAD_BYTES, _TAIL_BYTES = (None,) * 4, len(b"\x80\x04\x95--size--("), len(b"NNNNt.")
_MAX_WRITES = 128  # for one value: 8 MiB of small objects, or 64 long strings


class UnfreezableError(Exception):
    """The value cannot be hashed whole. The plain path may still read it, or will say what is wrong."""


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        return NotImplemented if value is tuple else (tuple, ((type(value).__name__, unwrap(value)),))


class Freezer:
    """``size`` is the bytes that it has given, which the limit on a request applies to."""

    def __init__(self) -> None:
        self.size = 0
        self._chunks: list[bytes] = []
        self._pickler: _Pickler | None = None

    def freeze(self, values: Sequence[Any]) -> bytes:
        """The bytes of each value in turn, so those of a list's start are the start of the list's."""
        chunks = self._chunks
        pickler = self._pickler or _new_pickler(chunks)
        chunks.clear()
        try:
            self._pickler = None  # one that failed is left in no known state
            pickler.dump((*values, *_PADDING))
            self._pickler = pickler
        except Exception:
            if len(values) == 1:
                raise UnfreezableError from None
        if len(chunks) == 1 and self._pickler:
            frozen = chunks[0][_HEAD_BYTES:-_TAIL_BYTES]
        elif len(values) == 1:
            frozen = b"".join(chunks)
        else:  # where pickle cuts its writes depends on what came before
            return b"".join([self.freeze([value]) for value in values])
        self.size += len(frozen)
        if self.size > MAX_BYTES:
            check_size(self.size)
        return frozen


def _new_pickler(chunks: list[bytes]) -> _Pickler:
    def write(chunk: bytes) -> None:
        if chunks and (len(chunks) >= _MAX_WRITES or sum(map(len, chunks)) > MAX_BYTES):
            raise UnfreezableError
        chunks.append(chunk)

    pickler = _Pickler(SimpleNamespace(write=write), protocol=4)
    pickler.fast = True
    return pickler
