"""The state of one search: the call (``Query``), where to look (``Scope``) and a candidate (``Match``)."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice

from ...calls.digests.chain import Prefix
from ...calls.digests.item import CALL_ID, ItemDigest, forgiving_of, role_of
from ...calls.digests.plain_tuples import Flat
from ...calls.digests.render import Render
from ...calls.items import ASSISTANT
from .alignment import Stretch, align, common_length
from .index import ANSWERED, CONVERSATION, REPLY, Index, Record, key

LAST_ITEMS = 32  # how far back from its end a request is searched for a rare item
_NO_CONVERSATION = key(CONVERSATION, "")


class AmbiguousError(Exception):
    """More than one call could be the parent, and nothing tells them apart."""


class Scope:
    """The earlier calls that may be the parent of ``asker``.

    With ``is_near``, these are the calls of its conversation or trace. Otherwise they are the calls of any
    trace. If ``asker`` has a conversation id, calls with a different one are left out of both.
    """

    __slots__ = ("_parts", "index", "is_near")

    def __init__(self, index: Index, asker: Record, is_near: bool) -> None:
        self.index = index
        self.is_near = is_near
        others = (asker.trace,) if is_near else ()
        own = (key(CONVERSATION, asker.conversation),)
        self._parts = (own, (*others, _NO_CONVERSATION)) if asker.conversation else (others,)

    def find(self, *keys: int) -> Iterator[int]:
        """Yield the serial numbers of the calls with all the keys, latest first, its conversation's ahead."""
        for part in self._parts:
            yield from self.index.find(keys + part)

    def records(self, *keys: int) -> Iterator[Record]:
        return map(self.index.record, self.find(*keys))

    def is_rare(self, item: Flat) -> bool:
        """Whether exactly one call in the scope got the item as its reply, or had it in its tail."""
        kind = REPLY if role_of(item) == ASSISTANT else ANSWERED
        return len(list(islice(self.find(key(kind, forgiving_of(item))), 2))) == 1

    def rare_items(self, items: list[Flat]) -> Iterator[Flat]:
        """Yield the rare items that occur only once among the last ``LAST_ITEMS``, from last to first."""
        last = items[: -LAST_ITEMS - 1 : -1]
        marks = list(map(forgiving_of, last))
        return (
            item
            for item, mark in zip(last, marks, strict=True)
            if marks.count(mark) == 1 and self.is_rare(item)
        )


class Query:
    """The call whose parent we are looking for."""

    __slots__ = ("_dialogue", "call", "index", "near", "render", "request")

    def __init__(self, index: Index, call: Record, request: Prefix, render: Render) -> None:
        self.index = index
        self.call = call
        self.request = request
        self.render = render
        self.near = Scope(index, call, is_near=True)
        self._dialogue: list[Flat] | None = None

    @property
    def far(self) -> Scope:
        return Scope(self.index, self.call, is_near=False)

    @property
    def dialogue(self) -> list[Flat]:
        """The items after the instructions. Built lazily, as a call that only appends never needs them."""
        if self._dialogue is None:
            self._dialogue = self.request.items_from(self.request.instructions.count)
        return self._dialogue


@dataclass(slots=True)
class Match:
    """A candidate parent, lined up with the request.

    ``place`` is the index in the request where the candidate's reply belongs. The items before it are the
    candidate's request, perhaps rewritten.
    """

    query: Query
    parent: Record
    place: int | None  # None: the server holds the history
    reply: ItemDigest | None = None  # the candidate's reply; `returned` is the turn at `place`
    returned: ItemDigest | None = None
    is_direct: bool = True  # no other model turn lies between the two
    # The items after the candidate's last turn were dropped, so its reply and that turn became one.
    is_merged: bool = False
    _sides: tuple[list[Flat], list[Flat], int] | None = field(default=None, init=False)
    _stretches: list[Stretch] | None = field(default=None, init=False)

    def sides(self) -> tuple[list[Flat], list[Flat], int]:
        """Return ``(old, new, common)``.

        ``old`` is the candidate's dialogue, and ``new`` is the request's dialogue before ``place``.
        ``common`` is how many items of ``old`` the request's whole dialogue begins with.
        """
        if self._sides is None:
            old, dialogue = self.query.index.dialogues.items(self.parent.serial), self.query.dialogue
            length = max((self.place or 0) - self.query.request.instructions.count, 0)
            self._sides = old, dialogue[:length], common_length(old, dialogue)
        return self._sides

    def stretches(self) -> list[Stretch]:
        """Return the diff of ``old`` against ``new``."""
        if self._stretches is None:
            old, new, common = self.sides()
            common = min(common, len(new))
            start = [Stretch(old[:common], new[:common], True)] if common else []
            self._stretches = start + align(old[common:], new[common:])
        return self._stretches


def is_same_turn(reply: ItemDigest, turn: ItemDigest) -> bool:
    """Whether ``turn`` matches ``reply``, allowing for tool call ids that the client filled in."""
    return reply.forgiving == turn.forgiving or (
        reply.anonymous == turn.anonymous
        and reply.lacks_call_ids
        and set(reply.marks_of(CALL_ID)) <= set(turn.marks_of(CALL_ID))
    )


def first_turn(items: list[Flat]) -> int:
    """Return the index of the model's first turn, which ends the opening, or the length if there is none."""
    return next((index for index, item in enumerate(items) if role_of(item) == ASSISTANT), len(items))


def tail(items: list[Flat]) -> list[Flat]:
    """Return the items after the model's last turn, which the call had to answer."""
    start = len(items)
    while start and role_of(items[start - 1]) != ASSISTANT:
        start -= 1
    return items[start:]
