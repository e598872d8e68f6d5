"""The calls among which a parent is looked for, and what is rare among them."""

from collections.abc import Iterator
from itertools import chain, islice

from ..digests.item import forgiving_of, role_of
from ..digests.plain_tuples import Flat
from ..items import ASSISTANT
from .index import Index
from .record import ANSWERED, CONVERSATION, REPLY, TRACE, Record, key

LAST_ITEMS = 32  # how far back from its end a request is searched for a rare item
_NO_CONVERSATION = key(CONVERSATION, "")


class Scope:
    """The calls of the asker's conversation or trace if ``is_near``, else all but other conversations'."""

    def __init__(self, index: Index, asker: Record, is_near: bool) -> None:
        self.index, self.is_near = index, is_near
        others = (key(TRACE, asker.span[0]),) if is_near else ()
        own = (key(CONVERSATION, asker.conversation),)
        self._parts = (own, (*others, _NO_CONVERSATION)) if asker.conversation else (others,)

    def find(self, *keys: int) -> Iterator[int]:
        """The serial numbers of the calls that are under all the keys, the later ones first."""
        if keys and not self.index.count(keys[0]):
            return iter(())
        return chain.from_iterable(map(self.index.find, [keys + part for part in self._parts]))

    def records(self, *keys: int) -> Iterator[Record]:
        return map(self.index.record, self.find(*keys))

    def is_rare(self, item: Flat) -> bool:
        """Whether one call alone brought the item: it got it as its reply, or was the first to be sent it."""
        kind = REPLY if role_of(item) == ASSISTANT else ANSWERED
        return len(list(islice(self.find(key(kind, forgiving_of(item))), 2))) == 1

    def rare_items(self, items: list[Flat]) -> Iterator[Flat]:
        """Those of the last items that are rare and do not recur there, the last first."""
        last = items[: -LAST_ITEMS - 1 : -1]
        marks = list(map(forgiving_of, last))
        return (
            item
            for item, mark in zip(last, marks, strict=True)
            if marks.count(mark) == 1 and self.is_rare(item)
        )


def first_turn(items: list[Flat]) -> int:
    """Where the opening ends: the items before the model's first turn, which a harness tends to keep."""
    return next((index for index, item in enumerate(items) if role_of(item) == ASSISTANT), len(items))


def tail(items: list[Flat]) -> list[Flat]:
    """The items after the last model turn: what the call was to answer."""
    start = len(items)
    while start and role_of(items[start - 1]) != ASSISTANT:
        start -= 1
    return items[start:]
