"""Add up what fills a request: the model's turns, each tool's results, and repeated text.

These totals need tables that are too large to copy into every ``Prefix``. So a conversation has one
``Contents``, which each call takes out of a memo, adds its new items to, and puts back. A call that finds
none, because it rewrote the history, starts from the first item.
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
_counted_fields = getter(ItemDigest, "role", "chars", "tools", "refers_to", "lines")
_reasoning_of, _anchors_of = getter(ItemDigest, "kinds", "reasoning_chars"), getter(ItemDigest, "anchors")


class Contents:
    """Totals over the first items of a request. A tool is its ``name_mark``, or empty if unknown."""

    def __init__(self) -> None:
        self.model_chars = self.sealed_turns = self.repeated_chars = self.largest_chars = 0
        self.result_chars: dict[bytes, int] = {}
        self.large_results: list[tuple[int, bytes]] = []  # characters and tool, largest first
        self.identity = EMPTY.identity  # the `Prefix.identity` of these items
        self._unanswered = b""  # the last turn's tool calls that have no result yet
        self._lines = SeenLines()

    @property
    def size(self) -> int:
        tools = _TOOL_BYTES * len(self.result_chars) + len(self._unanswered)
        return _CONTENTS_BYTES + tools + self._lines.size

    def add(self, items: Iterable[Flat]) -> None:
        results = self.result_chars
        for item in items:
            role, chars, calls, call_id, lines = _counted_fields(item)
            if role == ASSISTANT:
                kinds, reasoning_chars = _reasoning_of(item)
                self.model_chars += chars - reasoning_chars
                self.sealed_turns += SEALED in kinds
                self._unanswered = calls
            elif role == TOOL:
                tool, self._unanswered = match_result(self._unanswered, call_id)
                results[tool] = results.get(tool, 0) + chars
                if chars >= LARGE_CHARS:
                    largest_first = sorted([*self.large_results, (chars, tool)], reverse=True)
                    self.large_results = largest_first[:MAX_LARGE_RESULTS]
            if chars > self.largest_chars:
                self.largest_chars = chars
            if lines:
                self.repeated_chars += self._lines.add(lines, _anchors_of(item))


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
    contents.add(request.items_from(0))
    return contents


def put_back(request: Prefix, contents: Contents) -> None:
    """Leave the contents for the conversation's next call."""
    if request.count > request.instructions.count:
        contents.identity = request.identity
        CONTENTS.use(_key(request, request.count, request.batches[-1]), (contents.size, contents))


def _key(request: Prefix, count: int, last: Flat) -> bytes:
    """Return the key of the request's first ``count`` items. Other items with the same ends share it."""
    return b"%b%d,%d,%d" % (request.instructions.digest, request.opening, count, identity_of(last))
