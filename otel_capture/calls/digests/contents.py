"""Add up what fills a request: the model's turns, each tool's results, and repeated text.

These totals need tables that are too large to copy into every ``Prefix``. So a conversation has one
``Contents``, which each call takes out of a memo, adds its new items to, and puts back. A call that finds
none, because it rewrote the dialogue, starts from the first item. The instructions are never added, because
they often change on every call.
"""

from heapq import nlargest
from itertools import islice
from operator import itemgetter
from typing import Any

from ... import attributes
from ..items import ASSISTANT, TOOL
from .chain import EMPTY, Prefix, identity_after
from .item import SEALED, ItemDigest, identity_of, match_result, role_of
from .memo import Memo
from .plain_tuples import Flat, getter
from .render import Render
from .repeated_lines import SeenLines

LARGE_CHARS = 10_000  # a shorter result can hardly have the 10,000 tokens that the report calls large
MAX_LARGE_RESULTS = 16
_MAX_RESULT_TOOLS = 10
_MAX_NEW_ITEMS = 128  # how far back from a request's end we look for an earlier call's end
_CONTENTS_BYTES, _TOOL_BYTES = 3500, 150  # upper bounds on memory in CPython

CONTENTS = Memo(9 * 2**20)
_counted_fields = getter(ItemDigest, "role", "chars", "reasoning_chars", "kinds", "tools", "refers_to")
_chars_of, _lines_of = getter(ItemDigest, "chars"), getter(ItemDigest, "lines", "anchors")


class Contents:
    """Totals over the first items of a dialogue. A tool is its ``name_mark``, or empty if unknown."""

    def __init__(self) -> None:
        self.model_chars = self.sealed_turns = self._largest_chars = 0
        self.result_chars: dict[bytes, int] = {}
        self.large_results: list[tuple[int, bytes]] = []  # characters and tool, largest first
        self.identity = EMPTY.identity  # the `Prefix.identity` of these items
        self._unanswered = b""  # the last turn's tool calls that have no result yet
        self._lines = SeenLines()

    @property
    def size(self) -> int:
        tools = _TOOL_BYTES * len(self.result_chars) + len(self._unanswered)
        return _CONTENTS_BYTES + tools + self._lines.size

    def add(self, items: list[Flat]) -> None:
        results, unanswered = self.result_chars, self._unanswered
        for role, chars, reasoning_chars, kinds, calls, call_id in map(_counted_fields, items):
            if role == ASSISTANT:
                self.model_chars += chars - reasoning_chars
                self.sealed_turns += SEALED in kinds
                unanswered = calls
            elif role == TOOL:
                tool, unanswered = match_result(unanswered, call_id)
                results[tool] = results.get(tool, 0) + chars
                if chars >= LARGE_CHARS:
                    largest_first = sorted([*self.large_results, (chars, tool)], reverse=True)
                    self.large_results = largest_first[:MAX_LARGE_RESULTS]
            if chars > self._largest_chars:
                self._largest_chars = chars
        self._unanswered = unanswered
        self._lines.add(map(_lines_of, items))

    def counts(self, instructions: tuple[Flat, ...]) -> dict[str, Any]:
        """Return the totals as attributes, for a request that has these instructions."""
        fields = {
            attributes.COUNT_MODEL_CHARS: self.model_chars,
            attributes.COUNT_LARGEST_ITEM_CHARS: max([self._largest_chars, *map(_chars_of, instructions)]),
            attributes.COUNT_REPEATED_CHARS: self._lines.repeated_with(list(map(_lines_of, instructions))),
        }
        if self.sealed_turns:
            fields[attributes.COUNT_SEALED_TURNS] = self.sealed_turns
        return fields

    def results(self, names: dict[bytes, str]) -> dict[str, Any]:
        """List the results by tool, as attributes. A model can make a name up, so only ``names`` appear."""
        fields = {}
        named = [(names[tool], chars) for tool, chars in self.result_chars.items() if tool in names]
        if named:
            fields[attributes.TOOLS_RESULTS] = size_entries(named, _MAX_RESULT_TOOLS)
        if self.large_results:
            entries = [f"{names.get(tool, '')}={chars}" for chars, tool in self.large_results]
            fields[attributes.TOOLS_LARGE_RESULTS] = tuple(sorted(entries))
        return fields


def count_contents(request: Prefix, render: Render | None) -> dict[str, Any]:
    """Return the span attributes that say what fills the request."""
    contents = _take(request)  # no other thread can reach it until we put it back
    fields = contents.results(render.tool_names) if render else {}
    fields |= contents.counts(request.instructions.items)
    if request.count > request.instructions.count:
        contents.identity = request.identity
        CONTENTS.use(_key(request, request.count, request.batches[-1]), (contents.size, contents))
    return fields


def size_entries(sizes: list[tuple[str, int]], most: int) -> tuple[str, ...]:
    """Write each size as ``name=characters``. If there are too many, the smallest are left out."""
    if len(sizes) > most:
        sizes = nlargest(most, sizes, key=itemgetter(1))
    return tuple([f"{name}={chars}" for name, chars in sizes])


def _take(request: Prefix) -> Contents:
    """Return the request's contents. If an earlier call left its own, add only the items that are new."""
    new: list[Flat] = []
    for item in islice(request.backwards(), min(request.count - request.instructions.count, _MAX_NEW_ITEMS)):
        # An earlier call ended where this one does, or just before a model's turn.
        is_an_end = not new or role_of(new[0]) == ASSISTANT
        known = CONTENTS.take(_key(request, request.count - len(new), item)) if is_an_end else None
        if known:
            contents: Contents = known[1]
            if identity_after(contents.identity, new) == request.identity:
                contents.add(new)
                return contents
            break
        new.insert(0, item)
    contents = Contents()
    contents.add(request.items_from(request.instructions.count))
    return contents


def _key(request: Prefix, count: int, last: Flat) -> bytes:
    """Return the key of the request's first ``count`` items. Other items with the same ends share it."""
    return b"%d,%d,%d" % (request.opening, count - request.instructions.count, identity_of(last))
