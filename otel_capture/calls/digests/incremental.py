"""Digest a request, doing the work only for the messages that are new.

An agent sends its whole history on every call. So we store *checkpoints*: the ``Prefix`` of a message list up
to some entry, under a fast hash of the list's bytes up to there. A request resumes from its longest
checkpoint. Each later entry is looked up by its own hash, so one that only moved is not digested again.

``plain_history`` does the same job without a memo. Read it first: ``history`` must always equal it.

The memo recognises bytes by BLAKE3, for its speed on whole histories. That hash must be cryptographic, or a
crafted message could get the digests of another. A conversation of over about 13,000 items does not fit in
the memo, and is read whole on every call.
"""

from collections.abc import Iterator
from hashlib import sha256
from itertools import islice
from typing import Any

from blake3 import blake3

from ...errors import MAX_MESSAGES, check_count
from ..dialects import read_entries, read_instructions, split_open_turn
from ..items import ASSISTANT, SYSTEM, Item, Request
from ..items.json_text import JsonText, loaded, utf8
from ..items.values import as_list
from .chain import EMPTY, Prefix, append, extend, flatten, restore
from .item import digest, role_of, size_of, strict_of
from .memo import Memo, Sized
from .message_bytes import LAST_CUTS, JsonArray, NoStableBytesError, ObjectList, Source, StableEncoder
from .plain_tuples import Flat
from .render import Render, digest_render

# A digested request has three values:
# 1. the prefix of the instructions given outside the message list;
# 2. the prefix of those instructions and the list, without any model turn at the list's end;
# 3. that model turn (a prefill), not digested yet because the reply may continue it.
History = tuple[Prefix, Prefix, list[Item]]
_Found = tuple[int, blake3, Sized]  # a checkpoint's position, the hasher's state there, and the checkpoint

# PREFIXES holds four kinds of value, each after the size that a `Sized` starts with:
# - for the start of a list, a checkpoint: (entries after the head, head's key, items in the head, *prefix);
# - for one entry and the open model turn before it, the items that the entry completes;
# - for instructions given outside the list, their prefix;
# - for a sample of a list's start, a hint: (a checkpoint's offset from the head, its key, is shared).
PREFIXES = Memo(62 * 2**20)
RENDERS = Memo(2 * 2**20)
# Upper bounds on memory in CPython: for a slot in a memo, a prefix without its items, a reference, a key.
_SLOT_BYTES, _PREFIX_BYTES, _REFERENCE_BYTES, _KEY_BYTES = 330, 1700, 8, 80
_RENDER_BYTES, _TOOL_BYTES = 1400, 270
_NO_TOOLS = JsonText("[]")  # as text, it needs no encoder for its key
_MAX_NEW_VALUES = 2000  # once a request has added this many values, only its end gets a checkpoint
_LONG_ENTRY_BYTES = 8192
_SAMPLED_ENTRY, _SAMPLED_BYTES = 2, 1024  # the entry is counted from 0, after the head
# Each kind of key hashes its own tag first, so that two kinds never collide. A tag is as long as a hash,
# because the key of the entry before takes its place inside an open model turn.
_FIRST_ENTRY, _LATER_ENTRY, _SETTING, _BODY, _SAMPLE = (bytes([number]) * 32 for number in range(5))


def plain_history(request: Request) -> History:
    """Digest the whole request from scratch."""
    opening = extend(EMPTY, read_instructions(loaded(request.instructions)))
    closed, turn = split_open_turn(read_entries(as_list(loaded(request.messages)), []))
    return opening, extend(opening, closed), turn


def history(request: Request, new_items: dict[bytes, Item] | None = None) -> History:
    """Return what ``plain_history`` would, reusing the work done for earlier requests.

    ``new_items`` gets the items that had to be read, by their strict digest.
    """
    messages = request.messages
    try:
        source = JsonArray(messages) if type(messages) is JsonText else ObjectList(messages)
        return _HistoryReader(source, {} if new_items is None else new_items).history(request.instructions)
    except NoStableBytesError:
        pass  # fall back outside this block, or a later error would carry this one, which may hold content
    return plain_history(request)


