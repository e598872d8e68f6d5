"""What we keep for long is kept as plain tuples.

A full collection visits every instance of a class, while the application waits. It passes over a tuple
that holds only numbers, strings, bytes and such tuples, but finds that out by one level of nesting at each
pass. So they are few, and shallow.
"""

from collections.abc import Callable
from operator import attrgetter, itemgetter
from typing import Any

Flat = tuple[Any, ...]


def flattener(kind: Any) -> Callable[[Any], Flat]:
    """From an instance of a slotted dataclass to its fields. ``kind(*flat)`` is the way back."""
    return attrgetter(*kind.__slots__)


def getter(kind: Any, *names: str) -> Callable[[Flat], Any]:
    """Reads these fields of a flattened ``kind``."""
    return itemgetter(*map(kind.__slots__.index, names))
