"""A conversation without its text: its items, and the running digests and totals after the last.

A prefix shares its items with the one that it extends. Like the items, these are never changed, and not
frozen only for speed.
"""

import marshal
import struct
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import compress, count, takewhile, zip_longest
from operator import eq, iadd

from ..items import ASSISTANT, SYSTEM, TOOL, UNKNOWN, Item
from . import layout
from .flat import Flat, columns, flattener
from .item import ItemDigest, digest, flatten_item, role_of
from .layout import ASSISTANT_TURNS, CONVERSATION, EMPTY_TOOL_CONTENT, SOURCE, chain, link

_pack = struct.Struct("qq").pack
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
    calls: tuple[int, ...]  # those of the last turns, the latest first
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
        return ItemDigest(*self.batches[-1]) if self.batches else _NO_ITEM

    def items_from(self, index: int) -> list[Flat]:
        wanted, found, batches = self.count - index, [], self.batches
        while wanted > 0:
            found.append(items := batches[-wanted:] if wanted < len(batches) else batches[1:])
            wanted, batches = wanted - len(items), batches[0]
        return [*found[0]] if len(found) == 1 else reduce(iadd, reversed(found), [])


_NO_ITEM = digest(Item(SYSTEM, []))
_NO_TURN = Turn(_NO_ITEM, 0, layout.start(ASSISTANT_TURNS), b"", 0, 0, 0, 0, (), ())
EMPTY = Prefix(
    Instructions((), 0, 0, layout.start(layout.INSTRUCTIONS)), None, (), 0,
    layout.start(CONVERSATION), layout.start(SOURCE), layout.start(EMPTY_TOOL_CONTENT),
    0, 0, 0, True, 0, 0, 0, 0, 0, 0, 0,
)  # fmt: skip

flatten_instructions, _flatten_turn, _flatten_prefix = map(flattener, (Instructions, Turn, Prefix))
_columns = columns(
    ItemDigest, "role", "forgiving", "strict", "lenient", "identity",
    "chars", "reasoning_chars", "media", "blocks", "size",
)  # fmt: skip
_turn_columns = columns(ItemDigest, "forgiving", "call_count", "calls")


def flatten(prefix: Prefix) -> Flat:
    """What it shares with other prefixes, and the rest as bytes, which the collector never visits."""
    turn = prefix.turn
    totals = marshal.dumps((_flatten_turn(turn)[1:] if turn else (), _flatten_prefix(prefix)[3:]))
    return prefix.instructions, turn and flatten_item(turn.item), prefix.batches, totals


def restore(instructions: Instructions, item: Flat | None, batches: Flat, totals: bytes) -> Prefix:
    turn, rest = marshal.loads(totals)
    return Prefix(instructions, Turn(ItemDigest(*item), *turn) if item else None, batches, *rest)


def placed(marks: Iterable[object], first: int = 0) -> Iterator[int]:
    """A number for each mark in its place. Their sum is the mark of the sequence."""
    return map(hash, map(_pack, count(first), map(hash, marks)))  # sums of tuples' hashes would collide


def digest_all(items: list[Item]) -> tuple[Flat, ...]:
    return tuple([flatten_item(digest(item)) for item in items])


def extend(prefix: Prefix, items: list[Item]) -> Prefix:
    return append(prefix, digest_all(items)) if items else prefix


def append(prefix: Prefix, items: Sequence[Flat]) -> Prefix:
    """A rewrite appends all the items that follow it, so this goes by columns."""
    if not items:
        return prefix
    roles, forgiving, strict, lenient, identities, chars, reasoning, media, blocks, sizes = _columns(items)
    first, instructions, turn, size = prefix.count, prefix.instructions, prefix.turn, prefix.size
    if first == instructions.count and roles[0] == SYSTEM:
        instructions = _instructed(instructions, list(takewhile(lambda item: role_of(item) == SYSTEM, items)))
        size += len(instructions.blocks) + len(instructions.sentences) + 8 * instructions.count
    skipped = max(instructions.count - first, 0)  # of these items, those that are no dialogue
    spoken = first + skipped - instructions.count
    conversation, dialogue, identity, done = prefix.conversation, prefix.dialogue, prefix.identity, 0
    if ASSISTANT in roles:
        done = len(roles) - 1 - roles[::-1].index(ASSISTANT)
        if done:
            conversation = chain(CONVERSATION, forgiving[:done], conversation)
            dialogue += sum(placed(forgiving[skipped:done], spoken))
            identity += sum(placed(identities[:done], first))
            spoken, skipped = spoken + done - skipped, done
        turns = list(compress(items, map(ASSISTANT.__eq__, roles)))
        turn = _last_turn(turn, turns, first + done, conversation, dialogue, identity)
    return Prefix(
        instructions,
        turn,
        (prefix.batches, *items),
        first + len(items),
        chain(CONVERSATION, forgiving[done:], conversation),
        chain(SOURCE, strict, prefix.source),
        chain(EMPTY_TOOL_CONTENT, lenient, prefix.empty_tool_content),
        identity + sum(placed(identities[done:], first + done)),
        dialogue + sum(placed(forgiving[skipped:], spoken)),
        prefix.opening or next(map(hash, strict[instructions.count - first :]), 0),
        prefix.supported and UNKNOWN not in roles,
        prefix.tool_results + roles.count(TOOL),
        sum(media, prefix.media),
        sum(blocks, prefix.blocks),
        sum(chars, prefix.chars),
        sum(compress(chars, map(TOOL.__eq__, roles)), prefix.tool_result_chars),
        sum(reasoning, prefix.reasoning_chars),
        sum(sizes, size),
    )


def _instructed(before: Instructions, added: list[Flat]) -> Instructions:
    items = [ItemDigest(*item) for item in added]
    chars = sum([item.chars for item in items], before.chars)
    digest = chain(layout.INSTRUCTIONS, [item.strict for item in items], before.digest)
    blocks = before.blocks + b"".join([item.outline[0] for item in items])
    sentences = before.sentences + b"".join([item.outline[1] for item in items])
    return Instructions((*before.items, *added), before.count + len(items), chars, digest, blocks, sentences)


def _last_turn(
    last: Turn | None, turns: list[Flat], index: int, before: bytes, dialogue: int, identity: int
) -> Turn:
    last, item = last or _NO_TURN, ItemDigest(*turns[-1])
    forgiving, made, marks = _turn_columns(turns)
    calls = (*reversed(marks), *last.calls)
    runs = (
        _runs(calls, len(turns), last.runs) if item.calls and item.calls in calls[1 : _MAX_PERIOD + 1] else ()
    )
    return Turn(
        item,
        index,
        chain(ASSISTANT_TURNS, forgiving, last.assistant),
        link(CONVERSATION, before, item.anonymous),
        dialogue,
        identity,
        last.count + len(turns),
        sum(made, last.tool_calls),
        calls[:_MAX_PERIOD],
        runs,
    )


def _runs(calls: tuple[int, ...], new: int, before: tuple[int, ...]) -> tuple[int, ...]:
    """Of ``calls``, the first ``new`` come after the turn whose runs were ``before``."""
    calls, runs = tuple(takewhile(bool, calls)), []  # a turn without calls ends every cycle
    for period, earlier in zip_longest(range(1, _MAX_PERIOD + 1), before, fillvalue=0):
        run = sum(takewhile(bool, map(eq, calls[:new], calls[period:])))
        runs.append(run + earlier if run == new else run)
    return tuple(runs)
