"""Digest a request, and pay only for what is new in it.

An agent sends its whole history on every call. The work resumes from the longest prefix that was seen
before, whose bytes are hashed only to recognise them. Of the entries after it, those that were seen before,
in whatever place, are only chained. ``plain_history`` is what this must equal.
"""

from typing import Any

from blake3 import blake3

from ..dialects import read_entries, read_instructions
from ..items import ASSISTANT, SYSTEM, Item, Request, split_open_turn
from ..items.canonical import JsonText, loaded
from ..items.errors import check_count
from ..items.values import as_list
from .chain import EMPTY, Prefix, append, digest_all, extend, flatten, restore
from .flat import Flat
from .freezing import Freezer, UnfreezableError
from .item import role_of, size_of
from .memo import Memo, Sized
from .render import Render, digest_render
from .sources import JsonArray, ObjectList, Source

# The instructions given outside the list; those plus the list; and apart from that the model turn in which
# the list ends, if it does, as the reply may yet continue it.
History = tuple[Prefix, Prefix, list[Item]]

# Under the hash of a list's start: a checkpoint, which is a prefix and the number of entries that made it.
# Under the hash of one entry, and of the open turn before it: the items that it closes.
PREFIXES = Memo(62 * 2**20)
RENDERS = Memo(2 * 2**20)
# Upper bounds, in CPython: a value's place in a memo; a prefix without its items; its reference to an item.
_SLOT_BYTES, _PREFIX_BYTES, _REFERENCE_BYTES = 330, 1700, 8
_RENDER_BYTES, _TOOL_BYTES = 1000, 8
# What a hash begins with, so that no key has two meanings. Each is as long as a hash.
_FIRST_ENTRY, _LATER_ENTRY, _SETTING = (bytes([number]) * 32 for number in range(3))


def plain_history(request: Request) -> History:
    opening = extend(EMPTY, read_instructions(loaded(request.instructions)))
    closed, turn = split_open_turn(read_entries(as_list(loaded(request.messages)), []))
    return opening, extend(opening, closed), turn


def history(request: Request) -> History:
    messages = request.messages
    try:
        source = JsonArray(messages.text) if type(messages) is JsonText else ObjectList(as_list(messages))
        return _Reading(source).history(request.instructions)
    except UnfreezableError:
        pass  # read out here, as the error's context may hold the text
    return plain_history(request)


def render(request: Request) -> Render:
    tools = request.tools
    try:
        key = _key(tools, request.model, request.options)
    except UnfreezableError:
        return digest_render(request.model, loaded(tools), request.options)
    known = RENDERS.get(key)
    if known is None:
        made = digest_render(request.model, loaded(tools), request.options)
        known = _SLOT_BYTES + render_bytes(made), made
    RENDERS.use(key, known)
    result: Render = known[1]
    return result


def render_bytes(render: Render) -> int:
    return _RENDER_BYTES + _TOOL_BYTES * render.tool_count


def _key(value: Any, label: str, options: Any = None) -> bytes:
    if not options and (value is None or type(value) is JsonText):  # most spans, and much faster
        text = "" if value is None else f"={value.text}"
        return blake3(_SETTING + f"{len(label)}:{label}{text}".encode("utf-8", "surrogatepass")).digest()
    return blake3(_SETTING + b"!" + Freezer().freeze([(value, label, options)])).digest()


