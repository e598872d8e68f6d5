"""The store behind the exchange ring: recent text by run, bounded in entries and in bytes.

A row is matched to an entry by its span id, or else by its position and its input tokens. If rows and calls
do not line up as a whole, a position counts only if no other call has as many tokens. The ring cannot count
calls while it is off, so equal counts can still mislead it if it was switched on in mid-run. Span ids never
do.
"""

import sys
from collections import Counter, OrderedDict, deque
from dataclasses import dataclass, field
from hashlib import blake2b
from typing import Any

from ...calls.dialects.transcript import Transcript
from .diff import Rewrite

MAX_ENTRIES = 1024
MAX_BYTES = 64 * 2**20
MAX_RUNS = 4096
_FORGOTTEN_BITS = 2**24


@dataclass(slots=True, eq=False)
class Entry:
    run_id: str
    model: Any
    input_tokens: Any
    transcript: Transcript
    span_id: str | None = None
    times: tuple[int, int] | None = None  # the start and end of the call's span
    # Filled in later if the call is a rewrite, because the lineage processor may run after the ring's.
    rewrite: list[Rewrite] = field(default_factory=list)
    # The call's position in its run, from 0.
    ordinal: int = 0
    size: int = 0


@dataclass(slots=True)
class Run:
    complete: bool  # false if the run was evicted before, so that `count` restarted and positions are wrong
    count: int = 0
    sequential: bool = True  # no two of its calls overlapped
    last_end: int = 0
    entries: deque[Entry] = field(default_factory=deque)


class Ring:
    """Recent entries by run. Not thread-safe: ``ring.GUARD`` protects the process's instance."""

    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self._entries: deque[Entry] = deque()
        self._runs: OrderedDict[bytes, Run] = OrderedDict()
        self._bytes = 0
        # A Bloom filter of evicted runs. A false positive only stops `join` from matching entries by
        # position.
        self._forgotten = bytearray()

    def add(self, entry: Entry) -> None:
        key = _run_key(entry.run_id)
        run = self._runs.get(key)
        if run is None:
            run = self._runs[key] = Run(complete=not self._was_forgotten(key))
        self._runs.move_to_end(key)
        entry.ordinal, entry.size = run.count, _size(entry)
        run.count += 1
        if entry.times is not None:
            run.sequential &= entry.times[0] >= run.last_end
            run.last_end = max(run.last_end, entry.times[1])
        if entry.size <= MAX_BYTES:
            run.entries.append(entry)
            self._entries.append(entry)
            self._bytes += entry.size
        while len(self._entries) > MAX_ENTRIES or self._bytes > MAX_BYTES:
            oldest = self._entries.popleft()
            self._bytes -= oldest.size
            if (owner := self._runs.get(_run_key(oldest.run_id))) and oldest in owner.entries:
                owner.entries.remove(oldest)
        if len(self._runs) > MAX_RUNS:
            self._forget(self._runs.popitem(last=False)[0])

    def entries(self, run_id: str) -> list[Entry]:
        run = self._runs.get(_run_key(run_id))
        return list(run.entries) if run else []

    def find_span(self, span_id: str) -> Entry | None:
        return next((entry for entry in reversed(self._entries) if entry.span_id == span_id), None)

    def join(self, run_id: str, rows: list[tuple[str | None, Any]]) -> list[Entry | None]:
        """Return the entry for each row of (span id, input tokens), or ``None`` where there is doubt.

        A row is matched by its span id. If the row or the entry has none, it is matched by its position in
        the run, provided that the token counts agree.
        """
        run = self._runs.get(_run_key(run_id))
        if run is None:
            return [None] * len(rows)
        by_span = {entry.span_id: entry for entry in run.entries if entry.span_id}
        by_position = {
            entry.ordinal: entry
            for entry in run.entries
            if run.complete
            and entry.ordinal < len(rows)
            and type(entry.input_tokens) is int
            and rows[entry.ordinal][1] == entry.input_tokens
            and not (rows[entry.ordinal][0] and entry.span_id)
        }
        # Unless the whole run lines up with the rows, trust a position only if no other call has that token
        # count.
        if not (run.sequential and run.count == len(rows) and len(by_position) == len(run.entries)):
            in_rows = Counter(tokens for _, tokens in rows if type(tokens) is int)
            in_run = Counter(e.input_tokens for e in run.entries if type(e.input_tokens) is int)
            by_position = {
                position: entry
                for position, entry in by_position.items()
                if in_rows[entry.input_tokens] == in_run[entry.input_tokens] == 1
            }
        joined = []
        for position, (span_id, tokens) in enumerate(rows):
            entry = by_span.get(span_id or "") or by_position.get(position)
            disagrees = entry and None not in (tokens, entry.input_tokens) and tokens != entry.input_tokens
            joined.append(None if disagrees else entry)
        return joined

    def _forget(self, key: bytes) -> None:
        self._forgotten = self._forgotten or bytearray(_FORGOTTEN_BITS // 8)
        for bit in _bits(key):
            self._forgotten[bit >> 3] |= 1 << (bit & 7)

    def _was_forgotten(self, key: bytes) -> bool:
        return bool(self._forgotten) and all(self._forgotten[bit >> 3] >> (bit & 7) & 1 for bit in _bits(key))


def _run_key(run_id: str) -> bytes:
    """Hash the run id, so that a long id takes no more memory than a short one."""
    return blake2b(run_id.encode(errors="surrogatepass"), digest_size=16).digest()


def _bits(key: bytes) -> list[int]:
    return [int.from_bytes(key[start : start + 4], "big") % _FORGOTTEN_BITS for start in (0, 4, 8, 12)]


def _size(entry: Entry) -> int:
    text = entry.transcript
    held = (
        entry.run_id,
        entry.model,
        text.prompt,
        text.response,
        text.items,
        *text.items,
        *text.render.values(),
    )
    return 1000 + sum(map(sys.getsizeof, held))
