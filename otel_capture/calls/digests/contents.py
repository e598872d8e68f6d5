"""Add up what fills a request: the model's turns, each tool's results, and repeated text.

These totals need tables that are too large to copy into every ``Prefix``. So a conversation has one
``Contents``, which each call takes out of a memo, adds its new items to, and puts back. A call that finds
none, because it rewrote the dialogue, starts from the first item. The instructions are never added, because
they often change on every call.
"""

from collections.abc import Iterable
from itertools import islice

from ..items import ASSISTANT, TOOL
from .chain import EMPTY, Prefix, identity_after
from .item import SEALED, ItemDigest, identity_of, match_result, role_of
from .memo import Memo
from .plain_tuples import Flat, getter
from .repeated_lines import SeenLines

LARGE_CHARS = 10_000  # a shorter result can hardly have the 10,000 tokens that the report calls large
MAX_LARGE_RESULTS = 16
_MAX_NEW_ITEMS = 16  # how far back from a request's end we look for an earlier call's end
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

    def largest_chars(self, others: Iterable[Flat]) -> int:
        """Return the size of the largest item, among those that were added and the ``others``."""
        return max([self._largest_chars, *map(_chars_of, others)])

    def repeated_chars(self, others: Iterable[Flat]) -> int:
        """Return the size of the repeated text, in the items that were added and the ``others``."""
        lines = self._lines.copy()
        lines.add(map(_lines_of, others))
        return lines.repeated_chars


def take_contents(request: Prefix) -> Contents:
    """Return the request's contents. No other thread can reach them until they are given to ``put_back``."""
    new: list[Flat] = []
    for item in islice(request.backwards(), min(request.count - request.instructions.count, _MAX_NEW_ITEMS)):
        # An earlier call ended where this one does, or just before a model's turn.
        is_an_end = not new or role_of(new[0]) == ASSISTANT
        if is_an_end and (known := CONTENTS.take(_key(request, request.count - len(new), item))):
            contents: Contents = known[1]
            if identity_after(contents.identity, new) == request.identity:
                contents.add(new)
                return contents
            break
        new.insert(0, item)
    contents = Contents()
    contents.add(request.items_from(request.instructions.count))
    return contents


def put_back(request: Prefix, contents: Contents) -> None:
    """Leave the contents for the conversation's next call."""
    if request.count > request.instructions.count:
        contents.identity = request.identity
        CONTENTS.use(_key(request, request.count, request.batches[-1]), (contents.size, contents))


def _key(request: Prefix, count: int, last: Flat) -> bytes:
    """Return the key of the request's first ``count`` items. Other items with the same ends share it."""
    return b"%d,%d,%d" % (request.opening, count - request.instructions.count, identity_of(last))
