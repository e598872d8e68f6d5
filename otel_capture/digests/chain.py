"""A conversation without its text: its items, and the running digests and totals after the last.

A prefix shares its items with the one that it extends. Only ``append`` changes these, and only its own copy.
"""

import marshal
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import accumulate, takewhile, zip_longest
from operator import iadd

from ..items import ASSISTANT, SYSTEM, TOOL, UNKNOWN, Item
from . import layout
from .item import ItemDigest, digest, flatten_item, forgiving_of, role_of
from .layout import ASSISTANT_TURNS, CONVERSATION, EMPTY_TOOL_CONTENT, SOURCE, chain, link
from .plain_tuples import Flat, flattener, getter

_MAX_PERIOD = 4  # of a cycle of turns


@dataclass(slots=True, eq=False)
class Turn:
    """What is known as of the last model turn."""

    item: ItemDigest
    index: int
    assistant: bytes
    history: bytes
    dialogue: int  # these two are those of the prefix before it
    identity: int
    count: int
    tool_calls: int
    calls: tuple[int, ...]  # those of the last turns that all made some, the latest first
    runs: tuple[int, ...]  # for each period from 1: how many turns in a row called as the one that far back

    @property
    def streak(self) -> int:
        return self.runs[0] + 1 if self.runs else min(self.item.call_count, 1)

    @property
    def cycle(self) -> int:
        if not self.runs:
            return 0
        return max([run + period if run >= period else 0 for period, run in enumerate(self.runs, 1)])


@dataclass(slots=True, eq=False)
class Instructions:
    """The leading system items."""

    items: tuple[Flat, ...]
    count: int
    chars: int
    digest: bytes
    blocks: bytes = b""  # the outlines of their text
    sentences: bytes = b""

    @property
    def size(self) -> int:
        """The bytes that these hold beside their items."""
        return len(self.blocks) + len(self.sentences) + 8 * self.count


@dataclass(slots=True, eq=False)
class Prefix:
    """The first ``count`` items of a conversation. Those after the instructions are its dialogue."""

    instructions: Instructions
    turn: Turn | None
    batches: Flat  # the batches before the last, and then each item of the last; empty without items
    count: int
    conversation: bytes
    source: bytes
    empty_tool_content: bytes
    identity: int  # a mark of the dialogue as it was sent
    dialogue: int  # a mark of the dialogue as the fingerprints see it
    opening: int  # a mark of the dialogue's first item
    supported: bool
    tool_results: int
    media: int
    blocks: int
    chars: int
    tool_result_chars: int
    reasoning_chars: int
    size: int  # an upper bound on the bytes that its items hold

    @property
    def item(self) -> ItemDigest:
        """The last."""
        return ItemDigest(*self.batches[-1]) if self.batches else _NO_ITEM

    def items_from(self, index: int) -> list[Flat]:
        wanted, found, batches = self.count - index, [], self.batches
        while wanted > 0:
            found.append(items := batches[-wanted:] if wanted < len(batches) else batches[1:])
            wanted, batches = wanted - len(items), batches[0]
        return [*found[0]] if len(found) == 1 else reduce(iadd, reversed(found), [])


_NO_ITEM = ItemDigest(*digest(Item(SYSTEM, [])))
_NO_TURN = Turn(_NO_ITEM, 0, layout.start(ASSISTANT_TURNS), b"", 0, 0, 0, 0, (), ())
EMPTY = Prefix(
    Instructions((), 0, 0, layout.start(layout.INSTRUCTIONS)), None, (), 0,
    layout.start(CONVERSATION), layout.start(SOURCE), layout.start(EMPTY_TOOL_CONTENT),
    0, 0, 0, True, 0, 0, 0, 0, 0, 0, 0,
)  # fmt: skip

flatten_instructions, _flatten_turn, _flatten_prefix = map(flattener, (Instructions, Turn, Prefix))
_chained = getter(
    ItemDigest, "role", "forgiving", "strict", "lenient", "identity",
    "chars", "reasoning_chars", "media", "blocks", "size", "call_count", "calls",
)  # fmt: skip


