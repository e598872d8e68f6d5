"""Present a message list as bytes, so that ``incremental`` can recognise entries without reading them.

The list is either Python objects (``ObjectList``) or JSON text (``JsonArray``). Both implement ``Source``.
"""

import pickle
import re
import threading
from collections.abc import Iterator, Sequence
from types import SimpleNamespace
from typing import Any, Protocol

from blake3 import blake3

from ...errors import MAX_BYTES, check_count, check_size
from ..items.json_text import JsonText, is_shallow, parse_json_in
from ..items.values import as_list, unwrap

LAST_CUTS = 4  # enough to find the last request if this one repeats it, or adds up to three entries
_CHUNK = 2**16  # small enough for the processor's cache and the allocator's free lists
_MAX_BATCH = 48
_SEPARATOR = re.compile(rb"[ \t\n\r]*([\[,])[ \t\n\r]*")
_CLOSING = re.compile(rb"[ \t\n\r]*\][ \t\n\r]*\Z")
# Pickle writes a tuple of four or more values as a fixed-size head, the values and a fixed tail. We pad every
# tuple to get that form, and then cut off the head, the padding and the tail.
_PADDING, _HEAD_BYTES, _TAIL_BYTES = (None,) * 4, len(b"\x80\x04\x95--size--("), len(b"NNNNt.")
_MAX_WRITES = 128  # for one value: 8 MiB of small objects, or 64 long strings


class NoStableBytesError(Exception):
    """The value cannot be encoded or split into entries. The caller then reads it without the memo."""


class Source(Protocol):
    """A message list. A *position* is a boundary between entries, from ``start`` up to ``end``."""

    start: int
    end: int

    def cuts(self, only_last: bool) -> list[int]:
        """Return positions at which an earlier request may have ended, in ascending order.

        They include the ends of the last ``LAST_CUTS`` entries. Unless ``only_last`` is set, earlier
        positions come before those, with gaps that grow towards the start of the list.
        """

    def rewind(self) -> None:
        """Start another pass over the list, so that no byte counts twice against the size limit."""

    def feed(self, hasher: blake3, start: int, end: int) -> None:
        """Add the bytes between two positions to ``hasher``."""

    def data(self, start: int, end: int) -> bytes:
        """Return the bytes between two positions."""

    def guesses(self, start: int) -> Iterator[tuple[int, bytes]]:
        """Yield the likely end and the bytes of each entry from ``start`` on, without parsing it."""

    def read(self, start: int) -> tuple[Any, int]:
        """Return the entry at ``start``, and the position at which it ends."""


class ObjectList:
    """A list of objects. A position is an index."""

    def __init__(self, messages: Any) -> None:
        entries = as_list(messages)
        check_count(len(entries))
        self.start = 0
        self.end = len(entries)
        self._entries = entries
        self._encoder = StableEncoder()
        self._batch = 16

    def cuts(self, only_last: bool) -> list[int]:
        cuts, back = [], 0
        while back < self.end and not (only_last and back == LAST_CUTS):
            cuts.append(self.end - back)
            back += 1 if back < LAST_CUTS else back // 2 | 1  # odd, so as not to land only on model turns
        return cuts[::-1]

    def rewind(self) -> None:
        self._encoder.size = 0

    def feed(self, hasher: blake3, start: int, end: int) -> None:
        while start < end:
            entries = self._entries[start : min(start + self._batch, end)]
            encoded = self._encoder.encode(entries)
            hasher.update(encoded)
            start += len(entries)
            # Size the next batch so that pickle is likely to write it in one chunk.
            self._batch = min(len(entries) * _CHUNK * 2 // 3 // len(encoded), _MAX_BATCH) or 1

    def data(self, start: int, end: int) -> bytes:
        return self._encoder.encode(self._entries[start:end])

    def guesses(self, start: int) -> Iterator[tuple[int, bytes]]:
        entries = map(self._entries.__getitem__, range(start, self.end))
        return enumerate(map(self._encoder.encode, zip(entries)), start + 1)

    def read(self, start: int) -> tuple[Any, int]:
        return self._entries[start], start + 1


class JsonArray:
    """The text of a JSON array of objects. A position is an offset; an entry includes the comma before it.

    To find entries without parsing, we search for the text that opens the first one, such as ``{"role"``. A
    wrong guess is harmless: its bytes match nothing in the memo, and the entry is then parsed.
    """

    def __init__(self, array: JsonText) -> None:
        data, start, stop = array.as_bytes()
        self.start = start
        self.end = data.rfind(b"}", start, stop) + 1
        if not self.end or not _CLOSING.match(data, self.end, stop):
            raise NoStableBytesError
        self._data = data
        self._opening = data[data.find(b"{", start, start + 64) : data.find(b":", start, start + 64)]
        self._too_far = 0

    def cuts(self, only_last: bool) -> list[int]:
        cuts: list[int] = []
        cut = self.end
        while cut:
            cuts.append(cut)
            if only_last and len(cuts) == LAST_CUTS:
                break
            skip = (self.end - cut) // 2 if len(cuts) > LAST_CUTS else 0
            opening = self._data.rfind(self._opening, self.start, max(cut - skip - 1, 0))
            cut = self._data.rfind(b"}", self.start, max(opening, 0)) + 1
        return cuts[::-1]

    def rewind(self) -> None:
        self._too_far = 0

    def feed(self, hasher: blake3, start: int, end: int) -> None:
        hasher.update(memoryview(self._data)[start:end])

    def data(self, start: int, end: int) -> bytes:
        return self._data[start:end]

    def guesses(self, start: int) -> Iterator[tuple[int, bytes]]:
        data = self._data
        if start < self._too_far:  # the last guess went past its entry, and so would this one
            yield start, b""
        following = data.find(b"{", start)
        while start < self.end:
            following = data.find(self._opening, following + 1, self.end)
            end = self.end if following <= 0 else max(data.rfind(b"}", start, following) + 1, start)
            self._too_far = end
            yield end, data[start:end]
            start = end

    def read(self, start: int) -> tuple[Any, int]:
        separator = _SEPARATOR.match(self._data, start)
        if separator is None or separator[1] != (b"[" if start == self.start else b","):
            raise NoStableBytesError
        try:
            entry, end = parse_json_in(self._data, separator.end())
        except (ValueError, RecursionError):
            raise NoStableBytesError from None
        if end > self.end:
            raise NoStableBytesError
        return entry, end


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        return NotImplemented if value is tuple else (tuple, ((type(value).__name__, unwrap(value)),))


class StableEncoder:
    """Encodes one request's values as bytes for memo keys. Only equal values get the same bytes.

    We use pickle, and never unpickle. JSON would be no faster, and writes NaN as null. In pickle's ``fast``
    mode the bytes do not depend on which objects are shared, and a cycle raises an error. Pickle writes its
    output every 64 KiB, which lets us stop a value that shared references blow up to a huge size.

    ``size`` counts the bytes so far, and may not pass ``MAX_BYTES``.
    """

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
