"""Store recent calls as digests and sizes, find them by key, and stay within a byte limit. Not
thread-safe.

A call is *open* until another call continues it. The least recently used call is evicted first. But
continued calls get at most a quarter of a full index, so one long run cannot push out the latest calls of
other runs.
"""

from collections import OrderedDict
from collections.abc import Iterable, Iterator
from typing import Any

from ...calls.digests.chain import EMPTY, Instructions, flatten_instructions
from ...calls.digests.incremental import render_bytes
from ...calls.digests.plain_tuples import Flat
from ...calls.digests.render import Render
from .dialogue_store import DialogueStore, RefCounted
from .record import Record, flatten_record, items_of_choice, keys_of
from .verdict import Earlier, Extent

# Upper bounds on what these cost in CPython, with their share of the tables.
_RECORD_BYTES, _CHOICE_BYTES, _KEY_BYTES, _INSTRUCTION_BYTES = 1400, 120, 130, 500
_NO_NOTE = None, 0


class Index:
    def __init__(self, max_bytes: int) -> None:
        self.max_bytes = max_bytes
        self.clear()

    def clear(self) -> None:
        self.dialogues = DialogueStore()
        self._renders, self._instructions = RefCounted(), RefCounted()
        self._records: dict[int, Flat] = {}
        self._notes: dict[int, Flat] = {}  # a note, its bytes, and then its keys
        # Serial number -> the bytes that the call added, in order of eviction.
        self._open: OrderedDict[int, int] = OrderedDict()
        # The same for continued calls, with the serial number of the latest child.
        self._continued: OrderedDict[int, tuple[int, int]] = OrderedDict()
        # Key -> serial numbers. Most keys have one call, and the garbage collector skips a dict of plain
        # ints.
        self._single: dict[int, int] = {}
        self._several: dict[int, dict[int, None]] = {}
        self._bytes = self._continued_bytes = 0

    def get(self, serial: int) -> Record | None:
        return Record(*self._records[serial]) if serial in self._records else None

    def record(self, serial: int) -> Record:
        return Record(*self._records[serial])

    def render(self, record: Record) -> Render:
        render: Render = self._renders.values[record.render]
        return render

    def as_earlier(self, record: Record) -> Earlier:
        render = self.render(record) if record.render else None
        instructions = Instructions(record.instruction_items, *self._instructions.values[record.instructions])
        extent, note = Extent._make(record.extent), self._notes.get(record.serial, _NO_NOTE)[0]
        return Earlier(
            record.origin,
            render,
            extent,
            record.input_tokens,
            note,
            instructions,
            record.serial,
            record.is_summed,
        )

    def count(self, key: int) -> int:
        return 1 if key in self._single else len(self._several.get(key, ()))

    def find(self, keys: tuple[int, ...]) -> Iterator[int]:
        """Yield the serial numbers of the calls that have all the keys, latest first.

        Only the calls under the least common key are scanned.
        """
        if serial := self._single.get(keys[0]):
            return iter((serial,) if all(map(keys_of(self._records[serial]).__contains__, keys[1:])) else ())
        postings: list[Any] = []
        for key in keys:
            posting = (self._single[key],) if key in self._single else self._several.get(key)
            if posting is None:
                return iter(())
            postings.append(posting)
        postings.sort(key=len)
        serials: Iterator[int] = reversed(postings[0])
        for posting in postings[1:]:
            serials = filter(posting.__contains__, serials)
        return serials

    def is_open(self, serial: int) -> bool:
        return serial in self._open

    def mark_continued(self, serial: int, child: int) -> None:
        if serial in self._open:
            added = self._open.pop(serial)
            self._continued_bytes += added
        else:
            added = self._continued.pop(serial)[0]
        self._continued[serial] = added, child

    def add(
        self,
        record: Record,
        render: Render | None = None,
        instructions: Instructions = EMPTY.instructions,
        path: Flat = (0, 0, [], None),
    ) -> None:
        """Store a call. ``path`` holds the arguments of ``DialogueStore.add`` after the first."""
        dialogues, before = self.dialogues, self._bytes + self.dialogues.size
        if render is not None:
            record.render = id(render)
            self._bytes += self._renders.hold(record.render, render) and render_bytes(render)
        if self._instructions.hold(record.instructions, totals := flatten_instructions(instructions)[1:]):
            self._bytes += _instruction_bytes(totals)
        dialogues.add(record.serial, *path)
        record.instruction_items = dialogues.hold(record.instruction_items)
        record.choices = tuple(
            [dialogues.hold(items_of_choice(choice)) + choice[2:] for choice in record.choices]
        )
        record.size += _RECORD_BYTES + _CHOICE_BYTES * len(record.choices) + 4 * len(record.conversation)
        record.size += 8 * instructions.count + _KEY_BYTES * len(record.keys)
        self._bytes += record.size
        self._records[record.serial] = flatten_record(record)
        self._open[record.serial] = self._bytes + dialogues.size - before
        self._file(record.serial, record.keys)

    def keep(self, serial: int, note: Any, size: int, keys: set[int]) -> None:
        """Attach a note and more keys to a call. Do nothing if the call was evicted or already has a note."""
        if serial in self._records and serial not in self._notes:
            size += _KEY_BYTES * len(keys)
            self._notes[serial] = note, size, *keys
            self._bytes += size
            if serial in self._open:
                self._open[serial] += size
            self._file(serial, keys)

    def _file(self, serial: int, keys: Iterable[int]) -> None:
        """Index the call under ``keys``, then evict calls until the index fits its limit."""
        single, several = self._single, self._several
        for key in keys:
            if key in several:
                several[key][serial] = None
            elif key in single:
                several[key] = {single.pop(key): None, serial: None}
            else:
                single[key] = serial
        while self._bytes + self.dialogues.size > self.max_bytes and self._records:
            self._evict()

    def _pop_oldest(self) -> int:
        if self._continued:
            serial, (added, last_used) = next(iter(self._continued.items()))
            if last_used <= next(iter(self._open), last_used) or 4 * self._continued_bytes > self.max_bytes:
                del self._continued[serial]
                self._continued_bytes -= added
                return serial
        return self._open.popitem(last=False)[0]

    def _evict(self) -> None:
        serial = self._pop_oldest()
        record, single, several = Record(*self._records.pop(serial)), self._single, self._several
        _, note_size, *note_keys = self._notes.pop(serial, _NO_NOTE)
        for key in (*record.keys, *note_keys):
            if single.pop(key, None) is None:
                del several[key][serial]
                if len(several[key]) == 1:
                    (single[key],) = several.pop(key)
        self.dialogues.remove(serial)
        self.dialogues.release(record.instruction_items)
        for choice in record.choices:
            self.dialogues.release(items_of_choice(choice))
        self._bytes -= record.size + note_size
        if totals := self._instructions.release(record.instructions):
            self._bytes -= _instruction_bytes(totals)
        if record.render and (render := self._renders.release(record.render)):
            self._bytes -= render_bytes(render)


def _instruction_bytes(totals: Flat) -> int:
    instructions = Instructions((), *totals)
    return _INSTRUCTION_BYTES + len(instructions.blocks) + len(instructions.sentences)
