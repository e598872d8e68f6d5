"""Store the calls' dialogues compactly: each item is held once, and a dialogue shares its parent's start."""

from collections.abc import Iterator, Sequence
from typing import Any

from ...calls.digests.item import identity_of, size_of
from ...calls.digests.plain_tuples import Flat

# Upper bounds in CPython for: a value's entries in two dicts, a node without items, and a pointer to an item.
_ENTRY_BYTES, _NODE_BYTES, _REFERENCE_BYTES = 200, 400, 8


class RefCounted:
    """Values by number. A value is dropped when every ``hold`` of it has been released."""

    def __init__(self) -> None:
        self.values: dict[int, Any] = {}
        self._users: dict[int, int] = {}

    def hold(self, number: int, value: Any) -> bool:
        """Add a reference to the value, and return whether it is the first."""
        users = self._users.get(number, 0)
        self._users[number] = users + 1
        if not users:
            self.values[number] = value
        return not users

    def release(self, number: int) -> Any:
        """Drop a reference. Return the value if that was the last one, else ``None``."""
        users = self._users[number] = self._users[number] - 1
        if users:
            return None
        del self._users[number]
        return self.values.pop(number)


class DialogueStore:
    """Holds each dialogue as a *path*: a chain of nodes, named by the serial number of its call.

    A node is ``(before, start, items, measurement)``. Its dialogue is the first ``start`` items of the
    path ``before``, followed by ``items``. The measurement has the provider's token count for that
    request.
    """

    def __init__(self) -> None:
        self._items: dict[int, Flat] = {}
        self._item_users: dict[int, int] = {}
        self._nodes = RefCounted()
        self.size = 0

    def hold(self, items: Sequence[Flat]) -> tuple[Flat, ...]:
        """Add a reference to each item, and return the stored copies."""
        values, users, held = self._items, self._item_users, []
        for item in items:
            if (identity := identity_of(item)) in users:
                users[identity] += 1
            else:
                values[identity], users[identity] = item, 1
                self.size += _ENTRY_BYTES + size_of(item)
            held.append(values[identity])
        return tuple(held)

    def release(self, items: Sequence[Flat]) -> None:
        users = self._item_users
        for identity in map(identity_of, items):
            users[identity] -= 1
            if not users[identity]:
                users.pop(identity)
                self.size -= _ENTRY_BYTES + size_of(self._items.pop(identity))

    def add(self, path: int, before: int, start: int, items: list[Flat], measurement: Flat | None) -> None:
        nodes = self._nodes.values
        while before and nodes[before][1] >= start:
            before = nodes[before][0]
        if before:
            self._nodes.hold(before, None)
        self._nodes.hold(path, (before, start, self.hold(items), measurement))
        self.size += _ENTRY_BYTES + _NODE_BYTES + _REFERENCE_BYTES * len(items)

    def remove(self, path: int) -> None:
        while path and (node := self._nodes.release(path)):
            path, _, items, _ = node
            self.release(items)
            self.size -= _ENTRY_BYTES + _NODE_BYTES + _REFERENCE_BYTES * len(items)

    def items(self, path: int) -> list[Flat]:
        nodes, chain, found = self._nodes.values, [], list[Flat]()
        while path:
            chain.append(node := nodes[path])
            path = node[0]
        for _, start, items, _ in reversed(chain):
            found[start:] = items
        return found

    def measurements(self, path: int) -> Iterator[Flat]:
        """Yield the measurements of requests whose whole dialogue is a start of this path, longest first."""
        nodes, end = self._nodes.values, None
        while path:
            path, start, items, measurement = nodes[path]
            if measurement and (end is None or end == start + len(items)):
                yield measurement
            end = start
