"""Encode Python values as bytes for memo keys. Two values get the same bytes only if they are equal.

We use pickle, and never unpickle. JSON would be no faster, and writes NaN as null. In pickle's ``fast`` mode
the bytes do not depend on which objects are shared, and a cycle raises an error. Pickle writes its output
every 64 KiB, which lets us stop a value that shared references blow up to a huge size.
"""

import pickle
import threading
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

from ...errors import MAX_BYTES, check_size
from ..items.nesting import is_shallow
from ..items.values import unwrap

# Pickle writes a tuple of four or more values as a fixed-size head, the values and a fixed tail. We pad every
# tuple to get that form, and then cut off the head, the padding and the tail.
_PADDING, _HEAD_BYTES, _TAIL_BYTES = (None,) * 4, len(b"\x80\x04\x95--size--("), len(b"NNNNt.")
_MAX_WRITES = 128  # for one value: 8 MiB of small objects, or 64 long strings


class NoStableBytesError(Exception):
    """The value cannot be encoded or split into entries. The caller then reads it without the memo."""


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        return NotImplemented if value is tuple else (tuple, ((type(value).__name__, unwrap(value)),))


class StableEncoder:
    """Encodes the values of one request. ``size`` counts the bytes so far, and may not pass ``MAX_BYTES``."""

    def __init__(self) -> None:
        self.size = 0
        self._chunks: list[bytes] = []
        self._pickler: _Pickler | None = None
        # Python's own limit on recursion is made to fit the main thread's stack.
        self._may_overflow = threading.get_ident() != threading.main_thread().ident

    def encode(self, values: Sequence[Any]) -> bytes:
        """Return the bytes of each value, joined: ``encode([a, b]) == encode([a]) + encode([b])``."""
        chunks = self._chunks
        pickler = self._pickler or _new_pickler(chunks)
        chunks.clear()
        try:
            self._pickler = None  # never reuse a pickler whose `dump` failed
            if self._may_overflow and not is_shallow(values):
                raise NoStableBytesError
            pickler.dump((*values, *_PADDING))
            self._pickler = pickler
        except Exception:
            if len(values) == 1:
                raise NoStableBytesError from None
        if len(chunks) == 1 and self._pickler:
            encoded = chunks[0][_HEAD_BYTES:-_TAIL_BYTES]
        elif len(values) == 1:
            encoded = b"".join(chunks)
        else:  # pickle failed, or split its output at places that depend on the earlier values
            return b"".join([self.encode([value]) for value in values])
        self.size += len(encoded)
        if self.size > MAX_BYTES:
            check_size(self.size)
        return encoded


def _new_pickler(chunks: list[bytes]) -> _Pickler:
    def write(chunk: bytes) -> None:
        if chunks and (len(chunks) >= _MAX_WRITES or sum(map(len, chunks)) > MAX_BYTES):
            raise NoStableBytesError
        chunks.append(chunk)

    pickler = _Pickler(SimpleNamespace(write=write), protocol=4)
    pickler.fast = True
    return pickler
