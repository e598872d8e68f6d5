"""What can be wrong with a conversation, and the limits past which we do not read one.

An error message must never quote content. It may give only a type's name and an index.
"""

MAX_BYTES = 128 * 2**20
MAX_MESSAGES = 100_000
MAX_DEPTH = 128

# What reading a value of the wrong shape may raise.
MALFORMED = (TypeError, ValueError, LookupError, AttributeError, RecursionError)


class ShapeError(TypeError):
    """A value is not of the type that its dialect prescribes."""

    @classmethod
    def expected(cls, what: str, found: object) -> "ShapeError":
        return cls(f"expected {what}, got {type(found).__name__}")


class IncompleteError(ValueError):
    """The content was cut or masked before it reached us."""


class TooLargeError(ValueError):
    """The content is past one of the limits above."""


class UnsupportedItemError(ValueError):
    """A top-level item is of a kind that no dialect defines. ``index`` is its place in the list."""

    def __init__(self, index: int) -> None:
        super().__init__(index)
        self.index = index

    def __str__(self) -> str:
        return f"item {self.index}: unknown kind of item"


def check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise TooLargeError(f"more than {MAX_BYTES} bytes")


def check_count(count: int) -> None:
    if count > MAX_MESSAGES:
        raise TooLargeError(f"more than {MAX_MESSAGES} messages")


def check_depth(depth: int) -> None:
    if depth > MAX_DEPTH:
        raise TooLargeError(f"nested more than {MAX_DEPTH} levels deep")


def located(error: Exception, place: str) -> Exception:
    """Return an error like ``error`` that names ``place``.

    We repeat only our own errors' messages, because any other may quote content.
    """
    if isinstance(error, (ShapeError, IncompleteError, TooLargeError)):
        return type(error)(f"{place}: {error}")
    if isinstance(error, RecursionError):
        return TooLargeError(f"{place}: nested too deeply")
    return ShapeError(f"{place}: malformed ({type(error).__name__})")