def render(request: Request) -> Render:
    """Digest the request's model, tools and options, or reuse an earlier result for the same values."""
    tools = _NO_TOOLS if type(request.tools) is list and not request.tools else request.tools
    try:
        key = _key(tools, request.model, request.options)
    except NoStableBytesError:
        return digest_render(request.model, loaded(tools), request.options)
    known = RENDERS.get(key)
    if known is None:
        made = digest_render(request.model, loaded(tools), request.options)
        known = _SLOT_BYTES + render_bytes(made), made
    RENDERS.use(key, known)
    result: Render = known[1]
    return result


def render_bytes(render: Render) -> int:
    """Return an upper bound on the memory that ``render`` takes."""
    return _RENDER_BYTES + _TOOL_BYTES * render.tool_count + sum(map(len, render.tool_names.values()))


def _key(value: Any, label: str, options: Any = None) -> bytes:
    """Return the memo key for instructions or tools. For tools, ``label`` is the model's name."""
    if not options and (value is None or type(value) is JsonText):  # most spans, and much faster
        text = "" if value is None else f"={value.text}"
        return blake3(_SETTING + utf8(f"{len(label)}:{label}{text}")).digest()
    return blake3(_SETTING + b"!" + StableEncoder().encode([(value, label, options)])).digest()


def _entry_key(data: bytes) -> bytes:
    """Return the memo key for one entry. BLAKE3 is faster than SHA-256 only on long input."""
    return (sha256 if len(data) < _LONG_ENTRY_BYTES else blake3)(data).digest()


