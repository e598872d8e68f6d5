"""A call whose parent is sought, and an earlier call beside it."""

from dataclasses import dataclass, field

from ..digests.chain import Prefix
from ..digests.item import ItemDigest
from ..digests.plain_tuples import Flat
from ..digests.render import Render
from .alignment import Stretch, align, common_length
from .index import Index
from .record import Record
from .scope import Scope


class AmbiguousError(Exception):
    """Several calls fit, or could, and nothing tells them apart."""


class Query:
    __slots__ = ("_dialogue", "call", "index", "near", "render", "request")

    def __init__(self, index: Index, call: Record, request: Prefix, render: Render) -> None:
        self.index, self.call, self.request, self.render = index, call, request, render
        self.near = Scope(index, call, is_near=True)
        self._dialogue: list[Flat] | None = None

    @property
    def far(self) -> Scope:
        return Scope(self.index, self.call, is_near=False)

    @property
    def dialogue(self) -> list[Flat]:
        """Put together only when needed, which it is not for a call that just appends."""
        if self._dialogue is None:
            self._dialogue = self.request.items_from(self.request.instructions.count)
        return self._dialogue


@dataclass(slots=True)
class Match:
    """The request's items before the one at ``place`` are what the parent's request would have become."""

    query: Query
    parent: Record
    place: int | None  # None: the server holds the history
    reply: ItemDigest | None = None  # the parent's, and how it came back
    returned: ItemDigest | None = None
    is_direct: bool = True  # no other model turn lies between the two
    _sides: tuple[list[Flat], list[Flat], int] | None = field(default=None, init=False)
    _stretches: list[Stretch] | None = field(default=None, init=False)

    def sides(self) -> tuple[list[Flat], list[Flat], int]:
        """The parent's dialogue, what it has become, and how many of its items still open the request."""
        if self._sides is None:
            old, dialogue = self.query.index.paths.items(self.parent.serial), self.query.dialogue
            length = max((self.place or 0) - self.query.request.instructions.count, 0)
            self._sides = old, dialogue[:length], common_length(old, dialogue)
        return self._sides

    def stretches(self) -> list[Stretch]:
        if self._stretches is None:
            old, new, common = self.sides()
            common = min(common, len(new))
            start = [Stretch(old[:common], new[:common], True)] if common else []
            self._stretches = start + align(old[common:], new[common:])
        return self._stretches
