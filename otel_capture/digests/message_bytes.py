"""A message list as a stream of bytes, with positions at the ends of its entries."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Protocol

from blake3 import blake3

from ..items.errors import check_count, check_size
from ..items.values import as_list
from .stable_bytes import Freezer, UnfreezableError

_DENSE_CUTS = 4  # a repeated request, or up to three new entries
_CHUNK = 2**16  # small enough for the processor's cache and the allocator's free lists
_MAX_BATCH = 48
_SEPARATOR = re.compile(r"[ \t\n\r]*([\[,])[ \t\n\r]*")
_CLOSING = re.compile(r"[ \t\n\r]*\][ \t\n\r]*\Z")
_decode = json.JSONDecoder().raw_decode  # unlike orjson, it is exact and says where a value ends


class Source(Protocol):
    end: int

    def cuts(self, dense: bool) -> list[int]:
        """Where an earlier request may have ended, in order: the last few, or ever sparser back from them."""

    def rewind(self) -> None:
        """Begin another pass, whose bytes count against the limit anew."""

    def feed(self, hasher: blake3, start: int, end: int) -> None: ...

    def data(self, start: int, end: int) -> bytes: ...

    def guesses(self, start: int) -> Iterator[tuple[int, bytes]]:
        """Where each entry from ``start`` on is likely to end, and its bytes, without reading it."""

    def read(self, start: int) -> tuple[Any, int]:
        """The entry at ``start``, and where it ends."""


class ConvertedList(Sequence[Any]):
    """Entries that are made a few at a time, as thousands at once would set off the garbage collector."""

    def __init__(self, values: list[Any], convert: Callable[[list[Any]], list[Any]]) -> None:
        self._values, self._convert = values, convert

    def __len__(self) -> int:
        return len(self._values)

    def __getitem__(self, index: Any) -> Any:
        if type(index) is slice:
            return self._convert(self._values[index])
        return self._convert([self._values[index]])[0]


class ObjectList:
    """A list of objects. A position is an index."""

    def __init__(self, messages: Any) -> None:
        entries = messages if type(messages) is ConvertedList else as_list(messages)
        check_count(len(entries))
        self.end = len(entries)
        self._entries = entries
        self._freezer = Freezer()
        self._batch = 16

    def cuts(self, dense: bool) -> list[int]:
        if dense:
            return list(range(max(self.end - _DENSE_CUTS + 1, 1), self.end + 1))
        cuts, back = [], _DENSE_CUTS
        while back < self.end:
            cuts.append(self.end - back)
            back += back // 2 | 1  # odd, so as not to land on a model turn every time
        return cuts[::-1]

    def rewind(self) -> None:
        self._freezer.size = 0

    def feed(self, hasher: blake3, start: int, end: int) -> None:
        while start < end:
            entries = self._entries[start : min(start + self._batch, end)]
            frozen = self._freezer.freeze(entries)
            hasher.update(frozen)
            start += len(entries)
            # As many as are likely to fit in one of pickle's writes.
            self._batch = min(len(entries) * _CHUNK * 2 // 3 // len(frozen), _MAX_BATCH) or 1

    def data(self, start: int, end: int) -> bytes:
        return self._freezer.freeze(self._entries[start:end])

    def guesses(self, start: int) -> Iterator[tuple[int, bytes]]:
        entries = map(self._entries.__getitem__, range(start, self.end))
        return enumerate(map(self._freezer.freeze, zip(entries)), start + 1)

    def read(self, start: int) -> tuple[Any, int]:
        return self._entries[start], start + 1


class JsonArray:
    """A JSON array of objects. A position is an offset, and an entry begins with its separator.

    Entries tend to open as the first one does, and the guesses rest on that. A wrong one only finds nothing.
    """

    def __init__(self, text: str) -> None:
        check_size(len(text))
        self.end = text.rfind("}") + 1
        if not self.end or not _CLOSING.match(text, self.end):
            raise UnfreezableError
        self._text = text
        self._opening = text[text.find("{", 0, 64) : text.find(":", 0, 64)]
        self._too_far = 0

    def cuts(self, dense: bool) -> list[int]:
        text = self._text
        cuts: list[int] = []
        limit = len(text)
        while limit > 0 and (cut := text.rfind("}", 0, limit) + 1):
            cuts.append(cut)
            if dense and len(cuts) == _DENSE_CUTS:
                break
            skip = (len(text) - cut) // 2 if len(cuts) > _DENSE_CUTS else 0
            limit = text.rfind(self._opening, 0, max(cut - skip - 1, 0))
        return (cuts if dense else cuts[_DENSE_CUTS:])[::-1]

    def rewind(self) -> None:
        self._too_far = 0

    def feed(self, hasher: blake3, start: int, end: int) -> None:
        while end - start > _CHUNK:
            hasher.update(self.data(start, start := start + _CHUNK))
        hasher.update(self.data(start, end))

    def data(self, start: int, end: int) -> bytes:
        return self._text[start:end].encode("utf-8", "surrogatepass")

    def guesses(self, start: int) -> Iterator[tuple[int, bytes]]:
        text, opening, last = self._text, self._opening, self.end
        if start < self._too_far:  # the last guess went past its entry, and so would this one
            yield start, b""
        following = text.find("{", start)
        while start < last:
            following = text.find(opening, following + 1)
            end = self._too_far = text.rfind("}", start, following) + 1 or start if following > 0 else last
            yield end, text[start:end].encode("utf-8", "surrogatepass")
            start = end

    def read(self, start: int) -> tuple[Any, int]:
        separator = _SEPARATOR.match(self._text, start)
        if separator is None or separator[1] != ("," if start else "["):
            raise UnfreezableError
        try:
            entry, end = _decode(self._text, separator.end())
        except (ValueError, RecursionError):
            raise UnfreezableError from None
        if end > self.end:
            raise UnfreezableError
        return entry, end