class _HistoryReader:
    """Digests one request with the help of the memo, and adds what is new to the memo.

    The *head* of a request is its first entry, plus any instructions outside the list. The head often changes
    on every call, say because the system prompt has the time in it. So a checkpoint's key covers only the
    bytes after the head. If just the head changed, we chain the checkpoint's items onto the new head, and
    need not digest them again.

    Each request also leaves a *hint* for the next, under a sample of its start. The hint names the checkpoint
    after its first new entry, because an agent tends to append or edit a little further on each time. A
    request that finds no hint has a new start, as under a sliding window. No checkpoint can fit it, so we
    neither search for one nor store any. Hints affect only our speed.
    """

    def __init__(self, source: Source, new_items: dict[bytes, Item]) -> None:
        self._source = source
        self._new_items = new_items
        self._keys: dict[int, bytes] = {}  # position -> the key that a checkpoint there would have
        self._used: dict[bytes, Sized] = {}
        self._new: dict[bytes, Sized] = {}
        self._new_bytes = 0
        self._is_shared = False  # several conversations have this start, and overwrite each other's hints

    def history(self, instructions: Any) -> History:
        source = self._source
        seed, opening = (b"", EMPTY) if instructions is None else self._opening(instructions)
        no_entry = source.start, 0, (), b"", False
        body, count, first, key, _ = next(self._closed(source.start, 0, only_first=True), no_entry)
        head = seed + key
        head_items = opening.count + len(first)
        in_head = count
        position = body
        hasher = blake3(_BODY)
        prefix = opening
        size = opening.size
        unchained = [*first]  # the digested items that `prefix` does not have yet
        sample = self._sample(body)
        hint = PREFIXES.get(sample)
        if hint and (found := self._search(body, *hint[1:])):
            position, hasher, known = found
            old_size, more, old_head, old_head_items, *flat = self._used[self._keys[position]] = known
            count += more
            if old_head == head:
                size, prefix, unchained = old_size, restore(*flat), []
            else:
                unchained += restore(*flat).items_from(old_head_items)

        # Store a checkpoint after each new entry. Also store one after each known entry up to number `near`,
        # until we meet a new one: after an edit, the next call tends to edit a little further on.
        # For any other known entry, a checkpoint costs more than chaining the entry again.
        near = count + count // 2
        fed = position
        first_new = 0
        for position, count, items, _, is_new in self._closed(position, count):  # noqa: B020
            unchained += items
            if is_new and not first_new:
                near, first_new = 0, position
            is_wanted = (is_new or count <= near) and len(self._new) < _MAX_NEW_VALUES
            if not hint or (position != source.end and (not is_wanted or role_of(items[-1]) == SYSTEM)):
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
        hinted = first_new or position
        self._keep(sample, (hinted - body, self._keys.get(hinted), self._is_shared), _KEY_BYTES)
        PREFIXES.put(self._new, self._new_bytes, self._used)
        closed, turn = split_open_turn(self._read(position, count, source.end, []))
        return opening, append(prefix, [*unchained, *self._digest(closed)]), turn

    def _opening(self, instructions: Any) -> tuple[bytes, Prefix]:
        """Return the memo key and the prefix of the instructions given outside the list."""
        key = _key(instructions, "")
        if known := PREFIXES.get(key):
            self._used[key] = known
            return key, restore(*known[1:])
        opening = append(EMPTY, self._digest(read_instructions(loaded(instructions))))
        self._keep(key, flatten(opening), _PREFIX_BYTES + opening.size)
        return key, opening

    def _sample(self, body: int) -> bytes:
        """Return a memo key that stays the same for as long as the first entries after the head do."""
        _, data = next(islice(self._source.guesses(body), _SAMPLED_ENTRY, None), (0, b""))
        self._source.rewind()
        return _entry_key(_SAMPLE + data[:_SAMPLED_BYTES])

    def _search(self, body: int, offset: int, key: bytes | None, is_shared: bool) -> _Found | None:
        """Look for a checkpoint where the hint says, or near the end if it is shared. Then try everywhere."""
        source, self._is_shared = self._source, is_shared
        if is_shared:
            if found := self._longest_known(body, source.cuts(only_last=True)):
                return found
        elif key and body + offset <= source.end:
            found = self._longest_known(body, [body + offset])
            if found and self._keys[body + offset] == key:
                return found
        cuts = source.cuts(only_last=False)
        found = self._longest_known(body, cuts)
        if key and found and found[0] in cuts[-LAST_CUTS:]:  # it only appended, so the hint was another's
            self._is_shared = True
        return found

    def _longest_known(self, position: int, cuts: list[int]) -> _Found | None:
        """Find the furthest checkpoint among these positions, which are in ascending order."""
        source, hasher, found = self._source, blake3(_BODY), None
        for cut in cuts:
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
        """Yield the digested items from ``position`` on, each time that an entry completes some.

        A model's entry completes nothing, because the next entry may continue the same turn. So a model's
        entry and the tool result after it are yielded together, at the result. Each yield is ``(end position,
        entries so far, items, memo key, whether the items were new to the memo)``.
        """
        source, lookup, used = self._source, PREFIXES.get, self._used
        context = _LATER_ENTRY if count else _FIRST_ENTRY
        guesses = source.guesses(position)
        turn: list[Item] = []  # the open model turn; its known entries are read only if a new one follows
        unread, number = position, count
        while position < source.end:
            end, data = next(guesses)
            known = lookup(key := _entry_key(context + data))
            if known is None and (known := self._new.get(key)) is None:
                entry, real_end = source.read(position)
                if real_end != end:
                    end, guesses = real_end, source.guesses(real_end)
                    known = lookup(key := _entry_key(context + source.data(position, end)))
            if known is None:
                turn = read_entries(
                    [entry], self._read(unread, number, position, turn), count, is_bounded=True
                )
                items = () if turn[-1].role == ASSISTANT else self._digest(turn)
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

    def _digest(self, items: list[Item]) -> tuple[Flat, ...]:
        digests = tuple(map(digest, items))
        self._new_items.update(zip(map(strict_of, digests), items, strict=True))
        return digests

    def _read(self, position: int, count: int, end: int, items: list[Item]) -> list[Item]:
        """Read the entries from ``position`` to ``end``, and add them to ``items``."""
        while position < end:
            entry, position = self._source.read(position)
            read_entries([entry], items, count, is_bounded=True)
            count += 1
        return items

    def _keep(self, key: bytes, fields: Flat, own_bytes: int, all_bytes: int = 0) -> None:
        """Queue a value for the memo. ``all_bytes`` is ``own_bytes`` plus what it shares with others."""
        self._new[key] = (_SLOT_BYTES + (all_bytes or own_bytes), *fields)
        self._new_bytes += _SLOT_BYTES + own_bytes


def reply_items(entries: list[Any], prefill: list[Item], is_from_json: bool) -> list[Item]:
    """Read a reply's entries as items. They continue ``prefill``, the request's open model turn.

    The entries' size is bounded if they were parsed from JSON, or can be encoded. That test is much cheaper
    than ``check_sharing``.
    """
    try:
        is_bounded = is_from_json or StableEncoder().encode([entries]) is not None
    except NoStableBytesError:
        is_bounded = False
    return read_entries(entries, prefill, is_bounded=is_bounded)
