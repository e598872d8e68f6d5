"""Digest a request, and pay only for what is new in it.

An agent sends its whole history on every call. The work resumes from the longest prefix that was seen
before, whose bytes are hashed only to recognise them. Of the entries after it, those that were seen before,
in whatever place, are only chained. ``plain_history`` is what this must equal.
"""

from collections.abc import Iterator
from typing import Any

from blake3 import blake3

from ..dialects import read_entries, read_instructions
from ..items import ASSISTANT, SYSTEM, Item, Request, split_open_turn
from ..items.canonical import JsonText, loaded
from ..items.errors import MAX_MESSAGES, check_count
from ..items.values import as_list
from .chain import EMPTY, Prefix, append, extend, flatten, restore
from .item import digest, role_of, size_of
from .memo import Memo, Sized
from .message_bytes import JsonArray, ObjectList, Source
from .plain_tuples import Flat
from .render import Render, digest_render
from .stable_bytes import Freezer, UnfreezableError

# The instructions given outside the list; those plus the list; and apart from that the model turn in which
# the list ends, if it does, as the reply may yet continue it.
History = tuple[Prefix, Prefix, list[Item]]

# Under the hash of a list's start: a checkpoint, which is its number of entries, its head and a prefix.
# Under the hash of one entry, and of the open turn before it: the items that it closes.
PREFIXES = Memo(62 * 2**20)
RENDERS = Memo(2 * 2**20)
# Upper bounds, in CPython: a value's place in a memo; a prefix without its items; its reference to an item.
_SLOT_BYTES, _PREFIX_BYTES, _REFERENCE_BYTES = 330, 1700, 8
_RENDER_BYTES, _TOOL_BYTES = 1000, 8
_MAX_NEW_VALUES = 2000  # past these, a long history that is new to us gets a checkpoint only at its end
# What a hash begins with, so that no key has two meanings. Each is as long as a hash.
_FIRST_ENTRY, _LATER_ENTRY, _SETTING, _BODY = (bytes([number]) * 32 for number in range(4))


def plain_history(request: Request) -> History:
    opening = extend(EMPTY, read_instructions(loaded(request.instructions)))
    closed, turn = split_open_turn(read_entries(as_list(loaded(request.messages)), []))
    return opening, extend(opening, closed), turn


