"""A conversation without its text: the running digests and totals after each item.

A prefix points to the one before it, so all calls of a conversation share what they have in common.
Like the items, these are never changed, and not frozen only for speed.
"""

from dataclasses import dataclass

from ..items import (
    ASSISTANT,
    SYSTEM,
    TOOL,
    UNKNOWN,
    Item,
)
from . import layout
from .item import CALL, MEDIA, ItemDigest, digest
from .layout import link


@dataclass(slots=True, eq=False)
class Turn:
    """What is known as of the last model turn."""

    item: ItemDigest
    index: int
    assistant: bytes
    history: bytes
    count: int
    tool_calls: int
    # For each of the last turns, the latest first: a mark of its calls, whatever their ids and order.
    calls: tuple[int, ...]
    runs: tuple[int, ...]  # for each period from 1: how many turns in a row called as the one that far back

    @property
    def streak(self) -> int:
        return self.runs[0] + 1 if self.calls else 0

    @property
    def cycle(self) -> int:
        return max([run + period for period, run in enumerate(self.runs, 1) if run >= period], default=0)


@dataclass(slots=True, eq=False)
class Instructions:
    """The leading system items."""

    count: int
    chars: int
    digest: bytes
    blocks: bytes = b""  # the outlines of their text
    sentences: bytes = b""


@dataclass(slots=True, eq=False)
class Prefix:
    """The first ``count`` items of a conversation, of which ``item`` is the last."""

    before: "Prefix | None"
    item: ItemDigest
    count: int
    conversation: bytes
    source: bytes
    empty_tool_content: bytes
    serialization: int
    instructions: Instructions
    turn: Turn | None
    supported: bool
    tool_results: int
    media: int
    chars: int
    tool_result_chars: int
    reasoning_chars: int
    size: int  # an upper bound on the bytes that this holds, with all before it
    blocks: int = 0
    opening: int = 0  # a mark of the first item after the instructions


_NO_TURNS = layout.start(layout.ASSISTANT_TURNS)
_PREFIX_BYTES = 900  # with a turn, and its share of a table that refers to it

EMPTY = Prefix(
    before=None,
    item=digest(Item(SYSTEM, [])),
    count=0,
    conversation=layout.start(layout.CONVERSATION),
    source=layout.start(layout.SOURCE),
    empty_tool_content=layout.start(layout.EMPTY_TOOL_CONTENT),
    serialization=0,
    instructions=Instructions(0, 0, layout.start(layout.INSTRUCTIONS)),
    turn=None,
    supported=True,
    tool_results=0,
    media=0,
    chars=0,
    tool_result_chars=0,
    reasoning_chars=0,
    size=0,
)


def extend(prefix: Prefix, items: list[Item]) -> Prefix:
    for item in items:
        prefix = append(prefix, digest(item))
    return prefix


def append(prefix: Prefix, item: ItemDigest) -> Prefix:
    role, instructions, turn = item.role, prefix.instructions, prefix.turn
    if role == ASSISTANT:
        turn = _next_turn(prefix, item)
    elif role == SYSTEM and instructions.count == prefix.count:
        chain = link(layout.INSTRUCTIONS, instructions.digest, item.strict)
        instructions = Instructions(
            prefix.count + 1,
            prefix.chars + item.chars,
            chain,
            instructions.blocks + item.outline[0],
            instructions.sentences + item.outline[1],
        )
    return Prefix(
        prefix,
        item,
        prefix.count + 1,
        link(layout.CONVERSATION, prefix.conversation, item.forgiving),
        link(layout.SOURCE, prefix.source, item.strict),
        link(layout.EMPTY_TOOL_CONTENT, prefix.empty_tool_content, item.lenient),
        hash((prefix.serialization, item.serialization)) if item.serialization else prefix.serialization,
        instructions,
        turn,
        prefix.supported and role != UNKNOWN,
        prefix.tool_results + 1 if role == TOOL else prefix.tool_results,
        prefix.media + item.kinds.count(MEDIA),
        prefix.chars + item.chars,
        prefix.tool_result_chars + item.chars if role == TOOL else prefix.tool_result_chars,
        prefix.reasoning_chars + item.reasoning_chars,
        prefix.size + _PREFIX_BYTES + item.size,
        prefix.blocks + item.blocks,
        hash(item.strict) if prefix.count == instructions.count else prefix.opening,
    )


def _next_turn(prefix: Prefix, item: ItemDigest) -> Turn:
    last = prefix.turn
    made = item.kinds.count(CALL)
    calls = item.marks[item.kinds.index(CALL)] if made == 1 else sum(item.marks_of(CALL))
    history = link(layout.CONVERSATION, prefix.conversation, item.anonymous)
    assistant = link(layout.ASSISTANT_TURNS, last.assistant if last else _NO_TURNS, item.forgiving)
    before, runs = (last.calls, last.runs) if last and made else ((), ())
    runs = tuple([run + 1 if mark == calls else 0 for mark, run in zip(before, runs, strict=False)])
    count, tool_calls = (last.count, last.tool_calls) if last else (0, 0)
    recent = (calls, *before[:3]) if made else ()
    return Turn(item, prefix.count, assistant, history, count + 1, tool_calls + made, recent, (*runs, 0)[:4])
