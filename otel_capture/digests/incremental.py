"""Digest a request, and pay only for what is new in it.

An agent sends its whole history on every call. Here the bytes that were seen before are hashed only to
recognise them; the work resumes from the saved prefix, and just the tail is parsed. ``plain_history`` is
what this must equal.
"""

import json
import re
from typing import Any, Protocol

from xxhash import xxh3_128

from ..dialects import read_entries, read_instructions
from ..items import Item, Request, split_open_turn
from ..items.canonical import JsonText, loaded
from ..items.errors import check_count, check_size
from ..items.values import as_list
from .chain import EMPTY, Prefix, extend
from .memo import Freezer, Memo, UnfreezableError, new_hasher
from .render import Render, digest_render

# The instructions given outside the list; those plus the list; and apart from that the model turn in which
# the list ends, if it does, as the reply may yet continue it.
History = tuple[Prefix, Prefix, list[Item]]

# Each value: the instructions, a prefix, and the number of entries that made it.
PREFIXES: Memo[tuple[Prefix, Prefix, int]] = Memo(62 * 2**20)
RENDERS: Memo[Render] = Memo(2 * 2**20)
_SLOT_BYTES = 600  # a value's place in a memo, or a whole render

_DENSE_CUTS = 4  # a repeated request, or up to three new entries
_CHUNK = 2**16  # small enough for the processor's cache and the allocator's free lists
_SEPARATOR = re.compile(r"[ \t\n\r]*([\[,])[ \t\n\r]*|[ \t\n\r]*\][ \t\n\r]*\Z")
_decode = json.JSONDecoder().raw_decode  # unlike orjson, it is exact and says where a value ends


def plain_history(request: Request) -> History:
    opening = extend(EMPTY, read_instructions(loaded(request.instructions)))
    closed, turn = split_open_turn(read_entries(as_list(loaded(request.messages)), []))
    return opening, extend(opening, closed), turn


def history(request: Request) -> History:
    messages = request.messages
    try:
        source = _JsonArray(messages.text) if type(messages) is JsonText else _ObjectList(as_list(messages))
        return _resume(source, request.instructions)
    except UnfreezableError:
        return plain_history(request)


def render(request: Request) -> Render:
    tools = request.tools
    try:
        key = _key(tools, request.model, request.options)
    except UnfreezableError:
        return digest_render(request.model, loaded(tools), request.options)
    result = RENDERS.get(key) or digest_render(request.model, loaded(tools), request.options)
    RENDERS.put({key: result}, _SLOT_BYTES, key, _SLOT_BYTES)
    return result


def _key(value: Any, label: str, options: Any = None) -> bytes:
    if not options and (value is None or type(value) is JsonText):  # most spans, and much faster
        text = "" if value is None else f"={value.text}"
        return new_hasher(f"{len(label)}:{label}{text}".encode("utf-8", "surrogatepass")).digest()
    return new_hasher(Freezer().freeze([(value, label, options)])).digest()


class _Source(Protocol):
    """A message list as a stream of bytes, with positions at the ends of its entries."""

    def cuts(self, dense: bool) -> list[int]:
        """Where an earlier request may have ended, in order: the last few, or ever sparser back from them."""

    def feed(self, hasher: xxh3_128, start: int, end: int) -> None: ...

    def tail(self, start: int, count: int) -> list[tuple[Any, int]]:
        """The entries after the first ``count``, which end at ``start``, each with where it ends."""


def _longest_known(source: _Source, cuts: list[int], hasher: xxh3_128) -> tuple[int, xxh3_128] | None:
    """The last of ``cuts`` up to which the bytes have been seen before, and the hash's state there."""
    found, position = None, 0
    for cut in cuts:
        source.feed(hasher, position, cut)
        position = cut
        if PREFIXES.get(hasher.digest()) is not None:
            found = cut, hasher.copy()
    return found


def _resume(source: _Source, instructions: Any) -> History:
    seed = _key(instructions, type(source).__name__)
    start, hasher = (
        _longest_known(source, source.cuts(True), new_hasher(seed))
        or _longest_known(source, source.cuts(False), new_hasher(seed))
        or (0, new_hasher(seed))
    )
    base = hasher.digest()
    known = PREFIXES.get(base)
    if known is None:
        start, hasher = 0, new_hasher(seed)  # in case another thread has just evicted it
        opening = extend(EMPTY, read_instructions(loaded(instructions)))
        base, known = hasher.digest(), (opening, opening, 0)
    opening, prefix, count = known
    checkpoints = {base: known}
    base_size = prefix.size
    turn: list[Item] = []
    for number, (entry, end) in enumerate(source.tail(start, count), count):
        closed, turn = split_open_turn(read_entries([entry], turn, number))
        prefix = extend(prefix, closed)
        if not turn:
            source.feed(hasher, start, end)
            checkpoints[hasher.digest()], start = (opening, prefix, number + 1), end
    PREFIXES.put(checkpoints, prefix.size + _SLOT_BYTES, base, base_size + _SLOT_BYTES)
    return opening, prefix, turn


class _ObjectList:
    """A list of objects. A position is an index."""

    def __init__(self, entries: list[Any]) -> None:
        check_count(len(entries))
        self._entries = entries
        self._freezer = Freezer()

    def cuts(self, dense: bool) -> list[int]:
        self._freezer.size = 0  # each pass counts its bytes against the limit anew
        count = len(self._entries)
        if dense:
            return list(range(max(count - _DENSE_CUTS + 1, 1), count + 1))
        cuts, back = [], _DENSE_CUTS
        while back < count:
            cuts.append(count - back)
            back += back // 2 | 1  # odd, so as not to land on a model turn every time
        return cuts[::-1]

    def feed(self, hasher: xxh3_128, start: int, end: int) -> None:
        for first in range(start, end, 32):
            hasher.update(self._freezer.freeze(self._entries[first : min(first + 32, end)]))

    def tail(self, start: int, count: int) -> list[tuple[Any, int]]:
        self._freezer.size = 0
        return [(entry, end) for end, entry in enumerate(self._entries[start:], start + 1)]


class _JsonArray:
    """A JSON array. A position is an offset."""

    def __init__(self, text: str) -> None:
        check_size(len(text))
        self._text = text

    def cuts(self, dense: bool) -> list[int]:
        """Guesses: entries tend to open as the first one does. A wrong guess only finds nothing."""
        text = self._text
        opening = text[text.find("{", 0, 64) : text.find(":", 0, 64)]
        cuts: list[int] = []
        limit = len(text)
        while limit > 0 and (cut := text.rfind("}", 0, limit) + 1):
            cuts.append(cut)
            if dense and len(cuts) == _DENSE_CUTS:
                break
            skip = (len(text) - cut) // 2 if len(cuts) > 2 * _DENSE_CUTS else 0
            limit = text.rfind(opening, 0, max(cut - skip - 1, 0))
        return cuts[::-1]

    def feed(self, hasher: xxh3_128, start: int, end: int) -> None:
        text = self._text
        while end - start > _CHUNK:
            hasher.update(text[start : (start := start + _CHUNK)].encode("utf-8", "surrogatepass"))
        hasher.update(text[start:end].encode("utf-8", "surrogatepass"))

    def tail(self, start: int, count: int) -> list[tuple[Any, int]]:
        entries: list[tuple[Any, int]] = []
        while match := _SEPARATOR.match(self._text, start):
            if start and match[1] is None:
                return entries
            if match[1] != ("," if start else "["):
                break
            try:
                entry, start = _decode(self._text, match.end())
            except (ValueError, RecursionError):
                break
            entries.append((entry, start))
            check_count(count + len(entries))
        raise UnfreezableError