def history(request: Request) -> History:
    messages = request.messages
    try:
        source = JsonArray(messages.text) if type(messages) is JsonText else ObjectList(messages)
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
    """One request's way through the memo.

    Its head is the outer instructions and the first entry, where a clock tends to be. Checkpoints are found
    by the bytes after the head, so that with a new head their items need only be chained again.
    """

    def __init__(self, source: Source) -> None:
        self._source = source
        self._keys: dict[int, bytes] = {}  # of the checkpoints that would end at these positions
        self._used: dict[bytes, Sized] = {}
        self._new: dict[bytes, Sized] = {}
        self._new_bytes = 0

    def history(self, instructions: Any) -> History:
        source = self._source
        seed, opening = (b"", EMPTY) if instructions is None else self._opening(instructions)
        body, count, first, key, _ = next(self._closed(0, 0, only_first=True), (0, 0, (), b"", False))
        head, head_items, in_head = seed + key, opening.count + len(first), body > 0
        position, hasher, size, prefix, unchained = body, blake3(_BODY), opening.size, opening, [*first]
        if found := self._longest_known(body, True) or self._longest_known(body, False):
            position, hasher, known = found
            old_size, more, old_head, old_head_items, *flat = self._used[self._keys[position]] = known
            count += more
            if old_head == head:
                size, prefix, unchained = old_size, restore(*flat), []
            else:
                unchained += restore(*flat).items_from(old_head_items)

        # New entries get a checkpoint each. So do the next few up to the first new one, as an edit tends to
        # be followed by one a little further on. For the others, one would cost more than their chaining.
        near, fed = count + count // 2, position
        for position, count, items, _, is_new in self._closed(position, count):  # noqa: B020
            unchained += items
            near = 0 if is_new else near
            is_wanted = (is_new or count <= near) and len(self._new) < _MAX_NEW_VALUES
            if position != source.end and (not is_wanted or role_of(items[-1]) == SYSTEM):
                continue
            if position not in self._keys:
                source.rewind()
                source.feed(hasher, fed, position)
                fed, self._keys[position] = position, hasher.digest()
            if not PREFIXES.get(key := self._keys[position]):
                before, prefix = prefix, append(prefix, unchained)
                own = _PREFIX_BYTES + _REFERENCE_BYTES * len(unchained)
                if prefix.instructions is not before.instructions:
                    own += prefix.instructions.size
                size += own + prefix.size - before.size
                self._keep(key, (count - in_head, head, head_items, *flatten(prefix)), own, size)
                unchained = []
        PREFIXES.put(self._new, self._new_bytes, self._used)
        closed, turn = split_open_turn(self._read(position, count, source.end, []))
        return opening, extend(append(prefix, unchained), closed), turn

    def _opening(self, instructions: Any) -> tuple[bytes, Prefix]:
        key = _key(instructions, "")
        if known := PREFIXES.get(key):
            self._used[key] = known
            return key, restore(*known[1:])
        opening = extend(EMPTY, read_instructions(loaded(instructions)))
        self._keep(key, flatten(opening), _PREFIX_BYTES + opening.size)
        return key, opening

    def _longest_known(self, position: int, dense: bool) -> tuple[int, blake3, Sized] | None:
        """The last cut that has a checkpoint, the hash's state there, and the checkpoint."""
        source, hasher, found = self._source, blake3(_BODY), None
        for cut in source.cuts(dense):
            if cut > position:
                source.feed(hasher, position, cut)
                position = cut
                key = self._keys[cut] = hasher.digest()
                if known := PREFIXES.get(key):
                    found = cut, hasher.copy(), known
        source.rewind()
        return found

    def _closed(
        self, position: int, count: int, only_first: bool = False
    ) -> Iterator[tuple[int, int, tuple[Flat, ...], bytes, bool]]:
        """Each entry from ``position`` on after which no model turn is open.

        With its end and number come the items that it closes, their key, and whether they are new to us.
        """
        source, lookup, used = self._source, PREFIXES.get, self._used
        context, guesses = _LATER_ENTRY if position else _FIRST_ENTRY, source.guesses(position)
        turn: list[Item] = []  # an entry that was recognised is read only if the one that closes it is new
        unread, number = position, count
        while position < source.end:
            end, data = next(guesses)
            known = lookup(key := blake3(context + data).digest())
            if known is None and (known := self._new.get(key)) is None:
                entry, real_end = source.read(position)
                if real_end != end:
                    end, guesses = real_end, source.guesses(real_end)
                    known = lookup(key := blake3(context + source.data(position, end)).digest())
            if known is None:
                turn = read_entries(
                    [entry], self._read(unread, number, position, turn), count, is_bounded=True
                )
                items = () if turn[-1].role == ASSISTANT else tuple(map(digest, turn))
                self._keep(key, items, sum(map(size_of, items)))
                unread, number = end, count + 1
            else:
                used[key], items = known, known[1:]
            position, count, context = end, count + 1, key
            if items:
                yield position, count, items, key, known is None
                context, unread, number, turn = _LATER_ENTRY, position, count, []
            if only_first or count > MAX_MESSAGES:
                break
        check_count(count)

    def _read(self, position: int, count: int, end: int, items: list[Item]) -> list[Item]:
        while position < end:
            entry, position = self._source.read(position)
            read_entries([entry], items, count, is_bounded=True)
            count += 1
        return items

    def _keep(self, key: bytes, fields: Flat, own_bytes: int, all_bytes: int = 0) -> None:
        self._new[key] = (_SLOT_BYTES + (all_bytes or own_bytes), *fields)
        self._new_bytes += _SLOT_BYTES + own_bytes


def reply_items(entries: list[Any], prefill: list[Item]) -> list[Item]:
    """Freezing shows that their size is bounded, at a fraction of what a walk through them costs."""
    try:
        is_bounded = Freezer().freeze([entries]) is not None
    except UnfreezableError:
        is_bounded = False
    return read_entries(entries, prefill, is_bounded=is_bounded)
