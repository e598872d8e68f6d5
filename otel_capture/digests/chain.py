"""A conversation without its text: its items, and the running digests and totals after the last.

A prefix shares its items with the one that it extends. Like the items, these are never changed, and not
frozen only for speed.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile, zip_longest

from ..items import ASSISTANT, SYSTEM, TOOL, UNKNOWN, Item
from . import layout
from .flat import Flat, flattener, getter
from .item import CALL, ItemDigest, digest, flatten_item, role_of
from .layout import ASSISTANT_TURNS, CONVERSATION, EMPTY_TOOL_CONTENT, SOURCE, link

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
    # For each of the last turns, the latest first: a mark of its calls, whatever their ids and order.
    calls: tuple[int, ...]
    runs: tuple[int, ...]  # for each period from 1: how many turns in a row called as the one that far back

    @property
    def streak(self) -> int:
        return self.runs[0] + 1 if self.runs else min(len(self.calls), 1)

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


@dataclass(slots=True, eq=False)
class Prefix:
    """The first ``count`` items of a conversation. Those after the instructions are its dialogue."""

    instructions: Instructions
    turn: Turn | None
    batches: Flat  # the batches before the last, and the items of the last; empty without items
    count: int
    conversation: bytes
    source: bytes
    empty_tool_content: bytes
    identity: int  # a mark of all the items as they were sent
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
        return ItemDigest(*self.batches[1][-1]) if self.batches else _NO_ITEM

    def items_from(self, index: int) -> list[Flat]:
        wanted, found, batches = self.count - index, [], self.batches
        while wanted > 0:
            batches, items = batches
            found.append(items[-wanted:])
            wanted -= len(items)
        return [item for items in reversed(found) for item in items]


_NO_ITEM = digest(Item(SYSTEM, []))
_NO_TURNS = layout.start(ASSISTANT_TURNS)
EMPTY = Prefix(
    Instructions((), 0, 0, layout.start(layout.INSTRUCTIONS)), None, (), 0,
    layout.start(CONVERSATION), layout.start(SOURCE), layout.start(EMPTY_TOOL_CONTENT),
    0, 0, 0, True, 0, 0, 0, 0, 0, 0, 0,
)  # fmt: skip

flatten_instructions, _flatten_turn, _flatten_prefix = map(flattener, (Instructions, Turn, Prefix))
_chained = getter(ItemDigest, "role", "forgiving", "strict", "lenient", "identity")
_sizes = getter(ItemDigest, "chars", "reasoning_chars", "media", "blocks", "size")
_parts = getter(ItemDigest, "kinds", "marks")


def flatten(prefix: Prefix) -> Flat:
    turn = prefix.turn and (flatten_item(prefix.turn.item), _flatten_turn(prefix.turn)[1:])
    return flatten_instructions(prefix.instructions), turn, _flatten_prefix(prefix)[2:]


def restore(flat: Flat) -> Prefix:
    instructions, turn, rest = flat
    return Prefix(Instructions(*instructions), turn and Turn(ItemDigest(*turn[0]), *turn[1]), *rest)


def next_dialogue(dialogue: int, forgiving: bytes) -> int:
    return hash((dialogue, forgiving))


def digest_all(items: list[Item]) -> tuple[Flat, ...]:
    return tuple([flatten_item(digest(item)) for item in items])


def extend(prefix: Prefix, items: list[Item]) -> Prefix:
    return append(prefix, digest_all(items)) if items else prefix


def append(prefix: Prefix, items: Sequence[Flat]) -> Prefix:
    """A rewrite runs this loop over all the items that follow it, so it builds nothing for an item."""
    if not items:
        return prefix
    (
        instructions, turn, batches, count, conversation, source, lenient, identity, dialogue, opening,
        supported, results, media, blocks, chars, result_chars, reasoning_chars, size,
    ) = _flatten_prefix(prefix)  # fmt: skip
    if count == instructions.count:
        instructions = _instructed(instructions, list(takewhile(lambda item: role_of(item) == SYSTEM, items)))
        size += len(instructions.blocks) + len(instructions.sentences) + 8 * instructions.count
    assistant, turns, before_turn = turn.assistant if turn else _NO_TURNS, [], None
    for item in items:
        role, forgiving, strict, item_lenient, item_identity = _chained(item)
        item_chars, item_reasoning, item_media, item_blocks, item_size = _sizes(item)
        if role == ASSISTANT:
            before_turn = count, conversation, dialogue, identity
            assistant = link(ASSISTANT_TURNS, assistant, forgiving)
            turns.append(item)
        elif role == TOOL:
            results += 1
            result_chars += item_chars
        elif role == UNKNOWN:
            supported = False
        if count >= instructions.count:
            dialogue, opening = next_dialogue(dialogue, forgiving), opening or hash(strict)
        conversation = link(CONVERSATION, conversation, forgiving)
        source = link(SOURCE, source, strict)
        lenient = link(EMPTY_TOOL_CONTENT, lenient, item_lenient)
        identity = hash((identity, item_identity))
        count += 1
        chars += item_chars
        reasoning_chars += item_reasoning
        media += item_media
        blocks += item_blocks
        size += item_size
    if before_turn is not None:
        turn = _last_turn(turn, turns, assistant, *before_turn)
    return Prefix(
        instructions, turn, (batches, tuple(items)), count, conversation, source, lenient, identity, dialogue,
        opening, supported, results, media, blocks, chars, result_chars, reasoning_chars, size,
    )  # fmt: skip


def _instructed(before: Instructions, added: list[Flat]) -> Instructions:
    items = [ItemDigest(*item) for item in added]
    chars, chain = before.chars, before.digest
    for item in items:
        chars, chain = chars + item.chars, link(layout.INSTRUCTIONS, chain, item.strict)
    blocks = before.blocks + b"".join([item.outline[0] for item in items])
    sentences = before.sentences + b"".join([item.outline[1] for item in items])
    return Instructions((*before.items, *added), before.count + len(items), chars, chain, blocks, sentences)


def _last_turn(
    last: Turn | None,
    turns: list[Flat],
    assistant: bytes,
    index: int,
    before: bytes,
    dialogue: int,
    identity: int,
) -> Turn:
    count, tool_calls, calls, runs = (
        (last.count, last.tool_calls, last.calls, last.runs) if last else (0, 0, (), ())
    )
    for kinds, marks in map(_parts, turns):
        made = kinds.count(CALL)
        if not made:
            calls = runs = ()
            continue
        tool_calls += made
        mark = (
            marks[kinds.index(CALL)]
            if made == 1
            else sum(m for k, m in zip(kinds, marks, strict=True) if k == CALL)
        )
        if mark in calls:
            runs = tuple(
                [run + 1 if mark == other else 0 for other, run in zip_longest(calls, runs, fillvalue=0)]
            )
        else:
            runs = ()
        calls = (mark, *calls[: _MAX_PERIOD - 1])
    item = ItemDigest(*turns[-1])
    history = link(CONVERSATION, before, item.anonymous)
    return Turn(
        item, index, assistant, history, dialogue, identity, count + len(turns), tool_calls, calls, runs
    )
