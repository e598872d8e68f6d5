"""Build up a ``Prefix``: the digests and totals of a conversation's first items, without their text.

A longer prefix shares its items with the one that it extends. So treat a ``Prefix`` and its ``Turn`` as
read-only: ``append`` makes a copy and changes that.
"""

import marshal
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import accumulate, takewhile, zip_longest
from operator import iadd

from ..items import ASSISTANT, SYSTEM, TOOL, UNKNOWN, Item
from . import layout
from .item import ItemDigest, digest, flatten_item, forgiving_of, identity_of, role_of
from .layout import ASSISTANT_TURNS, CONVERSATION, EMPTY_TOOL_CONTENT, SOURCE, chain, link
from .memo import Memo
from .plain_tuples import Flat, flattener, getter

_MAX_PERIOD = 4  # the longest repeating pattern of turns that `Turn.cycle` finds
_HELD_BYTES = 2**20
_HELD_TURN_BYTES = 500


@dataclass(slots=True, eq=False)
class Turn:
    """The last model turn of a prefix, with totals over all the model turns up to it."""

    item: ItemDigest
    index: int  # the turn's position among all items
    assistant: bytes  # the chain of the model turns alone
    history: bytes  # the chain of all items up to and including this turn, without this turn's call ids
    dialogue: int  # `Prefix.dialogue` just before this turn
    identity: int  # `Prefix.identity` just before this turn
    count: int  # model turns so far
    tool_calls: int  # tool calls so far
    # `ItemDigest.calls` of the last few turns, latest first. A turn without tool calls empties it.
    calls: tuple[int, ...]
    # `runs[n]` counts the latest turns in a row that made the same calls as the turn n + 1 before them.
    runs: tuple[int, ...]

    @property
    def streak(self) -> int:
        """The number of turns in a row, ending with this one, that made the same tool calls."""
        return self.runs[0] + 1 if self.runs else min(self.item.call_count, 1)

    @property
    def cycle(self) -> int:
        """The number of latest turns whose tool calls repeat a pattern, or 0 if none has come twice.

        With a letter for each turn's calls, ``ABA`` gives 0, ``ABAB`` gives 4 and ``CABABA`` gives 5.
        """
        if not self.runs:
            return 0
        return max([run + period if run >= period else 0 for period, run in enumerate(self.runs, 1)])


@dataclass(slots=True, eq=False)
class Instructions:
    """The system items at the start of a conversation."""

    items: tuple[Flat, ...]
    count: int
    chars: int
    digest: bytes
    blocks: bytes = b""  # `text_marks.blocks` of each item's text, joined
    sentences: bytes = b""  # `text_marks.sentences` likewise

    @property
    def size(self) -> int:
        """The memory that this record takes, in bytes, not counting the items themselves."""
        return len(self.blocks) + len(self.sentences) + 8 * self.count


@dataclass(slots=True, eq=False)
class Prefix:
    """The first ``count`` items of a conversation. The *dialogue* is the items after the instructions."""

    instructions: Instructions
    turn: Turn | None
    # The items as a linked list, one node for each `append`: `(earlier batches, item, item, ...)`, or `()`.
    batches: Flat
    count: int
    conversation: bytes  # the chain of each item's `forgiving` digest
    source: bytes  # the chain of each item's `strict` digest
    empty_tool_content: bytes  # the chain of each item's `lenient` digest
    identity: int  # a mark of the dialogue as it was sent
    dialogue: int  # a mark of the dialogue as the fingerprints see it
    opening: int  # a mark of the dialogue's first item
    supported: bool  # False if any item has the role UNKNOWN
    tool_results: int
    media: int
    blocks: int
    chars: int
    tool_result_chars: int
    reasoning_chars: int
    size: int  # an upper bound on the memory that the items take, in bytes

    @property
    def item(self) -> ItemDigest:
        """The last item, or an empty system item if there is none."""
        return ItemDigest(*self.batches[-1]) if self.batches else _NO_ITEM

    def items_from(self, index: int) -> list[Flat]:
        """Return the items from ``index`` to the end, in order."""
        wanted, found, batches = self.count - index, [], self.batches
        while wanted > 0:
            found.append(items := batches[-wanted:] if wanted < len(batches) else batches[1:])
            wanted, batches = wanted - len(items), batches[0]
        return [*found[0]] if len(found) == 1 else reduce(iadd, reversed(found), [])

    def backwards(self) -> Iterator[Flat]:
        """Yield the items from the last to the first."""
        batches = self.batches
        while batches:
            yield from batches[:0:-1]
            batches = batches[0]


_NO_ITEM = ItemDigest(*digest(Item(SYSTEM, [])))
_NO_TURN = Turn(
    item=_NO_ITEM,
    index=0,
    assistant=layout.start(ASSISTANT_TURNS),
    history=b"",
    dialogue=0,
    identity=0,
    count=0,
    tool_calls=0,
    calls=(),
    runs=(),
)
EMPTY = Prefix(
    instructions=Instructions(items=(), count=0, chars=0, digest=layout.start(layout.INSTRUCTIONS)),
    turn=None,
    batches=(),
    count=0,
    conversation=layout.start(CONVERSATION),
    source=layout.start(SOURCE),
    empty_tool_content=layout.start(EMPTY_TOOL_CONTENT),
    identity=0,
    dialogue=0,
    opening=0,
    supported=True,
    tool_results=0,
    media=0,
    blocks=0,
    chars=0,
    tool_result_chars=0,
    reasoning_chars=0,
    size=0,
)

