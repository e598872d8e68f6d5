"""Store dataclasses as plain tuples, so that long-lived data does not slow the garbage collector.

A full collection pauses the application while it visits every instance of a class, named tuples included. It
stops tracking a plain tuple that holds only numbers, strings, bytes and other such tuples. It finds those one
level of nesting per pass, so keep the tuples few and shallow.

A *flat* value is the tuple of a dataclass's fields, in the order in which the class declares them.
"""

from collections.abc import Callable
from operator import attrgetter, itemgetter
from typing import Any

Flat = tuple[Any, ...]


def flattener(kind: Any) -> Callable[[Any], Flat]:
    """Return a function that makes an instance of the slotted ``kind`` flat. ``kind(*flat)`` undoes it."""
    return attrgetter(*kind.__slots__)


def getter(kind: Any, *names: str) -> Callable[[Flat], Any]:
    """Return a function that reads the named fields from a flat ``kind``."""
    return itemgetter(*map(kind.__slots__.index, names))
