"""What the public functions raise. No message quotes content."""

from .items.errors import MAX_BYTES, MAX_DEPTH, MAX_MESSAGES, IncompleteError, ShapeError, TooLargeError

__all__ = [
    "MAX_BYTES",
    "MAX_DEPTH",
    "MAX_MESSAGES",
    "IncompleteError",
    "ShapeError",
    "TooLargeError",
    "UnsupportedItemError",
]


class UnsupportedItemError(ValueError):
    """A top-level item is of a kind that no dialect defines. ``index`` is its place in the list."""

    def __init__(self, index: int) -> None:
        super().__init__(index)
        self.index = index

    def __str__(self) -> str:
        return f"item {self.index}: unknown kind of item"