def flatten(prefix: Prefix) -> Flat:
    """What it shares with other prefixes, and the rest as bytes, which the collector never visits."""
    turn = prefix.turn
    totals = marshal.dumps((_flatten_turn(turn)[1:] if turn else (), _flatten_prefix(prefix)[3:]))
    return prefix.instructions, turn and flatten_item(turn.item), prefix.batches, totals


def restore(instructions: Instructions, item: Flat | None, batches: Flat, totals: bytes) -> Prefix:
    turn, rest = marshal.loads(totals)
    return Prefix(instructions, Turn(ItemDigest(*item), *turn) if item else None, batches, *rest)


def dialogue_marks(items: Iterable[Flat]) -> Iterator[int]:
    """``Prefix.dialogue`` of every start of a dialogue, from the empty one on."""
    return accumulate(map(forgiving_of, items), _marked, initial=EMPTY.dialogue)


def _marked(before: int, item: object) -> int:
    return hash((before, item))


def extend(prefix: Prefix, items: list[Item]) -> Prefix:
    return append(prefix, list(map(digest, items))) if items else prefix


def append(before: Prefix, items: Sequence[Flat]) -> Prefix:
    if not items:
        return before
    prefix, turn = Prefix(*_flatten_prefix(before)), Turn(*_flatten_turn(before.turn or _NO_TURN))
    prefix.batches, last_turn = (before.batches, *items), None
    if before.count == before.instructions.count and role_of(items[0]) == SYSTEM:
        leading = list(takewhile(lambda item: role_of(item) == SYSTEM, items))
        prefix.instructions = _instructed(before.instructions, leading)
        prefix.size += prefix.instructions.size
    for item in items:
        role, forgiving, strict, lenient, identity, chars, reasoning, media, blocks, size, made, calls = (
            _chained(item)
        )
        if role == ASSISTANT:
            last_turn, earlier = item, prefix.conversation
            turn.index, turn.dialogue, turn.identity = prefix.count, prefix.dialogue, prefix.identity
            turn.assistant = link(ASSISTANT_TURNS, turn.assistant, forgiving)
            turn.count += 1
            turn.tool_calls += made
            turn.runs = _runs(turn, calls) if calls in turn.calls else ()
            turn.calls = (calls, *turn.calls[: _MAX_PERIOD - 1]) if calls else ()
        elif role == TOOL:
            prefix.tool_results += 1
            prefix.tool_result_chars += chars
        elif role == UNKNOWN:
            prefix.supported = False
        if prefix.count >= prefix.instructions.count:
            prefix.opening = prefix.opening or hash(strict)
            prefix.dialogue = _marked(prefix.dialogue, forgiving)
            prefix.identity = _marked(prefix.identity, identity)
        prefix.conversation = link(CONVERSATION, prefix.conversation, forgiving)
        prefix.source = link(SOURCE, prefix.source, strict)
        prefix.empty_tool_content = link(EMPTY_TOOL_CONTENT, prefix.empty_tool_content, lenient)
        prefix.count += 1
        prefix.chars += chars
        prefix.reasoning_chars += reasoning
        prefix.media += media
        prefix.blocks += blocks
        prefix.size += size
    if last_turn:
        prefix.turn, turn.item = turn, ItemDigest(*last_turn)
        turn.history = link(CONVERSATION, earlier, turn.item.anonymous)
    return prefix


def _instructed(before: Instructions, added: list[Flat]) -> Instructions:
    items = [ItemDigest(*item) for item in added]
    return Instructions(
        (*before.items, *added),
        before.count + len(items),
        sum([item.chars for item in items], before.chars),
        chain(layout.INSTRUCTIONS, [item.strict for item in items], before.digest),
        before.blocks + b"".join([item.outline[0] for item in items]),
        before.sentences + b"".join([item.outline[1] for item in items]),
    )


def _runs(turn: Turn, calls: int) -> tuple[int, ...]:
    """After a turn that follows ``turn``, and makes these calls."""
    runs = zip_longest(turn.calls, turn.runs, fillvalue=0)
    return tuple([run + 1 if earlier == calls else 0 for earlier, run in runs])