class _Reading:
    """One request's way through the memo."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._used: dict[bytes, Sized] = {}
        self._new: dict[bytes, Sized] = {}
        self._new_bytes = 0

    def history(self, instructions: Any) -> History:
        seed = _key(instructions, type(self._source).__name__)
        opening = EMPTY if instructions is None else self._opening(seed, instructions)
        found = self._longest_known(seed, True) or self._longest_known(seed, False)
        if found is None:
            prefix, turn = self._resume(opening, _SLOT_BYTES + opening.size, 0, 0, blake3(seed))
        else:
            position, hasher, key, known = found
            size, (flat, count) = self._used[key] = known
            prefix, turn = self._resume(restore(flat), size, position, count, hasher)
        PREFIXES.put(self._new, self._new_bytes, self._used)
        return opening, prefix, turn

    def _opening(self, seed: bytes, instructions: Any) -> Prefix:
        if known := PREFIXES.get(seed):
            self._used[seed] = known
            return restore(known[1])
        opening = extend(EMPTY, read_instructions(loaded(instructions)))
        self._keep(seed, flatten(opening), _PREFIX_BYTES + opening.size)
        return opening

    def _longest_known(self, seed: bytes, dense: bool) -> tuple[int, blake3, bytes, Sized] | None:
        """The last cut that has a checkpoint, the hash's state there, its digest, and the checkpoint."""
        source, hasher, found, position = self._source, blake3(seed), None, 0
        source.rewind()
        for cut in source.cuts(dense):
            source.feed(hasher, position, cut)
            position, key = cut, hasher.digest()
            if known := PREFIXES.get(key):
                found = cut, hasher.copy(), key, known
        return found

    def _resume(
        self, prefix: Prefix, size: int, position: int, count: int, hasher: blake3
    ) -> tuple[Prefix, list[Item]]:
        """Add the entries after the first ``count``, which end at ``position`` and hold ``size`` bytes."""
        source, lookup, used = self._source, PREFIXES.get, self._used
        source.rewind()
        # An edit tends to be followed by one a little further on, so the next entries get a checkpoint each.
        # So do the new ones. For the others, one would cost more than their chaining.
        near = 2 * count + 2
        unchained: list[Flat] = []
        unfed: list[bytes] = []
        turn = _OpenTurn(source, position, count)
        context = _LATER_ENTRY if position else _FIRST_ENTRY
        while (start := position) < source.end:
            check_count(count := count + 1)
            position = source.guess_end(start)
            data = source.data(start, position)
            known = lookup(key := blake3(context + data).digest())
            if known is None:
                entry, end = source.read(start)
                if end != position:
                    position, data = end, source.data(start, end)
                    known = lookup(key := blake3(context + data).digest())
            if known is None:
                items = turn.add(entry, start, position)
                self._keep(key, items, sum(map(size_of, items)))
            else:
                used[key], items = known, known[1]
            unfed.append(data)
            if not items:
                context = key
                continue
            context = _LATER_ENTRY
            turn.close(position, count)
            unchained += items
            if position == source.end or ((known is None or count <= near) and role_of(items[-1]) != SYSTEM):
                hasher.update(b"".join(unfed))
                before, prefix = prefix, append(prefix, unchained)
                own = _PREFIX_BYTES + _REFERENCE_BYTES * len(unchained)
                size += own + prefix.size - before.size
                self._keep(hasher.digest(), (flatten(prefix), count), own, size)
                unchained, unfed = [], []
        closed, still_open = split_open_turn(turn.read_to(position))
        return extend(append(prefix, unchained), closed), still_open

    def _keep(self, key: bytes, value: Any, own_bytes: int, all_bytes: int = 0) -> None:
        self._new[key] = _SLOT_BYTES + (all_bytes or own_bytes), value
        self._new_bytes += _SLOT_BYTES + own_bytes


class _OpenTurn:
    """The entries since the last closed item. One that was recognised is read only if it has to be."""

    def __init__(self, source: Source, position: int, count: int) -> None:
        self._source = source
        self.close(position, count)

    def close(self, position: int, count: int) -> None:
        self._position, self._count = position, count
        self._items: list[Item] = []

    def read_to(self, end: int) -> list[Item]:
        while self._position < end:
            self._read(*self._source.read(self._position))
        return self._items

    def add(self, entry: Any, start: int, end: int) -> tuple[Flat, ...]:
        """The items that ``entry`` closes: none while the next entry could continue a model turn."""
        self.read_to(start)
        self._read(entry, end)
        return () if self._items[-1].role == ASSISTANT else digest_all(self._items)

    def _read(self, entry: Any, end: int) -> None:
        read_entries([entry], self._items, self._count)
        self._position, self._count = end, self._count + 1
