"""The calls' dialogues. An item is held once wherever it stands, and a path shares its start with another."""

from collections.abc import Iterator, Sequence
from typing import Any

from ..digests.item import identity_of, size_of
from ..digests.plain_tuples import Flat

# Upper bounds in CPython: a value's place in two tables; a node without its items; its reference to one.
_SHARED_BYTES, _NODE_BYTES, _REFERENCE_BYTES = 200, 400, 8


class Shared:
    """Values by number, each held for as long as it has a user."""

    def __init__(self) -> None:
        self.values: dict[int, Any] = {}
        self._users: dict[int, int] = {}

    def hold(self, number: int, value: Any) -> bool:
        """Whether the value is new."""
        users = self._users.get(number, 0)
        self._users[number] = users + 1
        if not users:
            self.values[number] = value
        return not users

    def release(self, number: int) -> Any:
        """The value, if that was its last user."""
        users = self._users[number] = self._users[number] - 1
        if users:
            return None
        del self._users[number]
        return self.values.pop(number)


class Paths:
    """A path is a node: the first ``start`` items of the path ``before``, then its own, and a measurement."""

    def __init__(self) -> None:
        self._items: dict[int, Flat] = {}
        self._item_users: dict[int, int] = {}
        self._nodes = Shared()
        self.size = 0

    def hold(self, items: Sequence[Flat]) -> tuple[Flat, ...]:
        """The items as they are held."""
        values, users, held = self._items, self._item_users, []
        for item in items:
            if (identity := identity_of(item)) in users:
                users[identity] += 1
            else:
                values[identity], users[identity] = item, 1
                self.size += _SHARED_BYTES + size_of(item)
            held.append(values[identity])
        return tuple(held)

    def release(self, items: Sequence[Flat]) -> None:
        users = self._item_users
        for identity in map(identity_of, items):
            users[identity] -= 1
            if not users[identity]:
                users.pop(identity)
                self.size -= _SHARED_BYTES + size_of(self._items.pop(identity))

    def add(self, path: int, before: int, start: int, items: list[Flat], measurement: Flat | None) -> None:
        nodes = self._nodes.values
        while before and nodes[before][1] >= start:
            before = nodes[before][0]
        if before:
            self._nodes.hold(before, None)
        self._nodes.hold(path, (before, start, self.hold(items), measurement))
        self.size += _SHARED_BYTES + _NODE_BYTES + _REFERENCE_BYTES * len(items)

    def remove(self, path: int) -> None:
        while path and (node := self._nodes.release(path)):
            path, _, items, _ = node
            self.release(items)
            self.size -= _SHARED_BYTES + _NODE_BYTES + _REFERENCE_BYTES * len(items)

    def items(self, path: int) -> list[Flat]:
        nodes, chain, found = self._nodes.values, [], list[Flat]()
        while path:
            chain.append(node := nodes[path])
            path = node[0]
        for _, start, items, _ in reversed(chain):
            found[start:] = items
        return found

    def measurements(self, path: int) -> Iterator[Flat]:
        """Of the requests that ended on the path, the longest first."""
        nodes, end = self._nodes.values, None
        while path:
            path, start, items, measurement = nodes[path]
            if measurement and (end is None or end == start + len(items)):
                yield measurement
            end = start