flatten_instructions, _flatten_turn, _flatten_prefix = map(flattener, (Instructions, Turn, Prefix))
_chained_fields = getter(
    ItemDigest, "role", "forgiving", "strict", "lenient", "identity",
    "chars", "reasoning_chars", "media", "blocks", "size", "call_count", "calls",
)  # fmt: skip


def flatten(prefix: Prefix) -> Flat:
    """Pack a prefix for the memo. ``restore(*result)`` unpacks it.

    What other prefixes share stays a reference. The rest becomes bytes, which the garbage collector never
    visits. The slices below skip the shared fields, so those must come first in ``Turn`` and ``Prefix``.
    """
    turn = prefix.turn
    totals = marshal.dumps((_flatten_turn(turn)[1:] if turn else (), _flatten_prefix(prefix)[3:]))
    return prefix.instructions, turn and flatten_item(turn.item), prefix.batches, totals


def restore(instructions: Instructions, item: Flat | None, batches: Flat, totals: bytes) -> Prefix:
    turn, rest = marshal.loads(totals)
    return Prefix(instructions, Turn(ItemDigest(*item), *turn) if item else None, batches, *rest)


def dialogue_marks(items: Iterable[Flat]) -> Iterator[int]:
    """Yield the value that ``Prefix.dialogue`` has after 0, 1, 2 and so on of these items."""
    return accumulate(map(forgiving_of, items), _next_mark, initial=EMPTY.dialogue)


def identity_after(identity: int, items: Iterable[Flat]) -> int:
    """Return the value that ``Prefix.identity`` has after these further items."""
    return reduce(_next_mark, map(identity_of, items), identity)


def _next_mark(before: int, item: object) -> int:
    return hash((before, item))


def extend(prefix: Prefix, items: list[Item]) -> Prefix:
    """Digest ``items``, and return the prefix that has them at its end."""
    return append(prefix, list(map(digest, items))) if items else prefix


def append(before: Prefix, items: Sequence[Flat]) -> Prefix:
    """Return ``before`` followed by ``items``, which are already digested."""
    if not items:
        return before
    prefix, turn = Prefix(*_flatten_prefix(before)), Turn(*_flatten_turn(before.turn or _NO_TURN))
    prefix.batches, last_turn = (before.batches, *items), None
    if before.count == before.instructions.count and role_of(items[0]) == SYSTEM:
        leading = list(takewhile(lambda item: role_of(item) == SYSTEM, items))
        prefix.instructions = _extend_instructions(before.instructions, leading)
        prefix.size += prefix.instructions.size
    for item in items:
        role, forgiving, strict, lenient, identity, chars, reasoning, media, blocks, size, made, calls = (
            _chained_fields(item)
        )
        if role == ASSISTANT:
            last_turn, earlier = item, prefix.conversation
            turn.index, turn.dialogue, turn.identity = prefix.count, prefix.dialogue, prefix.identity
            turn.assistant = link(ASSISTANT_TURNS, turn.assistant, forgiving)
            turn.count += 1
            turn.tool_calls += made
            turn.calls, turn.runs = repeats_after(turn.calls, turn.runs, calls)
        elif role == TOOL:
            prefix.tool_results += 1
            prefix.tool_result_chars += chars
        elif role == UNKNOWN:
            prefix.supported = False
        if prefix.count >= prefix.instructions.count:
            prefix.opening = prefix.opening or hash(strict)
            prefix.dialogue = _next_mark(prefix.dialogue, forgiving)
            prefix.identity = _next_mark(prefix.identity, identity)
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


def _extend_instructions(before: Instructions, added: list[Flat]) -> Instructions:
    items = [ItemDigest(*item) for item in added]
    return Instructions(
        (*before.items, *added),
        before.count + len(items),
        sum([item.chars for item in items], before.chars),
        chain(layout.INSTRUCTIONS, [item.strict for item in items], before.digest),
        before.blocks + b"".join([item.outline[0] for item in items]),
        before.sentences + b"".join([item.outline[1] for item in items]),
    )


def repeats_after(
    calls: tuple[int, ...], runs: tuple[int, ...], made: int
) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """Return ``Turn.calls`` and ``Turn.runs`` after one more turn, whose ``ItemDigest.calls`` is ``made``."""
    latest = (made, *calls[: _MAX_PERIOD - 1]) if made else ()
    if made not in calls:
        return latest, ()
    pairs = zip_longest(calls, runs, fillvalue=0)
    return latest, tuple([run + 1 if earlier == made else 0 for earlier, run in pairs])


class HeldTurns:
    """Remembers the latest tool calls of each history that a server holds, since no request shows them."""

    def __init__(self) -> None:
        self._memo = Memo(_HELD_BYTES)

    def after(self, history_id: str, turn: Turn) -> Turn:
        """Return ``turn`` with the streak and cycle that it has at the end of that history."""
        known = self._memo.get(_history_key(history_id))
        if known is None:
            return turn
        calls, runs = repeats_after(known[1], known[2], turn.item.calls)
        return replace(turn, calls=calls, runs=runs)

    def keep(self, history_id: str, turn: Turn) -> None:
        self._memo.put(
            {_history_key(history_id): (_HELD_TURN_BYTES, turn.calls, turn.runs)}, _HELD_TURN_BYTES, {}
        )


def _history_key(history_id: str) -> bytes:
    return hash(history_id).to_bytes(8, "little", signed=True)
